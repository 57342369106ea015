namespace Tickdelta
{
    /// <summary>Writes what <see cref="RangeDecoder"/> reads.</summary>
    internal sealed class RangeEncoder
    {
        readonly Writer back = new Writer();
        Writer front;
        ulong low, width, rawBits;
        int rawCount;

        public void WarmUp(int bytes) => back.Reserve(bytes);

        public void Start(Writer payload)
        {
            front = payload;
            back.Clear();
            low = rawBits = 0;
            rawCount = 0;
            width = ulong.MaxValue;
        }

        /// <summary>Writes 0 to 32 raw bits.</summary>
        public void Raw(int count, uint value)
        {
            rawBits |= (ulong)value << rawCount;
            for (rawCount += count; rawCount >= 8; rawCount -= 8, rawBits >>= 8) back.Byte((byte)rawBits);
        }

        /// <summary>Narrows the interval to some of its 2^bits units.</summary>
        public void Select(int bits, int from, int to)
        {
            ulong unit = width >> bits;
            Advance(unit * (ulong)from);
            width = unit * (ulong)(to - from);
            if (width >> 32 != 0) return;
            WriteTop(4);
            low <<= 32;
            width <<= 32;
        }

        /// <summary>Writes the fewest bytes that, with the raw bytes behind them, name a point of the interval.</summary>
        public void Finish()
        {
            if (rawCount > 0) back.Byte((byte)rawBits);
            ulong tail = 0;
            for (int i = 0; i < 8 && i < back.Length; i++) tail |= (ulong)back.Array[back.Length - 1 - i] << 56 - 8 * i;
            int count = 0;
            for (; count < 8; count++)
            {
                ulong offset = (tail >> 8 * count) - low & ulong.MaxValue >> 8 * count;
                if (offset >= width) continue;
                Advance(offset);
                break;
            }
            WriteTop(count);
            for (int i = back.Length - 1; i >= 0; i--) front.Byte(back.Array[i]);
        }

        void Advance(ulong offset)
        {
            low += offset;
            bool carries = low < offset;
            for (int i = front.Length - 1; carries; i--)
            {
                front.Array[i]++;
                carries = front.Array[i] == 0;
            }
        }

        void WriteTop(int count)
        {
            for (int i = 0; i < count; i++) front.Byte((byte)(low >> 56 - 8 * i));
        }
    }
}
