using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography;
using System.Text;

namespace Tickdelta
{
    /// <summary>
    /// The types of a game's entities. It never changes, and any thread may use it. The server's schema may have more or fewer
    /// types and fields at the end: the two exchange what both know, and the rest reads as defaults.
    /// </summary>
    public sealed class Schema
    {
        internal const int MaxTypes = 1024;
        const int MaxParts = 16384, DescriptionFormat = 1, HashSize = 4;

        /// <summary>Defines a schema with the server's types, in the server's order.</summary>
        /// <exception cref="ArgumentException">A name is repeated, or there are no types or too many.</exception>
        public Schema(params EntityType[] types)
        {
            if (types.Length == 0 || types.Length > MaxTypes) throw new ArgumentException($"a schema has 1 to {MaxTypes} types");
            if (types.Sum(type => type.Layout.Parts) > MaxParts) throw new ArgumentException($"a schema has at most {MaxParts} values");
            string repeated = types.GroupBy(type => type.Name).FirstOrDefault(group => group.Count() > 1)?.Key;
            if (repeated != null) throw new ArgumentException($"the schema has the type \"{repeated}\" twice");
            Types = Array.AsReadOnly((EntityType[])types.Clone());
            Layout = new Layout(types.Select(type => type.Layout).ToArray());
            Description = Describe(types);
        }

        /// <summary>The types, in order.</summary>
        public IReadOnlyList<EntityType> Types { get; }

        internal Layout Layout { get; }

        /// <summary>The schema as the handshake carries it.</summary>
        internal Slice Description { get; }

        /// <summary>The type with that name.</summary>
        /// <exception cref="KeyNotFoundException">There is no such type.</exception>
        public EntityType this[string name]
        {
            get
            {
                for (int i = 0; i < Types.Count; i++)
                {
                    if (Types[i].Name == name) return Types[i];
                }
                throw new KeyNotFoundException($"the schema has no type \"{name}\"");
            }
        }

        /// <summary>Reads the schema file that the server loads, or that its Schema.Marshal wrote.</summary>
        /// <exception cref="FormatException">The text is no valid schema. The message names the line or the field.</exception>
        public static Schema Parse(string toml) => SchemaFile.Parse(toml);

        /// <summary>Takes the schema from the code that <c>tickdelta generate</c> wrote. It may have every kind of field.</summary>
        /// <exception cref="FormatException">The bytes are no schema.</exception>
        public static Schema FromCanonicalBytes(byte[] bytes)
        {
            if (bytes == null) throw new ArgumentNullException(nameof(bytes));
            return CanonicalSchema.Read(new Slice(bytes));
        }

        /// <summary>Checks that bytes are a snapshot of this schema, and opens them without a copy.</summary>
        /// <exception cref="TickdeltaException">They are not.</exception>
        public Snapshot Read(ArraySegment<byte> state)
        {
            Layout.Check(Slice.Of(state));
            return new Snapshot(this, Slice.Of(state));
        }

        /// <summary>Returns the part that a peer knows too, which may be this very schema.</summary>
        internal Schema Agree(Slice peerDescription)
        {
            var agreed = new List<EntityType>();
            Reader own = new Reader(Description.From(1)), peer = new Reader(peerDescription);
            try
            {
                if (peer.Byte() != DescriptionFormat) throw TickdeltaException.Malformed("it has a later format");
                long count = Math.Min((long)own.Var(), peer.Var(1, MaxTypes, "the number of types"));
                while (agreed.Count < count) agreed.Add(AgreeOn(Types[agreed.Count], ref own, ref peer));
            }
            catch (TickdeltaException error) when (error.Cause == ErrorCause.Malformed)
            {
                throw new TickdeltaException(ErrorCause.Incompatible, "the peer's schema cannot be read", error);
            }
            return agreed.SequenceEqual(Types) ? this : new Schema(agreed.ToArray());
        }

        static EntityType AgreeOn(EntityType type, ref Reader own, ref Reader peer)
        {
            if (own.Fixed(HashSize) != peer.Fixed(HashSize)) throw new TickdeltaException(ErrorCause.Incompatible, $"the peer has another type in place of \"{type.Name}\"");
            Slice ownFields = own.Take(HashSize * own.Var());
            Slice peerFields = peer.Take(HashSize * (ulong)peer.Var(0, TypeLayout.MaxParts, "the number of fields"));
            int count = Math.Min(ownFields.Length, peerFields.Length) / HashSize;
            for (int i = 0; i < count; i++)
            {
                if (ownFields.Cut(HashSize * i, HashSize).SameAs(peerFields.Cut(HashSize * i, HashSize))) continue;
                throw new TickdeltaException(ErrorCause.Incompatible, $"the peer defines {type.Name}.{type.Fields[i].Name} otherwise");
            }
            return count == type.Fields.Count ? type : type.Shortened(count);
        }

        static Slice Describe(EntityType[] types)
        {
            var description = new Writer();
            description.Byte(DescriptionFormat);
            description.Var(types.Length);
            using (var sha = SHA256.Create())
            {
                foreach (EntityType type in types)
                {
                    description.Bytes(new Slice(sha.ComputeHash(Encoding.UTF8.GetBytes(type.Name)), 0, HashSize));
                    description.Var(type.Fields.Count);
                    foreach (Field field in type.Fields)
                    {
                        description.Byte((byte)field.Kind);
                        description.Bytes(new Slice(sha.ComputeHash(field.Definition().ToArray()), 0, HashSize - 1));
                    }
                }
            }
            return description.Written;
        }
    }
}
