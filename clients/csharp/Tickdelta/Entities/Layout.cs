namespace Tickdelta
{
    /// <summary>One entity within a canonical snapshot.</summary>
    internal struct Record
    {
        public int Type;
        public uint Generation;
        public ulong Id;
        public Slice Body;

        public bool Precedes(in Record other) => Type != other.Type ? Type < other.Type : Id < other.Id;

        public void WriteKey(Writer state)
        {
            state.Var(Type);
            state.Var(Id);
            state.Var((ulong)Generation);
        }
    }

    /// <summary>The canonical snapshots of a schema, as docs/codecs/canonical.md defines them.</summary>
    internal sealed class Layout
    {
        public readonly TypeLayout[] Types;

        public Layout(TypeLayout[] types)
        {
            Types = types;
        }

        public static Reader Open(Slice state) => new Reader(state, shortestOnly: true);

        public void ReadKey(ref Reader reader, ref Record record)
        {
            record.Type = (int)reader.Var(0, Types.Length - 1, "a type");
            record.Id = reader.Var();
            record.Generation = (uint)reader.Var(0, uint.MaxValue, "a generation");
        }

        /// <summary>Reads the next record, if there is one, without checking its values.</summary>
        public bool TryRead(ref Reader reader, ref Record record)
        {
            if (reader.Left == 0) return false;
            ReadKey(ref reader, ref record);
            record.Body = Types[record.Type].TakeBody(ref reader);
            return true;
        }

        public void Check(Slice state)
        {
            Record record = default(Record), previous = new Record { Type = -1 };
            for (Reader reader = Open(state); TryRead(ref reader, ref record); previous = record)
            {
                if (!previous.Precedes(record)) throw TickdeltaException.Malformed("the entities are out of order");
                Types[record.Type].Check(record.Body);
            }
        }

        /// <summary>Writes a snapshot as one of a schema that has more fields.</summary>
        public void Widen(Slice state, Layout wider, Writer widened)
        {
            Record record = default(Record);
            for (Reader reader = Open(state); TryRead(ref reader, ref record);)
            {
                TypeLayout from = Types[record.Type], to = wider.Types[record.Type];
                record.WriteKey(widened);
                widened.Bytes(record.Body.Cut(0, from.LaneBytes));
                widened.Zeros(to.LaneBytes - from.LaneBytes);
                widened.Bytes(record.Body.From(from.LaneBytes));
                widened.Zeros(to.Blobs.Length - from.Blobs.Length);
            }
        }
    }
}
