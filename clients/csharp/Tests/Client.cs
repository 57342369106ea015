using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;

namespace Tickdelta.Tests
{
    /// <summary>
    /// A console client. It compares each message of stream 1 with the state that the server was to send, sends the start of
    /// every hundredth back on stream 2, and an input for every fourth on stream 3, and ends after the last. Under Every they must come in order; otherwise the tick says which it is.
    /// </summary>
    sealed class Client
    {
        const ushort World = 1, Echo = 2, Inputs = 3;
        const int EchoSize = 1500, MostInputs = 150;

        readonly List<Slice> states;
        readonly Endpoint end;
        readonly Tracker tracker;
        readonly LengthFraming framing = new LengthFraming();
        readonly Stopwatch clock = Stopwatch.StartNew();
        readonly byte[] buffer = new byte[1 << 16];
        readonly Random random = new Random(1);
        readonly Queue<Slice> toEcho = new Queue<Slice>();
        int inputs, received, mismatches, repeats, last = -1;
        long changes;
        TimeSpan now, lastInputAt;

        public Client(Codec codec, List<Slice> states)
        {
            this.states = states;
            var config = new Config { StreamCodecs = { [World] = new[] { codec } }, ShortFrames = true };
            config.Limits.Silence = TimeSpan.FromMinutes(1);
            end = new Endpoint(config);
            if (codec.Schema != null) tracker = new Tracker(codec.Schema);
        }

        public void Run(string network, int port)
        {
            bool isStream = network == "tcp";
            using (var socket = new Socket(AddressFamily.InterNetwork, isStream ? SocketType.Stream : SocketType.Dgram, isStream ? ProtocolType.Tcp : ProtocolType.Udp))
            {
                socket.Connect(new IPEndPoint(IPAddress.Loopback, port));
                if (isStream) socket.NoDelay = true;
                end.Reattach(isStream ? new Lanes(LengthFraming.MaxPacket, 0) : new Lanes(1200, 1200), now);
                end.Connect();
                while (end.Error == null)
                {
                    // On a busy machine this process may stand still for longer than an input lives. Its clock then does too.
                    now += TimeSpan.FromTicks(Math.Min(clock.Elapsed.Ticks, 20 * TimeSpan.TicksPerMillisecond));
                    clock.Restart();
                    foreach (Packet packet in end.Outgoing(now)) Write(socket, isStream, packet.Bytes);
                    if (socket.Poll(5000, SelectMode.SelectRead)) Read(socket, isStream);
                    foreach (Message message in end.Incoming()) Take(message);
                    while (toEcho.Count > 0 && end.Untaken < 8) end.Send(Echo, toEcho.Dequeue().Segment);
                    end.Flush();
                    if (last == states.Count - 1 && end.Untaken == 0 && toEcho.Count == 0 && now - lastInputAt > TimeSpan.FromSeconds(1)) break;
                }
                Check.That(end.Error == null, $"a live connection, but: {end.Error}");
            }
            Console.WriteLine($"received {received} mismatches {mismatches} errors {end.Stats.Errors} stale {end.Stats.Drops(DropReason.Stale)} changes {changes} repeats {repeats}");
        }

        void Write(Socket socket, bool isStream, ArraySegment<byte> packet)
        {
            ArraySegment<byte> bytes = isStream ? framing.Frame(packet) : packet;
            for (int at = 0; at < bytes.Count;) at += socket.Send(bytes.Array, bytes.Offset + at, isStream ? Math.Min(bytes.Count - at, Cut()) : bytes.Count, SocketFlags.None);
        }

        void Read(Socket socket, bool isStream)
        {
            var input = new ArraySegment<byte>(buffer, 0, socket.Receive(buffer, isStream ? Cut() : buffer.Length, SocketFlags.None));
            Check.That(input.Count > 0, "the server to stay");
            if (!isStream) end.Handle(input, now);
            while (isStream && framing.TryRead(ref input, out ArraySegment<byte> packet)) end.Handle(packet, now);
        }

        /// <summary>Returns a size from 1 byte to 2 KiB, with small ones as likely as large ones.</summary>
        int Cut() => 1 + random.Next(1 << random.Next(12));

        void Take(Message message)
        {
            int index = message.Delivery == Delivery.Every ? received : (int)message.Tick;
            if (index < last || !states[index].SameAs(Slice.Of(message.Bytes))) mismatches++;

            // A sender may code its newest state again, under a new number.
            if (index == last) repeats++;
            for (int passed = last + 1; passed <= index; passed++)
            {
                if (passed % 100 == 0) toEcho.Enqueue(states[passed].Cut(0, Math.Min(states[passed].Length, EchoSize)));
            }
            for (; 4 * inputs <= index && inputs < MostInputs; inputs++)
            {
                end.SendInput(Inputs, (uint)inputs, new ArraySegment<byte>(BitConverter.GetBytes(inputs * inputs)));
                lastInputAt = now;
            }
            last = index;
            received++;
            if (tracker == null) return;
            for (var walk = tracker.Update(message.Bytes); walk.MoveNext();) changes++;
        }
    }
}
