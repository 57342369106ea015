using System;

namespace Tickdelta
{
    /// <summary>A bit for each byte of a state. Those beyond the last one set are zero and take no room.</summary>
    internal sealed class WarmBits
    {
        readonly Table<ulong> words = new Table<ulong>();

        public long Size => 8L * words.Items.Length;

        public void Reserve(int bits) => words.Reserve(bits / 64 + 2);

        public void Clear() => words.Count = 0;

        public void CopyFrom(WarmBits other) => words.CopyFrom(other.words);

        public void Set(int index) => Or(index >> 6, 1UL << index);

        /// <summary>Returns 1 to 64 bits, the first lowest.</summary>
        public ulong Read(int index, int count)
        {
            ulong bits = Word(index >> 6) >> index | Word((index >> 6) + 1) << 1 << ~index;
            return bits & ulong.MaxValue >> 64 - count;
        }

        /// <summary>Sets the bits that are set in a range of another.</summary>
        public void Inherit(int index, WarmBits other, int from, int count)
        {
            for (int done = 0; done < count; done += 64)
            {
                ulong bits = other.Read(from + done, Math.Min(count - done, 64));
                if (bits == 0) continue;
                int at = index + done;
                Or(at >> 6, bits << at);
                Or((at >> 6) + 1, bits >> 1 >> ~at);
            }
        }

        public int Count(int from, int count)
        {
            int found = 0;
            for (int done = 0; done < count; done += 64)
            {
                for (ulong bits = Read(from + done, Math.Min(count - done, 64)); bits != 0; bits &= bits - 1) found++;
            }
            return found;
        }

        /// <summary>Returns the offset of a set bit within a range, after skipping that many, or the range's length if there is none.</summary>
        public int Find(int from, int count, int skip)
        {
            for (int done = 0; done < count; done += 64)
            {
                for (ulong bits = Read(from + done, Math.Min(count - done, 64)); bits != 0; bits &= bits - 1)
                {
                    if (skip-- == 0) return done + Bits.Length(bits ^ bits - 1) - 1;
                }
            }
            return count;
        }

        ulong Word(int index) => index < words.Count ? words.Items[index] : 0;

        void Or(int index, ulong bits)
        {
            while (words.Count <= index) words.Add(0);
            words.Items[index] |= bits;
        }
    }
}
