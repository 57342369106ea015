using System;

namespace Tickdelta.Records
{
    /// <summary>Drops the oldest records of a table that weighs too much, and the texts that only they had.</summary>
    internal sealed class Sweep
    {
        const int None = RecordTable.None;

        // The new index of each old record and text, plus 1, or 0 if it is not kept.
        readonly Table<int> newRecords = new Table<int>(), newTexts = new Table<int>();
        Population from, to = new Population();
        RecordTable table;
        uint age;

        /// <summary>The weight that a table is swept down to, given the weight of what its last payload used.</summary>
        public static int Capacity(long needed, bool isBlock) => (int)Math.Min(needed + needed / 4 + (isBlock ? 8192 : 2048), 98304);

        public void Reserve(int weight)
        {
            to.Reserve(weight);
            newRecords.Reserve(weight / 2);
            newTexts.Reserve(weight / 2);
        }

        public void Shrink(RecordTable heavy, long live, bool isBlock)
        {
            table = heavy;
            int capacity = Capacity(table.SchemaWeight + live, isBlock);
            if (table.Weight <= capacity) return;
            uint oldest = 0;
            for (int i = 0; i < table.Population.Records.Count; i++) oldest = Math.Max(oldest, table.Now - table.Population.Records.Items[i].Used);
            for (age = 1u << Math.Min(Bits.Length(oldest), 16); age > 0 && table.Weight > capacity - capacity / 8; age /= 2) Run();
        }

        static void Reset(Table<int> indexes, int count)
        {
            indexes.Count = 0;
            indexes.Extend(count);
            Array.Clear(indexes.Items, 0, count);
        }

        void Run()
        {
            from = table.Population;
            to.Clear();
            Reset(newRecords, from.Records.Count);
            Reset(newTexts, from.TextCount);
            newTexts.Items[0] = 1;
            to.Root = CopyFamilies(from.Root);
            for (int i = 0; i < table.Columns.Count; i++)
            {
                ref Column column = ref table.Columns.Items[i];
                if (column.Latest != None) column.Latest = newRecords.Items[column.Latest] - 1;
                if (column.Form != Form.Text) continue;
                RecentValues old = column.Recent;
                column.Recent = new RecentValues { First = NewText(old.First), Second = NewText(old.Second), Third = NewText(old.Third), Fourth = NewText(old.Fourth) };
            }
            table.Population = to;
            to = from;
        }

        ulong NewText(ulong old) => (ulong)Math.Max(newTexts.Items[old] - 1, 0);

        int CopyFamilies(int old)
        {
            int first = None, last = None;
            for (; old != None; old = from.Families.Items[old].Next)
            {
                Family family = from.Families.Items[old];
                family.Awake = CopyRing(family.Awake, family.Kind);
                family.Asleep = CopyRing(family.Asleep, family.Kind);
                if (family.Awake.Count + family.Asleep.Count == 0) continue;
                family.Next = None;
                to.Families.Add(family);
                if (last == None) first = to.Families.Count - 1;
                else to.Families.Items[last].Next = to.Families.Count - 1;
                last = to.Families.Count - 1;
            }
            return first;
        }

        RecordRing CopyRing(RecordRing ring, int kind)
        {
            var kept = default(RecordRing);
            for (int i = 0, old = ring.First; i < ring.Count; i++, old = from.Records.Items[old].Next)
            {
                Record record = from.Records.Items[old];
                if (table.Now - record.Used >= age) continue;
                record.Slots = to.Slots.AddRange(from.Slots.Items, record.Slots, record.Width);
                to.Records.Add(record);
                newRecords.Items[old] = to.Records.Count;
                to.Append(ref kept, to.Records.Count - 1);
                CopyContent(kind, record);
            }
            return kept;
        }

        void CopyContent(int parent, Record record)
        {
            Column[] columns = table.Columns.Items;
            for (int id = columns[parent].FirstChild; id != None; id = columns[id].NextSibling)
            {
                if (columns[id].Slot >= record.Width) continue;
                int slot = record.Slots + columns[id].Slot;
                if (columns[id].Form == Form.Group)
                {
                    CopyContent(id, record);
                }
                else if (columns[id].Form == Form.List)
                {
                    int families = CopyFamilies(to.Slots.Items[slot].Families);
                    to.Slots.Items[slot].Families = families;
                }
                else if (columns[id].Form == Form.Text)
                {
                    ulong text = to.Slots.Items[slot].Value;
                    if (newTexts.Items[text] == 0) newTexts.Items[text] = (int)to.AddText(from.Text(text)) + 1;
                    to.Slots.Items[slot].Value = NewText(text);
                }
            }
        }
    }
}
