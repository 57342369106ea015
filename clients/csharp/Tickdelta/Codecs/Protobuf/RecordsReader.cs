using System;
using static Tickdelta.Records.SymbolReader;

namespace Tickdelta.Records
{
    /// <summary>
    /// Decodes a payload of records: it updates a table, and writes the records out. A nested list may move the table's arrays,
    /// so no reference into them is held across one.
    /// </summary>
    internal sealed partial class RecordsReader
    {
        const int None = RecordTable.None;

        readonly SymbolReader symbols = new SymbolReader();
        readonly Sweep sweep = new Sweep();
        RecordTable table;
        Population population;
        Writer output;
        Block block;
        Table<Slice> loose;
        int looseTaken, depth;
        long credit, live;

        enum Announcement { End, Sibling, Child, AfterUp, AfterAny, InsideAny, Framing }

        enum Action { Keep, Change, Skip, Stop, Ahead, Near, Behind, Wake, Blank, LikeLast, LikeAwake, LikeAsleep }

        enum Outcome { Skipped, Kept, Changed, Born }

        Column[] Columns => table.Columns.Items;

        /// <summary>Makes room here and in a table for states or blocks of a size.</summary>
        public void WarmUp(RecordTable warmed, int bytes, bool isBlock)
        {
            warmed.Reserve(bytes, isBlock);
            sweep.Reserve(RecordTable.UsualWeight(bytes, isBlock));
            moves.Reserve(RecordTable.UsualColumns);
        }

        /// <summary>The block is null for a state.</summary>
        public void Decode(RecordTable updated, Slice payload, Table<Slice> looseValues, Writer target, Block targetBlock)
        {
            table = updated;
            population = table.Population;
            output = target;
            block = targetBlock;
            loose = looseValues;
            live = looseTaken = depth = moves.Count = 0;
            credit = 16384 + table.Weight;
            table.Now++;
            symbols.Start(table, payload);
            Announcements();
            List(0, None);
            Spend(0);
            sweep.Shrink(table, live, block != null);
            Require(looseTaken == loose.Count, "loose values left over");
            Require(block == null || block.Count > 0 && block.At(0).Start == 0, "bytes outside a message");
        }

        static int One(bool holds) => holds ? 1 : 0;

        void Spend(int work)
        {
            credit -= work;
            Require(credit >= 0 && table.Weight <= 1 << 17, "more work than its output earns");
        }

        void Announcements()
        {
            for (var what = Announcement.End; ;)
            {
                Spend(2);
                what = (Announcement)symbols.Plain(Topic.Announce, (int)what << 4 | (int)Columns[table.Columns.Count - 1].Form);
                Require(what <= Announcement.Framing, "an unknown announcement");
                if (what == Announcement.End) return;
                if (what == Announcement.Framing) symbols.Range.Raw(32);
                else Announce(what);
            }
        }

        void Announce(Announcement what)
        {
            int id = table.Columns.Count, anchor = id - 1;
            if (what == Announcement.AfterUp) anchor = Math.Max(Columns[anchor].Parent, 0);
            else if (what >= Announcement.AfterAny) anchor = symbols.Range.Uniform(id);
            int parent = what == Announcement.Child || what == Announcement.InsideAny ? anchor : Math.Max(Columns[anchor].Parent, 0);
            var form = (Form)symbols.Plain(Topic.Form, (int)Columns[anchor].Form << 1 | One(parent == anchor));
            Column column = Column.Make(form, parent, form == Form.Kind ? id : Columns[parent].Kind, Columns[parent].Depth + 1);
            int before = parent == anchor || form == Form.Kind ? 0 : Columns[anchor].Number;
            column.Number = (int)(before + Bits.Unzigzag(symbols.Count(Topic.Number, (int)form)) & (1 << 29) - 1);
            if (form == Form.Group) column.Style = symbols.Plain(Topic.Style, One(column.Number == 0));
            if (form == Form.Group || form == Form.Byte)
            {
                column.Bias = (sbyte)Bits.Unzigzag(symbols.Count(Topic.Bias, (int)form));
                symbols.Count(Topic.Mark, (int)form);
            }
            Require(form <= Form.Kind && column.Style <= 10 && id < 4096 && column.Depth <= 48, "a column out of range");
            Require(Columns[parent].Form >= Form.Group && Columns[parent].Form == Form.List == (form == Form.Kind), "a column in the wrong place");
            if (form != Form.Kind)
            {
                column.Slot = Columns[column.Kind].Width;
                Columns[column.Kind].Width += form == Form.Fixed64 ? 2 : 1;
            }
            column.NextSibling = parent == anchor ? Columns[parent].FirstChild : Columns[anchor].NextSibling;
            if (parent == anchor) Columns[parent].FirstChild = id;
            else Columns[anchor].NextSibling = id;
            table.Columns.Add(column);
        }

        /// <summary>Decodes the list that lies in a slot, or with <see cref="None"/> the root.</summary>
        void List(int id, int slot)
        {
            ref Column list = ref Columns[id];
            while (true)
            {
                Spend(1);
                int past = (int)list.Kinds, place = 0;
                for (int part = 15; part == 15; place += part)
                {
                    Spend(1);
                    Require(place <= table.Columns.Count, "a record of no kind");
                    part = symbols.Symbol(Pace(ref list.Uses), Topic.NextKind, id | place << 12,
                        past & 255, past & 65535, past ^ (int)(list.Kinds >> 29), One((past & 255) == 0));
                }
                list.Kinds = (uint)(past << 8 | place & 255);
                if (place == 0) return;
                int kind = list.FirstChild;
                for (; place > 1 && kind != None; place--) kind = Columns[kind].NextSibling;
                Require(kind != None, "a record of no kind");
                Run(FamilyOf(kind, slot));
            }
        }

        int FamilyOf(int kind, int slot)
        {
            int first = slot == None ? population.Root : population.Slots.Items[slot].Families, family = first, hops = 0;
            for (; family != None && population.Families.Items[family].Kind != kind; hops++) family = population.Families.Items[family].Next;
            Spend(hops / 8);
            if (family != None) return family;
            family = population.Families.Count;
            population.Families.Add(new Family { Kind = kind, Next = first });
            if (slot == None) population.Root = family;
            else population.Slots.Items[slot].Families = family;
            return family;
        }

        void Run(int index)
        {
            for (bool opening = true; ;)
            {
                ref Family family = ref population.Families.Items[index];
                if (family.Used != table.Now) family.Ahead = family.Awake.Count;
                family.Used = table.Now;
                Spend(1);
                Action action = NextAction(ref family, opening);
                if (action == Action.Stop) return;
                if (action == Action.Skip)
                {
                    Skip(ref family);
                    continue;
                }
                int record = Take(ref family, action, out Outcome outcome);
                population.Records.Items[record].Leader = opening;
                opening = false;
                DecodeRecord(family.Kind, record, outcome);
            }
        }

        Action NextAction(ref Family family, bool opening)
        {
            ref Column kind = ref Columns[family.Kind];
            Record next = family.Awake.Count > 0 ? population.Records.Items[family.Awake.First] : default(Record);
            int history = next.History, past = kind.Actions, stage = One(opening) | One(family.Ahead == 0) << 1, place = stage | One(next.Leader) << 2;
            int action = symbols.Symbol(Pace(ref kind.Uses), Topic.Action, family.Kind, (history & 255) << 2 | stage, past << 3 | place,
                ((history & 3) << 4 | past & 15) << 5 | place << 2 | Math.Min(family.Ahead, 3), (history & 15) << 3 | place);
            kind.Actions = (past << 4 | action) & 255;
            return (Action)action;
        }

        void Skip(ref Family family)
        {
            Require(family.Awake.Count > 0, "nothing to skip");
            int index = family.Awake.First;
            ref Record record = ref population.Records.Items[index];
            population.Remove(ref family.Awake, index);
            record.History = record.History << 2 & 65535;
            family.Ahead = Math.Max(family.Ahead - 1, 0);
            if (record.History != 0)
            {
                population.Append(ref family.Awake, index);
                return;
            }
            population.Append(ref family.Asleep, index);
            family.Asleep.First = index;
        }

        int Take(ref Family family, Action action, out Outcome outcome)
        {
            Require(action <= Action.LikeAsleep, "an unknown action");
            outcome = Outcome.Born;
            if (action == Action.Blank || action == Action.LikeLast) return Create(ref family, action == Action.Blank ? None : Columns[family.Kind].Latest);

            RecordRing ring = action == Action.Wake || action == Action.LikeAsleep ? family.Asleep : family.Awake;
            ulong count = 0;
            if (action == Action.Ahead || action == Action.LikeAwake) count = (ulong)symbols.Range.Uniform(Math.Max(action == Action.Ahead ? family.Ahead : ring.Count, 1));
            else if (action > Action.Change) count = symbols.Count(Topic.Index, (int)action);
            Require(count < (ulong)ring.Count, "a record that its family lacks");
            int place = action == Action.Behind ? ring.Count - 1 - (int)count : (int)count;
            Spend(Math.Min(place, ring.Count - place) / 8);
            int record = population.At(ring, place);
            if (action >= Action.LikeAwake) return Create(ref family, record);

            if (action == Action.Wake) population.Remove(ref family.Asleep, record);
            else population.Remove(ref family.Awake, record);
            population.Append(ref family.Awake, record);
            family.Ahead -= One(action != Action.Wake && place < family.Ahead);
            int history = population.Records.Items[record].History;
            int changed = action <= Action.Change ? (int)action
                : symbols.Symbol(Pace(ref Columns[family.Kind].Uses), Topic.IsChanged, family.Kind, history & 255, history & 15, (int)action, history & 15);
            outcome = changed != 0 ? Outcome.Changed : Outcome.Kept;
            return record;
        }

        int Create(ref Family family, int template)
        {
            int index = population.Records.Count;
            population.Records.Add(default(Record));
            population.Append(ref family.Awake, index);
            Widen(index, Columns[family.Kind].Width);
            if (template == None) return index;
            Record from = population.Records.Items[template];
            Slot[] slots = population.Slots.Items;
            for (int i = 0, to = population.Records.Items[index].Slots; i < from.Width; i++)
            {
                ref Slot old = ref slots[from.Slots + i];
                slots[to + i] = new Slot { Value = old.Value, Present = old.Present, Idle = old.Idle };
            }
            return index;
        }

        void Widen(int index, int width)
        {
            ref Record record = ref population.Records.Items[index];
            int at = population.Slots.Extend(width);
            Slot[] slots = population.Slots.Items;
            for (int i = 0; i < width; i++) slots[at + i] = i < record.Width ? slots[record.Slots + i] : default(Slot);
            record.Slots = at;
            record.Width = width;
            Spend(width / 2);
        }

        void DecodeRecord(int id, int index, Outcome outcome)
        {
            ref Column kind = ref Columns[id];
            ref Record record = ref population.Records.Items[index];
            if (record.Width < kind.Width) Widen(index, kind.Width);
            kind.Latest = index;
            var visit = new Visit { Slots = record.Slots, Outcome = outcome, History = record.History, FirstMove = moves.Count };
            record.History = (record.History << 2 | (int)outcome) & 65535;
            if (record.Used != table.Now) live += 2 + kind.Width;
            record.Used = table.Now;
            if (outcome == Outcome.Born) visit.Stir = 2;
            if (outcome == Outcome.Changed)
            {
                visit.Stir = One(symbols.Symbol(Pace(ref kind.Uses), Topic.Stir, id, record.Stirs, record.History & 255, kind.Stirs, record.Stirs & 3) != 0);
                record.Stirs = (record.Stirs << 1 | visit.Stir) & 7;
                kind.Stirs = (kind.Stirs << 1 | visit.Stir) & 7;
            }
            Children(id, ref visit);
            moves.Count = visit.FirstMove;
            credit += 32 * visit.Fields - kind.Width;
        }

        void Children(int parent, ref Visit visit)
        {
            Column[] columns = Columns;
            for (int id = columns[parent].FirstChild; id != None; id = columns[id].NextSibling)
            {
                int at = visit.Slots + columns[id].Slot;
                ref Slot slot = ref population.Slots.Items[at];
                if (visit.Outcome != Outcome.Kept && (visit.Stir != 0 || slot.Idle != Slot.Calm)) DecodeSlot(id, ref slot, ref visit);
                if (!slot.Present) continue;
                if (columns[id].Form == Form.List) List(id, at);
                else Write(id, slot.Value, ref visit);
            }
        }

        void Write(int id, ulong value, ref Visit visit)
        {
            Form form = Columns[id].Form;
            int number = Columns[id].Number;
            visit.Fields++;
            if (form == Form.Stream || form == Form.Tick)
            {
                WriteLabel(form, value);
                return;
            }
            if (number != 0) output.Var(8L * number + (form == Form.Fixed32 ? 5 : form == Form.Fixed64 ? 1 : form >= Form.Text ? 2 : 0));
            if (form == Form.Varint)
            {
                output.Var(value);
            }
            else if (form <= Form.Byte)
            {
                output.Fixed(form == Form.Fixed32 ? 4 : form == Form.Fixed64 ? 8 : 1, value);
            }
            else if (form == Form.Text)
            {
                Slice text = population.Text(value);
                live += 1 + text.Length / 16;
                output.Sized(text);
            }
            else if (form == Form.Loose)
            {
                Require(looseTaken < loose.Count, "too few loose values");
                if (number != 0) output.Var(loose.Items[looseTaken].Length);
                output.Bytes(loose.Items[looseTaken++]);
            }
            else
            {
                WriteGroup(id, ref visit);
            }
        }

        void WriteGroup(int id, ref Visit visit)
        {
            int style = Columns[id].Style, width = style >= 4 ? (style - 1) / 2 : 0, start = output.Extend((ulong)Math.Max(width, 1)), content = output.Length;
            depth++;
            Children(id, ref visit);
            depth--;
            int length = output.Length - content;
            uint size = (uint)(length + Columns[id].Bias);
            for (int i = 0; i < width; i++) output.Array[style % 2 == 1 ? start + i : content - 1 - i] = (byte)(size >> 8 * i);
            if (width > 0) return;
            if (size >= 128)
            {
                int more = (Bits.Length(size) - 1) / 7;
                output.Extend((ulong)more);
                Buffer.BlockCopy(output.Array, content, output.Array, content + more, length);
            }
            for (; size >= 128; size >>= 7) output.Array[start++] = (byte)(size | 128);
            output.Array[start] = (byte)size;
        }

        void WriteLabel(Form form, ulong value)
        {
            Require(block != null && depth == 0, "a label out of place");
            if (form == Form.Stream)
            {
                block.Open((ushort)value, 0);
                return;
            }
            Require(block.Count > 0 && block.At(block.Count - 1).Tick == 0 && (uint)value != 0, "a tick out of place");
            block.At(block.Count - 1).Tick = (uint)value;
        }

        /// <summary>What lasts while one record is decoded.</summary>
        struct Visit
        {
            public Outcome Outcome;
            public int Slots, History, Stir, Fields, Trail, Surprises, Changes, FirstMove;
            public long Doubt;
        }
    }
}
