namespace Tickdelta
{
    internal enum LaneClass { Unsigned, Signed, Float }

    /// <summary>One number of a record's body: where it lies, and which values are valid.</summary>
    internal sealed class LaneLayout
    {
        public readonly LaneClass Class;
        public readonly int BitCount;
        public readonly ulong Mask;
        public int Offset, Width;

        /// <summary>The range of a signed lane, if narrower than its bits.</summary>
        public long Low = long.MinValue, High = long.MaxValue;

        public LaneLayout(LaneClass laneClass, int bits)
        {
            Class = laneClass;
            BitCount = bits;
            Mask = ulong.MaxValue >> 64 - bits;
            Width = bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
        }

        public bool IsFloat => Class == LaneClass.Float;

        /// <summary>Whether every content of its bytes is valid.</summary>
        public bool TakesAnything => BitCount == 8 * Width && Low == long.MinValue;

        public LaneLayout At(int offset)
        {
            var placed = (LaneLayout)MemberwiseClone();
            placed.Offset = offset;
            return placed;
        }

        public ulong Load(Slice body) => Bits.Load(body.Array, body.Offset + Offset, Width);

        public void Store(Slice body, ulong value) => Bits.Store(body.Array, body.Offset + Offset, Width, value);

        /// <summary>Reads the lane's bits of a number as signed.</summary>
        public long Extend(ulong value) => (long)(value << 64 - BitCount) >> 64 - BitCount;

        public bool IsValid(ulong value) => value <= Mask && Extend(value) >= Low && Extend(value) <= High;
    }
}
