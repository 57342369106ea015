using System;

namespace Tickdelta
{
    /// <summary>A list whose items can be changed in place, and which copies another without allocating.</summary>
    internal sealed class Table<T>
    {
        public T[] Items = new T[0];
        public int Count;

        /// <summary>Makes room for so many items.</summary>
        public void Reserve(int capacity)
        {
            if (capacity > Items.Length) Array.Resize(ref Items, capacity);
        }

        /// <summary>Adds items of any content, and returns the index of the first. It may replace <see cref="Items"/>.</summary>
        public int Extend(int count)
        {
            int at = Count;
            if (at + count > Items.Length) Array.Resize(ref Items, 1 << Bits.Length((ulong)(at + count - 1) | 15));
            Count += count;
            return at;
        }

        public void Add(T item)
        {
            int at = Extend(1);
            Items[at] = item;
        }

        public int AddRange(T[] items, int from, int count)
        {
            int at = Extend(count);
            Array.Copy(items, from, Items, at, count);
            return at;
        }

        public void RemoveRange(int from, int count)
        {
            Count -= count;
            Array.Copy(Items, from + count, Items, from, Count - from);
        }

        public void CopyFrom(Table<T> other)
        {
            // A table that must grow takes the room that the original has needed, within reason, so that it seldom grows again.
            if (other.Count > Items.Length) Items = new T[Math.Min(other.Items.Length, 4L * other.Count)];
            Count = 0;
            AddRange(other.Items, 0, other.Count);
        }
    }
}
