using System.Runtime.InteropServices;

namespace Tickdelta
{
    /// <summary>The arithmetic that the formats share.</summary>
    internal static class Bits
    {
        static readonly byte[] byteLengths = MakeByteLengths();

        /// <summary>The number of bits up to the highest that is set.</summary>
        public static int Length(ulong x)
        {
            int below = 0;
            if (x >> 32 != 0) { x >>= 32; below = 32; }
            if (x >> 16 != 0) { x >>= 16; below += 16; }
            if (x >> 8 != 0) { x >>= 8; below += 8; }
            return below + byteLengths[x];
        }

        public static ulong Abs(long x) => (ulong)(x < 0 ? -x : x);

        public static long Clamp(long x, long low, long high) => x < low ? low : x > high ? high : x;

        public static long Unzigzag(ulong v) => (long)(v >> 1) ^ -(long)(v & 1);

        /// <summary>Reads a little-endian number of up to 8 bytes.</summary>
        public static ulong Load(byte[] data, int at, int width)
        {
            if (width == 4) return (uint)(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24);
            ulong value = 0;
            for (int i = width - 1; i >= 0; i--) value = value << 8 | data[at + i];
            return value;
        }

        public static void Store(byte[] data, int at, int width, ulong value)
        {
            for (int end = at + width; at < end; at++, value >>= 8) data[at] = (byte)value;
        }

        public static float ToSingle(uint bits) => new Pun { Bits = bits }.Single;

        public static uint FromSingle(float value) => new Pun { Single = value }.Bits;

        static byte[] MakeByteLengths()
        {
            var lengths = new byte[256];
            for (int i = 1; i < lengths.Length; i++) lengths[i] = (byte)(lengths[i / 2] + 1);
            return lengths;
        }

        [StructLayout(LayoutKind.Explicit)]
        struct Pun
        {
            [FieldOffset(0)] public uint Bits;
            [FieldOffset(0)] public float Single;
        }
    }
}
