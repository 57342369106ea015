using System;

namespace Tickdelta
{
    /// <summary>A reusable buffer that grows up to a limit, past which it throws <see cref="ErrorCause.TooLarge"/>.</summary>
    internal sealed class Writer
    {
        readonly int limit;

        public Writer(int limit = int.MaxValue)
        {
            this.limit = limit;
        }

        public byte[] Array { get; private set; } = new byte[64];

        public int Length { get; private set; }

        /// <summary>How many more bytes the limit allows.</summary>
        public int Room => limit - Length;

        /// <summary>What has been written. It stays readable when the buffer grows.</summary>
        public Slice Written => new Slice(Array, 0, Length);

        public void Clear() => Length = 0;

        public void Truncate(int length) => Length = length;

        public void RemoveFront(int count)
        {
            Length -= count;
            if (count > 0) Buffer.BlockCopy(Array, count, Array, 0, Length);
        }

        /// <summary>Makes room for so many bytes in all, or for as many as the limit allows.</summary>
        public void Reserve(int capacity)
        {
            if (Math.Min(capacity, limit) > Array.Length) Grow(capacity);
        }

        /// <summary>Adds bytes of any content, and returns the index of the first. It may replace <see cref="Array"/>.</summary>
        public int Extend(ulong count)
        {
            if (count > (ulong)Room) throw new TickdeltaException(ErrorCause.TooLarge, $"more than the limit of {limit} bytes");
            int at = Length;
            if (at + (int)count > Array.Length) Grow(at + (int)count);
            Length += (int)count;
            return at;
        }

        public void Byte(byte value)
        {
            int at = Extend(1);
            Array[at] = value;
        }

        public void Byte(byte value, ulong times)
        {
            if (times == 0) return;
            Byte(value);
            Repeat(Length - 1, times - 1);
        }

        /// <summary>Appends bytes from an earlier index, as if one by one: the copy may run into itself.</summary>
        public void Repeat(int from, ulong count)
        {
            for (int at = Extend(count); at < Length;)
            {
                int chunk = Math.Min(at - from, Length - at);
                Buffer.BlockCopy(Array, from, Array, at, chunk);
                at += chunk;
            }
        }

        public void Zeros(int count)
        {
            int at = Extend((ulong)count);
            System.Array.Clear(Array, at, count);
        }

        public void Fixed(int width, ulong value)
        {
            int at = Extend((ulong)width);
            Bits.Store(Array, at, width, value);
        }

        public void Var(long value) => Var((ulong)value);

        public void Var(ulong value)
        {
            for (; value >= 0x80; value >>= 7) Byte((byte)(value | 0x80));
            Byte((byte)value);
        }

        public void Bytes(Slice bytes)
        {
            int at = Extend((ulong)bytes.Length);
            bytes.CopyTo(Array, at);
        }

        public void Sized(Slice bytes)
        {
            Var(bytes.Length);
            Bytes(bytes);
        }

        /// <summary>Puts their length before the bytes from an index on.</summary>
        public void SizeFrom(int start)
        {
            int size = Length - start;
            Var(size);
            int added = Length - start - size;
            ulong prefix = 0;
            for (int i = 0; i < added; i++) prefix |= (ulong)Array[start + size + i] << 8 * i;
            Buffer.BlockCopy(Array, start, Array, start + added, size);
            for (int i = 0; i < added; i++) Array[start + i] = (byte)(prefix >> 8 * i);
        }

        void Grow(int needed)
        {
            var grown = new byte[Math.Min(2L * needed, limit)];
            Written.CopyTo(grown, 0);
            Array = grown;
        }
    }
}
