using System;

namespace Tickdelta
{
    /// <summary>Makes a record's body from an old one: reads which parts change, then their lanes, then their blobs.</summary>
    internal sealed class BodyReader
    {
        const byte InLast = 1, InEarlier = 2;
        const int MaxBorrowedBytes = 512;

        readonly Places places;
        readonly Layout layout;
        readonly FieldsInput input;
        readonly FieldsMemo memo;
        readonly LaneReader lanes;
        readonly BlobReader blobs;

        // By part, for the present record.
        readonly byte[] heat;
        readonly long[] lastSteps, steps;
        readonly bool[] trains;

        // The parts that change, ascending. The first changedLanes of them are lanes.
        readonly int[] changed;
        int changedCount, changedLanes;

        RowsReader rows;
        Writer target;
        bool surprise, borrowed;
        TypeLayout type;
        Slice old, made;
        int place, slots;

        public BodyReader(Places places, FieldsInput input)
        {
            this.places = places;
            layout = places.Layout;
            this.input = input;
            memo = input.Memo;
            lanes = new LaneReader(input);
            blobs = new BlobReader(input);
            int most = 0;
            foreach (TypeLayout each in layout.Types) most = Math.Max(most, each.Parts);
            heat = new byte[most];
            lastSteps = new long[most];
            steps = new long[most];
            trains = new bool[most];
            changed = new int[most];
        }

        public void Start(Writer to)
        {
            target = to;
            surprise = false;
        }

        /// <summary>Writes a changed body, adds its moves to the memo, and returns their number.</summary>
        public int ReadChanged(Record record, History history, Move[] moves)
        {
            int odds = Begin(record, 0);
            for (int i = 0; i < history.Last + history.Earlier; i++)
            {
                Move move = moves[history.Moves + i];
                heat[move.Part] |= i < history.Last ? InLast : InEarlier;
                if (i < history.Last) lastSteps[move.Part] = move.Step;
            }
            surprise = history.Last + history.Earlier == 0 || input.Bit(odds + TypeOdds.Surprise + (surprise ? 1 : 0));
            ReadFlags(-1);
            if (surprise) ReadNewParts(odds + TypeOdds.NewPart);
            ReadValues(mayTrain: true);

            int at = memo.Moves.Extend(changedCount);
            for (int i = 0; i < changedCount; i++) memo.Moves.Items[at + i] = new Move { Part = changed[i], Step = i < changedLanes ? steps[changed[i]] : 0 };
            return changedCount;
        }

        /// <summary>Writes a changed row, which has no history.</summary>
        public void ReadPatched(Record row)
        {
            int odds = Begin(row, 0);
            surprise = true;
            ReadFlags(-1);
            ReadNewParts(odds + TypeOdds.NewPart);
            ReadValues(mayTrain: true);
        }

        /// <summary>Writes a new entity's body, or a new row. The kind says what the old one was taken from.</summary>
        public void ReadCreated(Record record, int kind, bool isBorrowed)
        {
            int odds = Begin(record, 1);
            borrowed = isBorrowed;
            surprise = true;
            ReadFlags(kind);
            ReadNewParts(odds + TypeOdds.NewPart + 2);
            ReadValues(mayTrain: false);
        }

        int Begin(Record record, int table)
        {
            TypeModel model = memo.ModelOf(record.Type, layout);
            type = layout.Types[record.Type];
            place = record.Type;
            borrowed = false;
            old = record.Body;
            slots = model.Slots + table * type.Parts;
            changedCount = 0;
            Array.Clear(heat, 0, type.Parts);
            return model.Odds;
        }

        ref PartModel ModelOf(int part) => ref memo.Parts.Items[memo.Slots.Items[slots + part]];

        void ReadFlags(int kind)
        {
            int surprised = 0, justChanged = -1;
            int[] models = memo.Slots.Items;
            for (int part = 0; part < type.Parts; part++)
            {
                if (surprise ? models[slots + part] < 0 : heat[part] == 0) continue;
                int before = justChanged >> 6 == part >> 6 ? 4 : 0;
                int zero = part < type.Lanes.Length && type.Lanes[part].Load(old) == 0 ? 16 : 0;
                justChanged = -1;
                if (!input.Bit(ModelOf(part).Odds + PartOdds.Changed + (kind < 0 ? heat[part] : kind) + before + surprised + zero)) continue;
                changed[changedCount++] = justChanged = part;
                if (heat[part] == 0) surprised = 8;
            }
        }

        void ReadNewParts(int odds)
        {
            for (int from = 0; input.Bit(odds + (from > 0 ? 1 : 0));)
            {
                ulong gap = input.Number(SharedOdds.PartGap);
                if (gap >= (ulong)(type.Parts - from) || memo.Slots.Items[slots + from + (int)gap] >= 0)
                {
                    throw TickdeltaException.Malformed("a new part is not in the type, or is not new");
                }
                int part = from + (int)gap, at = changedCount++;
                memo.AddPart(slots + part, part < type.Lanes.Length ? type.Lanes[part] : null);
                for (; at > 0 && changed[at - 1] > part; at--) changed[at] = changed[at - 1];
                changed[at] = part;
                from = part + 1;
            }
        }

        void ReadValues(bool mayTrain)
        {
            int start = target.Length;
            target.Bytes(old.Cut(0, type.LaneBytes));
            made = target.Written.From(start);
            for (changedLanes = 0; changedLanes < changedCount && changed[changedLanes] < type.Lanes.Length; changedLanes++)
            {
                int part = changed[changedLanes];
                ref PartModel model = ref ModelOf(part);
                trains[part] = mayTrain && (model.Uses < 128 || model.Uses % 16 == 0);
                if (model.Held.Form != LinkForm.Velocity) ReadLane(part, ref model);
            }
            for (int i = 0; i < changedLanes; i++)
            {
                ref PartModel model = ref ModelOf(changed[i]);
                if (model.Held.Form == LinkForm.Velocity) ReadLane(changed[i], ref model);
            }
            for (int i = 0; i < changedLanes; i++)
            {
                if (trains[changed[i]]) Train(changed[i], ref ModelOf(changed[i]));
            }
            if (type.Blobs.Length > 0) ReadBlobs();
        }

        void ReadBlobs()
        {
            Reader oldBlobs = type.BlobsOf(old);
            for (int part = type.Lanes.Length, next = changedLanes; part < type.Parts; part++)
            {
                Slice blob = oldBlobs.Sized();
                if (next < changedCount && changed[next] == part) ReadBlob(part - type.Lanes.Length, ref ModelOf(changed[next++]), blob);
                else target.Sized(blob);
            }
        }

        void ReadBlob(int index, ref PartModel model, Slice blob)
        {
            int rowsPlace = places.RowsOf(place, index);
            if (rowsPlace == 0)
            {
                blobs.Read(type.Blobs[index], ref model, blob, target, places.UsesEdits(place));
                return;
            }
            rows = rows ?? new RowsReader(places, input);
            rows.Read(rowsPlace, memo.EditsOf(ref model), borrowed && blob.Length > MaxBorrowedBytes ? Slice.Empty : blob, target);
        }

        void ReadLane(int part, ref PartModel model)
        {
            LaneLayout lane = type.Lanes[part];
            long guess = model.Held.Predict(InputOf(ref model.Held, part));
            lane.Store(made, lanes.Read(lane, ref model, lane.Load(old), guess, out steps[part]));
        }

        long InputOf(ref Link link, int part)
        {
            switch (link.Form)
            {
                case LinkForm.Inertia:
                    return (heat[part] & InLast) != 0 ? lastSteps[part] : 0;
                case LinkForm.Drift:
                    return type.Lanes[part].IsFloat ? 1L << 32 : 1 << 8;
                case LinkForm.Velocity:
                    LaneLayout source = type.Lanes[link.Source];
                    return FixedPoint.Number(source, source.Load(old)) + FixedPoint.Number(source, source.Load(made));
                default:
                    return 0;
            }
        }

        void Train(int part, ref PartModel model)
        {
            int saved = model.Held.Learn(InputOf(ref model.Held, part), steps[part]) - model.Trial.Learn(InputOf(ref model.Trial, part), steps[part]);
            if (model.Trial.Uses > 1) model.Lead += (int)Bits.Clamp(saved, -3, 3);
            if (model.Lead >= 16) model.Held = model.Trial;
            else if (model.Lead > model.Trial.Uses / 2 - 2) return;
            model.Lead = 0;
            model.Trial = NextTrial(part, model.Trial);
        }

        Link NextTrial(int part, Link trial)
        {
            if (trial.Form < LinkForm.Drift) return new Link { Form = trial.Form + 1 };
            int from = trial.Form == LinkForm.Velocity ? trial.Source + 1 : 0;
            for (int i = 0; i < changedLanes; i++)
            {
                int source = changed[i];
                if (source >= from && source != part && type.Lanes[source].IsFloat == type.Lanes[part].IsFloat) return new Link { Form = LinkForm.Velocity, Source = source };
            }
            return default(Link);
        }
    }
}
