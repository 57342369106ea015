using System;
using System.Linq;

namespace Tickdelta
{
    /// <summary>Where a field lies in a record's body, and the form of its values.</summary>
    internal sealed class FieldLayout
    {
        public const byte Present = 1, Hidden = 2;

        public readonly Field Field;

        /// <summary>The lanes of one value, with offsets from its start. A string or bytes has none.</summary>
        public readonly LaneLayout[] ValueLanes;
        public readonly int ValueSize;

        /// <summary>The number of steps that a quantized field's zero stands for.</summary>
        public readonly long Origin;

        public int StatusOffset = -1;

        /// <summary>The offset of its first lane, or if <see cref="InBlobs"/> the index of its first blob.</summary>
        public int Start;

        /// <summary>For a struct: where the lanes of its members end, and the number of their blobs.</summary>
        public int End, MemberBlobs;

        /// <summary>The layout of each row of a map or of a list of structs, or null.</summary>
        public readonly TypeLayout Row;

        readonly bool takesAnyLanes;

        public FieldLayout(Field field)
        {
            Field = field;
            ValueLanes = LanesOf(field, out Origin);
            ValueSize = ValueLanes.Sum(lane => lane.Width);
            takesAnyLanes = ValueLanes.All(lane => lane.TakesAnything);
            if (field.HasRows) Row = new TypeLayout(field.Name, field.RowFields());
            if (Row?.Parts == 0) throw new ArgumentException($"the items of \"{field.Name}\" hold nothing");
        }

        public bool IsCollection => Field.IsList || Row != null;

        public bool IsStruct => Field.Kind == FieldKind.Struct && Row == null;

        public bool InBlobs => IsCollection || Field.IsBlob;

        public int BlobCount => IsCollection ? 1 : Field.IsBlob ? Field.Length : 0;

        public bool NeedsCheck => StatusOffset >= 0 || Field.IsList || !takesAnyLanes;

        /// <summary>Cuts the field's values from a body, in a row. A field in blobs reads them from <paramref name="blobs"/>.</summary>
        public Slice Values(Slice body, ref Reader blobs)
        {
            if (!InBlobs) return body.Cut(Start, ValueSize * Field.Length);
            if (IsCollection) return blobs.Sized();
            int start = blobs.Position;
            for (int i = 0; i < Field.Length; i++) blobs.Sized();
            return new Slice(body.Array, start, blobs.Position - start);
        }

        public int Count(Slice values)
        {
            if (!Field.IsList) return Field.Length;
            if (!Field.IsBlob) return values.Length / ValueSize;
            int count = 0;
            for (var reader = new Reader(values, shortestOnly: true); reader.Left > 0; count++) reader.Sized();
            return count;
        }

        /// <summary>Checks the field, and moves past its blobs. Those of a struct are left for its members.</summary>
        public bool IsValid(Slice body, ref Reader blobs)
        {
            Slice values = IsStruct ? body.Cut(Start, End - Start) : Values(body, ref blobs);
            if (StatusOffset >= 0)
            {
                byte status = body[StatusOffset];
                if (status > Hidden || status == Hidden && !Field.IsRestricted || status == Present && !Field.IsOptional) return false;
                if (status != (Field.IsOptional ? Present : 0)) return IsCollection ? values.Length == 0 : IsZero(values) && AreEmpty(blobs, MemberBlobs);
            }
            if (IsStruct) return true;
            if (Row != null) return AreValidRows(values);
            if (Field.IsBlob) return Count(values) % Field.Length == 0;
            if (values.Length % (ValueSize * Field.Length) != 0) return false;
            for (int at = 0; at < values.Length && !takesAnyLanes; at += ValueSize)
            {
                foreach (LaneLayout lane in ValueLanes)
                {
                    if (!lane.IsValid(lane.Load(values.From(at)))) return false;
                }
            }
            return true;
        }

        bool AreValidRows(Slice rows)
        {
            Slice previous = Slice.Empty;
            for (Reader reader = Layout.Open(rows); reader.Left > 0;)
            {
                Slice row = Row.TakeBody(ref reader);
                Row.Check(row);
                if (Field.Key != null && previous.Length > 0 && !KeysAscend(previous, row)) return false;
                previous = row;
            }
            return true;
        }

        bool KeysAscend(Slice first, Slice second)
        {
            if (!Field.Key.IsBlob)
            {
                LaneLayout key = Row.Lanes[0];
                return key.Class == LaneClass.Signed ? key.Extend(key.Load(first)) < key.Extend(key.Load(second)) : key.Load(first) < key.Load(second);
            }
            Slice a = Row.BlobsOf(first).Sized(), b = Row.BlobsOf(second).Sized();
            for (int i = 0; i < a.Length && i < b.Length; i++)
            {
                if (a[i] != b[i]) return a[i] < b[i];
            }
            return a.Length < b.Length;
        }

        static bool AreEmpty(Reader blobs, int count) => IsZero(blobs.Take((ulong)count));

        static bool IsZero(Slice bytes)
        {
            for (int i = 0; i < bytes.Length; i++)
            {
                if (bytes[i] != 0) return false;
            }
            return true;
        }

        static LaneLayout[] LanesOf(Field field, out long origin)
        {
            origin = 0;
            switch (field.Kind)
            {
                case FieldKind.Bool:
                    return new[] { new LaneLayout(LaneClass.Unsigned, 1) };
                case FieldKind.Int:
                    return new[] { new LaneLayout(LaneClass.Signed, field.BitCount) };
                case FieldKind.UInt:
                case FieldKind.Angle:
                    return new[] { new LaneLayout(LaneClass.Unsigned, field.BitCount) };
                case FieldKind.Float32:
                    return new[] { new LaneLayout(LaneClass.Float, 32) };
                case FieldKind.Float64:
                    return new[] { new LaneLayout(LaneClass.Float, 64) };
                case FieldKind.Quantized:
                    long low = Round(field.Min / field.Step), high = Round(field.Max / field.Step);
                    origin = Bits.Clamp(0, low, high);
                    int bits = Bits.Length((ulong)Math.Max(~(low - origin), high - origin)) + 1;
                    return new[] { new LaneLayout(LaneClass.Signed, bits) { Low = low - origin, High = high - origin } };
                case FieldKind.Quaternion:
                    var part = new LaneLayout(LaneClass.Signed, field.BitCount);
                    int width = part.Width;
                    return new[] { new LaneLayout(LaneClass.Unsigned, 2) { Width = width }, part.At(width), part.At(2 * width), part.At(3 * width) };
                case FieldKind.Time:
                    var fraction = new LaneLayout(LaneClass.Signed, 64) { Low = 0, High = (long)(1e9 / field.Step) - 1 };
                    return new[] { fraction, new LaneLayout(LaneClass.Signed, 64).At(fraction.Width) };
                case FieldKind.Duration:
                    long unit = (long)field.Step;
                    return new[] { new LaneLayout(LaneClass.Signed, field.BitCount) { Low = long.MinValue / unit, High = long.MaxValue / unit } };
                default:
                    return new LaneLayout[0];
            }
        }

        // Older runtimes round 0.49999999999999994 up in Math.Round.
        static long Round(double x)
        {
            long whole = (long)x;
            return Math.Abs(x - whole) < 0.5 ? whole : whole + Math.Sign(x);
        }
    }
}
