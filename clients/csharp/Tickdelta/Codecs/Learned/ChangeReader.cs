using System;

namespace Tickdelta
{
    /// <summary>Reads the change symbols of a payload, each of which gives a new byte or is an escape.</summary>
    internal sealed class ChangeReader
    {
        public const int Escape = -1;

        const int Same = 0, Stepped = 1, Echo = 2, Zero = 3, EscapeSymbol = 4, Opposite = 5;

        static readonly byte[] classes = { 0, 1, 1, 2, 0, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3 };

        readonly RangeDecoder range;
        readonly Mixer mixer;
        readonly Window window;
        readonly LearnedMemo memo;
        readonly uint[] echoes = new uint[1024];
        int rate, lastCarry, lastStill;
        bool any;

        public ChangeReader(RangeDecoder range, Mixer mixer, Window window, LearnedMemo memo)
        {
            this.range = range;
            this.mixer = mixer;
            this.window = window;
            this.memo = memo;
        }

        /// <summary>The position after the last change.</summary>
        public int LastEnd { get; private set; }

        public int LastSymbol { get; private set; }

        /// <summary>The classes of the last three symbols, the newest lowest.</summary>
        public int LastClasses { get; private set; }

        public static uint Hash(int x) => (uint)x * 0x9E3779B1;

        public void Start()
        {
            Array.Clear(echoes, 0, echoes.Length);
            rate = 20 + 409600 / (memo.ChangesSeen + 4096);
            LastEnd = window.Start;
            LastSymbol = LastClasses = lastCarry = lastStill = 0;
            any = false;
        }

        /// <summary>Returns the byte at a position whose source has the given track, or <see cref="Escape"/>.</summary>
        public int Read(int position, Track track, int gapAfter)
        {
            int old = window[position - window.Distance], stepped = (byte)(old + track.Step);
            int key = 1 << 24 | ((track.History & 1) != 0 ? track.Step << 16 : 0) | old << 8;
            uint slot = Hash(key) >> 22;
            bool heard = echoes[slot] >> 8 == key >> 8;
            int echo = heard ? (byte)echoes[slot] : (byte)(old - track.Step);
            int adjacent = One(any && LastEnd == position), fresh = One(track.History == 0);

            Select(0, track.Symbol + 16 * track.Class);
            Select(1, (track.History & 7) + 8 * lastStill + 32 * adjacent);
            Select(2, LastSymbol + 16 * adjacent);
            Select(3, lastCarry * adjacent + 4 * One(track.Linear) + 8 * Motion((sbyte)track.Step));
            Select(4, One(heard) + 2 * One(echo == old) + 4 * One(echo == stepped) + 8 * One(old == 0) + 16 * One(stepped == 0) + 32 * fresh);
            Select(5, (int)(Hash(old) >> 26) ^ 32 * fresh);
            Select(6, Math.Min(Bits.Length((ulong)(position - LastEnd)), 7) + 8 * gapAfter);
            Select(7, LastClasses);
            int symbol = mixer.Symbol(memo.Votes, LearnedMemo.Banks, rate);
            if (symbol == EscapeSymbol) return Escape;

            int value = symbol == Same ? old : symbol == Stepped ? stepped : symbol == Echo ? echo : symbol == Zero ? 0
                : (byte)((track.Linear ? stepped : old) + ReadMiss(symbol));
            echoes[slot] = (uint)(key + value);
            Learn(position, track, symbol, old, (sbyte)(value - old));
            return value;
        }

        static int One(bool condition) => condition ? 1 : 0;

        static int Motion(int step)
        {
            int size = Math.Abs(step);
            return size == 0 ? 0 : size < 8 ? (size == 1 ? 1 : 3) + One(step < 0) : size < 32 ? 5 : size < 128 ? 6 : 7;
        }

        void Select(int bank, int row) => mixer.Rows[bank] = (bank * LearnedMemo.BankRows + row) * Mixer.RowWords;

        int ReadMiss(int symbol)
        {
            if (symbol == Opposite) return 128;
            if (symbol < 12)
            {
                int bits = (symbol - 6) / 2, near = (1 << bits) + (int)range.Raw(bits);
                return symbol % 2 == 0 ? near : -near;
            }
            int raw = (int)range.Raw(symbol - 8), far = (1 << symbol - 9) + (raw >> 1);
            return raw % 2 == 0 ? far : -far;
        }

        void Learn(int position, Track track, int symbol, int old, int moved)
        {
            any = true;
            LastEnd = position + 1;
            LastSymbol = symbol;
            LastClasses = (LastClasses * 4 + classes[symbol]) % 64;
            lastCarry = old + moved > 255 ? 2 : old + moved < 0 ? 3 : 1;
            lastStill = One(moved == 0) + 2 * One((track.History & 1) == 0);

            var history = (byte)(track.History * 2 + One(moved != 0));
            if ((history & 3) == 0 || history == 2) return;
            memo.Tracks.Add(new Track
            {
                Index = position - window.Start, Symbol = (byte)symbol, Class = classes[track.Symbol], History = history,
                Step = moved != 0 ? (byte)moved : track.Step, Linear = Math.Abs((int)(sbyte)(moved - track.Step)) < Math.Abs(moved),
            });
        }
    }
}
