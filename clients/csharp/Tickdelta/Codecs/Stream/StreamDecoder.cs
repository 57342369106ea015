using System;

namespace Tickdelta
{
    /// <summary>Decodes the streaming form of learned.</summary>
    internal sealed class StreamDecoder : StreamModel, IBlockDecoder
    {
        readonly RangeDecoder range;
        Writer output;

        public StreamDecoder() : this(Primer.Votes) { }

        /// <summary>Null votes make a blank decoder.</summary>
        public StreamDecoder(ulong[] votes) : this(votes, new RangeDecoder()) { }

        StreamDecoder(ulong[] votes, RangeDecoder range) : base(votes, new Mixer(range))
        {
            this.range = range;
        }

        // The model has all its room from the start.
        public void WarmUp(int bytes) { }

        public void Decode(Slice payload, Block block)
        {
            if (payload.Length > 0 && payload[0] >= StoredMany)
            {
                if (payload[0] == StoredOne) block.Add(M(count - 1).Stream, 0, payload.From(1));
                else ReadStored(payload.From(1), block);
                Remember(block);
                return;
            }
            output = block.Bytes;
            range.Start(payload);
            Mixer.Start();
            ushort ignored = RangeDecoder.Prob(32, 0);
            range.Bit(ref ignored);
            do
            {
                int symbol = 0;
                ushort stream = 0;
                uint tick = 0;
                Head(ref symbol, 0, ref stream, ref tick);
                block.Open(stream, tick);
                Events(symbol == NoReference);
                End(kind == EndBlock);
            }
            while (kind != EndBlock);
        }

        protected override int Mixed(int rows, int rate, int symbol) => Mixer.Symbol(Votes, rows, rate);

        protected override int Raw(int bits, int value) => (int)range.Raw(bits);

        protected override void Wrote(int length)
        {
            int at = output.Extend((ulong)length);
            byte[] to = output.Array;
            for (uint from = pos - (uint)length; from != pos; from++) to[at++] = values[from & Mask];
        }

        static void ReadStored(Slice stored, Block block)
        {
            var labels = new Reader(stored);
            long messages = labels.Var(1, Block.MaxEntries, "the number of messages");
            Reader bytes = labels;
            for (long i = 0; i < 3 * messages; i++) bytes.Var();
            for (long i = 0; i < messages; i++) block.Add(Wire.Stream(ref labels), Wire.Tick(ref labels), bytes.Take(labels.Var()));
            if (bytes.Left > 0) throw TickdeltaException.Malformed("a stored block has bytes beyond its messages");
        }

        void Events(bool opening)
        {
            uint lastJump = pos - 1;
            for (; ; opening = false)
            {
                BeginEvent(opening ? KindAt(19, 0) : inserted > 0 ? KindAt(18, 0) : Copy());
                if (kind <= EndMessage) return;
                if (kind == ColdChange)
                {
                    bool changed = inserted == 0 && marks[Source & Mask] < Hot && Change(default(Gap), 0);
                    if (!changed) throw TickdeltaException.Malformed("a change of a cold byte has none to change");
                }
                else if (kind == Literal)
                {
                    uint run = Operand(Topic.Run, 0);
                    if (run >= LongestRun) throw TickdeltaException.Malformed("a run of literals is too long");
                    Literals((int)run + 1, Slice.Empty, false);
                }
                else if (kind == OneLiteral)
                {
                    Literals(1, Slice.Empty, false);
                    Jump(distance + inserted);
                }
                else
                {
                    if (pos == lastJump) throw TickdeltaException.Malformed("a copy jumps twice in one place");
                    lastJump = pos;
                    Jump(NewDistance(0));
                }
            }
        }

        /// <summary>Follows the source up to the next event, and returns its kind.</summary>
        int Copy()
        {
            while (true)
            {
                Gap gap = NextGap();
                if (!gap.EndsAtWall)
                {
                    bool changed = Change(gap, 0);
                    if (changed) continue;
                    return Within(gap, 0, 0);
                }
                int next = AtWall(gap, 0);
                if (next == ColdChange) return Within(gap, 0, 0);
                Pass(gap.Size);
                if (next != Stay || !gap.IsFull) return next;
                CrossWall();
            }
        }
    }
}
