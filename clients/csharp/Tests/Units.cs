using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace Tickdelta.Tests
{
    /// <summary>Each public method without parameters is a test.</summary>
    static class Units
    {
        public static readonly Schema Players = new Schema(new EntityType("player",
            Field.Int("health", bits: 10), Field.String("name"), Field.Float32("x"), Field.UInt("ammo", bits: 8).Optional()));

        const string Ada = "00 07 00 5000 00000040 01 03 03416461";

        internal static void Run()
        {
            MethodInfo[] tests = typeof(Units).GetMethods(BindingFlags.Public | BindingFlags.Static);
            for (Pair.Version = 1; Pair.Version <= Wire.NewestVersion; Pair.Version++)
            {
                Console.WriteLine($"version {Pair.Version}");
                foreach (MethodInfo test in tests) test.Invoke(null, null);
            }
            Console.WriteLine($"{tests.Length} tests");
        }

        static ArraySegment<byte> Filled(int length, int value = 0) => new ArraySegment<byte>(Enumerable.Repeat((byte)value, length).ToArray());

        static Pair Connected(Config first = null, Config second = null)
        {
            var pair = new Pair(first, second);
            pair.Run(200);
            Check.That(pair.A.Connected && pair.B.Connected, "a handshake");
            return pair;
        }

        public static void SendSurvivesLossAndReattaching()
        {
            var pair = new Pair { Loss = 0.1 };
            var sent = new List<ArraySegment<byte>>();
            for (int i = 0; i < 200; i++)
            {
                sent.Add(Filled(i % 20 == 0 ? 5000 : i - 1, i));
                pair.A.Send((ushort)(i % 3), sent.Last());
                pair.Loss = i / 20 == 5 ? 1 : 0.1;
                if (i == 120) pair.A.Reattach(new Lanes(128, 0), pair.Now);
                if (i == 121) pair.A.Reattach(new Lanes(1200, 1200), pair.Now);
                pair.Run(50);
            }
            pair.Run(30000);
            Check.Equal(pair.TakenByB.Count, sent.Count, "the number of messages");
            Check.That(sent.Zip(pair.TakenByB, (a, b) => a.SequenceEqual(b)).All(same => same), "each message once and in order");
            Check.That(pair.A.Stats.Retries > 0 && pair.A.Untaken == 0 && pair.Errors.Count == 0, "retries, an empty queue and no errors");
        }

        public static void OrderWraps()
        {
            Pair pair = Connected();
            for (int i = 0; i < 70000; i++)
            {
                pair.A.Send(1, new ArraySegment<byte>(BitConverter.GetBytes(i)));
                if (i % 5000 == 0) pair.Run(50);
            }
            pair.Run(100);
            Check.That(pair.TakenByB.Select(bytes => BitConverter.ToInt32(bytes, 0)).SequenceEqual(Enumerable.Range(0, 70000)), "all messages in order");
        }

        public static void SendAllocatesNothingOnceWarm()
        {
            Pair pair = Connected();
            ArraySegment<byte> small = Filled(10), large = Filled(3000);
            long before = 0;
            for (int i = 0; i < 200; i++)
            {
                if (i == 100) before = GC.GetAllocatedBytesForCurrentThread();
                pair.A.Send(1, i % 2 == 0 ? small : large);
                pair.A.Flush();
                foreach (Packet packet in pair.A.Outgoing(pair.Now)) pair.B.Handle(packet.Bytes, pair.Now);
                pair.B.Incoming().MoveNext();
                foreach (Packet packet in pair.B.Outgoing(pair.Now)) pair.A.Handle(packet.Bytes, pair.Now);
            }
            Check.Equal(GC.GetAllocatedBytesForCurrentThread() - before, 0, "the bytes allocated");
            Check.That(pair.B.Stats.Installed == 200 && pair.A.Untaken == 0, "all to arrive");
        }

        public static void ASlowGameHoldsTheSenderBack()
        {
            Pair pair = Connected(new Config { Limits = { QueueBytes = 2280 } }, new Config { Limits = { QueueBytes = 684 } });
            pair.BTakes = false;
            for (int i = 0; i < 10; i++) pair.A.Send(1, Filled(100));
            Check.Fails(ErrorCause.Full, () => pair.A.Send(1, Filled(0)));
            pair.Run(70000);
            Check.Equal(pair.B.Stats.Installed, 3, "what the peer's queue takes");
            pair.BTakes = true;
            pair.Run(500);
            Check.That(pair.TakenByB.Count == 10 && pair.A.Stats.Retries == 0 && pair.A.Stats.Rejected == 1, "all to arrive, sent once");
        }

        public static void SendKeepsToThePeersLimits()
        {
            var small = new Config { Limits = { Snapshot = 100, Streams = 1 }, StreamCodecs = { [9] = new[] { Codec.Mask(Players), Codec.Learned } } };
            Pair pair = Connected(null, small);
            pair.A.Send(1, Filled(100));
            Check.Fails(ErrorCause.TooLarge, () => pair.A.Send(1, Filled(101)));
            Check.Fails(ErrorCause.TooManyStreams, () => pair.A.Send(2, Filled(1)));
            Check.Fails(ErrorCause.Format, () => pair.B.Send(9, Filled(1)));
            Check.Throws<InvalidOperationException>(() => new Endpoint(new Config { Lanes = new Lanes(0, 1200) }).Send(1, Filled(1)));

            var early = new Pair(null, small);
            early.A.Send(1, Filled(101));
            early.Run(200);
            Check.Equal(early.A.Error?.Cause, ErrorCause.Incompatible, "the end of a connection whose queued message cannot go");
        }

        public static void ARestartedPeerBreaksStreamsUntilReset()
        {
            Pair pair = Connected();
            pair.A.Send(1, Filled(1));
            pair.Run(100);
            pair.B = new Endpoint();
            pair.Run(2500);
            Check.That(pair.Errors.SequenceEqual(new[] { ErrorCause.PeerRestarted }), "one notice");
            Check.Fails(ErrorCause.PeerRestarted, () => pair.A.Send(1, Filled(2)));
            pair.A.Reset(1);
            pair.A.Send(1, Filled(3));
            pair.Run(100);
            Check.That(pair.TakenByB.Select(bytes => bytes.Length).SequenceEqual(new[] { 1, 3 }), "the stream to go on");
        }

        public static void ARefusedMessageComesAgainUntilTheSenderStalls()
        {
            bool ready = false;
            Pair pair = Connected(null, new Config { Install = message => ready });
            pair.A.Send(1, Filled(1));
            pair.Run(20000);
            Check.That(pair.TakenByB.Count == 0 && pair.Errors.Distinct().Single() == ErrorCause.Refused, "refusals only");
            ready = true;
            pair.Run(2000);
            Check.Equal(pair.TakenByB.Count, 1, "the number of messages");
            ready = false;
            pair.A.Send(1, Filled(1));
            pair.Run(61000);
            Check.Equal(pair.A.Error?.Cause, ErrorCause.Stalled, "the sender's end");
        }

        public static void AnIdleConnectionLivesAndASilentOneEnds()
        {
            Pair pair = Connected();
            pair.Run(30000);
            pair.Loss = 1;
            pair.Run(8500);
            Check.That(pair.A.Connected, "patience");
            pair.Run(1600);
            Check.Equal(pair.A.Error?.Cause, ErrorCause.PeerGone, "the end");

            var unanswered = new Pair { Loss = 1 };
            unanswered.Run(10100);
            Check.Equal(unanswered.A.Error?.Cause, ErrorCause.PeerGone, "the end of an unanswered call");
            Check.That(unanswered.B.Error == null && unanswered.B.Stats.SentPackets == 0, "an end that never called to stay silent");
        }

        public static void CloseTellsThePeerAndKeepsWhatArrived()
        {
            Pair pair = Connected();
            pair.BTakes = false;
            pair.A.Send(1, Filled(1));
            pair.Run(50);
            pair.A.Close();
            pair.A.Close();
            pair.Run(50);
            Check.Equal(pair.B.Error?.Cause, ErrorCause.PeerClosed, "the peer's end");
            Check.That(pair.B.Incoming().MoveNext() && pair.A.Deadline == null, "the message to wait, and nothing else");
            Check.Fails(ErrorCause.Closed, () => pair.A.Send(1, Filled(1)));
        }

        public static void BothEndsLearnThatTheyCannotAgree()
        {
            var pair = new Pair(new Config { Codecs = new[] { Codec.Vcdiff } });
            pair.Run(200);
            Check.That(pair.A.Error?.Cause == ErrorCause.Incompatible && pair.B.Error?.Cause == ErrorCause.Incompatible, "Incompatible at both ends");
        }

        public static void ALargeOfferGoesInPieces()
        {
            var schema = new Schema(new EntityType("wide", Enumerable.Range(0, 2000).Select(i => Field.Bool("f" + i)).ToArray()));
            var pair = new Pair(new Config { Codecs = new[] { Codec.Fields(schema) }, Lanes = new Lanes(0, 128) }, new Config { Codecs = new[] { Codec.Fields(schema) } }) { Loss = 0.2 };
            pair.Run(8000);
            Check.That(pair.A.Connected && pair.B.Connected, "a handshake");
        }

        public static void MemoryStaysWithinItsLimit()
        {
            const int snapshot = 10000, memory = 6 * snapshot;
            Pair pair = Connected(null, new Config { Limits = { Snapshot = snapshot, Memory = memory } });
            var errors = new HashSet<ErrorCause?>();
            for (int i = 1; i <= 300; i++)
            {
                errors.Add(pair.Forge((ushort)(i % 8), Delivery.Latest, i, Slice.Of(Filled(snapshot)))?.Cause);
                pair.Forge(9, Delivery.Arrival, i, Slice.Of(Filled(1000)));
                Check.That(pair.B.Stats.Memory <= memory, "memory within its limit");
                if (i % 20 == 0) pair.Run(1);
            }
            Check.That(errors.SetEquals(new ErrorCause?[] { null, ErrorCause.Memory }), "some snapshots to be refused for memory");
            Check.That(pair.B.Stats.Drops(DropReason.Memory) > 0 && pair.B.Stats.Drops(DropReason.QueueFull) > 0 && pair.B.Connected, "counted drops on a live connection");
        }

        public static void PartsThatNeverAddUpEndTheConnection()
        {
            Pair pair = Connected();
            for (int target = 1; target < 400; target++)
            {
                var body = new Writer();
                new Part { Target = target, Count = Wire.MaxParts, Data = Slice.Of(Filled(1)) }.Write(body);
                pair.Forge(Kind.Part, body.Written);
                Check.That(pair.B.Stats.Memory <= new Limits().Memory, "memory within its limit");
            }
            Check.Equal(pair.B.Error?.Cause, ErrorCause.Misbehaving, "the end");
        }

        public static void NonsenseIsRefusedAtOnce()
        {
            Check.Throws<ArgumentException>(() => new Endpoint(new Config { Limits = { Memory = 2 << 20 } }));
            Check.Throws<ArgumentException>(() => new Endpoint(new Config { Limits = { Silence = TimeSpan.MaxValue } }));
            Check.Throws<ArgumentException>(() => new Endpoint(new Config { Codecs = new Codec[0] }));
            Check.Throws<ArgumentException>(() => new Lanes(127, 0));
            Check.Throws<ArgumentException>(() => Field.Int("n", bits: 65));
            Check.Throws<ArgumentException>(() => Field.Quantized("n", 0, 1, double.NaN));
            Check.Throws<ArgumentException>(() => new EntityType("t", Field.Bool("a"), Field.Bool("a")));
        }

        public static void FramesAreCutAnywhere()
        {
            var writer = new LengthFraming();
            Check.Equal(Check.Hex(writer.Frame(Check.Unhex("6869"))), "000000026869", "a frame");
            byte[] stream = writer.Frame(Filled(300, 7)).ToArray().Concat(writer.Frame(Filled(1, 8)).ToArray()).Concat(writer.Goodbye().ToArray()).ToArray();
            for (int cut = 0; cut <= stream.Length; cut++)
            {
                var framing = new LengthFraming();
                string packets = "";
                foreach (var piece in new[] { new ArraySegment<byte>(stream, 0, cut), new ArraySegment<byte>(stream, cut, stream.Length - cut) })
                {
                    for (var input = piece; framing.TryRead(ref input, out ArraySegment<byte> packet);) packets += $"{packet.Count}x{packet.Last()} ";
                }
                Check.That(packets == "300x7 1x8 " && framing.PeerSaidGoodbye, "two packets and a goodbye");
            }

            var broken = new LengthFraming();
            ArraySegment<byte> tooLong = Check.Unhex("00200001 00000001 ff");
            for (int i = 0; i < 2; i++) Check.Fails(ErrorCause.TooLarge, () => broken.TryRead(ref tooLong, out ArraySegment<byte> _));
        }

        public static void ASchemaInCodeIsThatOfTheManual()
        {
            Check.Equal(Check.Hex(Players.Description.Segment), "0101cdb5935504029a4ee109c2d5b1044efd9703bcd6ae", "the description");
            Check.That(Players.Read(Check.Unhex(Ada)).TryFind(Players["player"], 7, out Entity ada), "entity 7");
            Check.That(ada["health"].AsInt32() == 80 && ada["name"].AsString() == "Ada" && ada["x"].AsSingle() == 2 && ada["ammo"].AsInt32() == 3, "its values");
            Check.Throws<InvalidOperationException>(() => ada["name"].AsSingle());
            Check.Throws<KeyNotFoundException>(() => ada["helth"].AsInt32());
            Check.Throws<ArgumentOutOfRangeException>(() => ada["x"][1].AsSingle());
        }

        public static void ASchemaFileMayBeWrittenEitherWay()
        {
            const string text = "\uFEFF# players\r\n[[ type ]]\r\nname = 'player'\r\n[[type.fields]]\r\n\"name\" = \"he\\u0061lth\" # hp\r\nkind = \"int\"\r\nbits = 1_0\r\n";
            var want = new Schema(new EntityType("player", Field.Int("health", bits: 10)));
            Check.That(Schema.Parse(text).Description.SameAs(want.Description), "the same schema");
            Check.That(Check.Throws<FormatException>(() => Schema.Parse(text + "optinal = true")).Message.Contains("optinal"), "a misspelt key to be named");
            Check.That(Check.Throws<FormatException>(() => Schema.Parse(text + "len = ")).Message.Contains("line 8"), "the line to be named");
        }

        public static void ATrackerIsUnchangedByBadBytes()
        {
            var tracker = new Tracker(Players);
            tracker.Update(Check.Unhex(Ada));
            Check.Fails(ErrorCause.Malformed, () => tracker.Update(Check.Unhex("00 07 00 50")));
            Check.That(!tracker.Update(Check.Unhex(Ada)).MoveNext(), "no change");

            var kinds = new List<ChangeKind>();
            foreach (Change change in tracker.Update(Check.Unhex("00 07 01" + Ada.Substring(8)))) kinds.Add(change.Kind);
            Check.That(kinds.SequenceEqual(new[] { ChangeKind.Removed, ChangeKind.Created }), "a new generation to be a new entity");
        }
    }
}
