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

        public TypeLayout(string name, Field[] fields)
        {
            this.name = name;
            var placer = new Placer();
            Fields = fields.Select(placer.Place).ToArray();
            Lanes = placer.Lanes.ToArray();
            Blobs = placer.Blobs.ToArray();
            LaneBytes = placer.LaneBytes;
            Parts = Lanes.Length + Blobs.Length;
            DefaultBody = new Slice(new byte[LaneBytes + Blobs.Length]);
            toCheck = placer.Placed.Where(field => field.NeedsCheck || field.InBlobs).ToArray();
        }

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

        /// <summary>Gives fields their lanes and blobs, one after another.</summary>
        sealed class Placer
        {
            public readonly List<LaneLayout> Lanes = new List<LaneLayout>();
            public readonly List<FieldLayout> Blobs = new List<FieldLayout>();

            /// <summary>The fields so far, each struct followed by its members.</summary>
            public readonly List<FieldLayout> Placed = new List<FieldLayout>();
            public int LaneBytes;

            public FieldLayout Place(Field definition)
            {
                var field = new FieldLayout(definition);
                Placed.Add(field);
                if (definition.IsOptional || definition.IsRestricted)
                {
                    field.StatusOffset = LaneBytes++;
                    Lanes.Add(new LaneLayout(LaneClass.Unsigned, 2).At(field.StatusOffset));
                }
                field.Start = field.InBlobs ? Blobs.Count : LaneBytes;
                Blobs.AddRange(Enumerable.Repeat(field, field.BlobCount));
                for (int i = 0; i < definition.Length && !field.InBlobs; i++)
                {
                    foreach (LaneLayout lane in field.ValueLanes) Lanes.Add(lane.At(LaneBytes + lane.Offset));
                    LaneBytes += field.ValueSize;
                }
                if (field.IsStruct) PlaceMembers(field);
                if (Lanes.Count + Blobs.Count > MaxParts) throw new ArgumentException($"field \"{definition.Name}\" takes its type past {MaxParts} values");
                return field;
            }

            void PlaceMembers(FieldLayout field)
            {
                int blobsBefore = Blobs.Count;
                foreach (Field member in field.Field.Members) Place(member);
                field.End = LaneBytes;
                field.MemberBlobs = Blobs.Count - blobsBefore;
            }
        }
    }
}
