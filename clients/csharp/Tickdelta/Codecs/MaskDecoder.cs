using System;

namespace Tickdelta
{
    /// <summary>Decodes docs/codecs/mask.md.</summary>
    internal sealed class MaskDecoder : Decoder
    {
        const ulong Change = 0, Remove = 1, Create = 2;
        const double WholeLimit = 1L << 36;

        readonly Layout layout;
        readonly Rewrite rewrite;
        Reader input;

        public MaskDecoder(Schema schema)
        {
            layout = schema.Layout;
            rewrite = new Rewrite(layout);
        }

        public override Memo Decode(Slice baseline, Memo memo, Slice payload, Writer target)
        {
            input = new Reader(payload, shortestOnly: true);
            rewrite.Start(baseline, target);
            while (input.Left > 0)
            {
                ulong step = input.Var();
                for (ulong kept = step / 4; kept > 0; kept--)
                {
                    RequireNext();
                    rewrite.Keep();
                }
                Act(step % 4, target);
            }
            rewrite.Finish();
            return null;
        }

        void Act(ulong action, Writer target)
        {
            Record record = default(Record);
            switch (action)
            {
                case Remove:
                    RequireNext();
                    rewrite.Remove();
                    return;
                case Change:
                    RequireNext();
                    rewrite.BeginChange(out record);
                    break;
                case Create:
                    layout.ReadKey(ref input, ref record);
                    record.Body = layout.Types[record.Type].DefaultBody;
                    rewrite.BeginCreate(record);
                    break;
                default:
                    throw TickdeltaException.Malformed("a step has action 3");
            }
            ReadBody(layout.Types[record.Type], record.Body, target);
            rewrite.End(record);
        }

        void RequireNext()
        {
            if (!rewrite.HasNext) throw TickdeltaException.Malformed("a step needs more records than the baseline has");
        }

        void ReadBody(TypeLayout type, Slice old, Writer target)
        {
            int start = target.Length;
            target.Bytes(old.Cut(0, type.LaneBytes));
            Slice lanes = target.Written.From(start);
            Reader oldBlobs = type.BlobsOf(old);
            int nextBlob = type.Lanes.Length;

            Slice groups = input.Take((ulong)(type.Parts + 63) / 64);
            for (int group = 0; group < 8 * groups.Length; group++)
            {
                if ((groups[group / 8] >> group % 8 & 1) == 0) continue;
                int mask = input.Byte();
                if (mask == 0 || 8 * group + Bits.Length((ulong)mask) > type.Parts) throw TickdeltaException.Malformed("a mask names no part, or one that the type lacks");
                for (int part = 8 * group; mask != 0; part++, mask >>= 1)
                {
                    if ((mask & 1) == 0) continue;
                    if (part < type.Lanes.Length)
                    {
                        LaneLayout lane = type.Lanes[part];
                        lane.Store(lanes, ReadLane(lane, lane.Load(old)) & lane.Mask);
                        continue;
                    }
                    for (; nextBlob < part; nextBlob++) target.Sized(oldBlobs.Sized());
                    ReadBlob(oldBlobs.Sized(), target);
                    nextBlob++;
                }
            }
            if (oldBlobs.Left > 0) target.Bytes(oldBlobs.Rest());
        }

        ulong ReadLane(LaneLayout lane, ulong old)
        {
            ulong v = input.Var();
            if (!lane.IsFloat) return v == 0 ? 0 : old + (ulong)Bits.Unzigzag(v);

            double value = lane.BitCount == 32 ? Bits.ToSingle((uint)old) : BitConverter.Int64BitsToDouble((long)old);
            bool whole = Math.Abs(value) < WholeLimit && value == (long)value && old != 1UL << lane.BitCount - 1;
            long was = whole ? (long)value : 0;
            if (v == 0)
            {
                whole = !whole;
                v = input.Var();
            }
            if (!whole) return old + (ulong)Bits.Unzigzag(v);
            long now = was + Bits.Unzigzag(v);
            return lane.BitCount == 32 ? Bits.FromSingle(now) : (ulong)BitConverter.DoubleToInt64Bits(now);
        }

        void ReadBlob(Slice old, Writer target)
        {
            int prefix = (int)input.Var(0, old.Length, "a prefix");
            int suffix = (int)input.Var(0, old.Length - prefix, "a suffix");
            Slice middle = input.Sized();
            target.Var((long)prefix + middle.Length + suffix);
            target.Bytes(old.Cut(0, prefix));
            target.Bytes(middle);
            target.Bytes(old.From(old.Length - suffix));
        }
    }
}
