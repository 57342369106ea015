namespace Tickdelta
{
    /// <summary>Messages that are coded as one: their labels, and their bytes one after another.</summary>
    internal sealed class Block
    {
        public const int MaxEntries = 1024;

        readonly Table<Entry> entries = new Table<Entry>();

        public Block(int limit = int.MaxValue)
        {
            Bytes = new Writer(limit);
        }

        public Writer Bytes { get; }

        public int Count => entries.Count;

        public ref Entry At(int index) => ref entries.Items[index];

        public Slice Message(int index)
        {
            int start = At(index).Start, end = index + 1 < Count ? At(index + 1).Start : Bytes.Length;
            return Bytes.Written.Cut(start, end - start);
        }

        public void Reserve(int bytes)
        {
            entries.Reserve(MaxEntries);
            Bytes.Reserve(bytes);
        }

        public void Clear()
        {
            entries.Count = 0;
            Bytes.Clear();
        }

        /// <summary>Starts a message, which has all bytes that are written before the next starts.</summary>
        public void Open(ushort stream, uint tick)
        {
            if (Count == MaxEntries) throw TickdeltaException.Malformed($"a block has more than {MaxEntries} messages");
            entries.Add(new Entry { Stream = stream, Tick = tick, Start = Bytes.Length });
        }

        public void Add(ushort stream, uint tick, Slice message)
        {
            Open(stream, tick);
            Bytes.Bytes(message);
        }

        internal struct Entry
        {
            public ushort Stream;
            public uint Tick;
            public int Start;
        }
    }

    /// <summary>The receiving end of one sequence of blocks. After it has thrown, the sequence is over.</summary>
    internal interface IBlockDecoder
    {
        /// <summary>The bytes that it holds.</summary>
        long Size { get; }

        /// <summary>Makes the room that blocks of a size usually need.</summary>
        void WarmUp(int bytes);

        /// <summary>Fills an empty block, whose limit bounds the work. It throws nothing but <see cref="TickdeltaException"/>.</summary>
        void Decode(Slice payload, Block block);
    }

    /// <summary>The sending end of one sequence of blocks.</summary>
    internal interface IBlockEncoder
    {
        /// <summary>Makes the room that blocks of a size usually need.</summary>
        void WarmUp(int bytes);

        /// <summary>Fills an empty payload.</summary>
        void Encode(Block block, Writer payload);
    }
}
