using System.Collections.Generic;
using System.Text;

namespace Tickdelta
{
    /// <summary>A codec as both ends have agreed on it.</summary>
    internal sealed class Format
    {
        // A decoder keeps room that no limit counts, and a peer may offer hundreds of versions of one schema.
        const int MostDecodersOfACodec = 4;

        readonly Codec codec;
        readonly Streaming streaming;

        // The formats of this codec and session that have a decoder now, oldest first.
        readonly Queue<Format> withDecoders;
        Decoder decoder;

        /// <summary>A sibling is an earlier format of the same codec and session, with which this one shares the bound on decoders.</summary>
        public Format(Codec codec, Slice peerDescription, bool peerStreams = false, Format sibling = null)
        {
            withDecoders = sibling?.withDecoders ?? new Queue<Format>();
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
        public static Format Raw { get; } = new Format(Codec.Raw, Slice.Empty) { decoder = new RawDecoder() };

        public uint Id { get; }

        /// <summary>The game's schema, or null.</summary>
        public Schema Local => codec.Schema;

        /// <summary>The part of it that the peer knows too.</summary>
        public Schema Agreed { get; }

        /// <summary>It is made when it is needed, and may later give way to a sibling's, so nobody else should keep it.</summary>
        public Decoder Decoder
        {
            get
            {
                if (decoder != null) return decoder;
                if (withDecoders.Count == MostDecodersOfACodec) withDecoders.Dequeue().decoder = null;
                withDecoders.Enqueue(this);
                return decoder = codec.NewDecoder(Agreed);
            }
        }

        /// <summary>Makes the decoder and its room, unless that would displace another.</summary>
        public void WarmUp(int bytes)
        {
            if (decoder != null || withDecoders.Count < MostDecodersOfACodec) Decoder.WarmUp(bytes);
        }

        public IBlockDecoder NewBlockDecoder(Terms terms, Limits limits) =>
            streaming != null ? streaming.NewDecoder(limits.Incoming) : new EntriesDecoder(() => Decoder, terms.EntriesRoom, terms.Streams);

        public IBlockEncoder NewBlockEncoder() => streaming != null ? streaming.NewEncoder() : new EntriesEncoder();
    }
}
