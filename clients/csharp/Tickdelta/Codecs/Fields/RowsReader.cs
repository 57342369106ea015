namespace Tickdelta
{
    /// <summary>Reads a map, or a list of structs or strings, as edits of its rows. Each depth of nesting has one.</summary>
    internal sealed class RowsReader
    {
        const int FromDefault = 1, FromNeighbour = 2;

        readonly Places places;
        readonly FieldsInput input;
        readonly BodyReader bodies;

        // Where each old row starts, and then where the last one ends.
        readonly Table<int> starts = new Table<int>();

        public RowsReader(Places places, FieldsInput input)
        {
            this.places = places;
            this.input = input;
            bodies = new BodyReader(places, input);
        }

        /// <summary>Writes the new blob with its length.</summary>
        public void Read(int place, int editOdds, Slice old, Writer target)
        {
            TypeLayout type = places.Layout.Types[place];
            Index(type, old);
            bodies.Start(target);
            int start = target.Length;
            int patchable = old.Length;
            var previous = new Record { Type = place, Body = type.DefaultBody };
            int kind = FromDefault;
            for (var script = new Script(input, editOdds, starts.Count - 1, target.Room); script.MoveNext();)
            {
                if (script.Action == EditAction.Patch) patchable -= Rows(old, script.From, script.Count).Length;
                if (patchable < 0) throw TickdeltaException.Malformed("more rows are patched than there were");
                for (int i = 0; i < script.Count; i++)
                {
                    int rowStart = target.Length;
                    if (script.Action == EditAction.Keep) target.Bytes(Rows(old, script.From + i, 1));
                    else if (script.Action == EditAction.Patch) bodies.ReadPatched(new Record { Type = place, Body = Rows(old, script.From + i, 1) });
                    else bodies.ReadCreated(previous, kind, isBorrowed: false);
                    previous.Body = target.Written.From(rowStart);
                    kind = FromNeighbour;
                }
            }
            target.SizeFrom(start);
        }

        void Index(TypeLayout type, Slice rows)
        {
            starts.Count = 0;
            starts.Add(0);
            for (Reader reader = Layout.Open(rows); reader.Left > 0;) starts.Add(type.TakeBody(ref reader).End - rows.Offset);
        }

        Slice Rows(Slice old, int first, int count) => old.Cut(starts.Items[first], starts.Items[first + count] - starts.Items[first]);
    }
}
