using System;

namespace Tickdelta
{
    /// <summary>Reads a blob as items: the numbers of a list, or else the bytes of a text.</summary>
    internal sealed class BlobReader
    {
        readonly FieldsInput input;

        public BlobReader(FieldsInput input)
        {
            this.input = input;
        }

        /// <summary>Writes the new blob with its length.</summary>
        public void Read(FieldLayout field, ref PartModel model, Slice old, Writer target)
        {
            if (input.Bit(model.Odds + PartOdds.Sign))
            {
                target.Sized(input.Memo.Phrase(input.Symbol(model.Odds + PartOdds.Mode)));
                return;
            }
            bool isText = field.Field.IsBlob;
            LaneLayout lane = isText ? null : field.ValueLanes[field.ValueLanes.Length - 1];
            int width = isText ? 1 : lane.Width, had = old.Length / width;

            // Beyond 2^31 the target refuses any count, so the cap only keeps the product from wrapping.
            ulong wanted = Math.Min((ulong)(had + Bits.Unzigzag(input.Number(SharedOdds.Growth))), uint.MaxValue);
            target.Var(wanted * (ulong)width);
            int start = target.Extend(wanted * (ulong)width), count = (int)wanted, head = 0, tail = 0;
            Slice made = target.Written.From(start);
            if (had > 0)
            {
                had -= ReadCount(SharedOdds.Drop, had);
                old = old.From(old.Length - had * width);
                head = ReadCount(SharedOdds.Head, Math.Min(had, count));
                tail = ReadCount(SharedOdds.Tail, Math.Min(had, count) - head);
                old.Cut(0, head * width).CopyTo(made.Array, start);
                old.From((had - tail) * width).CopyTo(made.Array, start + (count - tail) * width);
            }

            int known = had - tail, end = count - tail, stride = field.ValueLanes.Length * field.Field.Length;
            if (isText && head < Math.Min(known, end) && !input.Bit(model.Odds + PartOdds.Sign + 1)) known = 0;
            ulong mask = isText ? byte.MaxValue : lane.Mask;
            for (int i = head, flags = 0; i < end; i++)
            {
                ulong item;
                if (i < known)
                {
                    bool differs = input.Bit(model.Odds + PartOdds.Changed + 16 + flags);
                    flags = (flags << 1 | (differs ? 1 : 0)) & 15;
                    item = Item(old, i, width);
                    if (differs) item = item + Difference(ref model) & mask;
                }
                else if (isText)
                {
                    int high = input.Symbol(model.Odds + PartOdds.Mode, 1);
                    item = (ulong)(high << 4 | input.Symbol(SharedOdds.Low, Math.Min(high, 8)));
                }
                else
                {
                    item = (i >= stride ? Item(made, i - stride, width) : 0) + Difference(ref model) & mask;
                }
                Bits.Store(made.Array, start + i * width, width, item);
            }
            if (isText && count < FieldsMemo.PhraseLimit) input.Memo.AddPhrase(made);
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
