using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace Tickdelta.Tests
{
    /// <summary>Tests of what needs wire version 2 or no wire at all. Each public method is one.</summary>
    static class Features
    {
        internal static void Run()
        {
            foreach (MethodInfo test in typeof(Features).GetMethods(BindingFlags.Public | BindingFlags.Static)) test.Invoke(null, null);
        }

        static ArraySegment<byte> Number(int value) => new ArraySegment<byte>(BitConverter.GetBytes(value));

        static string NumbersTaken(Pair pair) => string.Join(" ", pair.TakenByB.Select(bytes => BitConverter.ToInt32(bytes, 0)));

        static TimeSpan Seconds(double seconds) => new TimeSpan((long)(seconds * TimeSpan.TicksPerSecond));

        public static void InputsSurviveLossAndMeasureTheRoundTrip()
        {
            var pair = new Pair();
            pair.Run(200);
            pair.Loss = 0.2;
            for (int i = 0; i < 10000; i++)
            {
                pair.A.SendInput(9, (uint)i, Number(i));
                pair.Run(16);
            }
            pair.Run(1000);
            Check.That(pair.TakenByB.Select(bytes => BitConverter.ToInt32(bytes, 0)).SequenceEqual(Enumerable.Range(0, 10000)), "each input once and in order");
            Check.That(pair.A.Stats.SentPackets < 10100 && pair.B.Stats.SentPackets < 3000, "a packet for each input, and few for the acks");
            Check.That(pair.A.RoundTrip >= Seconds(0.040) && pair.A.RoundTrip < Seconds(0.070), $"a round trip near 40 ms, not {pair.A.RoundTrip}");
            Check.Throws<InvalidOperationException>(() => pair.A.Send(9, Number(1)));
            Check.Fails(ErrorCause.TooLarge, () => pair.A.SendInput(9, 0, new ArraySegment<byte>(new byte[513])));
        }

        public static void ANewInputDisplacesOldRepeats()
        {
            var pair = new Pair(new Config { Lanes = new Lanes(128, 128) });
            pair.Run(200);
            var random = new Random(1);
            var input = new byte[70];
            for (int i = 0; i < 100; i++)
            {
                random.NextBytes(input);
                pair.A.SendInput(1, 0, new ArraySegment<byte>(input));
                pair.Run(1);
            }
            pair.Run(25);
            Check.That(pair.TakenByB.Count == 100 && pair.A.Stats.Drops(DropReason.Unacked) > 0, "no input to wait for an ack");
        }

        public static void TheLastPublishedStateArrives()
        {
            var pair = new Pair { Loss = 0.5 };
            for (int i = 0; i <= 100; i++)
            {
                pair.A.Publish(1, (uint)i, Number(i));
                pair.Run(30);
            }
            pair.Run(5000);
            Check.Equal(BitConverter.ToInt32(pair.TakenByB.Last(), 0), 100, "the last state");
        }

        public static void ARestartedPeerGetsTheStateThatTheOldOneAcked()
        {
            var pair = new Pair();
            pair.A.Publish(1, 0, Number(7));
            pair.Run(1000);
            pair.B = new Endpoint();
            pair.Run(5000);
            Check.Equal(NumbersTaken(pair), "7 7", "the state, once for each peer");
        }

        public static void AReceiptForAllEndsTheWaitForALostAnswer()
        {
            var pair = new Pair();
            pair.Run(200);
            pair.A.Send(1, Number(0));
            pair.A.Flush();
            pair.Run(30);

            // The receipt is under way, and the probe that follows re-attaching gets no answer.
            pair.A.Reattach(new Lanes(1200, 1200), pair.Now);
            pair.Loss = 1;
            pair.Run(50);
            Check.Equal(pair.A.Untaken, 0, "the number of messages without a receipt");
            pair.Loss = 0;
            pair.A.Send(1, Number(1));
            pair.Run(3000);
            Check.Equal(NumbersTaken(pair), "0 1", "the messages");
        }

        public static void ALateReceiptSkipsRepeatsWithoutDamage()
        {
            // With this limit a block holds one message.
            var pair = new Pair(null, new Config { Limits = { Incoming = 4 } });
            pair.Run(200);
            pair.A.Send(1, Number(0));
            pair.A.Send(1, Number(1));
            var onOldChannel = new List<byte[]>();
            foreach (Packet packet in pair.A.Outgoing(pair.Now)) onOldChannel.Add(packet.Bytes.ToArray());

            // The answer to the probe lacks both, so A goes back. Then they come after all.
            pair.A.Reattach(new Lanes(1200, 1200), pair.Now);
            pair.Pass(pair.A);
            pair.Pass(pair.B);
            foreach (byte[] packet in onOldChannel) pair.B.Handle(new ArraySegment<byte>(packet), pair.Now);
            foreach (Message message in pair.B.Incoming()) pair.TakenByB.Add(message.Bytes.ToArray());
            pair.Pass(pair.A, reliableWindow: 1);
            pair.Pass(pair.B);
            Check.That(pair.A.Stats.Retries == 1 && pair.A.Untaken == 0, "a receipt for both after one repeat");

            pair.A.Send(1, Number(2));
            pair.Run(1000);
            Check.Equal(NumbersTaken(pair), "0 1 2", "the messages");
            Check.Equal(string.Join(" ", pair.Errors), "", "the errors");
        }

        public static void ACloseHasAReasonAndReturnsWhatWasNotTaken()
        {
            var pair = new Pair();
            pair.A.Send(1, Number(1));
            pair.Run(200);
            pair.BTakes = false;
            pair.A.SendAt(2, 7, Number(2));
            pair.Run(50);
            pair.B.CloseWith("x" + new string('é', 100));
            pair.Run(50);
            Check.Equal(pair.A.Error.Reason, "x" + new string('é', 58), "the reason, cut between letters");
            Message lost = pair.A.Undelivered.Single();
            Check.That(lost.Stream == 2 && lost.Tick == 7 && lost.Bytes.SequenceEqual(Number(2)), "only the message that was not taken");
        }

        public static void StatesThatWaitForAMessageLeaveItRoom()
        {
            // The larger message comes in more pieces than the reader of blocks may hold regardless of the limit.
            foreach (int size in new[] { 20000, 700000 })
            {
                var pair = new Pair(null, new Config { Limits = { Snapshot = size, Memory = 6 * size } });
                pair.A.Publish(1, 0, Number(0));
                pair.Run(200);
                pair.TakenByB.Clear();
                var state = new byte[size];
                for (int target = 2; target <= 12; target++)
                {
                    state[0] = (byte)target;
                    pair.ForgeAfter(1, 1, target, new Slice(state));
                    Check.That(pair.B.Stats.Memory <= 6 * size + BlockReader.Allowance, "memory within its limit");
                }
                pair.A.Send(2, new ArraySegment<byte>(new byte[size]));
                pair.Run(1000);
                Check.Equal(string.Join(" ", pair.TakenByB.Select(bytes => bytes[0])), "0 12", "the message and then the newest state");
                Check.Equal(string.Join(" ", pair.Errors), "", "the errors");
            }
        }

        public static void AFarewellWithManyAcksAlsoFitsTheUnreliableLane()
        {
            var pair = new Pair(null, new Config { Lanes = new Lanes(1200, 128) });
            for (ushort stream = 0; stream < 40; stream++) pair.A.Publish(stream, 0, Number(stream));
            pair.Run(200);
            pair.B.CloseWith(new string('x', 200));
            int acks = 0;
            foreach (Packet packet in pair.B.Outgoing(pair.Now))
            {
                Check.That(packet.Bytes.Count <= 128, "a packet that a session can repeat as a datagram");
                acks += Player.Split(packet.Bytes, 2).Count(message => Rider.Starts(message[0]));
                pair.A.Handle(packet.Bytes, pair.Now);
            }
            Check.Equal(acks, 40, "the number of acks");
            Check.That(pair.A.Error?.Cause == ErrorCause.PeerClosed && pair.A.Stats.Errors == 0, "a sound farewell");
        }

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

        public static void IncomingBoundsOneDirection()
        {
            var pair = new Pair(new Config { Limits = { Incoming = 10 } });
            pair.Run(200);
            pair.A.Send(1, new ArraySegment<byte>(new byte[11]));
            Check.Fails(ErrorCause.TooLarge, () => pair.B.Send(1, new ArraySegment<byte>(new byte[11])));
            pair.Run(50);
            Check.Equal(pair.TakenByB.Count, 1, "the number of messages");
        }

        public static void WatchedEndsAreSilentUntilAQuestionGoesUnanswered()
        {
            var pair = new Pair(new Config { Watched = true }, new Config { Watched = true });
            pair.Run(1000);
            long packets = pair.A.Stats.SentPackets + pair.B.Stats.SentPackets;
            pair.Run(30000);
            Check.That(pair.A.Connected && pair.A.Stats.SentPackets + pair.B.Stats.SentPackets == packets, "no packet while idle");
            pair.Loss = 1;
            pair.A.Send(1, Number(1));
            pair.Run(20000);
            Check.Equal(pair.A.Error?.Cause, ErrorCause.PeerGone, "the end");
        }

        public static void SendingAllocatesNothingOnceWarm()
        {
            // The first time round, the runtime compiles.
            AllocatedBySending();
            Check.Equal(AllocatedBySending(), 0, "the bytes allocated");
        }

        static long AllocatedBySending()
        {
            Endpoint[] ends = { new Endpoint(), new Endpoint() };
            foreach (Endpoint end in ends) end.WarmUp(512);
            ends[0].Connect();
            var random = new Random(1);
            var bytes = new byte[400];
            long before = 0, taken = 0;
            for (int frame = 0; frame < 1000; frame++)
            {
                // By then the streams have opened.
                if (frame == 10) before = GC.GetAllocatedBytesForCurrentThread();
                bytes[random.Next(bytes.Length)] = (byte)frame;
                ends[0].Send(1, new ArraySegment<byte>(bytes, random.Next(20), random.Next(380)));
                ends[0].SendInput(2, (uint)frame, new ArraySegment<byte>(bytes, 0, 20));
                ends[0].Post(3, (uint)frame, new ArraySegment<byte>(bytes, 0, 50));
                ends[0].Publish(4, (uint)frame, new ArraySegment<byte>(bytes));
                for (int from = 0; from < 2; from++)
                {
                    foreach (Packet packet in ends[from].Outgoing(Seconds(frame / 30.0))) ends[1 - from].Handle(packet.Bytes, Seconds(frame / 30.0));
                }
                for (Endpoint.Messages messages = ends[1].Incoming(); messages.MoveNext();) taken++;
            }
            long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            Check.That(taken > 3900, "the messages to arrive");
            return allocated;
        }

        public static void ANetConnWriterLosesNothingToAFullSocket()
        {
            var writer = new NetConnWriter(0x0807060504030201UL);
            var wire = new List<byte>();
            var random = new Random(1);
            Func<ArraySegment<byte>, int> write = bytes =>
            {
                int count = Math.Min(bytes.Count, random.Next(4));
                wire.AddRange(bytes.Take(count));
                return count;
            };
            for (int i = 0; i < 50; i++)
            {
                if (i % 2 == 0) writer.Write(Number(i));
                else writer.WritePacket(Number(i));
                writer.Pump(write);
            }
            Check.That(!writer.Pump(_ => 0) && Enumerable.Range(0, 1000).Any(_ => writer.Pump(write)), "bytes to wait, and then to go");

            // A server's answer has the id and a list of codecs in place of the hello.
            IEnumerable<byte> asAnswer = wire.Skip(8).Take(8).Concat(new byte[] { 1 }).Concat(wire.Skip(16));
            IEnumerable<string> want = Enumerable.Range(0, 50).Select(i => (i % 2 == 0 ? "" : "packet ") + Check.Hex(Number(i)));
            Check.Equal(string.Join(" ", NetConns.Read(asAnswer, 0)).Trim(), string.Join(" ", want), "the writes and packets");
        }

        public static void PumpLosesNothingToAFullWindow()
        {
            var ends = new[] { new Endpoint(new Config { ShortFrames = true }), new Endpoint(new Config { ShortFrames = true }) };
            var framings = new[] { new LengthFraming(), new LengthFraming() };
            var random = new Random(1);
            long written = 0;
            int taken = 0;
            ends[0].Connect();
            for (int frame = 0; frame < 3000; frame++)
            {
                if (frame < 2000) ends[0].Send(1, Number(frame));
                int from = frame % 2, to = 1 - from;
                TimeSpan now = TimeSpan.FromMilliseconds(frame);
                framings[from].Pump(ends[from], now, bytes =>
                {
                    var input = new ArraySegment<byte>(bytes.Array, bytes.Offset, Math.Min(bytes.Count, random.Next(8)));
                    int count = input.Count;
                    written += count;
                    while (framings[to].TryRead(ref input, out ArraySegment<byte> packet)) Check.That(ends[to].Handle(packet, now) == null, "a sound packet");
                    return count;
                });
                foreach (Message message in ends[1].Incoming()) Check.That(message.Bytes.SequenceEqual(Number(taken++)), "the next message");
            }
            Check.Equal(taken, 2000, "the number of messages");
            Check.That(written < ends.Sum(end => end.Stats.SentBytes + 2 * end.Stats.SentPackets), "short lengths");

            foreach (string bad in new[] { "8100", "80808080" })
            {
                ArraySegment<byte> input = Check.Unhex("fe000001" + bad);
                Check.Fails(ErrorCause.Malformed, () => new LengthFraming().TryRead(ref input, out ArraySegment<byte> _));
            }
        }

        public static void NetConnReadsTheManualsExampleHoweverItIsCutOrDamaged()
        {
            byte[] example = Check.Unhex("0102 0102030405060708 01 fd00 09 3fa40e523c974f6d75 5898c1a1 ff0a 05 5c42341c3f 224e246d fe02aabb").Array;
            const string north = "6d6f7665206e6f727468";
            for (int cut = 0; cut <= example.Length; cut++)
            {
                Check.Equal(string.Join(" ", NetConns.Read(example, cut)), $"0102 {north} {north} 6a756d70 packet aabb ", "the writes");
            }
            Check.Equal(string.Concat(NetConns.Read(example.Take(6), 3)), "010201020304", "the bytes of a server that never answers");
            Check.Fails(ErrorCause.Malformed, () => NetConns.Read(example.Take(20), 0));
            for (int at = 23; at < 27; at++) Check.Fails(ErrorCause.Checksum, () => NetConns.Read(example.Select((b, i) => (byte)(i == at ? b ^ 1 : b)), 0));
            for (int bit = 8 * 11; bit < 8 * (example.Length - 4); bit++)
            {
                try
                {
                    List<string> writes = NetConns.Read(example.Select((b, i) => (byte)(i == bit / 8 ? b ^ 1 << bit % 8 : b)), 0);
                    
                    // A packet has checksums of its own.
                    Check.That($"0102{north}{north}6a756d70".StartsWith(string.Concat(writes.Where(write => !write.StartsWith("packet")))), "no wrong write");
                }
                catch (TickdeltaException)
                {
                    // Nearly all damage ends here.
                }
            }
        }

        public static void ASteadyMoverIsDrawnSmoothlyThroughLossAndJitter()
        {
            const uint firstTick = uint.MaxValue - 500;
            for (int seed = 1; seed <= 6; seed++)
            {
                var random = new Random(seed);
                var arrivals = new Queue<Tuple<int, double>>(Enumerable.Range(0, 1800).Where(_ => random.NextDouble() >= 0.05)
                    .Select(tick => Tuple.Create(tick, tick / 30.0 + 0.030 + 0.040 * random.NextDouble())).OrderBy(arrival => arrival.Item2));
                var roundTrip = new RoundTrip();
                roundTrip.Add(Seconds(0.1), TimeSpan.Zero);
                var playout = new Playout(seed % 2 * 30, roundTrip, 1 << 20);
                double drawn = 0, delays = 0;
                int newest = -1, frames = 0, starved = 0;
                for (double now = 0; now < 60; now += 1 / 60.0)
                {
                    while (arrivals.Count > 0 && arrivals.Peek().Item2 <= now)
                    {
                        int tick = arrivals.Dequeue().Item1;
                        if (tick > newest) playout.Add(firstTick + (uint)tick, Slice.Of(Number(tick)), Seconds(now));
                        newest = Math.Max(newest, tick);
                    }
                    if (!playout.TrySample(Seconds(now), out PlayoutFrame frame)) continue;
                    int earlier = BitConverter.ToInt32(frame.Earlier.ToArray(), 0), later = BitConverter.ToInt32(frame.Later.ToArray(), 0);
                    double position = earlier + frame.T * (later - earlier);
                    Check.That(position >= drawn && (now < 2 || position - drawn < 0.6), $"a step near half a tick, not from {drawn} to {position}");
                    drawn = position;
                    frames++;
                    if (frame.Starved) starved++;
                    delays += frame.Delay.TotalMilliseconds;
                    Check.That(now < 2 || playout.TryGetServerTick(Seconds(now), out double estimate)
                        && Math.Abs(Math.IEEERemainder(estimate - firstTick - 30 * now, 1L << 32)) < 0.75, "the server's tick");
                }
                Console.WriteLine($"{100.0 * starved / frames:F2}% of frames starved, at a delay of {delays / frames:F0} ms");
                Check.That(starved <= frames / 100 && delays / frames < 150, "at most 1% of frames to starve, at a fair delay");
            }
        }

        public static void ALoneStateAfterAPauseIsDrawn()
        {
            var playout = new Playout(0, new RoundTrip(), 1 << 20);
            for (uint tick = 0; tick < 60; tick++)
            {
                playout.Add(tick, Slice.Empty, Seconds(tick / 30.0));
                playout.TrySample(Seconds(tick / 30.0), out PlayoutFrame _);
            }
            playout.TrySample(Seconds(7), out PlayoutFrame frame);
            playout.Add(60, Slice.Empty, Seconds(7));
            playout.TrySample(Seconds(8), out frame);
            Check.Equal(frame.EarlierTick, 60u, "the tick that is drawn");
        }

        public static void APlayoutKeepsToEachOfItsBounds()
        {
            Check.Equal(StatesKept(1000, 1 << 20, playout => { }), 128, "the states of a fast game");
            Check.Equal(StatesKept(16, 1 << 20, playout => { }), 18, "the states of about a second");
            Check.Equal(StatesKept(1000, 10 * Pool.Overhead, playout => { }), 10, "the states that fit the bytes");
            Check.Equal(StatesKept(1000, 2000, playout => playout.Add(299, new Slice(new byte[2000]), Seconds(0.3))), 2, "the states after one has grown");
        }

        /// <summary>Adds 300 empty states that nobody draws.</summary>
        static long StatesKept(double tickRate, int mostBytes, Action<Playout> then)
        {
            var playout = new Playout(tickRate, new RoundTrip(), mostBytes);
            for (uint tick = 0; tick < 300; tick++) playout.Add(tick, Slice.Empty, Seconds(tick / tickRate));
            then(playout);
            return 300 - playout.DroppedStates;
        }

        public static void EntitiesKeepTimeWithWhatIsDrawn()
        {
            var schema = new Schema(new EntityType("dot", Field.UInt("x", bits: 8)));
            var dots = new Entities<double[]>(schema, 0, ReadDot, (a, b, t, into) => new[] { a[0], a[1] + t * (b[1] - a[1]) });
            var log = new List<string>();
            dots.Created += dot => log.Add($"+{dot[0]}");
            dots.Changed += (old, dot) => log.Add($"{dot[0]}:{old[1]}>{dot[1]}");
            dots.Removed += dot => log.Add($"-{dot[0]}");
            dots.Drawn += dot => log.Add($"{dot[0]}@{dot[1]}");
            ArraySegment<byte> first = Check.Unhex("00010010 00020000"), second = Check.Unhex("00010020 00020140");
            dots.Draw(new PlayoutFrame { Earlier = first, Later = second, T = 0.5 });
            dots.Draw(new PlayoutFrame { Earlier = second, Later = second });
            dots.Update(Check.Unhex(""));
            Check.Equal(string.Join(" ", log), "+1 +2 1@24 2@0 1:16>32 -2 +2 1@32 2@64 -1 -2", "the events");
        }

        public static void AHandlerThatThrowsLosesNoEvent()
        {
            var dots = new Entities<double[]>(new Schema(new EntityType("dot", Field.UInt("x", bits: 8))), 0, ReadDot, (a, b, t, into) => b);
            var log = new List<string>();
            dots.Created += dot => log.Add($"+{dot[0]}");
            dots.Removed += dot => log.Add($"-{dot[0]}");
            dots.Created += dot => Check.That(dot[0] != 1, "a game's own fault");
            dots.Update(Check.Unhex("00030000"));
            var frame = new PlayoutFrame { Earlier = Check.Unhex("00010010 00020000"), Later = Check.Unhex("00010010 00020001") };
            Check.Throws<Exception>(() => dots.Draw(frame));
            dots.Draw(frame);
            Check.Equal(string.Join(" ", log), "+3 +1 +2 -3", "the events");
            Check.That(dots.TryGet(2, out double[] before) && !dots.TryGet(3, out double[] _), "the entities of the earlier state");
            dots.Update(frame.Later);
            Check.That(dots.TryGet(2, out double[] after) && after == before && after[1] == 1, "one object for an entity's life");
        }

        static double[] ReadDot(ArraySegment<byte> bytes, double[] into)
        {
            into = into ?? new double[2];
            into[0] = bytes.ElementAt(1);
            into[1] = bytes.Last();
            return into;
        }
    }
}
