using System;

namespace Tickdelta
{
    internal enum EditAction { Keep, Patch, Add, None }

    /// <summary>Reads the edits that make one blob from an old one.</summary>
    internal struct Script
    {
        readonly FieldsInput input;
        readonly int odds, had;
        int made;

        /// <summary>Reads the number of new elements, each of which will take at least a byte of the room.</summary>
        public Script(FieldsInput input, int odds, int had, int room) : this()
        {
            this.input = input;
            this.odds = odds;
            this.had = had;
            ulong total = (ulong)(had + Bits.Unzigzag(input.Number(odds + EditOdds.Change)));
            if (total > (ulong)room) throw new TickdeltaException(ErrorCause.TooLarge, "a string or list passes the limit of a snapshot");
            Total = (int)total;
            Action = EditAction.None;
        }

        public int Total { get; }

        /// <summary>The present edit makes Count new elements from index To on, out of the old ones from index From on.</summary>
        public EditAction Action { get; private set; }

        public int From { get; private set; }

        public int To { get; private set; }

        public int Count { get; private set; }

        public bool MoveNext()
        {
            if (made == Total) return false;
            if (Action < EditAction.Add) From += Count;
            To = made;
            if (had == 0)
            {
                Action = EditAction.Add;
                Count = Total;
            }
            else
            {
                ReadEdit((int)Action);
            }
            made += Count;
            return true;
        }

        void ReadEdit(int before)
        {
            Action = input.Bit(odds + EditOdds.Adds + before) ? EditAction.Add : input.Bit(odds + EditOdds.Patches + before) ? EditAction.Patch : EditAction.Keep;
            int most = Total - made;
            if (Action != EditAction.Add)
            {
                long from = From;
                if (input.Bit(odds + EditOdds.Jumps + 2 * before + (int)Action)) from += Bits.Unzigzag(input.Number(odds + EditOdds.Jump));
                if (from < 0 || from >= had) throw TickdeltaException.Malformed("an edit begins outside the old string or list");
                From = (int)from;
                most = Math.Min(most, had - From);
            }
            Count = most;
            if (most == 1 || input.Bit(odds + EditOdds.ToEnd + (int)Action)) return;
            ulong more = input.Number(odds + EditOdds.Run, (int)Action);
            if (more >= (ulong)most) throw TickdeltaException.Malformed("an edit passes the end of a string or list");
            Count = 1 + (int)more;
        }
    }
}
