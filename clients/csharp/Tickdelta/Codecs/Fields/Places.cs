using System.Collections.Generic;
using System.Linq;

namespace Tickdelta
{
    /// <summary>Numbers what has models of its own: first the schema's types, and then each blob that is read as rows.</summary>
    internal sealed class Places
    {
        static readonly TypeLayout oneString = new TypeLayout("a string", new[] { Field.Bytes("value") });

        readonly List<int[]> rows = new List<int[]>();
        readonly int entityTypes;
        readonly bool editAll;

        /// <summary>With editAll, the format is fields2.</summary>
        public Places(Layout schema, bool editAll)
        {
            this.editAll = editAll;
            entityTypes = schema.Types.Length;
            List<TypeLayout> types = schema.Types.ToList();
            for (int place = 0; place < types.Count; place++)
            {
                FieldLayout[] blobs = types[place].Blobs;
                rows.Add(new int[blobs.Length]);
                for (int i = 0; i < blobs.Length; i++)
                {
                    Field field = blobs[i].Field;
                    TypeLayout row = blobs[i].Row ?? (field.IsList && field.IsBlob && UsesEdits(place) ? oneString : null);
                    if (row == null) continue;
                    rows[place][i] = types.Count;
                    types.Add(row);
                }
            }
            Layout = new Layout(types.ToArray());
        }

        /// <summary>The layout of each place.</summary>
        public Layout Layout { get; }

        public bool UsesEdits(int place) => editAll || place >= entityTypes;

        /// <summary>Returns the place of a blob's rows, or 0 if it is not read as rows.</summary>
        public int RowsOf(int place, int blob) => rows[place][blob];
    }
}
