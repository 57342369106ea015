namespace Tickdelta
{
    /// <summary>The last entities removed, oldest first, which new ones may resemble.</summary>
    internal sealed class Samples
    {
        const int MaxCount = 64, MaxBody = 2048, MaxBytes = 8192;

        readonly Table<Key> keys = new Table<Key>();
        readonly Table<byte> bodies = new Table<byte>();

        public long Size => 24L * keys.Items.Length + bodies.Items.Length;

        public void Reserve()
        {
            keys.Reserve(MaxCount);
            bodies.Reserve(MaxBytes);
        }

        public void CopyFrom(Samples other)
        {
            keys.CopyFrom(other.keys);
            bodies.CopyFrom(other.bodies);
        }

        public void Add(Record record)
        {
            int length = record.Body.Length;
            if (length == 0 || length > MaxBody) return;
            while (keys.Count >= MaxCount || bodies.Count + length > MaxBytes) Remove(0, 0);
            keys.Add(new Key { Type = record.Type, Id = record.Id, Generation = record.Generation, Length = length });
            bodies.AddRange(record.Body.Array, record.Body.Offset, length);
        }

        /// <summary>Moves the body of the newest sample with a record's key into an empty buffer.</summary>
        public bool TryTake(Record record, Writer body)
        {
            for (int i = keys.Count - 1, at = bodies.Count; i >= 0; i--)
            {
                Key key = keys.Items[i];
                at -= key.Length;
                if (key.Id != record.Id || key.Type != record.Type || key.Generation != record.Generation) continue;
                body.Bytes(new Slice(bodies.Items, at, key.Length));
                Remove(i, at);
                return true;
            }
            return false;
        }

        /// <summary>Finds a sample of a type, after skipping that many newer ones.</summary>
        public bool TryFind(int type, int skip, out Slice body)
        {
            for (int i = keys.Count - 1, at = bodies.Count; i >= 0; i--)
            {
                at -= keys.Items[i].Length;
                body = new Slice(bodies.Items, at, keys.Items[i].Length);
                if (keys.Items[i].Type == type && skip-- == 0) return true;
            }
            body = Slice.Empty;
            return false;
        }

        void Remove(int index, int bodyAt)
        {
            bodies.RemoveRange(bodyAt, keys.Items[index].Length);
            keys.RemoveRange(index, 1);
        }

        struct Key
        {
            public ulong Id;
            public int Type, Length;
            public uint Generation;
        }
    }
}
