using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta
{
    /// <summary>The body of one type's records: every lane, and then every blob.</summary>
    internal sealed class TypeLayout
    {
        public const int MaxParts = 4096;

        public readonly FieldLayout[] Fields;
        public readonly LaneLayout[] Lanes;

        /// <summary>The field that each blob belongs to.</summary>
        public readonly FieldLayout[] Blobs;
        public readonly int LaneBytes, Parts;
        public readonly Slice DefaultBody;

        readonly string name;
        readonly FieldLayout[] toCheck;
        readonly Placer placer;

        public TypeLayout(string name, Field[] fields) : this(name, new Placer(fields), fields.Length) { }

        TypeLayout(string name, Placer placer, int fieldCount)
        {
            this.name = name;
            this.placer = placer;
            Extent extent = placer.Extents[fieldCount];
            Fields = placer.Fields.Take(fieldCount).ToArray();
            Lanes = placer.Lanes.Take(extent.Lanes).ToArray();
            Blobs = placer.Blobs.Take(extent.Blobs).ToArray();
            LaneBytes = extent.LaneBytes;
            Parts = Lanes.Length + Blobs.Length;
            DefaultBody = new Slice(new byte[LaneBytes + Blobs.Length]);
            toCheck = placer.Placed.Take(extent.Placed).Where(field => field.NeedsCheck || field.InBlobs).ToArray();
        }

        /// <summary>Returns the layout of the first fields. It shares theirs, because a peer may offer hundreds of such versions.</summary>
        public TypeLayout Shortened(int fieldCount) => new TypeLayout(name, placer, fieldCount);

        public Reader BlobsOf(Slice body) => new Reader(body.From(LaneBytes), shortestOnly: true);

        /// <summary>Cuts the next body from a reader, without checking its values.</summary>
        public Slice TakeBody(ref Reader reader)
        {
            Slice lanes = reader.Take((ulong)LaneBytes);
            for (int i = 0; i < Blobs.Length; i++) reader.Sized();
            return new Slice(lanes.Array, lanes.Offset, reader.Position - lanes.Offset);
        }

        public void Check(Slice body)
        {
            Reader blobs = BlobsOf(body);
            foreach (FieldLayout field in toCheck)
            {
                if (!field.IsValid(body, ref blobs)) throw TickdeltaException.Malformed($"{name}.{field.Field.Name} has an invalid value");
            }
        }

        /// <summary>How much of each list of a <see cref="Placer"/> some first fields take.</summary>
        struct Extent
        {
            public int Lanes, Blobs, Placed, LaneBytes;
        }

        /// <summary>Gives fields their lanes and blobs, one after another.</summary>
        sealed class Placer
        {
            public readonly List<LaneLayout> Lanes = new List<LaneLayout>();
            public readonly List<FieldLayout> Blobs = new List<FieldLayout>();

            /// <summary>The fields so far, each struct followed by its members.</summary>
            public readonly List<FieldLayout> Placed = new List<FieldLayout>();
            public readonly List<FieldLayout> Fields = new List<FieldLayout>();

            /// <summary>For each number of fields, from none to all.</summary>
            public readonly List<Extent> Extents = new List<Extent> { default(Extent) };
            int laneBytes;

            public Placer(Field[] fields)
            {
                foreach (Field field in fields)
                {
                    Fields.Add(Place(field));
                    Extents.Add(new Extent { Lanes = Lanes.Count, Blobs = Blobs.Count, Placed = Placed.Count, LaneBytes = laneBytes });
                }
            }

            FieldLayout Place(Field definition)
            {
                var field = new FieldLayout(definition);
                Placed.Add(field);
                if (definition.IsOptional || definition.IsRestricted)
                {
                    field.StatusOffset = laneBytes++;
                    Lanes.Add(new LaneLayout(LaneClass.Unsigned, 2).At(field.StatusOffset));
                }
                field.Start = field.InBlobs ? Blobs.Count : laneBytes;
                Blobs.AddRange(Enumerable.Repeat(field, field.BlobCount));
                for (int i = 0; i < definition.Length && !field.InBlobs; i++)
                {
                    foreach (LaneLayout lane in field.ValueLanes) Lanes.Add(lane.At(laneBytes + lane.Offset));
                    laneBytes += field.ValueSize;
                }
                if (field.IsStruct) PlaceMembers(field);
                if (Lanes.Count + Blobs.Count > MaxParts) throw new ArgumentException($"field \"{definition.Name}\" takes its type past {MaxParts} values");
                return field;
            }

            void PlaceMembers(FieldLayout field)
            {
                int blobsBefore = Blobs.Count;
                foreach (Field member in field.Field.Members) Place(member);
                field.End = laneBytes;
                field.MemberBlobs = Blobs.Count - blobsBefore;
            }
        }
    }
}
