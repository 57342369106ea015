using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta
{
    /// <summary>What follows from the two offers of a session.</summary>
    internal sealed class Terms
    {
        static readonly Offer.Entry raw = new Offer.Entry { Name = Codec.Raw.Name, Description = Slice.Empty, Codec = Codec.Raw };

        readonly Dictionary<Tuple<Offer.Entry, Offer.Entry>, Format> known = new Dictionary<Tuple<Offer.Entry, Offer.Entry>, Format>();
        readonly Dictionary<ushort, Formats> streams = new Dictionary<ushort, Formats>();
        readonly Formats defaults;

        /// <summary>Throws <see cref="ErrorCause.Incompatible"/> if the ends cannot agree.</summary>
        public Terms(Offer own, Offer peer, Limits limits)
        {
            if (!peer.SharesVersionWith(own))
            {
                throw new TickdeltaException(ErrorCause.Incompatible, $"the peer speaks versions {peer.OldestVersion} to {peer.NewestVersion}, and this end 1 to {own.NewestVersion}");
            }
            Version = (int)Math.Min(own.NewestVersion, peer.NewestVersion);
            Watched = Version > 1 && own.Watched;
            PeerWatched = peer.Watched;
            PeerReadsShortFrames = peer.ShortFrames;
            Records = Math.Min(own.Records, peer.Records);
            Memory = Math.Min(own.Memory, peer.Memory);
            Snapshot = Math.Min(limits.Snapshot, peer.Snapshot);
            Streams = Math.Min(own.Streams, peer.Streams);
            Queue = Math.Min(own.Queue, peer.Queue);
            EntriesRoom = new EntriesRoom(limits.Incoming, Memory / 8);
            defaults = Agree(own.DefaultList, peer.DefaultList);
            foreach (ushort stream in own.StreamsWithLists.Union(peer.StreamsWithLists)) streams[stream] = Agree(own.ListOf(stream), peer.ListOf(stream));
        }

        public int Version { get; }

        public bool Watched { get; }

        public bool PeerWatched { get; }

        public bool PeerReadsShortFrames { get; }

        public int Records { get; }

        public int Memory { get; }

        /// <summary>The largest message that this end may send.</summary>
        public int Snapshot { get; }

        public int Streams { get; }

        public int Queue { get; }

        public EntriesRoom EntriesRoom { get; }

        public Format DefaultInbound => defaults.Inbound;

        public Format DefaultOutbound => defaults.Outbound;

        public Format Inbound(ushort stream) => Of(stream).Inbound;

        public Format Outbound(ushort stream) => Of(stream).Outbound;

        /// <summary>Makes the decoders of the streams, the default one first.</summary>
        public void WarmUp(int bytes)
        {
            foreach (Formats formats in streams.Values.Prepend(defaults)) formats.Inbound.WarmUp(bytes);
        }

        Formats Of(ushort stream) => streams.TryGetValue(stream, out Formats formats) ? formats : defaults;

        Formats Agree(Offer.Entry[] own, Offer.Entry[] peer) => new Formats
        {
            Inbound = FormatOf(Choose(peer, own), own, peer),
            Outbound = FormatOf(Choose(own, peer), own, peer),
        };

        Format FormatOf(string name, Offer.Entry[] own, Offer.Entry[] peer)
        {
            if (name == null) throw new TickdeltaException(ErrorCause.Incompatible, $"no codec in common: this end has {Names(own)}, and the peer {Names(peer)}");
            var pair = name == raw.Name ? Tuple.Create(raw, raw) : Tuple.Create(Find(own, name), Find(peer, name));
            if (!known.TryGetValue(pair, out Format format)) known[pair] = format = SharedOrNew(pair.Item1, pair.Item2);
            return format;
        }

        /// <summary>Each decoder keeps room that no limit counts, so a peer must not multiply them by repeating a codec.</summary>
        Format SharedOrNew(Offer.Entry own, Offer.Entry peer)
        {
            Format sibling = known.FirstOrDefault(each => each.Key.Item1 == own).Value;
            var format = new Format(own.Codec, peer.Description, peer.Streams, sibling);
            return known.FirstOrDefault(each => each.Key.Item1 == own && each.Key.Item2.Streams == peer.Streams && each.Value.Id == format.Id).Value ?? format;
        }

        static string Choose(Offer.Entry[] sender, Offer.Entry[] receiver) =>
            (sender.FirstOrDefault(entry => entry.Name == raw.Name || Find(receiver, entry.Name) != null) ?? Find(receiver, raw.Name))?.Name;

        static Offer.Entry Find(Offer.Entry[] list, string name) => Array.Find(list, entry => entry.Name == name);

        static string Names(Offer.Entry[] list) => string.Join(", ", list.Take(8).Select(entry => entry.Name));

        struct Formats
        {
            public Format Inbound, Outbound;
        }
    }
}
