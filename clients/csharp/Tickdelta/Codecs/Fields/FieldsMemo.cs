using System;

namespace Tickdelta
{
    /// <summary>The memo of docs/codecs/fields.md, in flat tables so that a copy is a few block moves.</summary>
    internal sealed class FieldsMemo : Memo
    {
        public const int PhraseLimit = 32;
        const int PhraseCount = 16;

        public readonly Table<ushort> Odds = new Table<ushort>();
        public readonly Table<TypeModel> Types = new Table<TypeModel>();

        /// <summary>For each type, table and part: an index into <see cref="Parts"/>, or -1.</summary>
        public readonly Table<int> Slots = new Table<int>();
        public readonly Table<PartModel> Parts = new Table<PartModel>();
        public readonly Table<int> Recent = new Table<int>();
        public readonly Samples Samples = new Samples();
        public readonly Table<History> Histories = new Table<History>();
        public readonly Table<Move> Moves = new Table<Move>();

        // Each phrase is a length and its bytes.
        readonly byte[] phrases = new byte[PhraseCount * PhraseLimit];
        int nextPhrase;

        public override long Size => phrases.Length + Samples.Size + 2L * Odds.Items.Length + 24L * Types.Items.Length + 4L * Slots.Items.Length
            + 120L * Parts.Items.Length + 4L * Recent.Items.Length + 24L * Histories.Items.Length + 16L * Moves.Items.Length;

        public override Memo CopyInto(Memo spare)
        {
            var copy = (FieldsMemo)spare ?? new FieldsMemo();
            copy.StartFrom(this);
            copy.Histories.CopyFrom(Histories);
            copy.Moves.CopyFrom(Moves);
            return copy;
        }

        public static FieldsMemo Initial(Layout layout)
        {
            var memo = new FieldsMemo();
            memo.Odds.AddRange(SharedOdds.Initial, 0, SharedOdds.Initial.Length);
            memo.Types.Extend(layout.Types.Length);
            return memo;
        }

        public override void Reserve(int stateBytes)
        {
            const int usualParts = 64;
            Odds.Reserve(usualParts * PartOdds.Float.Length);
            Slots.Reserve(4 * usualParts);
            Parts.Reserve(usualParts);
            Recent.Reserve(usualParts * PartModel.RecentCount);
            Samples.Reserve();
            Histories.Reserve(stateBytes / 16);
            Moves.Reserve(stateBytes / 4);
        }

        /// <summary>Becomes a copy of another memo's models, with no entities.</summary>
        public void StartFrom(FieldsMemo other)
        {
            Odds.CopyFrom(other.Odds);
            Types.CopyFrom(other.Types);
            Slots.CopyFrom(other.Slots);
            Parts.CopyFrom(other.Parts);
            Recent.CopyFrom(other.Recent);
            Samples.CopyFrom(other.Samples);
            Buffer.BlockCopy(other.phrases, 0, phrases, 0, phrases.Length);
            nextPhrase = other.nextPhrase;
            Histories.Count = Moves.Count = 0;
        }

        public ref TypeModel ModelOf(int type, Layout layout)
        {
            ref TypeModel model = ref Types.Items[type];
            if (model.Odds != 0) return ref model;
            model.Odds = Odds.AddRange(TypeOdds.Initial, 0, TypeOdds.Initial.Length);
            model.Slots = Slots.Extend(2 * layout.Types[type].Parts);
            for (int i = model.Slots; i < Slots.Count; i++) Slots.Items[i] = -1;
            return ref model;
        }

        /// <summary>Gives a slot the model of a lane, or for null that of a blob.</summary>
        public void AddPart(int slot, LaneLayout lane)
        {
            bool isFloat = lane != null && lane.IsFloat;
            ushort[] odds = lane == null ? PartOdds.Blob : isFloat ? PartOdds.Float : PartOdds.Integer;
            var model = new PartModel
            {
                Odds = Odds.AddRange(odds, 0, odds.Length), Recent = Recent.Extend(PartModel.RecentCount),
                Size = isFloat ? 7680 : 0, Trial = new Link { Form = LinkForm.Inertia },
            };
            Array.Clear(Recent.Items, model.Recent, PartModel.RecentCount);
            Slots.Items[slot] = Parts.Count;
            Parts.Add(model);
        }

        public int EditsOf(ref PartModel blob)
        {
            if (blob.Edits == 0) blob.Edits = Odds.AddRange(EditOdds.Initial, 0, EditOdds.Initial.Length);
            return blob.Edits;
        }

        public Slice Phrase(int index) => new Slice(phrases, index * PhraseLimit + 1, phrases[index * PhraseLimit]);

        public void AddPhrase(Slice text)
        {
            nextPhrase = nextPhrase % (PhraseCount - 1) + 1;
            phrases[nextPhrase * PhraseLimit] = (byte)text.Length;
            text.CopyTo(phrases, nextPhrase * PhraseLimit + 1);
        }
    }
}
