namespace Tickdelta
{
    /// <summary>Lanes as the numbers that are predicted. Floats have 24 binary places, and are converted by shifts alone.</summary>
    internal static class FixedPoint
    {
        public const int Places = 24;
        const int WholeBits = 36;

        public static long Number(LaneLayout lane, ulong bits)
        {
            if (!lane.IsFloat) return lane.Class == LaneClass.Signed ? lane.Extend(bits) : (long)bits;
            int fraction = FractionBits(lane), ulp = Ulp(lane, bits);
            if (ulp < -fraction || ulp + fraction >= Places + WholeBits) return 0;
            long mantissa = (long)bits & (1L << fraction) - 1 | 1L << fraction;
            long size = ulp >= 0 ? mantissa << ulp : mantissa >> -ulp;
            return bits >> lane.BitCount - 1 != 0 ? -size : size;
        }

        public static ulong ToFloat(LaneLayout lane, long number)
        {
            if (number == 0) return 0;
            ulong size = Bits.Abs(number);
            int fraction = FractionBits(lane), ulp = Bits.Length(size) - 1 - fraction;
            ulong mantissa = (ulp >= 0 ? size >> ulp : size << -ulp) & (1UL << fraction) - 1;
            return (ulong)number >> 63 << lane.BitCount - 1 | (ulong)(ulp + UlpBias(lane)) << fraction | mantissa;
        }

        /// <summary>The log2 of a float's last place, in fixed point.</summary>
        public static int Ulp(LaneLayout lane, ulong bits) => (int)((bits & lane.Mask >> 1) >> FractionBits(lane)) - UlpBias(lane);

        static int FractionBits(LaneLayout lane) => lane.BitCount == 32 ? 23 : 52;

        static int UlpBias(LaneLayout lane) => lane.BitCount == 32 ? 126 : 1051;
    }
}
