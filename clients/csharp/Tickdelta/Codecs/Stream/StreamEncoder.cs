using System;

namespace Tickdelta
{
    /// <summary>
    /// Encodes the streaming form of learned for what a client sends: small messages that resemble a recent one, byte for byte.
    /// It does not search for bytes that have moved.
    /// </summary>
    internal sealed class StreamEncoder : StreamModel, IBlockEncoder
    {
        // A larger block is stored, which bounds both the time and how far a payload can outgrow its messages.
        const int LargestCoded = 16 << 10;
        const int Candidates = 32, ComparedBytes = 256;

        readonly RangeEncoder range = new RangeEncoder();
        readonly bool[] occurs = new bool[256];

        public StreamEncoder() : base(Primer.Votes, new Mixer(null)) { }

        public void Encode(Block block, Writer payload)
        {
            if (block.Bytes.Length > LargestCoded)
            {
                Store(block, payload);
                return;
            }
            range.Start(payload);
            Mixer.Start();

            // This keeps the first byte below those of stored blocks.
            range.Select(12, 0, 4096 - 32);
            for (int i = 0; i < block.Count; i++)
            {
                Block.Entry entry = block.At(i);
                Slice message = block.Message(i);
                int symbol = ChooseReference(entry.Stream, message, out uint source);
                Head(ref symbol, source, ref entry.Stream, ref entry.Tick);
                Events(message, symbol == NoReference, i == block.Count - 1 ? EndBlock : EndMessage);
                End(kind == EndBlock);
            }
            range.Finish();
        }

        protected override int Mixed(int rows, int rate, int symbol)
        {
            Mixer.Encode(Votes, rows, rate, symbol, range);
            return symbol;
        }

        protected override int Raw(int bits, int value)
        {
            range.Raw(bits, (uint)value);
            return value;
        }

        void Store(Block block, Writer payload)
        {
            payload.Byte(StoredMany);
            payload.Var(block.Count);
            for (int i = 0; i < block.Count; i++)
            {
                payload.Var(block.At(i).Stream);
                payload.Var(block.At(i).Tick);
                payload.Var(block.Message(i).Length);
            }
            payload.Bytes(block.Bytes.Written);
            Remember(block);
        }

        int ChooseReference(ushort stream, Slice message, out uint best)
        {
            int length = Math.Min(message.Length, ComparedBytes), bestSymbol = NoReference, leastCost = 7 * length + 4;
            best = count - 1;
            for (uint age = 0; age < Candidates && age < count - 1 && IsInReach(count - 1 - age); age++)
            {
                uint number = count - 1 - age, start = M(number).Start;
                int size = (int)((age == 0 ? pos : M(number + 1).Start) - start - 1), common = Math.Min(length, size);
                int symbol = NameOf(number);

                // The costs are rough counts of bits. A byte that has changed before is expected to change again.
                int cost = 7 * (length - common) + 6 * One(size != message.Length) + 8 * One(M(number).Stream != stream) + (symbol == 0 ? 0 : symbol == 15 ? 10 : 3);
                for (int i = 0; i < common && cost < leastCost; i++)
                {
                    uint at = start + (uint)i & Mask;
                    if (values[at] != message[i]) cost += marks[at] >= Hot ? 4 : 10;
                }

                // The newest like message is the one to keep up with, or old ones would be preferred for ever.
                cost += (int)age / 2;
                if (cost >= leastCost) continue;
                leastCost = cost;
                bestSymbol = symbol;
                best = number;
            }
            return bestSymbol;
        }

        int NameOf(uint number)
        {
            for (int i = 0; i < recent.Length; i++)
            {
                if (recent[i] == number) return 7 + i;
            }
            return number - expected <= 4 ? (int)(number - expected) : 15;
        }

        void Events(Slice message, bool opening, int ending)
        {
            uint start = pos;
            for (; ; opening = false)
            {
                int afterRun = pos - start == message.Length ? ending : Literal;
                BeginEvent(opening ? KindAt(19, afterRun) : inserted > 0 ? KindAt(18, afterRun) : Copy(message, start, ending));
                if (kind == ending) return;
                Slice rest = message.From((int)(pos - start));
                if (kind == ColdChange)
                {
                    Change(default(Gap), rest[0]);
                    continue;
                }
                Slice run = rest.Cut(0, Math.Min(rest.Length, LongestRun));
                Operand(Topic.Run, (uint)run.Length - 1);
                Literals(run.Length, run, run.Length >= ShortestPlainRun && LooksRandom(run));
            }
        }

        int Copy(Slice message, uint start, int ending)
        {
            while (true)
            {
                Gap gap = NextGap();
                Slice rest = message.From((int)(pos - start));
                int same = 0;
                while (same < gap.Size && same < rest.Length && rest[same] == values[Source + (uint)same & Mask]) same++;
                bool ends = same == rest.Length;
                if (gap.EndsAtWall && same == gap.Size)
                {
                    int next = AtWall(gap, ends ? ending : gap.IsFull ? Stay : Literal);
                    Pass(gap.Size);
                    if (next != Stay) return next;
                    CrossWall();
                }
                else if (same == gap.Size && !ends)
                {
                    Change(gap, rest[same]);
                }
                else
                {
                    if (gap.EndsAtWall) AtWall(gap, ColdChange);
                    else Change(gap, -1);
                    return Within(gap, same, ends ? ending : ColdChange);
                }
            }
        }

        /// <summary>Whether a run has nearly as many distinct bytes as noise of its length.</summary>
        bool LooksRandom(Slice run)
        {
            Array.Clear(occurs, 0, occurs.Length);
            int distinct = 0;
            for (int i = 0; i < run.Length; i++)
            {
                distinct += One(!occurs[run[i]]);
                occurs[run[i]] = true;
            }
            return distinct >= 0.85 * 256 * (1 - Math.Exp(-run.Length / 256.0));
        }
    }
}
