using System;

namespace Tickdelta.Records
{
    /// <summary>How a payload is coded. Each is also the marker that starts it.</summary>
    internal enum Route : byte { Default = 0xA4, Records, Both, Forget, Stored }

    internal static class Routes
    {
        public static bool IsMarked(Slice payload) => payload.Length > 0 && payload[0] >= (byte)Route.Default && payload[0] <= (byte)Route.Stored;

        public static Route Read(Slice payload, Route current, out Reader rest)
        {
            rest = new Reader(payload, shortestOnly: true);
            return IsMarked(payload) ? (Route)rest.Byte() : current;
        }
    }

    /// <summary>Decodes the states of the codec protobuf.</summary>
    internal sealed class StateDecoder : Decoder
    {
        const int MaxLoose = 1 << 17;

        readonly LearnedDecoder learned = new LearnedDecoder();
        readonly RecordsReader records = new RecordsReader();
        readonly Table<Slice> looseValues = new Table<Slice>();
        readonly RouteMemo own = new RouteMemo { Table = new RecordTable() };
        int limit = -1, warmBytes;

        public override void WarmUp(int bytes)
        {
            learned.WarmUp(bytes);
            records.WarmUp(own.Table, bytes, isBlock: false);
            looseValues.Reserve(bytes / 16);
            warmBytes = bytes;
        }

        public override Memo Decode(Slice baseline, Memo memo, Slice payload, Writer target)
        {
            var before = (RouteMemo)memo;
            Route current = before?.Route ?? Route.Default, route = Routes.Read(payload, current, out Reader rest);
            SymbolReader.Require(route != Route.Stored, "the route of a stored message in a state");
            LimitLoose((int)Math.Min(2L * target.Room, int.MaxValue));
            own.Route = route == Route.Forget ? Route.Default : route;
            if (own.Route == Route.Default)
            {
                own.Learned = learned.Decode(baseline, current == Route.Default ? before?.Learned : null, rest.Rest(), target);
                return own;
            }
            looseValues.Count = 0;
            if (route == Route.Both) DecodeLoose(current == Route.Both ? before : null, rest.Sized());
            if (current == Route.Default) own.Table.Clear();
            else own.Table.CopyFrom(before.Table);
            records.Decode(own.Table, rest.Rest(), looseValues, target, null);
            return own;
        }

        void LimitLoose(int most)
        {
            if (most != limit) own.Loose = new Writer(most);
            limit = most;
            own.Loose.Reserve(warmBytes);
        }

        void DecodeLoose(RouteMemo before, Slice payload)
        {
            own.Loose.Clear();
            own.Learned = learned.Decode(before?.Loose.Written ?? Slice.Empty, before?.Learned, payload, own.Loose);
            for (var reader = new Reader(own.Loose.Written, shortestOnly: true); reader.Left > 0;)
            {
                SymbolReader.Require(looseValues.Count < MaxLoose, "too many loose values");
                looseValues.Add(reader.Sized());
            }
        }

        /// <summary>The parts that its route does not use are left over from an earlier life, and are kept for their room.</summary>
        sealed class RouteMemo : Memo
        {
            public Route Route;
            public Memo Learned;
            public RecordTable Table;
            public Writer Loose = new Writer();

            public override long Size => (Learned?.Size ?? 0) + (Table?.Size ?? 0) + Loose.Array.Length;

            public override Memo CopyInto(Memo spare)
            {
                RouteMemo copy = (RouteMemo)spare ?? new RouteMemo();
                copy.Route = Route;
                if (Route != Route.Records) copy.Learned = Learned?.CopyInto(copy.Learned);
                if (Route == Route.Default) return copy;
                copy.Table = copy.Table ?? new RecordTable();
                copy.Table.CopyFrom(Table);
                copy.Loose.Clear();
                if (Route == Route.Both) copy.Loose.Bytes(Loose.Written);
                return copy;
            }

            /// <summary>Makes room for every route, as the sender may change it at any time.</summary>
            public override void Reserve(int stateBytes)
            {
                Learned = Learned ?? new LearnedMemo();
                Learned.Reserve(stateBytes);
                Table = Table ?? new RecordTable();
                Table.Reserve(stateBytes, isBlock: false);
                Loose.Reserve(stateBytes / 2);
            }
        }
    }

    /// <summary>Decodes the streaming form of the codec protobuf.</summary>
    internal sealed class BlockDecoder : IBlockDecoder
    {
        readonly StreamDecoder learned = new StreamDecoder();
        readonly RecordsReader records = new RecordsReader();
        readonly RecordTable table = new RecordTable();
        readonly Table<Slice> looseValues = new Table<Slice>();
        readonly Block loose;
        Route current = Route.Default;
        ushort lastStream;

        public BlockDecoder(int largest)
        {
            loose = new Block(largest);
        }

        public long Size => learned.Size + table.Size;

        public void WarmUp(int bytes)
        {
            records.WarmUp(table, bytes, isBlock: true);
            looseValues.Reserve(Block.MaxEntries);
            loose.Reserve(bytes);
        }

        public void Decode(Slice payload, Block block)
        {
            Route route = Routes.Read(payload, current, out Reader rest);
            if (route == Route.Forget) table.Clear();
            if (route != Route.Stored) current = route == Route.Forget ? Route.Default : route;
            looseValues.Count = 0;
            if (route == Route.Both)
            {
                loose.Clear();
                learned.Decode(rest.Sized(), loose);
                for (int i = 0; i < loose.Count; i++) looseValues.Add(loose.Message(i));
            }
            if (route == Route.Stored) block.Add(lastStream, 0, rest.Rest());
            else if (current == Route.Default) learned.Decode(rest.Rest(), block);
            else records.Decode(table, rest.Rest(), looseValues, block.Bytes, block);
            lastStream = block.At(block.Count - 1).Stream;
        }
    }

    /// <summary>Encodes that form, always by the default route.</summary>
    internal sealed class BlockEncoder : IBlockEncoder
    {
        readonly StreamEncoder learned = new StreamEncoder();
        readonly Writer coded = new Writer();

        public void WarmUp(int bytes)
        {
            learned.WarmUp(bytes);
            coded.Reserve(bytes);
        }

        public void Encode(Block block, Writer payload)
        {
            coded.Clear();
            learned.Encode(block, coded);
            if (Routes.IsMarked(coded.Written)) payload.Byte((byte)Route.Default);
            payload.Bytes(coded.Written);
        }
    }
}
