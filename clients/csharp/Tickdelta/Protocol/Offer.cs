using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Tickdelta
{
    /// <summary>What an end says of itself in the handshake.</summary>
    internal sealed class Offer
    {
        public const int MaxSize = 64 << 10;
        const int MaxCodecs = 255, MaxName = 64, MaxLists = 1024;
        const int WatchedOption = 1, ShortFramesOption = 2, StreamingOption = 1;

        public long OldestVersion = 1, NewestVersion;
        public bool Watched, ShortFrames;
        public int Snapshot, Streams, Records, Queue, Memory;

        readonly List<Entry> codecs = new List<Entry>();
        readonly SortedDictionary<ushort, Entry[]> streamLists = new SortedDictionary<ushort, Entry[]>();

        public Entry[] DefaultList { get; private set; }

        public IEnumerable<ushort> StreamsWithLists => streamLists.Keys;

        public Entry[] ListOf(ushort stream) => streamLists.TryGetValue(stream, out Entry[] list) ? list : DefaultList;

        public static Offer Of(Config config, Limits limits)
        {
            if (config.MaxVersion < 1 || config.MaxVersion > Wire.NewestVersion) throw new ArgumentException($"MaxVersion must be from 1 to {Wire.NewestVersion}");

            // Successors take room, and a config that fits without them is still valid.
            Offer offer = TryOf(config, limits, withSuccessors: true) ?? TryOf(config, limits, withSuccessors: false);
            if (offer == null) throw new ArgumentException($"the handshake takes {MaxCodecs} codecs, {MaxLists} streams with lists and {MaxSize} bytes at most");
            return offer;
        }

        static Offer TryOf(Config config, Limits limits, bool withSuccessors)
        {
            var offer = new Offer
            {
                NewestVersion = config.MaxVersion, Watched = config.Watched, ShortFrames = config.ShortFrames,
                Snapshot = limits.Incoming, Streams = limits.Streams, Records = limits.PendingRecords,
                Queue = limits.QueueBytes, Memory = limits.Memory,
            };
            offer.DefaultList = offer.Enlist(config.Codecs, withSuccessors);
            foreach (var pair in config.StreamCodecs.OrderBy(pair => pair.Key)) offer.streamLists[pair.Key] = offer.Enlist(pair.Value, withSuccessors);
            return offer.codecs.Count <= MaxCodecs && offer.streamLists.Count <= MaxLists && offer.ToBytes().Length <= MaxSize ? offer : null;
        }

        public static Offer Read(Slice bytes, Offer own)
        {
            var reader = new Reader(bytes);
            var offer = new Offer { OldestVersion = Wire.Number(ref reader), NewestVersion = Wire.Number(ref reader) };
            if (!offer.SharesVersionWith(own)) return offer;
            offer.Snapshot = ReadLimit(ref reader);
            offer.Streams = ReadLimit(ref reader);
            offer.Records = ReadLimit(ref reader);
            offer.Queue = ReadLimit(ref reader);
            offer.Memory = ReadLimit(ref reader);
            for (long n = reader.Var(0, MaxCodecs, "the number of codecs"); n > 0; n--)
            {
                Slice name = reader.Take((ulong)reader.Var(0, MaxName, "the length of a codec's name"));
                offer.codecs.Add(new Entry { Name = Encoding.UTF8.GetString(name.ToArray()), Description = new Slice(reader.Sized().ToArray()) });
            }
            offer.DefaultList = offer.ReadList(ref reader);
            for (long n = reader.Var(0, MaxLists, "the number of streams with lists"); n > 0; n--)
            {
                ushort stream = Wire.Stream(ref reader);
                offer.streamLists[stream] = offer.ReadList(ref reader);
            }
            if (Math.Min(offer.NewestVersion, own.NewestVersion) == 1) return offer;
            ulong options = reader.Var();
            offer.Watched = (options & WatchedOption) != 0;
            offer.ShortFrames = (options & ShortFramesOption) != 0;
            foreach (Entry entry in offer.codecs) entry.Streams = (reader.Var() & StreamingOption) != 0;
            return offer;
        }

        public bool SharesVersionWith(Offer other) => Math.Max(OldestVersion, other.OldestVersion) <= Math.Min(NewestVersion, other.NewestVersion);

        public Slice ToBytes()
        {
            var writer = new Writer();
            foreach (long number in new[] { OldestVersion, NewestVersion, Snapshot, Streams, Records, Queue, Memory, codecs.Count }) writer.Var(number);
            foreach (Entry entry in codecs)
            {
                writer.Sized(new Slice(Encoding.UTF8.GetBytes(entry.Name)));
                writer.Sized(entry.Description);
            }
            WriteList(writer, DefaultList);
            writer.Var(streamLists.Count);
            foreach (var pair in streamLists)
            {
                writer.Var(pair.Key);
                WriteList(writer, pair.Value);
            }
            if (NewestVersion == 1) return writer.Written;
            writer.Var((Watched ? WatchedOption : 0) | (ShortFrames ? ShortFramesOption : 0));
            foreach (Entry entry in codecs) writer.Var(entry.Streams ? StreamingOption : 0);
            return writer.Written;
        }

        static int ReadLimit(ref Reader reader) => (int)reader.Var(1, int.MaxValue, "a limit");

        Entry[] ReadList(ref Reader reader)
        {
            byte[] indexes = reader.Sized().ToArray();
            if (indexes.Any(index => index >= codecs.Count)) throw TickdeltaException.Malformed("a list names a codec that the offer lacks");
            return indexes.Select(index => codecs[index]).ToArray();
        }

        void WriteList(Writer writer, Entry[] list) => writer.Sized(new Slice(list.Select(entry => (byte)codecs.IndexOf(entry)).ToArray()));

        Entry[] Enlist(Codec[] list, bool withSuccessors)
        {
            if (list == null || list.Length == 0 || list.Contains(null)) throw new ArgumentException("a list of codecs is empty, or holds null");
            if (list.Select(codec => codec.Name).Distinct().Count() < list.Length) throw new ArgumentException("a list has one codec twice");
            return list.SelectMany(codec => withSuccessors && codec.Successor != null ? new[] { codec.Successor, codec } : new[] { codec }).Select(EntryOf).ToArray();
        }

        Entry EntryOf(Codec codec)
        {
            Slice description = codec.Schema == null ? Slice.Empty : codec.Schema.Description;
            Entry entry = codecs.Find(known => known.Name == codec.Name && known.Description.SameAs(description));
            if (entry == null) codecs.Add(entry = new Entry { Name = codec.Name, Description = description, Codec = codec, Streams = codec.Streaming != null });
            return entry;
        }

        /// <summary>A codec in an offer. Only this end's have a <see cref="Codec"/>.</summary>
        internal sealed class Entry
        {
            public string Name;
            public Slice Description;
            public Codec Codec;
            public bool Streams;
        }
    }
}
