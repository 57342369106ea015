using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta
{
    /// <summary>Defines one type of entity. It never changes.</summary>
    public sealed class EntityType
    {
        readonly Dictionary<string, int> indexes = new Dictionary<string, int>();

        /// <summary>Defines a type with the server's name and fields, in the server's order.</summary>
        /// <exception cref="ArgumentException">A name is missing or repeated, or there are too many fields.</exception>
        public EntityType(string name, params Field[] fields) : this(name, fields, null) { }

        EntityType(string name, Field[] fields, TypeLayout layout)
        {
            if (string.IsNullOrEmpty(name)) throw new ArgumentException("a type needs a name", nameof(name));
            Name = name;
            Fields = Array.AsReadOnly((Field[])fields.Clone());
            foreach (Field field in fields)
            {
                if (indexes.ContainsKey(field.Name)) throw new ArgumentException($"type \"{name}\" has the field \"{field.Name}\" twice");
                indexes.Add(field.Name, indexes.Count);
            }
            Layout = layout ?? new TypeLayout(name, fields);
        }

        /// <summary>The name, which must equal the server's.</summary>
        public string Name { get; }

        /// <summary>The fields, in order.</summary>
        public IReadOnlyList<Field> Fields { get; }

        internal TypeLayout Layout { get; }

        /// <summary>Returns the index of a field, with which <see cref="Entity"/> reads it faster than by name.</summary>
        /// <exception cref="KeyNotFoundException">There is no such field.</exception>
        public int IndexOf(string field)
        {
            if (!indexes.TryGetValue(field, out int index)) throw new KeyNotFoundException($"type \"{Name}\" has no field \"{field}\"");
            return index;
        }

        /// <summary>Returns the name.</summary>
        public override string ToString() => Name;

        internal EntityType Shortened(int fieldCount) => new EntityType(Name, Fields.Take(fieldCount).ToArray(), Layout.Shortened(fieldCount));
    }
}
