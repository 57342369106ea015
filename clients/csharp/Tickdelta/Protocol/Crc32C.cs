namespace Tickdelta
{
    /// <summary>A running CRC-32C. The default value is that of no bytes.</summary>
    internal readonly struct Crc32C
    {
        const uint Polynomial = 0x82F63B78;

        // Row k holds the effect of a byte that k more bytes follow, so that eight go at once.
        static readonly uint[] rows = MakeRows();

        public readonly uint Value;

        Crc32C(uint value)
        {
            Value = value;
        }

        public Crc32C Add(Slice bytes)
        {
            uint[] t = rows;
            byte[] b = bytes.Array;
            uint crc = ~Value;
            int i = bytes.Offset, end = bytes.End;
            for (; end - i >= 8; i += 8)
            {
                crc = t[0x700 + (byte)(crc ^ b[i])] ^ t[0x600 + (byte)(crc >> 8 ^ b[i + 1])]
                    ^ t[0x500 + (byte)(crc >> 16 ^ b[i + 2])] ^ t[0x400 + (byte)(crc >> 24 ^ b[i + 3])]
                    ^ t[0x300 + b[i + 4]] ^ t[0x200 + b[i + 5]] ^ t[0x100 + b[i + 6]] ^ t[b[i + 7]];
            }
            for (; i < end; i++) crc = t[(byte)(crc ^ b[i])] ^ crc >> 8;
            return new Crc32C(~crc);
        }

        /// <summary>Adds a little-endian number.</summary>
        public Crc32C Add(int width, ulong number)
        {
            uint crc = ~Value;
            for (int i = 0; i < width; i++, number >>= 8) crc = rows[(byte)(crc ^ number)] ^ crc >> 8;
            return new Crc32C(~crc);
        }

        static uint[] MakeRows()
        {
            var t = new uint[8 * 256];
            for (uint i = 0; i < 256; i++)
            {
                t[i] = i;
                for (int bit = 0; bit < 8; bit++) t[i] = t[i] >> 1 ^ (t[i] & 1) * Polynomial;
            }
            for (int i = 256; i < t.Length; i++) t[i] = t[(byte)t[i - 256]] ^ t[i - 256] >> 8;
            return t;
        }
    }
}
