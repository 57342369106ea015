namespace Tickdelta
{
    /// <summary>Reads untrusted bytes. Whatever does not fit is <see cref="ErrorCause.Malformed"/>.</summary>
    internal struct Reader
    {
        readonly byte[] data;
        readonly int end;
        readonly bool shortestOnly;
        int at;

        /// <summary>Snapshots and payloads take a varint only in its shortest form; messages take any.</summary>
        public Reader(Slice bytes, bool shortestOnly = false)
        {
            data = bytes.Array;
            at = bytes.Offset;
            end = bytes.End;
            this.shortestOnly = shortestOnly;
        }

        public int Left => end - at;

        /// <summary>The index in the underlying array of the next byte.</summary>
        public int Position => at;

        public byte Byte()
        {
            if (at == end) throw Truncated();
            return data[at++];
        }

        public ulong Fixed(int width) => Bits.Load(data, Take((ulong)width).Offset, width);

        public ulong Var()
        {
            ulong value = Byte();
            if (value < 0x80) return value;
            value &= 0x7F;
            for (int shift = 7; ; shift += 7)
            {
                ulong next = Byte();
                if (shift == 63 && next > 1) throw TickdeltaException.Malformed("a number has more than 64 bits");
                if (next == 0 && shortestOnly) throw TickdeltaException.Malformed("a number is not in its shortest form");
                value |= (next & 0x7F) << shift;
                if (next < 0x80) return value;
            }
        }

        public long Var(long least, long most, string what)
        {
            ulong value = Var();
            if (value < (ulong)least || value > (ulong)most)
            {
                throw TickdeltaException.Malformed($"{what} is {value}, outside {least} to {most}");
            }
            return (long)value;
        }

        public Slice Take(ulong length)
        {
            if (length > (ulong)Left) throw Truncated();
            var taken = new Slice(data, at, (int)length);
            at += taken.Length;
            return taken;
        }

        public Slice Sized() => Take(Var());

        public Slice Rest() => Take((ulong)Left);

        static TickdeltaException Truncated() => TickdeltaException.Malformed("the bytes end too early");
    }
}
