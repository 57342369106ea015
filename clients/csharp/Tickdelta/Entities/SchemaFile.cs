using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta
{
    /// <summary>Makes a schema from the tables of its file. Each key is taken out as it is read, so that a misspelt one is left over.</summary>
    internal sealed class SchemaFile
    {
        readonly Dictionary<string, object> table;
        string where;

        SchemaFile(object table, string where)
        {
            this.where = where;
            this.table = table as Dictionary<string, object>;
            if (this.table == null) throw new FormatException(where + " is not a table");
        }

        public static Schema Parse(string text)
        {
            if (text == null) throw new ArgumentNullException(nameof(text));
            var file = new SchemaFile(Toml.Parse(text), "the file");
            try
            {
                return new Schema(file.Done(file.Tables("type", "type")).Select(type => type.ReadType()).ToArray());
            }
            catch (ArgumentException error)
            {
                throw new FormatException(error.Message, error);
            }
        }

        EntityType ReadType()
        {
            string name = Name();
            return new EntityType(name, Done(Tables("fields", where + ", field")).Select(field => field.ReadField()).ToArray());
        }

        Field ReadField()
        {
            Field field = ReadKind(Name());
            field = field.Array(Whole("len", 1));
            if (Take("list", false)) field = field.List();
            if (Take("optional", false)) field = field.Optional();
            if (Take("visible", new List<object>()).Count > 0) field = field.Restricted();

            // These are for the sender and for generated code.
            Take("clamp", false);
            if (Take("interpolate", "") == "angle") Take("turn", 0.0);
            return Done(field);
        }

        Field ReadKind(string name)
        {
            string kind = Take("kind", "");
            if (kind == "time" || kind == "duration" || kind == "struct" || table.ContainsKey("key"))
            {
                throw new FormatException($"{where} is a time, a duration, a struct or a map; run tickdelta generate, and use Schema.FromCanonicalBytes");
            }
            switch (kind)
            {
                case "bool": return Field.Bool(name);
                case "int": return Field.Int(name, Whole("bits", 32));
                case "uint": return Field.UInt(name, Whole("bits", 32));
                case "float32": return Field.Float32(name);
                case "float64": return Field.Float64(name);
                case "quantized": return Field.Quantized(name, Take("min", 0.0), Take("max", 0.0), Take("step", 0.0));
                case "angle": return Field.Angle(name, Whole("bits", 16), Number("turn", 2 * Math.PI));
                case "quaternion": return Field.Quaternion(name, Whole("bits", 12));
                case "string": return Field.String(name);
                case "bytes": return Field.Bytes(name);
                default: throw new FormatException($"{where} has the unknown kind \"{kind}\"");
            }
        }

        string Name()
        {
            string name = Take("name", "");
            where += $" \"{name}\"";
            return name;
        }

        IEnumerable<SchemaFile> Tables(string key, string what) => Take(key, new List<object>()).Select(item => new SchemaFile(item, what));

        /// <summary>Reads a number for which zero stands for the default, as it does in Go.</summary>
        double Number(string key, double byDefault)
        {
            double value = Take(key, 0.0);
            return value == 0 ? byDefault : value;
        }

        int Whole(string key, int byDefault)
        {
            double value = Number(key, byDefault);
            if (value != Math.Floor(value) || Math.Abs(value) > int.MaxValue) throw new FormatException($"{where}: \"{key}\" is not a small whole number");
            return (int)value;
        }

        T Take<T>(string key, T byDefault)
        {
            if (!table.TryGetValue(key, out object value)) return byDefault;
            table.Remove(key);
            if (!(value is T)) throw new FormatException($"{where}: \"{key}\" has the wrong kind of value");
            return (T)value;
        }

        T Done<T>(T result)
        {
            if (table.Count > 0) throw new FormatException($"{where} has no use for \"{table.Keys.First()}\"");
            return result;
        }
    }
}
