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
            var lanes = new List<LaneLayout>();
            var blobs = new List<FieldLayout>();
            Fields = fields.Select(field => new FieldLayout(field)).ToArray();
            foreach (FieldLayout field in Fields)
            {
                if (field.Field.IsOptional || field.Field.IsRestricted)
                {
                    field.StatusOffset = LaneBytes++;
                    lanes.Add(new LaneLayout(LaneClass.Unsigned, 2).At(field.StatusOffset));
                }
                field.Start = field.InBlobs ? blobs.Count : LaneBytes;
                blobs.AddRange(Enumerable.Repeat(field, field.BlobCount));
                for (int i = 0; i < field.Field.Length && !field.InBlobs; i++)
                {
                    foreach (LaneLayout lane in field.ValueLanes) lanes.Add(lane.At(LaneBytes + lane.Offset));
                    LaneBytes += field.ValueSize;
                }
                Parts = lanes.Count + blobs.Count;
                if (Parts > MaxParts) throw new ArgumentException($"type \"{name}\" has more than {MaxParts} values");
            }
            Lanes = lanes.ToArray();
            Blobs = blobs.ToArray();
            DefaultBody = new Slice(new byte[LaneBytes + Blobs.Length]);
            toCheck = Fields.Where(field => field.NeedsCheck || field.InBlobs).ToArray();
        }

        public Reader BlobsOf(Slice body) => new Reader(body.From(LaneBytes), shortestOnly: true);

        public void Check(Slice body)
        {
            Reader blobs = BlobsOf(body);
            foreach (FieldLayout field in toCheck)
            {
                if (!field.IsValid(body, field.Values(body, ref blobs))) throw TickdeltaException.Malformed($"{name}.{field.Field.Name} has an invalid value");
            }
        }
    }
}
