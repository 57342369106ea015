using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Receives the Every messages of version 2.</summary>
    internal sealed class BlockReader
    {
        public const int NumberBits = 5, RawBit = 1 << NumberBits;

        /// <summary>What the models may hold under any limit on memory, since without one no message could arrive.</summary>
        public const int Allowance = 512 << 10;

        const int MostRestartsInASecond = 16;

        static readonly TimeSpan complaintGap = TimeSpan.FromMilliseconds(100);

        readonly Dictionary<uint, IBlockDecoder> models = new Dictionary<uint, IBlockDecoder>();
        readonly Session session;
        readonly Block block;
        readonly Writer pieces;
        Format format;
        long first;
        int restarts;
        TimeSpan complainAt, countedUntil;

        public BlockReader(Session session)
        {
            this.session = session;
            block = new Block(session.Limits.Incoming);
            pieces = new Writer((int)Math.Min(Math.Max(session.Limits.Incoming, 65536) / 8 * 9L + 65536, int.MaxValue));
            format = session.Terms.DefaultInbound;
        }

        /// <summary>The number that is expected.</summary>
        public long Next { get; private set; }

        public bool IsBroken { get; private set; }

        public long Memory
        {
            get
            {
                long total = pieces.Length;
                foreach (KeyValuePair<uint, IBlockDecoder> model in models) total += model.Value.Size;
                return total;
            }
        }

        public static uint Checksum(Direction direction, long first, uint format, Block block, Slice payload, long number)
        {
            Crc32C crc = direction.AddTo(default(Crc32C)).Add(8, (ulong)first).Add(4, format);
            for (int i = 0; i < block.Count; i++) crc = crc.Add(2, block.At(i).Stream).Add(4, block.At(i).Tick).Add(4, (ulong)block.Message(i).Length);
            return crc.Add(block.Bytes.Written).Add(payload).Add(8, (ulong)number).Value;
        }

        /// <summary>Makes the model of the default format ahead of its first block.</summary>
        public void WarmUp(int bytes)
        {
            ModelOf(format).WarmUp(bytes);
            block.Reserve(bytes);
            pieces.Reserve(bytes);
        }

        /// <summary>Returns whether the restart was new.</summary>
        public bool TakeRestart(long number, long firstMessage, TimeSpan now)
        {
            if (number < Next)
            {
                session.Stats.Drop(DropReason.Duplicate);
                return false;
            }

            // New models take far more work than a restart takes bytes.
            if (now >= countedUntil) restarts = 0;
            if (restarts == 0) countedUntil = now + TimeSpan.FromSeconds(1);
            if (restarts == MostRestartsInASecond)
            {
                session.Stats.Drop(DropReason.Gap);
                Break(now);
                return false;
            }
            restarts++;
            models.Clear();
            pieces.Clear();
            format = session.Terms.DefaultInbound;
            Next = number + 1;
            first = firstMessage;
            IsBroken = false;
            if (first > session.Inbox.Arrived) Break(now);
            return true;
        }

        public void TakePiece(long number, Slice data, TimeSpan now)
        {
            if (data.Length == 0) throw TickdeltaException.Malformed("a piece is empty");
            if (!Expects(number, now)) return;
            if (data.Length > pieces.Room)
            {
                Break(now);
                throw new TickdeltaException(ErrorCause.TooLarge, $"the pieces of a block exceed the limit of {session.Limits.Incoming} bytes");
            }
            pieces.Bytes(data);
            Next++;
        }

        public void TakeBlock(Frame frame, TimeSpan now)
        {
            var body = new Reader(frame.Body);
            long head = frame.First % RawBit;
            Format named = format;
            if (frame.First == (byte)Kind.NamedBlock)
            {
                head = body.Var(0, 2 * RawBit - 1, "the head of a block");
                named = session.Terms.Inbound(Wire.Stream(ref body));
                if (head >= RawBit) named = Format.Raw;
            }
            if (!Expects(Next + Wire.Difference(head, Next, NumberBits), now)) return;

            bool whole = false;
            try
            {
                Decode(named, body.Rest(), frame.Checksum);
                session.Heard(now);
                format = named;
                Next++;
                whole = TryHandOver();
            }
            finally
            {
                if (!whole) Break(now);
            }
        }

        /// <summary>Gives up the models. The sender starts over with new ones.</summary>
        public void Break(TimeSpan now)
        {
            models.Clear();
            pieces.Clear();
            if (IsBroken && now < complainAt) return;
            IsBroken = true;
            complainAt = now + complaintGap;
            session.SendReceipt(0);
        }

        bool Expects(long number, TimeSpan now)
        {
            if (number == Next && !IsBroken) return true;
            session.Stats.Drop(number < Next ? DropReason.Duplicate : DropReason.Gap);
            if (number >= Next) Break(now);
            return false;
        }

        void Decode(Format blockFormat, Slice payload, uint checksum)
        {
            if (pieces.Length > 0)
            {
                pieces.Bytes(payload);
                payload = pieces.Written;
                pieces.Clear();
            }
            block.Clear();
            ModelOf(blockFormat).Decode(payload, block);
            if (Checksum(session.Inbound, first, blockFormat.Id, block, payload, Next) != checksum)
            {
                throw new TickdeltaException(ErrorCause.Checksum, $"block {Next} is damaged");
            }
        }

        IBlockDecoder ModelOf(Format blockFormat)
        {
            if (!models.TryGetValue(blockFormat.Id, out IBlockDecoder model)) models[blockFormat.Id] = model = blockFormat.NewBlockDecoder(session.Terms, session.Limits);
            return model;
        }

        bool TryHandOver()
        {
            for (int i = 0; i < block.Count; i++, first++)
            {
                if (first < session.Inbox.Arrived) continue;
                var message = new Message(block.At(i).Stream, Delivery.Every, block.At(i).Tick, false, block.Message(i));
                bool given = session.Handover.TryCheckAndGive(message);
                if (!given) return false;
            }
            return true;
        }
    }
}
