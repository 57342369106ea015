using System;
using System.Text;

namespace Tickdelta
{
    /// <summary>
    /// What a field holds: one value, or those of an array or a list. Each getter reads the first, and throws
    /// <see cref="InvalidOperationException"/> if it is of another kind or the list is empty. A null or hidden field reads as its
    /// default. Only <see cref="AsString"/> allocates.
    /// </summary>
    public readonly struct Value
    {
        readonly FieldLayout layout;
        readonly Slice values;
        readonly byte status;

        internal Value(FieldLayout layout, Slice values, int count, byte status)
        {
            this.layout = layout;
            this.values = values;
            this.status = status;
            Count = count;
        }

        /// <summary>The number of values. A list of arrays has theirs in a row.</summary>
        public int Count { get; }

        /// <summary>Whether the field is optional and has no visible value.</summary>
        public bool IsNull => layout.Field.IsOptional && status != FieldLayout.Present;

        /// <summary>Whether the server withheld the field from this client.</summary>
        public bool IsHidden => status == FieldLayout.Hidden;

        /// <summary>One value of an array or a list. To visit many strings, foreach is faster.</summary>
        public Value this[int index]
        {
            get
            {
                if (index < 0 || index >= Count) throw new ArgumentOutOfRangeException(nameof(index), $"\"{layout.Field.Name}\" has {Count} values");
                var reader = new Reader(values.From(index * layout.ValueSize));
                for (int i = 0; layout.Field.IsBlob && i < index; i++) reader.Sized();
                return Next(ref reader);
            }
        }

        /// <summary>Reads a Bool.</summary>
        public bool AsBool() => First(layout.Field.Kind == FieldKind.Bool, "a bool") != 0;

        /// <summary>Reads an Int or a UInt.</summary>
        /// <exception cref="OverflowException">It does not fit.</exception>
        public int AsInt32() => checked((int)AsInt64());

        /// <summary>Reads an Int or a UInt.</summary>
        /// <exception cref="OverflowException">It does not fit.</exception>
        public long AsInt64() => layout.Field.Kind == FieldKind.UInt ? checked((long)AsUInt64()) : Signed(layout.Field.Kind == FieldKind.Int);

        /// <summary>Reads a UInt or an Int.</summary>
        /// <exception cref="OverflowException">It is negative.</exception>
        public ulong AsUInt64() => layout.Field.Kind == FieldKind.Int ? checked((ulong)AsInt64()) : First(layout.Field.Kind == FieldKind.UInt, "an integer");

        /// <summary>Reads a Float32, Float64, Quantized or Angle.</summary>
        public float AsSingle() => layout.Field.Kind == FieldKind.Float32 ? Bits.ToSingle((uint)First(true, "a float")) : (float)AsDouble();

        /// <summary>Reads a Float64, Float32, Quantized or Angle.</summary>
        public double AsDouble()
        {
            Field field = layout.Field;
            switch (field.Kind)
            {
                case FieldKind.Float32:
                    return AsSingle();
                case FieldKind.Quantized:
                    return Math.Min(Math.Max((Signed(true) + layout.Origin) * field.Step, field.Min), field.Max);
                case FieldKind.Angle:
                    return (double)(long)First(true, "a float") / (1L << field.BitCount) * field.Turn;
                default:
                    return BitConverter.Int64BitsToDouble((long)First(field.Kind == FieldKind.Float64, "a float"));
            }
        }

        /// <summary>Reads a Quaternion. It may be the negative of what was sent, which is the same rotation.</summary>
        public void AsQuaternion(out float x, out float y, out float z, out float w)
        {
            int largest = (int)(First(layout.Field.Kind == FieldKind.Quaternion, "a quaternion") + 3) % 4;
            x = (float)Component((4 - largest) % 4);
            y = (float)Component((5 - largest) % 4);
            z = (float)Component((6 - largest) % 4);
            w = (float)Component((7 - largest) % 4);
        }

        /// <summary>Reads Bytes or a String, as part of the snapshot. Do not change them.</summary>
        public ArraySegment<byte> AsBytes()
        {
            Require(layout.Field.IsBlob, "bytes");
            return new Reader(values).Sized().Segment;
        }

        /// <summary>Reads a String or Bytes as UTF-8.</summary>
        public string AsString()
        {
            ArraySegment<byte> bytes = AsBytes();
            return Encoding.UTF8.GetString(bytes.Array, bytes.Offset, bytes.Count);
        }

        /// <summary>Whether two values of one field are the same, bit for bit.</summary>
        public bool SameAs(Value other) => status == other.status && values.SameAs(other.values);

        /// <summary>Serves foreach, which yields each value and allocates nothing.</summary>
        public Enumerator GetEnumerator() => new Enumerator(this);

        Value Next(ref Reader reader)
        {
            int start = reader.Position;
            reader.Take(layout.Field.IsBlob ? reader.Var() : (ulong)layout.ValueSize);
            return new Value(layout, new Slice(values.Array, start, reader.Position - start), 1, status);
        }

        ulong First(bool isOfKind, string wanted)
        {
            Require(isOfKind, wanted);
            return layout.ValueLanes[0].Load(values);
        }

        long Signed(bool isOfKind)
        {
            ulong bits = First(isOfKind, "an integer");
            return layout.ValueLanes[0].Extend(bits);
        }

        /// <summary>Returns the component that lies that many places after the largest.</summary>
        double Component(int place)
        {
            if (place == 0)
            {
                double a = Component(1), b = Component(2), c = Component(3);
                return Math.Sqrt(Math.Max(1 - a * a - b * b - c * c, 0));
            }
            LaneLayout lane = layout.ValueLanes[place];
            return lane.Extend(lane.Load(values)) / (((1L << lane.BitCount - 1) - 1) * Math.Sqrt(2));
        }

        void Require(bool isOfKind, string wanted)
        {
            if (!isOfKind) throw new InvalidOperationException($"\"{layout.Field.Name}\" is {layout.Field.Kind}, and cannot be read as {wanted}");
            if (Count == 0) throw new InvalidOperationException($"the list \"{layout.Field.Name}\" is empty");
        }

        /// <summary>Walks the values of an array or a list.</summary>
        public struct Enumerator
        {
            readonly Value all;
            Reader reader;

            internal Enumerator(Value all) : this()
            {
                this.all = all;
                reader = new Reader(all.values);
            }

            /// <summary>The value reached.</summary>
            public Value Current { get; private set; }

            /// <summary>Moves to the next value, if there is one.</summary>
            public bool MoveNext()
            {
                if (reader.Left == 0) return false;
                Current = all.Next(ref reader);
                return true;
            }
        }
    }
}
