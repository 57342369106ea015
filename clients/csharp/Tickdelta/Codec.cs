using System;
using System.Linq;

namespace Tickdelta
{
    /// <summary>A payload format that this end decodes. One instance may serve any number of endpoints and threads.</summary>
    public sealed class Codec
    {
        readonly Func<Schema, Decoder> newDecoder;

        Codec(string name, Schema schema, Func<Schema, Decoder> newDecoder, Codec successor = null, Streaming streaming = null)
        {
            Streaming = streaming;
            Successor = successor;
            Name = name;
            Schema = schema;
            this.newDecoder = newDecoder;
        }

        /// <summary>For opaque bytes: the smallest payloads without a schema, and the Go package's default.</summary>
        public static Codec Learned { get; } = new Codec("learned", null, _ => new LearnedDecoder(),
            streaming: new Streaming(_ => new StreamDecoder(), () => new StreamEncoder()));

        /// <summary>For protobuf messages, whose definitions it does not need. What this end sends is coded as by <see cref="Learned"/>.</summary>
        public static Codec Protobuf { get; } = new Codec("protobuf", null, _ => new Records.StateDecoder(),
            streaming: new Streaming(largest => new Records.BlockDecoder(largest), () => new Records.BlockEncoder()));

        /// <summary>For opaque bytes: RFC 3284, whose deltas a server can share among its clients.</summary>
        public static Codec Vcdiff { get; } = new Codec("vcdiff", null, _ => new VcdiffDecoder());

        /// <summary>No compression.</summary>
        public static Codec Raw { get; } = new Codec("raw", null, _ => new RawDecoder());

        /// <summary>For entities: the smallest payloads. It offers fields2 too, in which an edited string or list costs about its edits.</summary>
        public static Codec Fields(Schema schema)
        {
            bool gains = Required(schema).Layout.Types.Any(type => type.Blobs.Any(field => field.Row == null));
            Codec successor = gains ? new Codec("fields2", schema, agreed => new FieldsDecoder(agreed, editAll: true)) : null;
            return new Codec("fields", schema, agreed => new FieldsDecoder(agreed, editAll: false), successor);
        }

        /// <summary>For entities: the quickest, with deltas that a server can share among its clients.</summary>
        public static Codec Mask(Schema schema) => new Codec("mask", Required(schema), agreed => new MaskDecoder(agreed));

        /// <summary>The name in the handshake.</summary>
        public string Name { get; }

        internal Schema Schema { get; }

        /// <summary>A better format for the same states, which the handshake offers first; or null.</summary>
        internal Codec Successor { get; }

        /// <summary>Its form for blocks, or null.</summary>
        internal Streaming Streaming { get; }

        internal Codec WithoutSuccessor() => new Codec(Name, Schema, newDecoder, null, Streaming);

        internal Decoder NewDecoder(Schema agreed) => newDecoder(agreed);

        static Schema Required(Schema schema)
        {
            if (schema == null) throw new ArgumentNullException(nameof(schema));
            return schema;
        }
    }

    /// <summary>Makes the two ends of a codec's streaming form.</summary>
    internal sealed class Streaming
    {
        public Streaming(Func<int, IBlockDecoder> newDecoder, Func<IBlockEncoder> newEncoder)
        {
            NewDecoder = newDecoder;
            NewEncoder = newEncoder;
        }

        /// <summary>It takes the limit of a block.</summary>
        public Func<int, IBlockDecoder> NewDecoder { get; }

        public Func<IBlockEncoder> NewEncoder { get; }
    }
}
