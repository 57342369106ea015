using System;
using static Tickdelta.Records.SymbolReader;

namespace Tickdelta.Records
{
    // The value of one slot: its mode, and then a text or a number.
    internal sealed partial class RecordsReader
    {
        const int Same = 0, Absent = 1, Back = 2, Predicted = 3, OwnStep = 4, ColumnStep = 5, Echo = 7, Recent = 8, Residual = 12, Fresh = 13, Known = 14;
        const int LongestText = 127, MovesInView = 16;

        // Those of the record being decoded lie above those of the records around it.
        readonly Table<Move> moves = new Table<Move>();
        readonly long[] guesses = new long[RecordTable.Guesses];
        readonly byte[] spelled = new byte[LongestText];

        static int Sign(long x) => Math.Sign(x) + 1;

        static long Rounded(long x, int bits)
        {
            int shift = Math.Max(Bits.Length((ulong)(x >= 0 ? x : ~x)) - bits, 0);
            return x >> shift << shift;
        }

        void DecodeSlot(int id, ref Slot slot, ref Visit visit)
        {
            ref Column column = ref Columns[id];
            int last = slot.Modes & 15, calm = slot.Idle == Slot.Calm ? visit.Stir : 0, state = One(slot.Present) | One(visit.Outcome == Outcome.Born) << 1;
            int mode = symbols.Symbol(Pace(ref column.Uses), Topic.Mode, id, (slot.Modes | calm << 8) << 2 | state, (visit.Trail & 255) << 2 | state,
                (visit.Changes << 1 | One(last == Same)) << 2 | state, ((last | calm << 4) << 2 | visit.Surprises) << 2 | state);
            visit.Trail = (visit.Trail << 4 | mode) & 4095;
            visit.Surprises = (visit.Surprises << 1 | One(mode != last)) & 3;
            if (visit.Outcome == Outcome.Changed) column.Churn = column.Churn * 63 / 64 + 1023 * One(mode != Same);
            if (mode > Back)
            {
                Require(column.Form <= Form.Text, "a value for a column that has none");
                if (column.Form == Form.Text) slot.Value = Text(id, slot.Value, mode);
                else Number(id, ref slot, ref visit, mode);
                column.Recent.Note(slot.Value);
            }
            slot.Modes = (byte)(slot.Modes << 4 | mode);
            slot.Moved = mode > Back && column.Form != Form.Text && visit.Outcome != Outcome.Born;
            if (mode == Same)
            {
                int idle = Math.Min(slot.Idle + 1, 14);
                slot.Idle = (byte)(slot.Idle == Slot.Calm || idle >= 4 && column.Churn < 768 ? Slot.Calm : idle);
                return;
            }
            if (slot.Idle == Slot.Calm) visit.Stir = 2;
            slot.Idle = 0;
            slot.Present = mode != Absent;
            visit.Changes = (int)((uint)(id << 4 | mode) * 0x9E3779B1 >> 24);
        }

        ulong Text(int id, ulong old, int mode)
        {
            Require(mode >= Recent && mode <= Known, "a number's mode for a text");
            if (mode == Known) return (ulong)symbols.Range.Uniform(population.TextCount);
            if (mode < Residual) return Columns[id].Recent[mode - Recent];
            int length = mode == Residual ? Edit(id, population.Text(old)) : Spell(id, population.Text(old != 0 ? old : Columns[id].Recent.First));
            ulong index = population.AddText(new Slice(spelled, 0, length));
            Spend(0);
            return index;
        }

        int Edit(int id, Slice old)
        {
            for (int i = 0, last = 0, earlier = 0; i < old.Length; i++)
            {
                int rate = Pace(ref table.LetterUses);
                int low = symbols.Symbol(rate, Topic.Edit, id, i, last, i << 2 | One(last == 0) | One(earlier == 0) << 1, One(last == 0)), unmoved = One(low == 8);
                int high = symbols.Symbol(rate, Topic.Edit, id | 4096, i << 1 | unmoved, low, (last & 240) << 1 | unmoved, 2 + unmoved);
                earlier = last;
                last = (high << 4 | low) - 8 & 255;
                spelled[i] = (byte)(old[i] + last);
            }
            return old.Length;
        }

        int Spell(int id, Slice like)
        {
            ulong size = symbols.Count(Topic.TextSize, id), shared = symbols.Count(Topic.Shared, id);
            Require(size <= LongestText && shared <= Math.Min(size, (ulong)like.Length), "a text that is too long");
            like.Cut(0, (int)shared).CopyTo(spelled, 0);
            for (int i = (int)shared; i < (int)size; i++)
            {
                int before = i > 0 ? spelled[i - 1] : 0, rate = Pace(ref table.LetterUses);
                int high = symbols.Symbol(rate, Topic.Letter, id, 0, before >> 4, i, before);
                spelled[i] = (byte)(high << 4 | symbols.Symbol(rate / 2, Topic.Letter, 4096 | high, 0, id, before, high + 256));
            }
            return (int)size;
        }

        void Number(int id, ref Slot slot, ref Visit visit, int mode)
        {
            Require(mode != Known, "a text's mode for a number");
            ref Column column = ref Columns[id];
            Slot[] slots = population.Slots.Items;
            var reading = new Reading(column.Form, column.Lean);
            bool isBorn = visit.Outcome == Outcome.Born;
            int besides = visit.Slots + column.Slot + 1;
            long was = reading.Number(slot.Value), guess = 0, columnStep = isBorn ? column.BirthStep : 0;
            ulong predicted = slot.Value;
            Array.Clear(guesses, 0, guesses.Length);
            visit.Doubt = 0;
            if (!isBorn && column.Motion != None)
            {
                ref Motion motion = ref table.Motions.Items[column.Motion];
                int best = Guess(ref motion, ref slot, ref visit);
                guess = guesses[best];
                columnStep = motion.Step;
                if (guess != 0) predicted = reading.Value(was + guess);
                if (reading.Layout == FloatLayout.Double && (best == 1 || best == 2 && slot.Curve == 0) && slots[besides].Value != 0) predicted = slot.Value + slots[besides].Value;
            }

            ulong value;
            if (mode >= Residual) value = FromOrigin(id, ref slot, ref visit, mode, mode == Residual ? predicted : mode == Fresh ? 0 : column.Recent.First);
            else if (mode >= Recent) value = column.Recent[mode - Recent];
            else if (mode == Echo) value = column.Echo == None ? 0 : slots[visit.Slots + Columns[column.Echo].Slot].Value;
            else if (mode == Predicted) value = predicted;
            else value = reading.Value(was + (mode == OwnStep ? slot.Step : mode == ColumnStep ? columnStep : -slot.Step));

            long step = reading.Wrap(reading.Number(value) - was);
            if (isBorn) column.BirthStep = step;
            else if ((Outcome)(visit.History & 3) == Outcome.Skipped) step = 0;
            else if (mode == Fresh && !slot.Present) step = reading.Number(value);
            else LearnMotion(id, slot.Moved, ref visit, step);
            if (column.Form == Form.Fixed64) slots[besides].Value = (value ^ slot.Value) >> 52 == 0 && !isBorn ? value - slot.Value : 0;
            column.Lean = (int)Bits.Clamp(column.Lean + Vote(column.Form, slot.Present && !isBorn, slot.Value, value), -64, 64);
            slot.Value = value;
            if (!isBorn)
            {
                slot.Curve = Rounded(step - slot.Step, 9);
                slot.Step = Rounded(step, 21);
            }
            moves.Add(new Move { Column = id, Value = value, Step = step, Miss = step - guess });
        }

        /// <summary>Fills in the guesses, and returns the index of the best.</summary>
        int Guess(ref Motion motion, ref Slot slot, ref Visit visit)
        {
            guesses[1] = slot.Step;
            guesses[2] = slot.Step + slot.Curve;
            guesses[3] = motion.Step;
            guesses[4] = moves.Count > visit.FirstMove ? moves.Items[moves.Count - 1].Step : 0;
            guesses[5] = motion.Held.Predict(LinkInput(motion.Held, ref visit));
            Ranking ranking = slot.Moved ? motion.Moving : motion.AtRest;
            visit.Doubt = guesses[ranking.Second] - guesses[ranking.Best];
            return ranking.Best;
        }

        static int Vote(Form form, bool hadValue, ulong old, ulong value)
        {
            if (form == Form.Varint && hadValue) return ((value ^ old) & 1) == 0 ? 1 : Bits.Length(value) > Reading.Length((long)(value - old)) + 5 ? -8 : -2;
            FloatLayout layout = FloatLayout.Of(form);
            if (layout == null || value == 0) return 0;
            return layout.Power(value) >= -40 && layout.Power(value) < 48 ? -1 : 3;
        }

        ulong FromOrigin(int id, ref Slot slot, ref Visit visit, int mode, ulong origin)
        {
            ref Column column = ref Columns[id];
            var reading = new Reading(column.Form, column.Lean);
            ulong value = reading.Layout != null ? Float(reading.Layout, id, ref slot, ref visit, mode, origin)
                : reading.Value(reading.Number(origin) + Difference(id, ref slot, ref visit, mode, 0));
            for (int i = Math.Max(visit.FirstMove, moves.Count - MovesInView); i < moves.Count && value >= 16; i++)
            {
                if (moves.Items[i].Value == value && Columns[moves.Items[i].Column].Form == column.Form) column.Echo = moves.Items[i].Column;
            }
            return value;
        }

        ulong Float(FloatLayout layout, int id, ref Slot slot, ref Visit visit, int mode, ulong origin)
        {
            ref Column column = ref Columns[id];
            int whole = One(layout.FromMark(FloatLayout.Whole, 1, layout.ToMark(FloatLayout.Whole, 1, slot.Value)) == slot.Value) + One(slot.Value == 0);
            int before = moves.Count > visit.FirstMove ? 1 + Columns[moves.Items[moves.Count - 1].Column].Scale : 0;
            int scale = symbols.Symbol(Pace(ref column.Uses), Topic.Scale, id, column.Scale, whole, before << 2 | whole, column.Scale << 2 | whole);
            Require(scale <= FloatLayout.LastScale, "an unknown scale");
            if (scale == FloatLayout.NewGrid)
            {
                int zeros = (int)symbols.Range.Raw(6), motion = MotionOf(id);
                table.Motions.Items[motion].Grid = Math.Max((long)((symbols.Count(Topic.Grid, 0) << 1 | 1) << zeros), 1);
                scale = FloatLayout.OnGrid;
            }
            long grid = column.Motion == None ? 1 : Math.Max(table.Motions.Items[column.Motion].Grid, 1);
            if (scale != FloatLayout.Whole) column.Scale = scale;
            int unit = scale <= FloatLayout.Singles && mode != Fresh ? (int)Bits.Clamp(layout.Power(origin) + 4, 0, 24) : 0;
            return layout.FromMark(scale, grid, layout.ToMark(scale, grid, origin) + Difference(id, ref slot, ref visit, mode, unit));
        }

        long Difference(int id, ref Slot slot, ref Visit visit, int mode, int unit)
        {
            ref Column column = ref Columns[id];
            int rate = column.Motion != None ? Pace(ref table.Motions.Items[column.Motion].Uses) : Pace(ref table.PlainUses);
            int subject = id | (mode & 3) << 12 | One(visit.Outcome == Outcome.Born) << 14, size = 0;
            for (int part = 15; part == 15 && size < 120; size += part)
            {
                part = symbols.Symbol(rate, Topic.Length, subject | size << 15, Reading.Length(slot.Step) / 2, Reading.Length(visit.Doubt), visit.Trail >> 4,
                    (slot.Size << 7 | size) << 2 | mode & 3);
            }
            int length = size - unit;
            Require(length >= 0 && length <= 64, "a residual of more than 64 bits");
            slot.Size = (byte)Math.Min(size, 63);
            if (length == 0) return 0;
            int top = Math.Min(length - 1, 3), miss = moves.Count > visit.FirstMove ? Sign(moves.Items[moves.Count - 1].Miss) : 0;
            int heading = (top * 3 + Sign(slot.Step)) * 3 + Sign(new Reading(column.Form, column.Lean).Number(slot.Value));
            int head = symbols.Symbol(rate - rate / 4, Topic.Top, subject, Math.Min(length, 11), heading, top * 3 + miss, Math.Min(length, 11));
            long magnitude = (long)symbols.Magnitude(length, top, head >> 1);
            return (head & 1) != 0 ? -magnitude : magnitude;
        }

        int MotionOf(int id)
        {
            if (Columns[id].Motion != None) return Columns[id].Motion;
            Columns[id].Motion = table.Motions.Count;
            table.Motions.Add(new Motion { Column = id });
            for (int i = 0; i < 2 * RecordTable.Guesses; i++) table.Errors.Add(0);
            return Columns[id].Motion;
        }

        long LinkInput(Link link, ref Visit visit)
        {
            if (link.Source == 0) return 0;
            var move = default(Move);
            for (int i = Math.Max(visit.FirstMove, moves.Count - MovesInView); i < moves.Count; i++)
            {
                if (moves.Items[i].Column == link.Source) move = moves.Items[i];
            }
            if (link.Input != 0) return link.Input == 1 ? move.Step : move.Miss;
            ref Column source = ref Columns[link.Source];
            ref Slot slot = ref population.Slots.Items[visit.Slots + source.Slot];
            return new Reading(source.Form, source.Lean).Number(slot.Present ? slot.Value : 0) - (move.Step >> 1);
        }

        void LearnMotion(int id, bool moved, ref Visit visit, long step)
        {
            int index = MotionOf(id), at = (2 * index + One(moved)) * RecordTable.Guesses;
            ref Motion motion = ref table.Motions.Items[index];
            int[] errors = table.Errors.Items;
            int shift = Math.Min(Bits.Length((ulong)motion.Steps) / 2 + 1, 6), best = 0, second = 0;
            for (int i = 0; i < guesses.Length; i++)
            {
                errors[at + i] += Reading.Length(step - guesses[i]) * 256 - errors[at + i] >> shift;
                bool isBest = errors[at + i] < errors[at + best];
                if (isBest) second = best;
                else if (i == 1 || errors[at + i] < errors[at + second]) second = i;
                if (isBest) best = i;
            }
            var ranking = new Ranking { Best = (byte)best, Second = (byte)second };
            if (moved) motion.Moving = ranking;
            else motion.AtRest = ranking;
            motion.Step = step;
            motion.Steps = motion.Steps < 65535 ? motion.Steps + 1 : 32768;
            if (motion.Steps < 128 || motion.Steps % 4 == 0 && motion.Steps < 2048 || motion.Steps % 16 == 0) Train(index, ref motion, ref visit, step);
        }

        void Train(int index, ref Motion motion, ref Visit visit, long step)
        {
            int saved = motion.Held.Learn(LinkInput(motion.Held, ref visit), step) - motion.Trial.Learn(LinkInput(motion.Trial, ref visit), step);
            if (motion.Trial.Uses > 1) motion.Lead += (int)Bits.Clamp(saved, -3, 3);
            if (motion.Lead >= 16) motion.Held = motion.Trial;
            else if (motion.Lead > motion.Trial.Uses / 2 - 2) return;
            motion.Lead = 0;
            motion.Trial = default(Link);
            for (int i = 0; i < 24; i++, motion.Turn = (motion.Turn + 3) % 72)
            {
                long other = index + Bits.Unzigzag((ulong)(1 + motion.Turn / 3));
                if (other < 0 || other >= table.Motions.Count || Columns[table.Motions.Items[other].Column].Kind != Columns[motion.Column].Kind) continue;
                motion.Trial = new Link { Source = table.Motions.Items[other].Column, Input = motion.Turn % 3 };
                motion.Turn = (motion.Turn + 1) % 72;
                return;
            }
        }

        struct Move
        {
            public int Column;
            public ulong Value;
            public long Step, Miss;
        }
    }
}
