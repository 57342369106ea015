using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickdelta.Tests
{
    /// <summary>Tests of what a peer's offer can do to this end.</summary>
    static class OfferTests
    {
        const int SchemaVersions = 255;

        public static void AnErrorKeepsThePeersControlCharactersOutOfALog()
        {
            var own = Offer.Of(new Config(), new Limits());
            var peer = Offer.Of(new Config(), new Limits());
            peer.DefaultList[0].Name = "a\n\u001b[2J";
            string message = Check.Throws<TickdeltaException>(() => new Terms(own, peer, new Limits())).Message;
            Check.That(message.EndsWith("a??[2J"), "the codec's name as plain text");
        }

        public static void APeerThatRepeatsACodecInItsOfferGetsOneDecoder()
        {
            const int copies = 255;
            var bytes = new Writer();
            foreach (long number in new long[] { 1, 1, 1000, 64, 32, 1000, 100000, copies }) bytes.Var(number);
            for (int i = 0; i < copies; i++) bytes.Bytes(Slice.Of(Check.Unhex("07 6c6561726e6564 00")));
            bytes.Bytes(Slice.Of(Check.Unhex("0100")));
            bytes.Var(copies);
            for (int stream = 0; stream < copies; stream++)
            {
                bytes.Var(stream);
                bytes.Sized(new Slice(new[] { (byte)stream }));
            }
            var own = Offer.Of(new Config(), new Limits());
            var terms = new Terms(own, Offer.Read(bytes.Written, own), new Limits());
            Check.Equal(Enumerable.Range(0, copies).Select(stream => terms.Inbound((ushort)stream).Decoder).Distinct().Count(), 1, "the number of decoders");
        }

        public static void ManyVersionsOfASchemaDoNotMultiplyItsLayout() => CheckHeapOfVersions("agreeing", terms => { }, valuesOfAField: 100);

        public static void ManyVersionsOfASchemaDoNotMultiplyTheWarmUp() => CheckHeapOfVersions("warming up", terms => terms.WarmUp(16 << 10));

        public static void ManyVersionsOfASchemaDoNotMultiplyTheDecoders() => CheckHeapOfVersions("decoding", terms =>
        {
            // Each decoder grows as a state of this size would make it.
            for (ushort stream = 0; stream < SchemaVersions; stream++) terms.Inbound(stream).Decoder.WarmUp(64 << 10);
        });

        public static void ManyVersionsOfASchemaDoNotMultiplyTheRoomForBlocks()
        {
            var models = new List<IBlockDecoder>();
            CheckHeapOfVersions("blocks", terms =>
            {
                var block = new Block(1 << 20);
                var large = new Slice(new byte[256 << 10]);
                for (ushort stream = 0; stream < SchemaVersions; stream++)
                {
                    models.Add(terms.Inbound(stream).NewBlockDecoder(terms, new Limits()));
                    foreach (Slice payload in new[] { large, large.Cut(0, 1) })
                    {
                        block.Clear();
                        models[stream].Decode(payload, block);
                    }
                }
            });
            Check.Equal(models.Sum(model => model.Size), SchemaVersions * Pool.Overhead, "the size that the limit counts");
        }

        public static void AShortenedTypeIsLaidOutLikeOneWithFewerFields()
        {
            Field[] fields =
            {
                Field.String("a").Optional(), Field.Int("b", bits: 10).Array(3), Field.Float32("c").List(), Field.Quaternion("d").Restricted(), Field.Bytes("e").Array(2), Field.Bool("f"),
            };
            Func<TypeLayout, string> describe = layout => $"{layout.Parts} {layout.LaneBytes} {layout.DefaultBody.Length} {string.Join(",", layout.Lanes.Select(lane => lane.Offset))} "
                + $"{string.Join(",", layout.Fields.Select(field => field.Start))} {string.Concat(layout.Blobs.Select(blob => blob.Field.Name))}";
            for (int count = 0; count < fields.Length; count++)
            {
                TypeLayout shortened = new EntityType("t", fields).Shortened(count).Layout;
                Check.Equal(describe(shortened), describe(new EntityType("t", fields.Take(count).ToArray()).Layout), "the layout");
                shortened.Check(shortened.DefaultBody);
                if (count == 0) continue;
                byte[] body = shortened.DefaultBody.ToArray();
                body[0] = 0xFF;
                Check.Fails(ErrorCause.Malformed, () => shortened.Check(new Slice(body)));
            }
        }

        public static void ADisplacedDecoderComesBack()
        {
            Func<int, Codec[]> version = fields => new[] { Codec.Mask(new Schema(new EntityType("a", Enumerable.Range(0, fields).Select(i => Field.UInt("f" + i, bits: 8)).ToArray()))) };
            var peersConfig = new Config { Codecs = version(8) };
            for (ushort stream = 1; stream < 8; stream++) peersConfig.StreamCodecs[stream] = version(stream);
            var terms = new Terms(Offer.Of(new Config { Codecs = version(8) }, new Limits()), Offer.Of(peersConfig, new Limits()), new Limits());
            IBlockDecoder[] models = Enumerable.Range(0, 8).Select(stream => terms.Inbound((ushort)stream).NewBlockDecoder(terms, new Limits())).ToArray();
            foreach (bool isRepeat in new[] { false, true, true })
            {
                for (int fields = 1; fields < 8; fields++)
                {
                    // An entry that is coded and empty repeats the one before it.
                    string state = "000100" + string.Concat(Enumerable.Repeat("0" + fields, fields));
                    var block = new Block(100);
                    models[fields].Decode(Slice.Of(Check.Unhex(isRepeat ? "01" : "00" + state)), block);
                    Check.Equal(Check.Hex(block.Message(0).Segment), state, "the state");
                }
            }
        }

        /// <summary>Uses the terms with a peer that gives each stream another part of this end's schema.</summary>
        static void CheckHeapOfVersions(string what, Action<Terms> use, int valuesOfAField = 1)
        {
            Func<string, int, EntityType> type = (name, fields) => new EntityType(name, Enumerable.Range(0, fields).Select(i => Field.Float32("f" + i).Array(valuesOfAField)).ToArray());
            Func<int, Codec[]> version = number => new[] { Codec.Fields(new Schema(type("a", 1 + number / 16), type("b", 1 + number % 16))) };
            var peersConfig = new Config { Codecs = version(0) };
            for (ushort stream = 0; stream < SchemaVersions; stream++) peersConfig.StreamCodecs[stream] = version(stream);
            Offer own = Offer.Of(new Config { Codecs = version(SchemaVersions) }, new Limits()), peer = Offer.Of(peersConfig, new Limits());
            long before = GC.GetTotalMemory(true);
            var terms = new Terms(own, peer, new Limits());
            use(terms);
            long used = GC.GetTotalMemory(true) - before;
            Check.Equal(Enumerable.Range(0, SchemaVersions).Select(stream => terms.Inbound((ushort)stream).Id).Distinct().Count(), SchemaVersions, "the number of formats");
            Check.That(used < 8 << 20, $"less than 8 MiB after {what}, not {used >> 20}");
            GC.KeepAlive(peersConfig);
        }
    }
}
