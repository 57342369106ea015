using System;
using System.Collections.Generic;
using System.Text;

namespace Tickdelta
{
    /// <summary>Reads the canonical bytes of a schema, as docs/codecs/canonical.md defines them.</summary>
    internal static class CanonicalSchema
    {
        const int Format = 1, MaxDepth = 8;
        const int List = 1, Optional = 2, Restricted = 4, Map = 8;

        public static Schema Read(Slice bytes)
        {
            try
            {
                var reader = new Reader(bytes, shortestOnly: true);
                if (reader.Byte() != Format) throw new FormatException("the schema has a later format than this client reads");
                Slice description = reader.Sized();
                var types = new List<EntityType>();
                for (long n = reader.Var(1, Schema.MaxTypes, "the number of types"); n > 0; n--)
                {
                    string name = Text(reader.Sized());
                    types.Add(new EntityType(name, ReadFields(ref reader, 0)));
                }
                var schema = new Schema(types.ToArray());
                if (reader.Left > 0 || !schema.Description.SameAs(description)) throw new FormatException("the schema's bytes are damaged");
                return schema;
            }
            catch (Exception error) when (error is TickdeltaException || error is ArgumentException)
            {
                throw new FormatException("the schema's bytes are not valid: " + error.Message, error);
            }
        }

        static Field[] ReadFields(ref Reader reader, int depth)
        {
            if (depth > MaxDepth) throw new ArgumentException($"structs are nested more than {MaxDepth} deep");
            var fields = new List<Field>();
            for (long n = reader.Var(0, TypeLayout.MaxParts, "the number of fields"); n > 0; n--) fields.Add(ReadField(new Reader(reader.Sized()), depth));
            return fields.ToArray();
        }

        static Field ReadField(Reader reader, int depth)
        {
            var kind = (FieldKind)reader.Byte();
            int bits = reader.Byte();
            int flags = reader.Byte();
            int length = (int)reader.Fixed(2);
            double min = Double(ref reader), max = Double(ref reader), step = Double(ref reader), turn = Double(ref reader);
            Field key = (flags & Map) != 0 ? ReadKey(ref reader) : null;
            Field[] members = kind == FieldKind.Struct ? ReadFields(ref reader, depth + 1) : null;
            string name = Text(reader.Rest());

            Field field = members != null ? Field.Struct(name, members) : Plain(name, kind, bits, min, max, step, turn).Array(length);
            if (key != null) field = field.Map(key);
            else if ((flags & List) != 0) field = field.List();
            if ((flags & Optional) != 0) field = field.Optional();
            return (flags & Restricted) != 0 ? field.Restricted() : field;
        }

        static Field ReadKey(ref Reader reader)
        {
            var kind = (FieldKind)reader.Byte();
            int bits = reader.Byte();
            if (kind != FieldKind.Int && kind != FieldKind.UInt && kind != FieldKind.String) throw new ArgumentException("a key is neither an integer nor a string");
            return Plain("key", kind, bits, 0, 0, 0, 0);
        }

        static Field Plain(string name, FieldKind kind, int bits, double min, double max, double step, double turn)
        {
            switch (kind)
            {
                case FieldKind.Bool: return Field.Bool(name);
                case FieldKind.Int: return Field.Int(name, bits);
                case FieldKind.UInt: return Field.UInt(name, bits);
                case FieldKind.Float32: return Field.Float32(name);
                case FieldKind.Float64: return Field.Float64(name);
                case FieldKind.Quantized: return Field.Quantized(name, min, max, step);
                case FieldKind.Angle: return Field.Angle(name, bits, turn);
                case FieldKind.Quaternion: return Field.Quaternion(name, bits);
                case FieldKind.String: return Field.String(name);
                case FieldKind.Bytes: return Field.Bytes(name);
                case FieldKind.Time: return Field.Time(name, step);
                case FieldKind.Duration: return Field.Duration(name, bits, step);
                default: throw new ArgumentException($"field \"{name}\" has a kind that this client does not know");
            }
        }

        static double Double(ref Reader reader) => BitConverter.Int64BitsToDouble((long)reader.Fixed(8));

        static string Text(Slice bytes) => Encoding.UTF8.GetString(bytes.Array, bytes.Offset, bytes.Length);
    }
}
