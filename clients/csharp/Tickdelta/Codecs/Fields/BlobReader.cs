using System;

namespace Tickdelta
{
    /// <summary>Reads a blob as items: the numbers of a list, or else the bytes of a text.</summary>
    internal sealed class BlobReader
    {
        readonly FieldsInput input;

        // The form of the present blob's items. The stride counts those of one element.
        bool isText;
        int width, stride;
        ulong mask;

        public BlobReader(FieldsInput input)
        {
            this.input = input;
        }

        /// <summary>Writes the new blob with its length.</summary>
        public void Read(FieldLayout field, ref PartModel model, Slice old, Writer target, bool asEdits)
        {
            if (input.Bit(model.Odds + PartOdds.Sign))
            {
                target.Sized(input.Memo.Phrase(input.Symbol(model.Odds + PartOdds.Mode)));
                return;
            }
            isText = field.Field.IsBlob;
            LaneLayout lane = isText ? null : field.ValueLanes[field.ValueLanes.Length - 1];
            width = isText ? 1 : lane.Width;
            mask = isText ? byte.MaxValue : lane.Mask;
            stride = isText ? 1 : field.ValueLanes.Length * field.Field.Length;
            Slice made = asEdits ? ReadEdits(ref model, old, target) : ReadSplice(ref model, old, target);
            if (isText && made.Length < FieldsMemo.PhraseLimit) input.Memo.AddPhrase(made);
        }

        static Slice NewBlob(ulong size, Writer target)
        {
            target.Var(size);
            int start = target.Extend(size);
            return target.Written.From(start);
        }

        Slice ReadSplice(ref PartModel model, Slice old, Writer target)
        {
            int had = old.Length / width;

            // Beyond 2^31 the target refuses any count, so the cap only keeps the product from wrapping.
            ulong wanted = Math.Min((ulong)(had + Bits.Unzigzag(input.Number(SharedOdds.Growth))), uint.MaxValue);
            Slice made = NewBlob(wanted * (ulong)width, target);
            int count = (int)wanted, head = 0, tail = 0;
            if (had > 0)
            {
                had -= ReadCount(SharedOdds.Drop, had);
                old = old.From(old.Length - had * width);
                head = ReadCount(SharedOdds.Head, Math.Min(had, count));
                tail = ReadCount(SharedOdds.Tail, Math.Min(had, count) - head);
                old.Cut(0, head * width).CopyTo(made.Array, made.Offset);
                old.From((had - tail) * width).CopyTo(made.Array, made.End - tail * width);
            }

            int end = count - tail;
            int known = Math.Min(had - tail, end);
            if (isText && head < known && !input.Bit(model.Odds + PartOdds.Sign + 1)) known = head;
            Patch(ref model, old.From(head * width), made.From(head * width), known - head);
            Spell(ref model, made, known, end);
            return made;
        }

        Slice ReadEdits(ref PartModel model, Slice old, Writer target)
        {
            int size = stride * width;
            var script = new Script(input, input.Memo.EditsOf(ref model), old.Length / size, target.Room);
            Slice made = NewBlob((ulong)script.Total * (ulong)size, target);
            while (script.MoveNext())
            {
                if (script.Action == EditAction.Keep) old.Cut(script.From * size, script.Count * size).CopyTo(made.Array, made.Offset + script.To * size);
                else if (script.Action == EditAction.Patch) Patch(ref model, old.From(script.From * size), made.From(script.To * size), script.Count * stride);
                else Spell(ref model, made, script.To * stride, (script.To + script.Count) * stride);
            }
            return made;
        }

        /// <summary>Reads the first items of made, each against the one in its place in old.</summary>
        void Patch(ref PartModel model, Slice old, Slice made, int count)
        {
            for (int i = 0, flags = 0; i < count; i++)
            {
                bool differs = input.Bit(model.Odds + PartOdds.Changed + 16 + flags);
                flags = (flags << 1 | (differs ? 1 : 0)) & 15;
                ulong item = Item(old, i, width);
                if (differs) item = item + Difference(ref model) & mask;
                Bits.Store(made.Array, made.Offset + i * width, width, item);
            }
        }

        /// <summary>Reads items without an old blob.</summary>
        void Spell(ref PartModel model, Slice made, int first, int end)
        {
            for (int i = first; i < end; i++)
            {
                ulong item;
                if (isText)
                {
                    int high = input.Symbol(model.Odds + PartOdds.Mode, 1);
                    item = (ulong)(high << 4 | input.Symbol(SharedOdds.Low, Math.Min(high, 8)));
                }
                else
                {
                    item = (i >= stride ? Item(made, i - stride, width) : 0) + Difference(ref model) & mask;
                }
                Bits.Store(made.Array, made.Offset + i * width, width, item);
            }
        }

        static ulong Item(Slice items, int index, int width) => Bits.Load(items.Array, items.Offset + index * width, width);

        int ReadCount(int model, int most)
        {
            ulong count = input.Number(model);
            if (count > (ulong)most) throw TickdeltaException.Malformed("a blob keeps or drops more items than there are");
            return (int)count;
        }

        ulong Difference(ref PartModel model)
        {
            ulong zigzag = input.Expected(ref model, 0);
            model.Size += 256 * Bits.Length(zigzag) - model.Size >> 3;
            return (ulong)Bits.Unzigzag(zigzag);
        }
    }
}
