using System;

namespace Tickdelta
{
    /// <summary>The entries of an inputs message, each of which rebuilds an input from the one before it.</summary>
    internal sealed class Inputs
    {
        public const int MaxSize = 512, MaxCount = 64;

        const int NextTick = 1, Same = 2, Resized = 4, SizeShift = 3;

        readonly byte[] bytes = new byte[MaxSize];
        int size;

        /// <summary>The entry last read or written.</summary>
        public Slice Input => new Slice(bytes, 0, size);

        public uint Tick { get; private set; }

        public void Start()
        {
            size = 0;
            Tick = 0;
        }

        public void Read(ref Reader entries)
        {
            long head = entries.Var(0, (MaxSize + 1 << SizeShift) - 1, "the head of an input");
            if ((head & Resized) != 0) Resize((int)head >> SizeShift);
            Tick += (head & NextTick) != 0 ? 1 : Wire.Tick(ref entries);
            for (int group = 0; (head & Same) == 0 && group < size; group += 8)
            {
                for (int mask = entries.Byte(), i = group; mask != 0 && i < size; mask >>= 1, i++)
                {
                    if ((mask & 1) != 0) bytes[i] = entries.Byte();
                }
            }
        }

        public void Write(Writer entries, uint tick, Slice input)
        {
            int head = (tick == Tick + 1 ? NextTick : 0) | (input.Length != size ? Resized | input.Length << SizeShift : 0);
            Resize(input.Length);
            if (input.SameAs(Input)) head |= Same;
            entries.Var(head);
            if ((head & NextTick) == 0) entries.Var(tick - Tick);
            Tick = tick;
            for (int group = 0; (head & Same) == 0 && group < size; group += 8)
            {
                int maskAt = entries.Length;
                entries.Byte(0);
                for (int i = group; i < Math.Min(group + 8, size); i++)
                {
                    if (bytes[i] == input[i]) continue;
                    bytes[i] = input[i];
                    entries.Byte(input[i]);
                    entries.Array[maskAt] |= (byte)(1 << i - group);
                }
            }
        }

        void Resize(int newSize)
        {
            if (newSize > size) Array.Clear(bytes, size, newSize - size);
            size = newSize;
        }
    }
}
