namespace Tickdelta
{
    /// <summary>Decodes docs/codecs/fields.md. This part reads what happens to each entity.</summary>
    internal sealed class FieldsDecoder : Decoder
    {
        const int Keep = 0, Change = 1, Remove = 2, Create = 3;
        const int OwnBody = 0, DefaultBody = 1, PreviousBody = 2, NextBody = 3, FirstSample = 4;

        readonly Layout layout;
        readonly Places places;
        readonly FieldsMemo initial, memo;
        readonly FieldsInput input = new FieldsInput();
        readonly Rewrite rewrite;
        readonly BodyReader bodies;
        readonly Writer ownBody = new Writer();

        public FieldsDecoder(Schema schema, bool editAll)
        {
            layout = schema.Layout;
            places = new Places(layout, editAll);
            initial = FieldsMemo.Initial(places.Layout);
            memo = input.Memo;
            rewrite = new Rewrite(layout);
            bodies = new BodyReader(places, input);
        }

        public override void WarmUp(int bytes) => memo.Reserve(bytes);

        public override Memo Decode(Slice baseline, Memo baselineMemo, Slice payload, Writer target)
        {
            FieldsMemo before = (FieldsMemo)baselineMemo ?? initial;
            memo.StartFrom(before);
            input.Range.Start(payload);
            rewrite.Start(baseline, target);
            bodies.Start(target);

            int lastEvent = Keep;
            for (int known = 0; rewrite.HasNext;)
            {
                bool isKnown = known < before.Histories.Count && before.Histories.Items[known].Record == rewrite.Passed;
                History history = isKnown ? before.Histories.Items[known] : new History { Age = History.Grown };
                lastEvent = ReadEvent(history, lastEvent);
                Apply(lastEvent, history, before.Moves.Items);
                if (isKnown && lastEvent != Create) known++;
            }
            for (; input.Bit(SharedOdds.More + (lastEvent == Create ? 1 : 0)); lastEvent = Create) ReadNewEntity();
            rewrite.Finish();
            return baselineMemo == null && baseline.Length == 0 ? initial : memo;
        }

        int ReadEvent(History history, int lastEvent)
        {
            int odds = memo.ModelOf(rewrite.Next.Type, layout).Odds;
            int context = history.Changes != 0 || history.Age == History.Grown ? history.Changes : 8 + history.Age;
            if (!input.Bit(odds + TypeOdds.Busy + 4 * context + lastEvent)) return Keep;
            if (!input.Bit(odds + TypeOdds.ComesOrGoes + 2 * context + (lastEvent >= Remove ? 1 : 0))) return Change;
            return input.Bit(odds + TypeOdds.Comes + 2 * context + (lastEvent == Create ? 1 : 0)) ? Create : Remove;
        }

        void Apply(int action, History history, Move[] oldMoves)
        {
            if (action == Create)
            {
                ReadNewEntity();
                return;
            }
            if (action == Remove)
            {
                memo.Samples.Add(rewrite.Next);
                rewrite.Remove();
                return;
            }
            var next = new History
            {
                Record = rewrite.Written, Changes = (history.Changes << 1 | action) & 7, Moves = memo.Moves.Count,
                Age = history.Age < History.Grown ? history.Age + 1 : History.Grown, Earlier = history.Last,
            };
            if (action == Keep)
            {
                rewrite.Keep();
            }
            else
            {
                rewrite.BeginChange(out Record record);
                next.Last = bodies.ReadChanged(record, history, oldMoves);
                rewrite.End(record);
            }
            if (history.Last > 0) memo.Moves.AddRange(oldMoves, history.Moves, history.Last);
            if (next.Changes != 0 || next.Age != History.Grown) memo.Histories.Add(next);
        }

        void ReadNewEntity()
        {
            Record record = ReadKey();
            TypeLayout type = layout.Types[record.Type];
            ownBody.Clear();
            bool hasOwn = memo.Samples.TryTake(record, ownBody);
            int choice = type.Parts == 0 ? DefaultBody : input.Symbol(memo.ModelOf(record.Type, layout).Odds + TypeOdds.Reference, hasOwn ? 1 : 0);

            if (choice == OwnBody && hasOwn) record.Body = ownBody.Written;
            else if (choice == DefaultBody) record.Body = type.DefaultBody;
            else if (choice == PreviousBody && rewrite.Previous.Type == record.Type) record.Body = rewrite.Previous.Body;
            else if (choice == NextBody && rewrite.HasNext && rewrite.Next.Type == record.Type) record.Body = rewrite.Next.Body;
            else if (choice < FirstSample || !memo.Samples.TryFind(record.Type, choice - FirstSample, out record.Body))
            {
                throw TickdeltaException.Malformed("a new entity is based on one that is not there");
            }

            memo.Histories.Add(new History { Record = rewrite.Written });
            rewrite.BeginCreate(record);
            bodies.ReadCreated(record, choice >= FirstSample ? 3 : choice == NextBody ? PreviousBody : choice, isBorrowed: choice != OwnBody);
            rewrite.End(record);
        }

        Record ReadKey()
        {
            var record = new Record { Type = rewrite.Previous.Type < 0 ? 0 : rewrite.Previous.Type };
            int final = rewrite.HasNext ? rewrite.Next.Type : layout.Types.Length - 1;
            if (record.Type < final)
            {
                ulong gap = input.Number(memo.ModelOf(record.Type, layout).Odds + TypeOdds.TypeGap);
                if (gap > (ulong)(final - record.Type)) throw TickdeltaException.Malformed("a new entity's type is out of order");
                record.Type += (int)gap;
            }

            ref TypeModel model = ref memo.ModelOf(record.Type, layout);
            if (rewrite.Previous.Type == record.Type) record.Id = rewrite.Previous.Id + 1 + input.Number(model.Odds + TypeOdds.Id, 0);
            else record.Id = model.FirstId += (ulong)Bits.Unzigzag(input.Number(model.Odds + TypeOdds.Id, 1));
            if (input.Bit(model.Odds + TypeOdds.NewGeneration)) model.Generation += (uint)Bits.Unzigzag(input.Number(SharedOdds.GenerationStep));
            record.Generation = model.Generation;
            return record;
        }
    }
}
