using System;
using System.Collections.Generic;
using System.Linq;
using static Tickdelta.Tests.Features;

namespace Tickdelta.Tests
{
    /// <summary>Tests of framing, netconn and redialling that need no socket.</summary>
    static class LinkTests
    {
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

        public static void AServerThatDropsEachChannelIsRedialledEverMoreSlowly()
        {
            List<double> pauses = Redialling.Pauses(0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 4.9, 5.1, 0.01);
            double[] longest = { 0.1, 0.2, 0.4, 0.8, 1, 1, 1, 0, 0.1 };
            Check.That(pauses.Zip(longest, (pause, most) => pause >= most / 2 && pause <= most + 0.002).All(holds => holds),
                $"pauses that grow until a channel has lasted, not {string.Join(" ", pauses)}");
        }
    }
}
