namespace Tickdelta.Records
{
    /// <summary>Turns a column's bits into a signed number, and back.</summary>
    internal struct Reading
    {
        /// <summary>Null unless the bits are a float.</summary>
        public readonly FloatLayout Layout;

        readonly int unusedBits;
        readonly bool zigzag;

        public Reading(Form form, int lean)
        {
            Layout = lean > 0 ? null : FloatLayout.Of(form);
            unusedBits = Layout != null ? 0 : form == Form.Fixed32 || form == Form.Tick ? 32 : form == Form.Stream ? 48 : form == Form.Byte ? 56 : 0;
            zigzag = form == Form.Varint && lean > 0;
        }

        public static int Length(long x) => Bits.Length(Bits.Abs(x));

        public long Wrap(long x) => x << unusedBits >> unusedBits;

        public long Number(ulong value) => Layout != null ? Layout.ToFixed(value) : zigzag ? Bits.Unzigzag(value) : Wrap((long)value);

        public ulong Value(long x) => Layout != null ? Layout.FromFixed(x) : zigzag ? (ulong)(x << 1 ^ x >> 63) : (ulong)x & ulong.MaxValue >> unusedBits;
    }

    /// <summary>Converts floats to fixed point and to the marks of a scale, in integers, so that every processor agrees.</summary>
    internal sealed class FloatLayout
    {
        public const int Singles = 1, Whole = 2, OnGrid = 3, NewGrid = 4, LastScale = 8;

        public static readonly FloatLayout Single = new FloatLayout(23, 31, 127), Double = new FloatLayout(52, 63, 1023);

        static readonly long[] marksPerUnit = { 0, 0, 1, 0, 0, 10, 100, 1000, 10000 };

        readonly int mantissa, bias;
        readonly ulong sign;

        FloatLayout(int mantissa, int signBit, int bias)
        {
            this.mantissa = mantissa;
            this.bias = bias;
            sign = 1UL << signBit;
        }

        public static FloatLayout Of(Form form) => form == Form.Fixed32 ? Single : form == Form.Fixed64 ? Double : null;

        public int Power(ulong value) => ((int)(value >> mantissa) & 2 * bias + 1) - bias;

        public long ToFixed(ulong value)
        {
            int power = Power(value);
            if (power < -24 || power >= 38) return 0;
            long x = (long)((value << 63 - mantissa | 1UL << 63) >> 39 - power);
            return (value & sign) != 0 ? -x : x;
        }

        public ulong FromFixed(long x)
        {
            if (x == 0) return 0;
            int length = Reading.Length(x);
            return (x < 0 ? sign : 0) | (ulong)(length - 25 + bias) << mantissa | Bits.Abs(x) << 64 - length << 1 >> 64 - mantissa;
        }

        public long ToMark(int scale, long grid, ulong value)
        {
            if (scale > Singles) return scale == OnGrid ? ToFixed(value) / grid : ToFixed(value) * marksPerUnit[scale] + (1 << 23) >> 24;
            long size = (long)((value & sign - 1) >> SkippedBits(scale));
            return (value & sign) != 0 ? ~size : size;
        }

        public ulong FromMark(int scale, long grid, long mark)
        {
            if (scale <= Singles) return (ulong)(mark < 0 ? ~mark : mark) << SkippedBits(scale) & sign - 1 | (mark < 0 ? sign : 0);
            return scale > NewGrid ? FromRatio(mark, (ulong)marksPerUnit[scale]) : FromFixed(mark * (scale == Whole ? 1 << 24 : grid));
        }

        int SkippedBits(int scale) => scale == Singles && this == Double ? 29 : 0;

        ulong FromRatio(long x, ulong divisor)
        {
            if (x == 0) return 0;
            int shift = 62 + Bits.Length(divisor) - Reading.Length(x);
            ulong quotient = Bits.Abs(x) / divisor, rest = Bits.Abs(x) % divisor;
            for (int left = shift; left > 0; left -= 32)
            {
                int bits = left < 32 ? left : 32;
                quotient = quotient << bits | (rest << bits) / divisor;
                rest = (rest << bits) % divisor;
            }
            int length = Bits.Length(quotient);
            ulong digits = (quotient >> length - mantissa - 2) + 1 >> 1;
            return (x < 0 ? sign : 0) | ((ulong)(length - 2 - shift + bias) << mantissa) + digits;
        }
    }
}
