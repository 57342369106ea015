using System;

namespace Tickdelta
{
    /// <summary>
    /// The mixed symbols of docs/codecs/range-coder.md. A row of sixteen votes is four words of four, which are added a word at a
    /// time, as .NET Standard has no vectors.
    /// </summary>
    internal sealed class Mixer
    {
        public const int RowWords = 4;

        // From here on a vote changes nothing more.
        const int Certain = 11 * 512;
        const ulong EvenLanes = 0x0000FFFF0000FFFF, TopBits = 0x8000800080008000;

        static readonly ushort[] shareOfVotes = MakeShares();

        readonly RangeDecoder range;
        readonly int[] shares = new int[16];
        int dither;

        public Mixer(RangeDecoder range)
        {
            this.range = range;
        }

        /// <summary>The rows that vote on the next symbol, as indexes of their first words.</summary>
        public int[] Rows { get; } = new int[8];

        public void Start() => dither = 0;

        public int Symbol(ulong[] votes, int rowCount, int rate)
        {
            int[] share = shares;
            int total = Weigh(votes, rowCount), target = (int)((long)range.Position(16) * total >> 16), symbol = 0, below = 0;
            while (below + share[symbol] <= target) below += share[symbol++];
            range.Select(16, Scale(below, total), Scale(below + share[symbol], total));
            Learn(votes, rowCount, rate, symbol);
            return symbol;
        }

        public void Encode(ulong[] votes, int rowCount, int rate, int symbol, RangeEncoder encoder)
        {
            int total = Weigh(votes, rowCount), below = 0;
            for (int s = 0; s < symbol; s++) below += shares[s];
            encoder.Select(16, Scale(below, total), Scale(below + shares[symbol], total));
            Learn(votes, rowCount, rate, symbol);
        }

        /// <summary>Sets the shares, and returns their sum.</summary>
        int Weigh(ulong[] votes, int rowCount)
        {
            int[] share = shares, rows = Rows;
            int total = 0;
            for (int word = 0; word < RowWords; word++)
            {
                ulong even = 0, odd = 0;
                for (int i = 0; i < rowCount; i++)
                {
                    ulong four = votes[rows[i] + word];
                    even += four & EvenLanes;
                    odd += four >> 16 & EvenLanes;
                }
                total += (share[4 * word] = Share(even)) + (share[4 * word + 1] = Share(odd))
                    + (share[4 * word + 2] = Share(even >> 32)) + (share[4 * word + 3] = Share(odd >> 32));
            }
            return total;
        }

        void Learn(ulong[] votes, int rowCount, int rate, int symbol)
        {
            int[] share = shares, rows = Rows;
            dither = dither + 7 & 15;
            share[symbol] -= 4094;
            int bias = rate + dither * 256;
            for (int word = 0; word < RowWords; word++)
            {
                ulong update = 0;
                for (int s = 4 * word + 3; s >= 4 * word; s--) update = update << 16 | (ushort)(bias - share[s] * rate >> 12);
                if (update == 0) continue;
                for (int i = 0; i < rowCount; i++)
                {
                    ref ulong four = ref votes[rows[i] + word];
                    four = (four & ~TopBits) + (update & ~TopBits) ^ (four ^ update) & TopBits;
                }
            }
        }

        static int Scale(int sum, int total) => (int)((((uint)sum << 16) + (uint)total - 1) / (uint)total);

        static int Share(ulong votes)
        {
            int x = (short)((int)votes - 2048);
            return shareOfVotes[x <= -Certain ? 0 : x >= Certain ? 2 * Certain : x + Certain];
        }

        static ushort[] MakeShares()
        {
            var table = new ushort[2 * Certain + 1];
            for (int x = -Certain; x <= Certain; x++)
            {
                int doubt = 2047 - 2 * (Math.Abs(x) % 512) >> Math.Abs(x) / 512;
                table[x + Certain] = (ushort)(x < 0 ? doubt + 1 : 4095 - doubt);
            }
            return table;
        }
    }
}
