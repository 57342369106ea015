using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace Tickdelta.Tests
{
    /// <summary>Tests of the endpoint that need wire version 2. Each public method is one, here and in the other classes that Run names.</summary>
    static class Features
    {
        internal static void Run()
        {
            Type[] subjects = { typeof(Features), typeof(OfferTests), typeof(LinkTests), typeof(DrawingTests) };
            foreach (MethodInfo test in subjects.SelectMany(subject => subject.GetMethods(BindingFlags.Public | BindingFlags.Static))) test.Invoke(null, null);
        }

        internal static ArraySegment<byte> Number(int value) => new ArraySegment<byte>(BitConverter.GetBytes(value));

        static string NumbersTaken(Pair pair) => string.Join(" ", pair.TakenByB.Select(bytes => BitConverter.ToInt32(bytes, 0)));

        internal static TimeSpan Seconds(double seconds) => new TimeSpan((long)(seconds * TimeSpan.TicksPerSecond));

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

        public static void NothingFollowsTheEndThatAWaitingDeltaCauses()
        {
            var pair = new Pair(null, new Config { Limits = { Errors = 1 } });
            pair.Run(1500);
            pair.B.Send(2, Number(0));
            pair.Pass(pair.B);
            pair.Forge(1, Delivery.Latest, 1, Slice.Empty);
            pair.ForgeDelta(2, 3, isDamaged: true);
            pair.ForgeDelta(2, 4, isDamaged: true);
            pair.ForgeDelta(2, 5);
            const string receiptForOne = "17 01000000";
            Check.Equal(pair.ForgeDelta(1, 2, riders: receiptForOne)?.Cause, ErrorCause.Misbehaving, "the end");
            pair.Run(100);
            int latePackets = 0;
            foreach (Packet packet in pair.B.Outgoing(pair.Now + Seconds(5))) latePackets++;
            Check.Equal($"state {pair.TakenByB.Last()[0]}, {pair.B.Stats.Errors} errors, {latePackets} late packets", "state 2, 2 errors, 0 late packets", "the outcome");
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
    }
}
