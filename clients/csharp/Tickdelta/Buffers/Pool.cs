using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Lends out arrays whose sizes are powers of two, and counts what it has lent.</summary>
    internal sealed class Pool
    {
        /// <summary>What each loan costs beyond its length, here and in the protocol's queue limit.</summary>
        public const int Overhead = 128;

        readonly Stack<byte[]>[] spares = new Stack<byte[]>[32];
        readonly long spareLimit;
        long spareBytes;

        public Pool(long spareLimit)
        {
            this.spareLimit = spareLimit;
        }

        /// <summary>The cost of all loans. Their arrays take at most twice that.</summary>
        public long Lent { get; private set; }

        public Slice Rent(int length)
        {
            Lent += length + Overhead;
            int size = SizeClass(length);
            Stack<byte[]> stack = spares[size];
            if (stack == null || stack.Count == 0) return new Slice(new byte[1L << size], 0, length);
            spareBytes -= 1L << size;
            return new Slice(stack.Pop(), 0, length);
        }

        public Slice Copy(Slice bytes)
        {
            Slice copy = Rent(bytes.Length);
            bytes.CopyTo(copy.Array, 0);
            return copy;
        }

        /// <summary>Takes back a loan exactly as it was lent. The default slice is ignored.</summary>
        public void Return(Slice loan)
        {
            if (loan.Array == null) return;
            Lent -= loan.Length + Overhead;
            if (spareBytes + loan.Array.Length > spareLimit) return;
            spareBytes += loan.Array.Length;
            int size = SizeClass(loan.Length);
            if (spares[size] == null) spares[size] = new Stack<byte[]>();
            spares[size].Push(loan.Array);
        }

        /// <summary>Makes spare arrays of each size up to a length, as far as the limit on spares allows.</summary>
        public void WarmUp(int largest, int each)
        {
            var loans = new Stack<Slice>();
            for (long size = Overhead, total = 0; size / 2 < largest && size <= spareLimit; size *= 2)
            {
                // It has room for the arrays that are on loan now, too.
                spares[SizeClass((int)size)] = spares[SizeClass((int)size)] ?? new Stack<byte[]>(2 * each);
                for (int i = 0; i < each && total + size <= spareLimit; i++, total += size) loans.Push(Rent((int)size));
            }
            while (loans.Count > 0) Return(loans.Pop());
        }

        static int SizeClass(int length) => Bits.Length((ulong)Math.Max(length, Overhead) - 1);
    }
}
