using System;

namespace Tickdelta
{
    /// <summary>A checked state, whose entities foreach yields by type and then by id. It is valid while its bytes stay as they are.</summary>
    public readonly struct Snapshot
    {
        readonly Schema schema;
        readonly Slice state;

        internal Snapshot(Schema schema, Slice state)
        {
            this.schema = schema;
            this.state = state;
        }

        /// <summary>Looks for an entity, by walking the snapshot.</summary>
        public bool TryFind(EntityType type, ulong id, out Entity found)
        {
            foreach (Entity entity in this)
            {
                found = entity;
                if (entity.Type == type && entity.Id == id) return true;
            }
            found = default(Entity);
            return false;
        }

        /// <summary>Serves foreach, and allocates nothing.</summary>
        public Enumerator GetEnumerator() => new Enumerator(schema, state);

        /// <summary>Walks the entities of a snapshot.</summary>
        public struct Enumerator
        {
            readonly Schema schema;
            Reader reader;
            int start;
            internal Record Record;

            internal Enumerator(Schema schema, Slice state) : this()
            {
                this.schema = schema;
                reader = Layout.Open(state);
            }

            /// <summary>The entity reached.</summary>
            public Entity Current => new Entity(schema.Types[Record.Type], Record, start);

            /// <summary>Moves to the next entity, if there is one.</summary>
            public bool MoveNext()
            {
                if (reader.Left == 0) return false;
                start = reader.Position;
                return schema.Layout.TryRead(ref reader, ref Record);
            }
        }
    }

    /// <summary>One entity of a <see cref="Snapshot"/>, and valid as long as that is.</summary>
    public readonly struct Entity
    {
        readonly Slice body;
        readonly int start;

        internal Entity(EntityType type, Record record, int start)
        {
            this.start = start;
            Type = type;
            TypeIndex = record.Type;
            Id = record.Id;
            Generation = record.Generation;
            body = record.Body;
        }

        /// <summary>Its type, which is one of the schema's own and so can be compared with ==.</summary>
        public EntityType Type { get; }

        /// <summary>The index of its type in the schema, which each generated class has as a constant.</summary>
        public int TypeIndex { get; }

        /// <summary>Its part of the snapshot, which the Read method of a generated class takes. Do not change it.</summary>
        public ArraySegment<byte> Bytes => new Slice(body.Array, start, body.End - start).Segment;

        /// <summary>Its id, which is unique within the type.</summary>
        public ulong Id { get; }

        /// <summary>Tells apart the entities that have had the id.</summary>
        public uint Generation { get; }

        /// <summary>The value of the named field.</summary>
        public Value this[string field] => this[Type.IndexOf(field)];

        /// <summary>The value of the field with an index from <see cref="EntityType.IndexOf"/>.</summary>
        /// <exception cref="NotSupportedException">The field is a struct or a map, which generated code reads.</exception>
        public Value this[int field]
        {
            get
            {
                FieldLayout layout = Type.Layout.Fields[field];
                if (layout.IsStruct || layout.Row != null) throw new NotSupportedException($"\"{layout.Field.Name}\" is a struct or a map; read it with generated code");
                Reader blobs = Type.Layout.BlobsOf(body);
                for (int i = 0; layout.InBlobs && i < layout.Start; i++) blobs.Sized();
                Slice values = layout.Values(body, ref blobs);
                return new Value(layout, values, layout.Count(values), layout.StatusOffset < 0 ? (byte)0 : body[layout.StatusOffset]);
            }
        }
    }
}
