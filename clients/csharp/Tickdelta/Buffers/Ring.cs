namespace Tickdelta
{
    /// <summary>A queue whose items can be reached by position.</summary>
    internal sealed class Ring<T>
    {
        T[] items;
        int head;

        /// <summary>The room that it starts with is a power of two.</summary>
        public Ring(int room = 16)
        {
            items = new T[room];
        }

        public int Count { get; private set; }

        public ref T At(int index) => ref items[(head + index) & (items.Length - 1)];

        public void Enqueue(T item)
        {
            if (Count == items.Length)
            {
                var grown = new T[2 * Count];
                for (int i = 0; i < Count; i++) grown[i] = At(i);
                items = grown;
                head = 0;
            }
            At(Count++) = item;
        }

        public T Dequeue()
        {
            T item = items[head];
            items[head] = default(T);
            head = (head + 1) & (items.Length - 1);
            Count--;
            return item;
        }
    }
}
