using System;

namespace Tickdelta
{
    /// <summary>What is known of a byte that has changed lately.</summary>
    internal struct Track
    {
        public static readonly Track Fresh = new Track { Symbol = 4 }, Literal = new Track { Symbol = 15, History = 1 };

        public int Index;
        public byte Symbol, Class, History, Step;
        public bool Linear;
    }

    /// <summary>The memo of docs/codecs/learned.md.</summary>
    internal sealed class LearnedMemo : Memo
    {
        public const int BankRows = 64, Banks = 8, SharedRows = 256;

        /// <summary>The rows of the banks, and then the shared ones.</summary>
        public readonly ulong[] Votes = new ulong[(Banks * BankRows + SharedRows) * Mixer.RowWords];

        /// <summary>By ascending index.</summary>
        public readonly Table<Track> Tracks = new Table<Track>();
        public readonly WarmBits Warm = new WarmBits();
        public int ChangesSeen, EventsSeen;

        public override long Size => 8L * Votes.Length + 12L * Tracks.Items.Length + Warm.Size;

        public override Memo CopyInto(Memo spare)
        {
            var copy = (LearnedMemo)spare ?? new LearnedMemo();
            copy.StartFrom(this);
            copy.Tracks.CopyFrom(Tracks);
            copy.Warm.CopyFrom(Warm);
            return copy;
        }

        public override void Reserve(int stateBytes)
        {
            Tracks.Reserve(stateBytes / 2);
            Warm.Reserve(stateBytes);
        }

        /// <summary>Becomes a copy of another memo's rows and counts, with no tracks and no warm bits.</summary>
        public void StartFrom(LearnedMemo other)
        {
            Array.Copy(other.Votes, Votes, Votes.Length);
            ChangesSeen = other.ChangesSeen;
            EventsSeen = other.EventsSeen;
            Tracks.Count = 0;
            Warm.Clear();
        }

        /// <summary>Returns the position in <see cref="Tracks"/> of the first at or after an index, or their number.</summary>
        public int FirstTrackFrom(long index)
        {
            int low = 0, high = Tracks.Count;
            while (low < high)
            {
                int middle = low + (high - low) / 2;
                if (Tracks.Items[middle].Index < index) low = middle + 1;
                else high = middle;
            }
            return low;
        }
    }
}
