using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Writes the list of entries, which stands in for a codec's streaming form. It codes nothing.</summary>
    internal sealed class EntriesEncoder : IBlockEncoder
    {
        public const int Coded = 1, HasStream = 2, HasTick = 4, HasSize = 8;

        ushort stream;

        public void WarmUp(int bytes) { }

        public void Encode(Block block, Writer payload)
        {
            for (int i = 0; i < block.Count; i++)
            {
                Block.Entry entry = block.At(i);
                bool isLast = i == block.Count - 1;
                payload.Byte((byte)((entry.Stream != stream ? HasStream : 0) | (entry.Tick != 0 ? HasTick : 0) | (isLast ? 0 : HasSize)));
                if (entry.Stream != stream) payload.Var(entry.Stream);
                if (entry.Tick != 0) payload.Var(entry.Tick);
                if (!isLast) payload.Var(block.Message(i).Length);
                payload.Bytes(block.Message(i));
                stream = entry.Stream;
            }
        }
    }

    /// <summary>The spare room that all <see cref="EntriesDecoder"/>s of a session share, since no limit counts it and the peer chooses their number.</summary>
    internal sealed class EntriesRoom
    {
        public readonly Pool Pool;
        public readonly Writer Message;

        /// <summary>What the baselines of one decoder may take.</summary>
        public readonly int MostBytes;

        public EntriesRoom(int largest, int mostBytes)
        {
            Pool = new Pool(mostBytes);
            Message = new Writer(largest);
            MostBytes = mostBytes;
        }
    }

    /// <summary>Reads the list of entries, in which each message may be coded against the one before it on its stream.</summary>
    internal sealed class EntriesDecoder : IBlockDecoder
    {
        // The one that was set longest ago is first.
        readonly List<Last> baselines = new List<Last>();
        readonly Func<Decoder> decoder;
        readonly Pool pool;
        readonly Writer message;
        readonly int mostStreams, mostBytes;
        long stateBytes, memoBytes;
        int warmBytes;
        ushort stream;

        public EntriesDecoder(Func<Decoder> decoder, EntriesRoom room, int mostStreams)
        {
            this.decoder = decoder;
            this.mostStreams = mostStreams;
            mostBytes = room.MostBytes;
            pool = room.Pool;
            message = room.Message;
        }

        public long Size => stateBytes + (long)baselines.Count * Pool.Overhead + memoBytes;

        public void WarmUp(int bytes)
        {
            warmBytes = Math.Min(bytes, mostBytes / 256);
            pool.WarmUp(bytes, 4);
            message.Reserve(bytes);
        }

        public void Decode(Slice payload, Block block)
        {
            var reader = new Reader(payload);
            for (bool more = true; more;)
            {
                byte flags = reader.Byte();
                if (flags > 15) throw TickdeltaException.Malformed($"an entry has the flags {flags:X2}");
                if ((flags & EntriesEncoder.HasStream) != 0) stream = Wire.Stream(ref reader);
                uint tick = (flags & EntriesEncoder.HasTick) != 0 ? Wire.Tick(ref reader) : 0;
                more = (flags & EntriesEncoder.HasSize) != 0;
                Slice data = more ? reader.Sized() : reader.Rest();

                Last last = Withdraw();
                Memo memo = null;
                message.Clear();
                if ((flags & EntriesEncoder.Coded) == 0) message.Bytes(data);
                else memo = decoder().Decode(last.State.Array == null ? Slice.Empty : last.State, last.Memo, data, message);
                block.Add(stream, tick, message.Written);
                pool.Return(last.State);
                memo = memo?.CopyInto(last.Memo);
                if (last.Memo == null && warmBytes > 0) memo?.Reserve(warmBytes);
                Keep(new Last { Stream = stream, State = pool.Copy(message.Written), Memo = memo });
            }
        }

        Last Withdraw()
        {
            for (int i = baselines.Count - 1; i >= 0; i--)
            {
                if (baselines[i].Stream == stream) return RemoveAt(i);
            }
            return default(Last);
        }

        void Keep(Last last)
        {
            baselines.Add(last);
            stateBytes += last.State.Length;
            memoBytes += last.Memo?.Size ?? 0;
            while (baselines.Count > mostStreams || stateBytes > mostBytes) pool.Return(RemoveAt(0).State);
        }

        Last RemoveAt(int index)
        {
            Last last = baselines[index];
            baselines.RemoveAt(index);
            stateBytes -= last.State.Length;
            memoBytes -= last.Memo?.Size ?? 0;
            return last;
        }

        struct Last
        {
            public ushort Stream;
            public Slice State;
            public Memo Memo;
        }
    }
}
