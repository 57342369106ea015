using System;

namespace Tickdelta
{
    /// <summary>The parts of one snapshot that have come so far. Its memory follows their size, and one bit for each that is announced.</summary>
    internal sealed class Assembly
    {
        public const int MaxBitmap = 96;

        const int EntryHeader = 8;

        readonly Pool pool;
        Slice have;

        // The parts in order of arrival, each as index, length and data.
        Slice log;
        int logged, arrived;

        public Assembly(Pool pool)
        {
            this.pool = pool;
        }

        public ushort Stream { get; private set; }

        public long Target { get; private set; }

        public int Count { get; private set; }

        /// <summary>All parts below this one have come.</summary>
        public int Leading { get; private set; }

        /// <summary>The size of the parts' data.</summary>
        public int Size => logged - arrived * EntryHeader;

        public void Open(ushort stream, long target, int count)
        {
            Stream = stream;
            Target = target;
            Count = count;
            Leading = logged = arrived = 0;
            have = pool.Rent((count + 7) / 8);
            Array.Clear(have.Array, 0, have.Length);
        }

        public void Close()
        {
            pool.Return(have);
            pool.Return(log);
            have = log = default(Slice);
        }

        public bool Has(int index) => index < Count && (have[index / 8] >> index % 8 & 1) != 0;

        public void Add(int index, Slice data)
        {
            int needed = logged + EntryHeader + data.Length;
            if (needed > log.Length)
            {
                Slice grown = pool.Rent(Math.Max(needed, log.Length + log.Length / 2));
                if (logged > 0) log.Cut(0, logged).CopyTo(grown.Array, 0);
                pool.Return(log);
                log = grown;
            }
            Bits.Store(log.Array, logged, 4, (ulong)index);
            Bits.Store(log.Array, logged + 4, 4, (ulong)data.Length);
            data.CopyTo(log.Array, logged + EntryHeader);
            logged = needed;
            arrived++;
            have.Array[index / 8] |= (byte)(1 << index % 8);
            while (Has(Leading)) Leading++;
        }

        /// <summary>Returns the bitmap of a part ack, without trailing zeros.</summary>
        public Slice Bitmap(Writer scratch)
        {
            scratch.Clear();
            scratch.Zeros(MaxBitmap);
            int length = 0;
            for (int i = 0, left = arrived - Leading; i < 8 * MaxBitmap && left > 0; i++)
            {
                if (!Has(Leading + i)) continue;
                scratch.Array[i / 8] |= (byte)(1 << i % 8);
                length = i / 8 + 1;
                left--;
            }
            return scratch.Written.Cut(0, length);
        }

        /// <summary>Writes the data of all parts in the order of their indexes.</summary>
        public void Join(Writer joined)
        {
            Slice places = pool.Rent(4 * Count);
            for (int at = 0; at < logged; at += EntryHeader + Word(log, at + 4)) Bits.Store(places.Array, 4 * Word(log, at), 4, (ulong)at);
            for (int index = 0; index < Count; index++)
            {
                int at = Word(places, 4 * index);
                joined.Bytes(log.Cut(at + EntryHeader, Word(log, at + 4)));
            }
            pool.Return(places);
        }

        static int Word(Slice bytes, int at) => (int)Bits.Load(bytes.Array, at, 4);
    }
}
