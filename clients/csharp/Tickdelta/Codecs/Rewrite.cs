namespace Tickdelta
{
    /// <summary>Walks a baseline's records and writes the target's, which it keeps valid and in order.</summary>
    internal sealed class Rewrite
    {
        readonly Layout layout;
        Reader reader;
        Slice baseline;
        Writer target;

        // Kept records are copied in runs: from keptFrom up to where the next record starts.
        int keptFrom, nextStart, bodyStart;

        public Rewrite(Layout layout)
        {
            this.layout = layout;
        }

        /// <summary>The baseline's next record, while <see cref="HasNext"/>.</summary>
        public Record Next;

        /// <summary>The target's last record. Before the first, its type is -1.</summary>
        public Record Previous;

        public bool HasNext { get; private set; }

        /// <summary>The number of the baseline's records before <see cref="Next"/>.</summary>
        public int Passed { get; private set; }

        /// <summary>The number of records in the target.</summary>
        public int Written { get; private set; }

        public void Start(Slice from, Writer to)
        {
            baseline = from;
            target = to;
            reader = Layout.Open(from);
            keptFrom = from.Offset;
            Previous = new Record { Type = -1 };
            Passed = -1;
            Written = 0;
            Advance();
        }

        public void Keep()
        {
            Previous = Next;
            Written++;
            Advance();
        }

        public void Remove()
        {
            CopyKept(nextStart);
            Advance();
            keptFrom = nextStart;
        }

        /// <summary>Starts a record in place of the next, whose old body it returns.</summary>
        public Slice BeginChange(out Record record)
        {
            record = Next;
            Remove();
            record.WriteKey(target);
            bodyStart = target.Length;
            return record.Body;
        }

        public void BeginCreate(Record record)
        {
            if (!Previous.Precedes(record) || HasNext && !record.Precedes(Next)) throw TickdeltaException.Malformed("a new entity is out of order");
            CopyKept(nextStart);
            record.WriteKey(target);
            bodyStart = target.Length;
        }

        /// <summary>Checks the body that was written since the record began.</summary>
        public void End(Record record)
        {
            record.Body = target.Written.From(bodyStart);
            layout.Types[record.Type].Check(record.Body);
            Previous = record;
            Written++;
        }

        /// <summary>Keeps the rest of the baseline.</summary>
        public void Finish() => CopyKept(baseline.End);

        void Advance()
        {
            nextStart = reader.Position;
            HasNext = layout.TryRead(ref reader, ref Next);
            Passed++;
        }

        void CopyKept(int end)
        {
            if (end > keptFrom) target.Bytes(new Slice(baseline.Array, keptFrom, end - keptFrom));
            keptFrom = end;
        }
    }
}
