using System;
using System.Text;

namespace Tickdelta
{
    /// <summary>The kind of value that a field holds.</summary>
    public enum FieldKind
    {
        /// <summary>True or false.</summary>
        Bool = 1,
        /// <summary>A signed integer of 1 to 64 bits.</summary>
        Int,
        /// <summary>An unsigned integer of 1 to 64 bits.</summary>
        UInt,
        /// <summary>A float, bit for bit.</summary>
        Float32,
        /// <summary>A double, bit for bit.</summary>
        Float64,
        /// <summary>A number within a range, rounded to a step.</summary>
        Quantized,
        /// <summary>A fraction of a turn.</summary>
        Angle,
        /// <summary>A rotation.</summary>
        Quaternion,
        /// <summary>Text in UTF-8.</summary>
        String,
        /// <summary>Any bytes.</summary>
        Bytes,
        /// <summary>An instant. Generated code reads it.</summary>
        Time,
        /// <summary>A length of time. Generated code reads it.</summary>
        Duration,
        /// <summary>Fields of its own. Generated code reads it.</summary>
        Struct,
    }

    /// <summary>Defines one field, exactly as the server's schema does. It never changes: each modifier returns a copy.</summary>
    public sealed class Field
    {
        Field(string name, FieldKind kind)
        {
            if (string.IsNullOrEmpty(name)) throw new ArgumentException("a field needs a name", nameof(name));
            Name = name;
            Kind = kind;
        }

        /// <summary>The name, which must equal the server's.</summary>
        public string Name { get; }

        /// <summary>The kind of its values.</summary>
        public FieldKind Kind { get; }

        internal int BitCount { get; private set; }

        internal double Min { get; private set; }

        internal double Max { get; private set; }

        internal double Step { get; private set; }

        internal double Turn { get; private set; }

        internal int Length { get; private set; } = 1;

        internal bool IsList { get; private set; }

        internal bool IsOptional { get; private set; }

        internal bool IsRestricted { get; private set; }

        /// <summary>The key of a map, or null.</summary>
        internal Field Key { get; private set; }

        internal Field[] Members { get; private set; } = new Field[0];

        internal bool IsBlob => Kind == FieldKind.String || Kind == FieldKind.Bytes;

        internal bool HasRows => Key != null || IsList && Kind == FieldKind.Struct;

        /// <summary>Defines a <see cref="FieldKind.Bool"/>.</summary>
        public static Field Bool(string name) => new Field(name, FieldKind.Bool);

        /// <summary>Defines an <see cref="FieldKind.Int"/>.</summary>
        public static Field Int(string name, int bits = 32) => new Field(name, FieldKind.Int).WithBits(bits, 1, 64);

        /// <summary>Defines a <see cref="FieldKind.UInt"/>.</summary>
        public static Field UInt(string name, int bits = 32) => new Field(name, FieldKind.UInt).WithBits(bits, 1, 64);

        /// <summary>Defines a <see cref="FieldKind.Float32"/>.</summary>
        public static Field Float32(string name) => new Field(name, FieldKind.Float32);

        /// <summary>Defines a <see cref="FieldKind.Float64"/>.</summary>
        public static Field Float64(string name) => new Field(name, FieldKind.Float64);

        /// <summary>Defines a <see cref="FieldKind.Quantized"/>. Pass doubles: 0.01f is another step than 0.01.</summary>
        public static Field Quantized(string name, double min, double max, double step)
        {
            var field = new Field(name, FieldKind.Quantized) { Min = min, Max = max, Step = step };
            const double mostSteps = (1L << 48) + 0.5;
            field.Require(min < max && step > 0 && !double.IsInfinity(step), "needs min below max, and a positive step");
            field.Require(Math.Abs(min / step) <= mostSteps && Math.Abs(max / step) <= mostSteps, "has too many steps");
            return field;
        }

        /// <summary>Defines an <see cref="FieldKind.Angle"/>, where <paramref name="turn"/> is a full circle in the game's unit.</summary>
        public static Field Angle(string name, int bits = 16, double turn = 2 * Math.PI)
        {
            Field field = new Field(name, FieldKind.Angle) { Turn = turn }.WithBits(bits, 1, 32);
            field.Require(turn > 0 && !double.IsInfinity(turn), "needs a positive turn");
            return field;
        }

        /// <summary>Defines a <see cref="FieldKind.Quaternion"/>, with that many bits for each of its three smallest components.</summary>
        public static Field Quaternion(string name, int bits = 12) => new Field(name, FieldKind.Quaternion).WithBits(bits, 4, 32);

        /// <summary>Defines a <see cref="FieldKind.String"/>.</summary>
        public static Field String(string name) => new Field(name, FieldKind.String);

        /// <summary>Defines <see cref="FieldKind.Bytes"/>.</summary>
        public static Field Bytes(string name) => new Field(name, FieldKind.Bytes);

        /// <summary>Makes it an array of that many values.</summary>
        public Field Array(int length)
        {
            Require(length >= 1 && length <= TypeLayout.MaxParts, $"needs a length of 1 to {TypeLayout.MaxParts}");
            return Copy(field => field.Length = length);
        }

        /// <summary>Lets it hold any number of values, or of arrays.</summary>
        public Field List() => Copy(field => field.IsList = true);

        /// <summary>Lets it be null as a whole.</summary>
        public Field Optional() => Copy(field => field.IsOptional = true);

        /// <summary>Says that the server shows it only to some clients. Which ones is the server's business.</summary>
        public Field Restricted() => Copy(field => field.IsRestricted = true);

        /// <summary>Defines a time. Its step is the unit in nanoseconds.</summary>
        internal static Field Time(string name, double unit) => new Field(name, FieldKind.Time).WithUnit(unit);

        internal static Field Duration(string name, int bits, double unit) => new Field(name, FieldKind.Duration).WithBits(bits, 1, 64).WithUnit(unit);

        internal static Field Struct(string name, Field[] members) => new Field(name, FieldKind.Struct) { Members = members };

        internal Field Map(Field key) => Copy(field => field.Key = key);

        /// <summary>The fields of each row of a map or of a list of structs.</summary>
        internal Field[] RowFields()
        {
            Field value = Copy(field =>
            {
                field.Key = null;
                field.IsList = field.IsOptional = field.IsRestricted = false;
            });
            return Key == null ? new[] { value } : new[] { Key, value };
        }

        /// <summary>The bytes whose hash stands for the field in the handshake.</summary>
        internal Slice Definition()
        {
            var bytes = new Writer();
            bytes.Byte((byte)Kind);
            bytes.Byte((byte)BitCount);
            bytes.Byte((byte)((IsList ? 1 : 0) | (IsOptional ? 2 : 0) | (IsRestricted ? 4 : 0) | (Key != null ? 8 : 0)));
            bytes.Fixed(2, (ulong)Length);
            foreach (double number in new[] { Min, Max, Step, Turn }) bytes.Fixed(8, number == 0 ? 0 : (ulong)BitConverter.DoubleToInt64Bits(number));
            if (Key != null) bytes.Bytes(new Slice(new[] { (byte)Key.Kind, (byte)Key.BitCount }));
            if (Kind == FieldKind.Struct) bytes.Var(Members.Length);
            foreach (Field member in Members) bytes.Sized(member.Definition());
            bytes.Bytes(new Slice(Encoding.UTF8.GetBytes(Name)));
            return bytes.Written;
        }

        Field WithBits(int bits, int least, int most)
        {
            Require(bits >= least && bits <= most, $"needs {least} to {most} bits");
            BitCount = bits;
            return this;
        }

        Field WithUnit(double nanoseconds)
        {
            Require(nanoseconds == 1 || nanoseconds == 1e3 || nanoseconds == 1e6 || nanoseconds == 1e9, "needs a unit of s, ms, us or ns");
            Step = nanoseconds;
            return this;
        }

        Field Copy(Action<Field> change)
        {
            var copy = (Field)MemberwiseClone();
            change(copy);
            return copy;
        }

        void Require(bool holds, string rule)
        {
            if (!holds) throw new ArgumentException($"field \"{Name}\" {rule}");
        }
    }
}
