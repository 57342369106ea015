using System;

namespace Tickdelta
{
    /// <summary>Encodes the streaming form of learned.</summary>
    internal sealed class StreamEncoder : StreamModel, IBlockEncoder
    {
        // A larger block is stored, which bounds both the time and how far a payload can outgrow its messages.
        const int LargestCoded = 16 << 10;
        const int Candidates = 32, ComparedBytes = 256, HeadBits = 11;

        // It stands for the kind that leads to jumpTo, which is known only once the copy before it is coded, as that may change its distance.
        const int AnyJump = -1;

        readonly RangeEncoder range = new RangeEncoder();
        readonly bool[] occurs = new bool[256];
        readonly uint[] latestByHead = new uint[1 << HeadBits];
        readonly Aligner aligner;
        int jumpTo;

        // It is set until the first event of a message without a reference.
        bool opening;

        public StreamEncoder() : base(Primer.Votes, new Mixer(null))
        {
            aligner = new Aligner(values, marks);
        }

        public void WarmUp(int bytes)
        {
            aligner.WarmUp(Math.Min(bytes, LargestCoded));
            range.WarmUp(Math.Min(bytes, LargestCoded));
        }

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
                int byEnds = (int)(pos - M(source).Start) + message.Length - SizeOf(source);
                Head(ref symbol, source, ref entry.Stream, ref entry.Tick);
                aligner.Align(message, pos, (int)Reach, symbol == NoReference ? 0 : distance, byEnds);
                opening = symbol == NoReference;
                Events(message, i == block.Count - 1 ? EndBlock : EndMessage);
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

        /// <summary>Returns the symbol that names the earlier message that is cheapest to copy from.</summary>
        int ChooseReference(ushort stream, Slice message, out uint source)
        {
            var best = new Choice { Symbol = NoReference, Number = count - 1, Cost = 7 * Math.Min(message.Length, ComparedBytes) + 4 };
            for (uint ahead = 0; ahead < 3; ahead++) Consider(ref best, expected + ahead, stream, message);
            for (uint age = 0; age < Candidates; age++) Consider(ref best, count - 1 - age, stream, message);

            // The first bytes of a message usually name its type and its entity.
            for (int width = 2; width <= 8; width += 2)
            {
                ulong head = Bits.Load(message.Array, message.Offset, Math.Min(width, message.Length)) * 31 + stream + (ulong)width * 65536;
                ref uint latest = ref latestByHead[head * 0x9E3779B97F4A7C15 >> 64 - HeadBits];
                Consider(ref best, latest, stream, message);
                latest = count;
            }
            source = best.Number;
            return best.Symbol;
        }

        void Consider(ref Choice best, uint number, ushort stream, Slice message)
        {
            uint age = count - 1 - number, start = M(number).Start;
            if (age >= count - 1 || !IsInReach(number)) return;
            int length = Math.Min(message.Length, ComparedBytes), size = SizeOf(number), common = Math.Min(length, size), longer = message.Length - size;
            int symbol = NameOf(number);

            // The costs are rough counts of bits. Age counts too, or old messages would be preferred for ever to the newest like one.
            int cost = 7 * (length - common) + 6 * One(longer != 0) + 8 * One(M(number).Stream != stream);
            if (symbol != 0) cost += (symbol == 5 || symbol == 15 ? 8 : 3) + Bits.Length(age);
            for (int i = 0; i < common && cost < best.Cost; i++)
            {
                uint at = start + (uint)i & Mask;

                // After a field that has changed its length, the two line up by their ends. A byte that has changed before is expected to change again.
                bool matches = values[at] == message[i] || i >= longer && values[at - (uint)longer & Mask] == message[i];
                if (!matches) cost += marks[at] >= Hot ? 4 : 10;
            }
            if (cost < best.Cost) best = new Choice { Symbol = symbol, Number = number, Cost = cost };
        }

        int SizeOf(uint number) => (int)((number == count - 1 ? pos : M(number + 1).Start) - M(number).Start - 1);

        int NameOf(uint number)
        {
            if (number == expected) return 0;
            for (int i = 0; i < recent.Length; i++)
            {
                if (recent[i] == number) return 7 + i;
            }
            return number - expected <= 4 ? (int)(number - expected) : number - expected < count - number ? 5 : 15;
        }

        void Events(Slice message, int ending)
        {
            uint start = pos;
            Aligner.Turn[] plan = aligner.Plan.Items;
            for (int left = aligner.Plan.Count; left > 0; left--)
            {
                Aligner.Turn turn = plan[left - 1];
                if (turn.Distance > 0)
                {
                    jumpTo = turn.Distance;
                    Event(message.Cut(0, turn.At), start, AnyJump);
                    Jump(NewDistance(jumpTo));
                    continue;
                }
                for (int at = turn.At, end = left > 1 ? plan[left - 2].At : message.Length; at < end; at += LongestRun)
                {
                    Slice run = message.Cut(at, Math.Min(end - at, LongestRun));
                    Event(message.Cut(0, at), start, Literal);
                    Operand(Topic.Run, (uint)run.Length - 1);
                    Literals(run.Length, run, run.Length >= ShortestPlainRun && LooksRandom(run));
                }
            }
            Event(message, start, ending);
        }

        /// <summary>Codes what is left of the front of a message as a copy, and then the kind of the event that ends the copy.</summary>
        void Event(Slice front, uint start, int next)
        {
            while (true)
            {
                BeginEvent(opening || inserted > 0 ? KindAt(opening ? 19 : 18, KindOf(next, pos)) : Copy(front, start, next));
                opening = false;
                if (kind != ColdChange) return;
                Change(default(Gap), front[(int)(pos - start)]);
            }
        }

        /// <summary>Turns <see cref="AnyJump"/> into the kind that needs the smallest number at a position.</summary>
        int KindOf(int next, uint at)
        {
            if (next != AnyJump) return next;
            int to = jumpTo;
            long stop = distance + inserted, back = HomeDistance(at);
            if (to == distance && inserted > 0) return Stay;
            if (to == stop) return Resume;
            if (to == stop - 1) return Drop;
            if (to == back) return Home;
            if (to == former) return Former;
            long fromStop = Math.Abs(to - stop), fromHome = Math.Abs(to - back), least = Math.Min(Math.Min(fromStop, fromHome), to);
            if (least >= Math.Min(16 + to / 16, 256)) return Far;
            if (least == fromStop) return to < stop ? Skip : Repeat;
            if (least == fromHome) return to < back ? PastHome : BeforeHome;
            return Near;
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
                    int next = AtWall(gap, ends ? KindOf(ending, start + (uint)message.Length) : Stay);
                    Pass(gap.Size);
                    if (ends) return next;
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
                    return Within(gap, same, ends ? KindOf(ending, start + (uint)message.Length) : ColdChange);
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

        struct Choice
        {
            public int Symbol, Cost;
            public uint Number;
        }
    }
}
