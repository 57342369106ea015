using System;
using System.Linq;

namespace Tickdelta
{
    /// <summary>A payload format that this end decodes. One instance may serve any number of endpoints and threads.</summary>
    public sealed class Codec
    {
        readonly Func<Schema, Decoder> newDecoder;

        Codec(string name, Schema schema, Func<Schema, Decoder> newDecoder, Codec successor = null)
        {
            Successor = successor;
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

        internal Codec WithoutSuccessor() => new Codec(Name, Schema, newDecoder);

        internal Decoder NewDecoder(Schema agreed) => newDecoder(agreed);

        static Schema Required(Schema schema)
        {
            if (schema == null) throw new ArgumentNullException(nameof(schema));
            return schema;
        }
    }
}
