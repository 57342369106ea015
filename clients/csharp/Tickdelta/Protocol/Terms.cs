using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Tickdelta
{
    /// <summary>A codec as both ends have agreed on it.</summary>
    internal sealed class Format
    {
        readonly Codec codec;
        readonly Streaming streaming;
        Decoder decoder;

        public Format(Codec codec, Slice peerDescription, bool peerStreams = false)
        {
            streaming = peerStreams ? codec.Streaming : null;
            this.codec = codec;
            if (codec.Schema == null && peerDescription.Length > 0)
            {
                throw new TickdeltaException(ErrorCause.Incompatible, $"the codec {codec.Name} has a schema at the peer, and none at this end");
            }
            Agreed = codec.Schema?.Agree(peerDescription);
            Slice description = Agreed == null ? Slice.Empty : Agreed.Description;
            Id = default(Crc32C).Add(new Slice(Encoding.UTF8.GetBytes(codec.Name))).Add(1, 0).Add(description).Value;
        }

        /// <summary>Its decoder has no state, so all sessions share it.</summary>
        public static Format Raw { get; } = new Format(Codec.Raw, Slice.Empty);

        public uint Id { get; }

        /// <summary>The game's schema, or null.</summary>
        public Schema Local => codec.Schema;

        /// <summary>The part of it that the peer knows too.</summary>
        public Schema Agreed { get; }

        public Decoder Decoder => decoder ?? (decoder = codec.NewDecoder(Agreed));

        public IBlockDecoder NewBlockDecoder(Terms terms, Limits limits) =>
            streaming != null ? streaming.NewDecoder(limits.Incoming) : new EntriesDecoder(Decoder, limits.Incoming, terms.Streams, terms.Memory / 8);

        public IBlockEncoder NewBlockEncoder() => streaming != null ? streaming.NewEncoder() : new EntriesEncoder();
    }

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

        public Format DefaultInbound => defaults.Inbound;

        public Format DefaultOutbound => defaults.Outbound;

        public Format Inbound(ushort stream) => Of(stream).Inbound;

        public Format Outbound(ushort stream) => Of(stream).Outbound;

        /// <summary>Makes the decoders of all streams.</summary>
        public void WarmUp(int bytes)
        {
            foreach (Formats formats in streams.Values.Append(defaults)) formats.Inbound.Decoder.WarmUp(bytes);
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
            var format = new Format(own.Codec, peer.Description, peer.Streams);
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
