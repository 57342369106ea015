using System;

namespace Tickdelta
{
    /// <summary>A payload format that this end decodes. One instance may serve any number of endpoints and threads.</summary>
    public sealed class Codec
    {
        readonly Func<Schema, Decoder> newDecoder;

        Codec(string name, Schema schema, Func<Schema, Decoder> newDecoder)
        {
            Name = name;
            Schema = schema;
            this.newDecoder = newDecoder;
        }

        /// <summary>For opaque bytes: the smallest payloads without a schema, and the Go package's default.</summary>
        public static Codec Learned { get; } = new Codec("learned", null, _ => new LearnedDecoder());

        /// <summary>For opaque bytes: RFC 3284, whose deltas a server can share among its clients.</summary>
        public static Codec Vcdiff { get; } = new Codec("vcdiff", null, _ => new VcdiffDecoder());

        /// <summary>No compression.</summary>
        public static Codec Raw { get; } = new Codec("raw", null, _ => new RawDecoder());

        /// <summary>For entities: the smallest payloads.</summary>
        public static Codec Fields(Schema schema) => new Codec("fields", Required(schema), agreed => new FieldsDecoder(agreed));

        /// <summary>For entities: the quickest, with deltas that a server can share among its clients.</summary>
        public static Codec Mask(Schema schema) => new Codec("mask", Required(schema), agreed => new MaskDecoder(agreed));

        /// <summary>The name in the handshake.</summary>
        public string Name { get; }

        internal Schema Schema { get; }

        internal Decoder NewDecoder(Schema agreed) => newDecoder(agreed);

        static Schema Required(Schema schema)
        {
            if (schema == null) throw new ArgumentNullException(nameof(schema));
            return schema;
        }
    }
}
