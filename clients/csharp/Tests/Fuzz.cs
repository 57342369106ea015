using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Tickdelta.Tests
{
    /// <summary>Bytes that a checksum would not stop: those of a peer that has the session and means harm.</summary>
    static class Fuzz
    {
        const int Limit = 4096;

        public static void Run(string folder, int rounds)
        {
            var random = new Random(1);
            var codecs = new List<Codec> { Codec.Learned, Codec.Protobuf, Codec.Vcdiff };
            foreach (string path in Directory.GetFiles(folder, "*.toml").OrderBy(path => path, StringComparer.Ordinal))
            {
                codecs.Add(Files.Codec("fields", path));
                codecs.Add(Files.Codec("mask", path));
                SchemaText(File.ReadAllText(path), random, rounds / 10);
            }
            foreach (Codec codec in codecs) Payloads(codec, random, rounds);
            foreach (Codec codec in codecs.Where(codec => codec.Streaming != null)) Streams(codec, random, rounds);
            for (int i = 0; i < rounds / 100; i++) Messages(random);
        }

        /// <summary>Damages a schema's canonical bytes, and gives its decoders noise.</summary>
        public static void Nested(string path, int rounds)
        {
            var random = new Random(1);
            foreach (string name in new[] { "fields", "fields2", "mask" }) Payloads(Files.Codec(name, path), random, rounds);
            byte[] bytes = File.ReadAllBytes(path);
            Schema schema = Schema.FromCanonicalBytes(bytes);
            for (int i = 0; i < rounds / 10; i++)
            {
                byte[] damaged = bytes.Take(i % 2 == 0 ? bytes.Length : random.Next(1, bytes.Length)).ToArray();
                damaged[random.Next(damaged.Length)] ^= (byte)(1 << random.Next(8));
                if (ReadsAsAnother(damaged, schema)) throw new Exception("damaged bytes gave another schema");
            }
        }

        /// <summary>Damage to an option that the field's kind does not use may go unseen, and then changes nothing.</summary>
        static bool ReadsAsAnother(byte[] bytes, Schema schema)
        {
            try
            {
                return !Schema.FromCanonicalBytes(bytes).Description.SameAs(schema.Description);
            }
            catch (FormatException)
            {
                return false;
            }
        }

        /// <summary>Whatever decodes is valid, and becomes the next baseline, so that memos get into odd states too.</summary>
        static void Payloads(Codec codec, Random random, int rounds)
        {
            Decoder decoder = codec.NewDecoder(codec.Schema);
            Slice baseline = Slice.Empty;
            Memo memo = null;
            var target = new Writer(Limit);
            int decoded = 0;
            for (int i = 0; i < rounds; i++)
            {
                target.Clear();
                Memo next;
                try
                {
                    next = decoder.Decode(baseline, memo, codec == Codec.Vcdiff ? VcdiffWindow(random, baseline.Length) : Marked(Noise(random), codec, random), target);
                }
                catch (TickdeltaException error) when (error.Cause == ErrorCause.Malformed || error.Cause == ErrorCause.TooLarge)
                {
                    continue;
                }
                codec.Schema?.Read(target.Written.Segment);
                baseline = new Slice(target.Written.ToArray());
                memo = next?.CopyInto(memo);
                decoded++;
            }
            Check.That(decoded > 0, $"some noise to decode under {codec.Name}");
        }

        static void Streams(Codec codec, Random random, int rounds)
        {
            IBlockDecoder decoder = codec.Streaming.NewDecoder(Limit);
            var block = new Block(Limit);
            int decoded = 0;
            for (int i = 0; i < rounds; i++)
            {
                block.Clear();
                try
                {
                    decoder.Decode(Marked(Noise(random), codec, random), block);
                    decoded++;
                }
                catch (TickdeltaException error) when (error.Cause == ErrorCause.Malformed || error.Cause == ErrorCause.TooLarge)
                {
                    decoder = codec.Streaming.NewDecoder(Limit);
                }
            }
            Check.That(decoded > 0, $"some noise to decode as a stream of {codec.Name}");
        }

        /// <summary>Noise alone would seldom leave protobuf's default route.</summary>
        static Slice Marked(Slice noise, Codec codec, Random random)
        {
            if (codec == Codec.Protobuf && noise.Length > 0) noise.Array[0] = (byte)random.Next(0xA3, 0xA9);
            return noise;
        }

        static Slice Noise(Random random)
        {
            var bytes = new byte[random.Next(1 << random.Next(7))];
            int most = random.Next(3) == 0 ? 8 : 256;
            for (int i = 0; i < bytes.Length; i++) bytes[i] = (byte)random.Next(most);
            return new Slice(bytes);
        }

        static Slice VcdiffWindow(Random random, int source)
        {
            var file = new Writer();
            file.Bytes(Slice.Of(Check.Unhex("d6c3c400 00")));
            int data = random.Next(3), instructions = random.Next(3), addresses = random.Next(2), indicator = random.Next(3);
            file.Byte((byte)indicator);
            for (int i = 0; i < 2 && indicator != 0; i++) file.Byte((byte)random.Next(Math.Min(source, 127) + 1));
            foreach (int value in new[] { 5 + data + instructions + addresses, random.Next(8), 0, data, instructions, addresses }) file.Byte((byte)value);
            for (int i = 0; i < data + instructions + addresses; i++) file.Byte((byte)random.Next(random.Next(2) == 0 ? 8 : 256));
            return file.Written;
        }

        static void SchemaText(string text, Random random, int rounds)
        {
            for (int i = 0; i < rounds; i++)
            {
                int at = random.Next(text.Length);
                try
                {
                    Schema.Parse(random.Next(4) == 0 ? text.Substring(0, at) : text.Remove(at, 1).Insert(at, "\"'[]{}=,.\\#9e-\n".Substring(random.Next(15), 1)));
                }
                catch (FormatException)
                {
                    // The one way in which it may fail.
                }
            }
        }

        /// <summary>Control messages with good checksums, and hellos with any offer.</summary>
        static void Messages(Random random)
        {
            var pair = new Pair(second: new Config { Limits = { Errors = int.MaxValue, Snapshot = Limit, Memory = 6 * Limit } });
            pair.Run(100);
            pair.B.Send(1, Noise(random).Segment);
            for (int i = 0; i < 200; i++)
            {
                var kind = (Kind)random.Next(1, Rider.Ack);
                if (kind == Kind.Close) continue;
                pair.Forge(kind, Noise(random));
                pair.Run(1);
                Check.That(pair.B.Stats.Memory <= 6 * Limit, "memory to stay within its limit");
            }

            byte[] offer = Offer.Of(new Config { Codecs = new[] { Codec.Fields(Units.Players) } }, new Limits()).ToBytes().ToArray();
            for (int i = 0; i < 20; i++)
            {
                var hello = new Writer();
                hello.Bytes(Slice.Of(Check.Unhex("74646c74 0100000000000000 0200000000000000 01 00")));
                hello.Bytes(new Slice(offer));
                hello.Array[hello.Length - 1 - random.Next(offer.Length)] = (byte)random.Next(256);
                var packet = new Writer();
                default(Direction).WriteControl(packet, Kind.Hello, hello.Written);
                ulong id = 2;
                new Endpoint(new Config { Codecs = new[] { Codec.Fields(Units.Players) }, InstanceIds = () => id++ }).Handle(packet.Written.Segment, TimeSpan.Zero);
            }
        }
    }
}
