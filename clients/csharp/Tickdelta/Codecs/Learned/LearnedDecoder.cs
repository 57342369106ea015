using System;

namespace Tickdelta
{
    /// <summary>Decodes docs/codecs/learned.md: follows the baseline's tracks from one event to the next.</summary>
    internal sealed class LearnedDecoder : Decoder
    {
        const int End = 0, Surprise = 1, Resume = 2, Stay = 3, Home = 4, Former = 5, Skip = 6, Repeat = 7, PastHome = 8, BeforeHome = 9, Recent = 10, Far = 11;
        const int AfterEscape = 16, InTarget = 17;
        const int NoGapEnd = -1, MostSeen = 1 << 20;

        // For places 3 to 14: the first warm bit or offset that each names, and the raw bits that follow.
        static readonly byte[] placeStarts = { 0, 1, 2, 3, 4, 6, 10, 18, 1, 2, 6, 22 }, placeBits = { 0, 0, 0, 0, 1, 2, 3, 5, 0, 2, 4, 6 };

        readonly LearnedMemo initial = new LearnedMemo(), memo = new LearnedMemo();
        readonly RangeDecoder range = new RangeDecoder();
        readonly Window window = new Window();
        readonly Mixer mixer;
        readonly ChangeReader changes;

        LearnedMemo before;
        int kind, place, gapEnd, nextTrack, former, home;
        bool away;

        public LearnedDecoder()
        {
            mixer = new Mixer(range);
            changes = new ChangeReader(range, mixer, window, memo);
        }

        enum Topic { Place, Kind, Offset, Literals, Operand, Digit, High, Low }

        public override void WarmUp(int bytes) => memo.Reserve(bytes);

        public override Memo Decode(Slice baseline, Memo baselineMemo, Slice payload, Writer target)
        {
            before = (LearnedMemo)baselineMemo ?? initial;
            memo.StartFrom(before);
            range.Start(payload);
            mixer.Start();
            window.Open(baseline, before.Warm, target, memo.Warm);
            changes.Start();
            kind = nextTrack = former = home = 0;
            away = false;

            bool escaped = false;
            int lastJump = -1;
            do
            {
                place = AfterEscape;
                if (!escaped) window.Copy(ReadOffset(FollowTracks()));
                kind = Read(Topic.Kind, place, kind + (window.Source == window.Start ? 16 : 0), window.Upcoming, window.Preceding(1));
                memo.EventsSeen = Math.Min(memo.EventsSeen + 1, MostSeen);
                if (kind == Surprise ? escaped : kind > Far || window.Position == lastJump) throw TickdeltaException.Malformed("an event is unknown, or makes no progress");

                escaped = kind == Surprise && ReadSurprise();
                if (kind == Surprise) continue;
                lastJump = window.Position;
                ReadJump();
            }
            while (kind != End);
            memo.ChangesSeen = Math.Min(memo.ChangesSeen + memo.Tracks.Count, MostSeen);
            return memo;
        }

        /// <summary>Reads changes up to the gap of the next event, and returns whether that gap ends at a track.</summary>
        bool FollowTracks()
        {
            Track[] tracks = before.Tracks.Items;
            for (int count = before.Tracks.Count; nextTrack < count; nextTrack++)
            {
                int index = tracks[nextTrack].Index;
                int gapAfter = nextTrack + 1 < count ? Math.Min(Bits.Length((ulong)(tracks[nextTrack + 1].Index - index)), 7) : 7;
                gapEnd = index + window.Distance;
                int value = changes.Read(gapEnd, tracks[nextTrack], gapAfter);
                if (value == ChangeReader.Escape) return true;
                window.Copy(gapEnd - window.Position);
                window.Take(value);
            }
            gapEnd = window.Source < window.Start ? window.Start + window.Distance : NoGapEnd;
            return false;
        }

        /// <summary>Returns how many bytes of the gap come before the event.</summary>
        long ReadOffset(bool endsAtTrack)
        {
            place = gapEnd == NoGapEnd ? InTarget : 0;
            if (gapEnd == NoGapEnd) return ReadNumber(Topic.Offset);
            int gap = gapEnd - window.Position, source = window.Source;
            if (gap == 0) return 0;

            int size = gap <= 8 ? gap : Math.Min(Bits.Length((ulong)gap), 12) + 5;
            int warm = before.Warm.Count(source, Math.Min(gap, 112));
            if (warm > 4) warm = Bits.Length((ulong)warm) + 2;
            int edges = (int)(before.Warm.Read(source, 4) + 16 * before.Warm.Read(source + gap - 1, 1));
            int after = changes.LastEnd == window.Position ? 1 + (changes.LastClasses & 3) : 0;
            place = Read(Topic.Place, size, 2 * warm + (endsAtTrack ? 1 : 0), edges, kind + 16 * after);

            if (place < 3) return place == 0 ? gap : place == 1 ? 0 : gap - 1;
            int offset = place == 15 ? (int)range.Raw(Bits.Length((ulong)(gap - 1))) : placeStarts[place - 3] + (int)range.Raw(placeBits[place - 3]);
            if (place <= 10) offset = 1 + before.Warm.Find(source + 1, gap - 1, offset);
            if (offset >= gap) throw TickdeltaException.Malformed("an event lies outside its gap");
            return offset;
        }

        /// <summary>Reads a run of changes to bytes without tracks, and returns whether it ended in an escape.</summary>
        bool ReadSurprise()
        {
            if (window.Position == gapEnd || window.Distance == 0) throw TickdeltaException.Malformed("a surprise has no bytes to change");
            while (window.Position != gapEnd)
            {
                int value = changes.Read(window.Position, Track.Fresh, 0);
                if (value == ChangeReader.Escape) return true;
                if (changes.LastSymbol != 0) window.Warm(window.Position);
                window.Take(value);
                if (changes.LastSymbol == 0) break;
            }
            return false;
        }

        void ReadJump()
        {
            int at = window.Position, stop = window.Source;
            int count = window.Allow(ReadNumber(Topic.Literals)), start = at + count;
            long source = kind == End ? 0 : ReadSource(start, stop);
            if (kind != End && (source < 0 || source >= start)) throw TickdeltaException.Malformed("a jump leaves the window");
            ReadLiterals(count);
            if (kind == End) return;

            window.Warm(at);
            if (Math.Abs(source - stop) > 24 && !(away && kind >= Recent)) home = stop;
            away = kind >= Recent;
            if (start - source != window.Distance) former = window.Distance;
            window.Distance = (int)(start - source);
            nextTrack = before.FirstTrackFrom(source);
        }

        long ReadSource(int start, int stop)
        {
            switch (kind)
            {
                case Resume: return stop;
                case Stay: return start - window.Distance;
                case Home: return home;
                case Former: return start - former;
                case Skip: return stop + ReadNumber(Topic.Operand);
                case Repeat: return stop - ReadNumber(Topic.Operand);
                case PastHome: return home + ReadNumber(Topic.Operand);
                case BeforeHome: return home - ReadNumber(Topic.Operand);
                case Recent: return start - ReadNumber(Topic.Operand);
                default: return (long)range.Raw(Bits.Length((ulong)start));
            }
        }

        long ReadNumber(Topic topic)
        {
            int skips = kind == Skip ? 1 : 0;
            int first = Read(topic, 0, kind, 2 * window.Upcoming + skips, 2 * window.Preceding(1) + skips);
            if (first < 12) return first;
            if (first == 15) return (long)range.Raw((int)range.Raw(5));
            int prefix = first, value = 0;
            for (int i = 11; i < first; i++)
            {
                int digit = Read(Topic.Digit, prefix, prefix, prefix * 8 + (int)topic, prefix * 16 + kind);
                prefix = prefix * 16 + digit;
                value = value * 16 + digit;
            }
            return value + (first == 12 ? 12 : first == 13 ? 28 : 284);
        }

        void ReadLiterals(int count)
        {
            if (count >= 24 && range.Raw(1) == 1)
            {
                for (int i = 0; i < count; i++) window.Put((int)range.Raw(8));
                return;
            }
            for (int i = 0; i < count; i++)
            {
                int a = window.Preceding(1), b = window.Preceding(2), progress = Math.Min(count - i, 4) + 8 * Math.Min(i, 2);
                int high = Read(Topic.High, progress, a, a >> 4, b >> 4);
                int low = Read(Topic.Low, high, a * 16 + high, progress * 16 + high, (b >> 4) * 16 + high);
                if (count <= 4 && window.Start > 0)
                {
                    Track track = Track.Literal;
                    track.Index = window.Position - window.Start;
                    memo.Tracks.Add(track);
                    window.Warm(window.Position);
                }
                window.Put(high * 16 + low);
            }
        }

        int Read(Topic topic, int c0, int c1, int c2, int c3)
        {
            Select(topic, 0, c0);
            Select(topic, 1, c1);
            Select(topic, 2, c2);
            Select(topic, 3, c3);
            return mixer.Symbol(memo.Votes, 4, 64 + 81920 / (memo.EventsSeen + 512));
        }

        void Select(Topic topic, int i, int context)
        {
            int row = (int)(ChangeReader.Hash(context * 32 + (int)topic * 4 + i) >> 24);
            mixer.Rows[i] = (LearnedMemo.Banks * LearnedMemo.BankRows + row) * Mixer.RowWords;
        }
    }
}
