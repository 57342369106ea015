using System;

namespace Tickdelta
{
    /// <summary>
    /// What both ends of docs/codecs/learned-stream-format.md keep, and the steps that they share. A step takes the value that an
    /// encoder wants to say, which a decoder ignores, and returns the value that was said.
    /// </summary>
    internal abstract partial class StreamModel
    {
        public const int Window = 32768, Hot = 128, Separator = 255;

        protected const uint Mask = Window - 1;
        protected const int Escape = 15, NoReference = 14, LongestRun = 2048, ShortestPlainRun = 24;
        protected const int EndBlock = 0, EndMessage = 1, ColdChange = 2, Literal = 3, OneLiteral = 4, Stay = 5;
        protected const int Resume = 6, Drop = 7, Home = 8, Former = 9, Far = 10, Skip = 11, Repeat = 12, PastHome = 13, BeforeHome = 14, Near = 15;
        protected const byte StoredMany = 254, StoredOne = 255;

        // The eight banks of 64 rows come first, and then the shared rows.
        const int SharedRows = 8 * 64, RowCount = SharedRows + 1024;

        static readonly byte[] topicRates = { 253, 222, 182, 143, 111, 90, 77, 71, 67, 65, 64 };

        protected readonly byte[] values = new byte[Window], marks = new byte[Window];
        protected readonly uint[] recent = new uint[7];
        protected uint pos = 1, count = 1, expected, lastTick, tickStep = 1, home;
        protected int distance = 1, former, inserted, kind, scar;
        protected bool away;

        readonly byte[] steps = new byte[Window];
        readonly Past[] messages = new Past[1024];
        readonly uint[] echoes = new uint[1024];
        readonly int[] seen = new int[9];
        uint reference, symbols;
        int changesSeen, changeRate;
        bool windowIsFull;
        LastChange last;

        protected StreamModel(ulong[] votes, Mixer mixer)
        {
            Votes = votes == null ? new ulong[RowCount * Mixer.RowWords] : (ulong[])votes.Clone();
            Mixer = mixer;
            marks[0] = Separator;
        }

        protected enum Topic { Place, Kind, Run, Operand, Digit, High, Low, Reference, Label }

        public ulong[] Votes { get; }

        public long Size => 3 * Window + 8 * Votes.Length + 16 * messages.Length + 4 * echoes.Length;

        protected Mixer Mixer { get; }

        protected uint Reach => windowIsFull || pos >= Window ? Window : pos;

        /// <summary>Codes a symbol under the rows that are selected in <see cref="Mixer"/>.</summary>
        protected abstract int Mixed(int rows, int rate, int symbol);

        protected abstract int Raw(int bits, int value);

        /// <summary>Sees the bytes of a message that have just entered the history.</summary>
        protected virtual void Wrote(int length) { }

        protected ref Past M(uint number) => ref messages[number & 1023];

        protected static int One(bool holds) => holds ? 1 : 0;

        static uint Hash(uint x) => x * 0x9E3779B1;

        static int BitLength(int x) => Bits.Length((ulong)x);

        protected int Say(Topic topic, int c0, int c1, int c2, int c3, int symbol)
        {
            int t = (int)topic, rate = seen[t] < 128 ? 255 : topicRates[BitLength(seen[t]) - 8];
            seen[t] = Math.Min(seen[t] + 1, 1 << 17);
            int[] rows = Mixer.Rows;
            rows[0] = SharedRow(c0, 4 * t);
            rows[1] = SharedRow(c1, 4 * t + 1);
            rows[2] = SharedRow(c2, 4 * t + 2);
            rows[3] = SharedRow(c3, 4 * t + 3);
            return Mixed(4, rate, symbol);
        }

        static int SharedRow(int context, int view) => (SharedRows + (int)(Hash((uint)(context * 64 + view)) >> 22)) * Mixer.RowWords;

        protected uint Number(Topic topic, int use, int hint, int other, uint value)
        {
            int first = value < 12 ? (int)value : value < 28 ? 12 : value < 284 ? 13 : value < 4380 ? 14 : 15;
            first = Say(topic, 0, use, hint * 32 + use, other * 32 + use, first);
            if (first < 12) return (uint)first;
            if (first == 15)
            {
                int bits = Raw(5, Bits.Length(value) - 1);
                return (1u << bits) + (uint)Raw(bits, (int)(value - (1u << bits)));
            }
            int least = first == 12 ? 12 : first == 13 ? 28 : 284, prefix = first, digits = 0;
            for (int i = first - 12; i >= 0; i--)
            {
                int digit = Say(Topic.Digit, first * 4 + i, prefix, prefix * 32 + use, (prefix * 256 ^ hint) * 32 + use, (int)value - least >> 4 * i & 15);
                prefix = prefix * 16 + digit;
                digits = digits * 16 + digit;
            }
            return (uint)(digits + least);
        }

        /// <summary>Codes a message's reference, stream and tick, and starts it.</summary>
        protected void Head(ref int symbol, uint source, ref ushort stream, ref uint tick)
        {
            Past before = M(count - 1), awaited = expected == count ? before : M(expected);
            int opens = before.Shape & 1, lastSymbol = (int)(symbols & 15);
            symbol = Say(Topic.Reference, lastSymbol + 16 * opens, (int)(symbols & 4095),
                before.Shape + 256 * (M(recent[1]).Shape >> 1), awaited.Symbol + 16 * awaited.Shape, symbol);
            if (symbol <= 4) source = expected + (uint)symbol;
            else if (symbol == 5) source = expected + 5 + Number(Topic.Operand, 16, before.Shape, 0, source - expected - 5);
            else if (symbol == 6) source = reference + 1;
            else if (symbol < NoReference) source = recent[symbol - 7];
            else if (symbol == NoReference) source = count - 1;
            else source = count - 1 - Number(Topic.Operand, 17, before.Shape, lastSymbol, count - 1 - source);
            if (symbol != NoReference && !IsInReach(source)) throw TickdeltaException.Malformed("a message refers to one that is out of reach");

            Past like = M(source);
            int ofStream = stream == like.Stream ? 0 : stream == before.Stream ? 1 : stream == (ushort)(before.Stream + 1) ? 2 : 3;
            int ofTick = tick == 0 ? 0 : tick == lastTick ? 1 : tick == lastTick + tickStep ? 2 : 3;
            int label = Say(Topic.Label, 0, symbol, like.Label * 2 + opens, before.Label * 2 + opens, ofStream + 4 * ofTick);
            if (label % 4 == 3) stream = (ushort)Number(Topic.Operand, 18, before.Stream, 0, stream);
            else stream = label % 4 == 0 ? like.Stream : (ushort)(before.Stream + label % 4 - 1);
            if (label / 4 == 3)
            {
                int step = (int)(tick - lastTick);
                tick = lastTick + (uint)Bits.Unzigzag(Number(Topic.Operand, 19, (int)(tickStep & 255), 0, (uint)(step << 1 ^ step >> 31)));
            }
            else
            {
                tick = label / 4 == 0 ? 0 : label / 4 == 1 ? lastTick : lastTick + tickStep;
            }
            Start(symbol, source, label, stream, tick);
        }

        protected bool IsInReach(uint source) => count - 1 - source < 1023 && pos - M(source).Start <= Reach;

        void Start(int symbol, uint source, int label, ushort stream, uint tick)
        {
            former = distance;
            distance = symbol == NoReference ? 1 : (int)(pos - M(source).Start);
            home = pos - (uint)distance;
            away = false;
            inserted = scar = 0;
            kind = EndMessage;
            last = default(LastChange);
            changesSeen = Math.Min(changesSeen, 1 << 20);
            changeRate = 15 + 512000 / (changesSeen + 5120);

            M(count) = new Past { Start = pos, Stream = stream, Symbol = (byte)symbol, Label = (byte)label };
            if (tick != 0 && tick != lastTick)
            {
                tickStep = tick - lastTick;
                lastTick = tick;
            }
            symbols = symbols * 16 + (uint)symbol;
            if (symbol <= 6) expected = source + 1;
            reference = source;
            int place = 0;
            while (place < recent.Length - 1 && (symbol == NoReference || recent[place] != source)) place++;
            for (; place > 0; place--) recent[place] = recent[place - 1];
            recent[0] = count;
        }

        protected void End(bool endsBlock)
        {
            uint start = M(count).Start, size = pos - start;
            uint head = size >= 2 && size < Window ? values[start & Mask] + 256u * values[start + 1 & Mask] : 0;
            M(count).Shape = (byte)((Hash(head + size * 65536) >> 25) * 2 + One(endsBlock));
            values[pos & Mask] = 0;
            marks[pos & Mask] = Separator;
            pos++;
            count++;
            windowIsFull |= pos >= Window;
        }

        /// <summary>Takes in a block that went uncoded.</summary>
        protected void Remember(Block block)
        {
            for (int i = 0; i < block.Count; i++)
            {
                Start(NoReference, count - 1, 0, block.At(i).Stream, block.At(i).Tick);
                Slice message = block.Message(i);
                for (int j = 0; j < message.Length; j++) Put(message[j], 0, 0);
                End(i == block.Count - 1);
            }
            Array.Clear(echoes, 0, echoes.Length);
        }

        void Put(int value, int mark, int step)
        {
            uint at = pos++ & Mask;
            values[at] = (byte)value;
            marks[at] = (byte)mark;
            steps[at] = (byte)step;
        }

        protected struct Past
        {
            public uint Start;
            public ushort Stream;
            public byte Symbol, Label, Shape;
        }

        struct LastChange
        {
            public int Symbol, Carry, Classes, WasStill, Adjacent;
            public bool Spreads;
        }
    }
}
