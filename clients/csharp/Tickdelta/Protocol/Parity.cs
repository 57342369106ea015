namespace Tickdelta
{
    /// <summary>Solves for lost shards in GF(256).</summary>
    internal sealed class Parity
    {
        const int Polynomial = 0x11D;

        static readonly byte[] powers = new byte[2 * 255], logarithms = new byte[256];

        readonly int[] lost = new int[Shard.MaxCount];
        readonly Writer matrix = new Writer();

        static Parity()
        {
            for (int i = 0, power = 1; i < 255; i++, power = power << 1 ^ (power >> 7) * Polynomial)
            {
                powers[i] = powers[i + 255] = (byte)power;
                logarithms[power] = (byte)i;
            }
        }

        public void WarmUp() => matrix.Reserve(Shard.MaxCount * Shard.MaxCount);

        /// <summary>Given any <paramref name="count"/> shards by index, turns those of parity into the data shards that are missing.</summary>
        public void Recover(Slice[] shards, int count)
        {
            int losses = 0;
            for (int index = 0; index < count; index++)
            {
                if (shards[index].Array == null) lost[losses++] = index;
            }
            matrix.Clear();
            for (int index = count; index < 2 * count; index++)
            {
                if (shards[index].Array == null) continue;
                for (int data = 0; data < count; data++)
                {
                    if (shards[data].Array != null) AddMultiple(shards[index], shards[data], Inverse(index ^ data));
                }
                for (int column = 0; column < losses; column++) matrix.Byte(Inverse(index ^ lost[column]));
            }
            for (int index = count, row = 0; row < losses; index++)
            {
                if (shards[index].Array == null) continue;
                shards[lost[row++]] = shards[index];
                shards[index] = default(Slice);
            }
            Eliminate(shards, losses);
        }

        static byte Inverse(int x) => powers[255 - logarithms[x]];

        static void AddMultiple(Slice to, Slice from, int factor)
        {
            if (factor == 0) return;
            int shift = logarithms[factor];
            for (int i = 0; i < to.Length; i++)
            {
                byte x = from[i];
                if (x != 0) to.Array[to.Offset + i] ^= powers[logarithms[x] + shift];
            }
        }

        void Eliminate(Slice[] shards, int losses)
        {
            for (int pivot = 0; pivot < losses; pivot++)
            {
                Slice equation = matrix.Written.Cut(pivot * losses, losses), sum = shards[lost[pivot]];

                // Adding (f + 1) times a row to itself multiplies it by f.
                int scale = Inverse(equation[pivot]) ^ 1;
                AddMultiple(equation, equation, scale);
                AddMultiple(sum, sum, scale);
                for (int row = 0; row < losses; row++)
                {
                    if (row == pivot) continue;
                    Slice other = matrix.Written.Cut(row * losses, losses);
                    int factor = other[pivot];
                    AddMultiple(other, equation, factor);
                    AddMultiple(shards[lost[row]], sum, factor);
                }
            }
        }
    }
}
