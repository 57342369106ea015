using System;

namespace Tickdelta
{
    /// <summary>The interval, raw bits, bits and symbols of docs/codecs/range-coder.md. Models lie in an array of the caller's.</summary>
    internal sealed class RangeDecoder
    {
        /// <summary>A model of symbols has its count at index 0, in place of the sum that is always 0.</summary>
        public const int SymbolsSize = 16;

        const int SymbolsTotal = 32752;

        static readonly byte[] rates = { 128, 85, 64, 51, 43, 37, 32, 28, 25, 22, 19, 16, 14, 12, 10, 8 };

        Slice payload;
        ulong point, width, rawBits;
        int front, back, rawCount;

        /// <summary>Makes the model of a bit: its chance in the high twelve bits, and its count in the low four.</summary>
        public static ushort Prob(int chance, int seen) => (ushort)(chance << 4 | seen);

        /// <summary>Makes a model of sixteen symbols. The last weight repeats.</summary>
        public static ushort[] Symbols(int seen, params int[] weights)
        {
            var sums = new int[SymbolsSize + 1];
            for (int s = 0; s < SymbolsSize; s++) sums[s + 1] = sums[s] + weights[Math.Min(s, weights.Length - 1)];
            var model = new ushort[SymbolsSize];
            for (int s = 1; s < SymbolsSize; s++) model[s] = (ushort)(sums[s] * SymbolsTotal / sums[SymbolsSize]);
            model[0] = (ushort)seen;
            return model;
        }

        public void Start(Slice bytes)
        {
            payload = bytes;
            front = rawCount = 0;
            back = bytes.Length;
            rawBits = 0;
            point = NextWord() << 32;
            point |= NextWord();
            width = ulong.MaxValue;
        }

        /// <summary>Reads 0 to 64 raw bits.</summary>
        public ulong Raw(int count)
        {
            if (count > 32) return Raw(32) | Raw(count - 32) << 32;
            for (; rawCount < count; rawCount += 8)
            {
                if (back > 0) rawBits |= (ulong)payload[--back] << rawCount;
            }
            ulong value = rawBits & (1UL << count) - 1;
            rawBits >>= count;
            rawCount -= count;
            return value;
        }

        public bool Bit(ref ushort model)
        {
            int chance = model >> 4, count = model & 15;
            ulong zero = (width >> 12) * (ulong)(4096 - chance);
            bool bit = point >= zero;
            if (bit)
            {
                Narrow(zero, width - zero);
                chance += (4095 - chance) * rates[count] + 255 >> 8;
            }
            else
            {
                Narrow(0, zero);
                chance -= (chance - 1) * rates[count] + 255 >> 8;
            }
            model = Prob(chance, count < 15 ? count + 1 : count);
            return bit;
        }

        public int Symbol(ushort[] models, int at)
        {
            int target = Position(15), seen = models[at], symbol = 0, from = 0, to = SymbolsTotal + SymbolsSize;
            int shift = seen >= 92 ? 7 : seen >= 44 ? 6 : seen >= 20 ? 5 : seen >= 8 ? 4 : seen >= 2 ? 3 : 2;
            int i = 1;
            for (; i < SymbolsSize; i++)
            {
                int below = models[at + i];
                if (below + i > target)
                {
                    to = below + i;
                    break;
                }
                symbol = i;
                from = below + i;
                models[at + i] = (ushort)(below - (below >> shift));
            }
            for (int gain = SymbolsTotal >> shift; i < SymbolsSize; i++)
            {
                int below = models[at + i];
                models[at + i] = (ushort)(below - (below >> shift) + gain);
            }
            if (seen < 255) models[at]++;
            Select(15, from, to);
            return symbol;
        }

        /// <summary>Reads one of so many equally likely values.</summary>
        public int Uniform(int count)
        {
            ulong unit = width / (ulong)count, value = Math.Min(point / unit, (ulong)count - 1);
            Narrow(unit * value, unit);
            return (int)value;
        }

        /// <summary>Returns in which of 2^bits units of the interval the point lies.</summary>
        public int Position(int bits) => (int)Math.Min(point / (width >> bits), (1UL << bits) - 1);

        /// <summary>Narrows the interval to some of those units.</summary>
        public void Select(int bits, int from, int to) => Narrow((width >> bits) * (ulong)from, (width >> bits) * (ulong)(to - from));

        void Narrow(ulong offset, ulong size)
        {
            point -= offset;
            width = size;
            if (size >> 32 != 0) return;
            point = point << 32 | NextWord();
            width <<= 32;
        }

        ulong NextWord()
        {
            ulong word = 0;
            for (int i = 0; i < 4; i++) word = word << 8 | (front < payload.Length ? payload[front++] : 0UL);
            return word;
        }
    }
}
