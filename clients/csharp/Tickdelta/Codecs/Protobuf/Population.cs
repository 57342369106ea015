namespace Tickdelta.Records
{
    /// <summary>The records of a table, with their families and texts. They only grow, until a sweep copies what is still of use.</summary>
    internal sealed class Population
    {
        const int None = RecordTable.None;

        public readonly Table<Family> Families = new Table<Family>();
        public readonly Table<Record> Records = new Table<Record>();
        public readonly Table<Slot> Slots = new Table<Slot>();
        public int Root;

        readonly Table<int> textEnds = new Table<int>();
        readonly Table<byte> letters = new Table<byte>();

        public int TextCount => textEnds.Count;

        public int Weight => 2 * (Records.Count + Families.Count + 2) + Slots.Count + textEnds.Count / 2 + letters.Count / 16;

        public long Size => 32L * (Families.Items.Length + Records.Items.Length + Slots.Items.Length) + 4L * textEnds.Items.Length + letters.Items.Length;

        /// <summary>Makes the room that a population of some weight usually needs.</summary>
        public void Reserve(int weight)
        {
            Families.Reserve(weight / 32);
            Records.Reserve(weight / 10);
            Slots.Reserve(weight);
            textEnds.Reserve(weight / 8);
            letters.Reserve(weight);
        }

        public void Clear()
        {
            Families.Count = Records.Count = Slots.Count = textEnds.Count = letters.Count = 0;
            textEnds.Add(0);
            Root = None;
        }

        public void CopyFrom(Population other)
        {
            Families.CopyFrom(other.Families);
            Records.CopyFrom(other.Records);
            Slots.CopyFrom(other.Slots);
            textEnds.CopyFrom(other.textEnds);
            letters.CopyFrom(other.letters);
            Root = other.Root;
        }

        public Slice Text(ulong index)
        {
            int start = index == 0 ? 0 : textEnds.Items[index - 1];
            return new Slice(letters.Items, start, textEnds.Items[index] - start);
        }

        public ulong AddText(Slice text)
        {
            letters.AddRange(text.Array, text.Offset, text.Length);
            textEnds.Add(letters.Count);
            return (ulong)textEnds.Count - 1;
        }

        /// <summary>Returns the record at a place in a ring, walking from the nearer end.</summary>
        public int At(RecordRing ring, int place)
        {
            int record = ring.First;
            bool forwards = place <= ring.Count - place;
            for (int i = forwards ? place : ring.Count - place; i > 0; i--) record = forwards ? Records.Items[record].Next : Records.Items[record].Previous;
            return record;
        }

        public void Append(ref RecordRing ring, int record)
        {
            Record[] records = Records.Items;
            if (ring.Count == 0) ring.First = records[record].Previous = record;
            int last = records[ring.First].Previous;
            records[record].Previous = last;
            records[record].Next = ring.First;
            records[last].Next = records[ring.First].Previous = record;
            ring.Count++;
        }

        public void Remove(ref RecordRing ring, int record)
        {
            Record[] records = Records.Items;
            int next = records[record].Next, previous = records[record].Previous;
            records[previous].Next = next;
            records[next].Previous = previous;
            if (ring.First == record) ring.First = next;
            ring.Count--;
        }
    }

    internal struct RecordRing
    {
        public int First, Count;
    }

    internal struct Family
    {
        public int Kind, Next, Ahead;
        public uint Used;
        public RecordRing Awake, Asleep;
    }

    internal struct Record
    {
        public int Slots, Width, Next, Previous, History, Stirs;
        public uint Used;
        public bool Leader;
    }

    internal struct Slot
    {
        public const int Calm = 15;

        public ulong Value;
        public long Step, Curve;
        public byte Modes, Size, Idle;
        public bool Present, Moved;

        /// <summary>A list's first family, which is none in a new slot. It lies in the step, which a list lacks, so that a slot takes 32 bytes.</summary>
        public int Families
        {
            get { return (int)Step - 1; }
            set { Step = value + 1; }
        }
    }
}
