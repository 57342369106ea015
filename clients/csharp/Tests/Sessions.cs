using System;
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Threading;

namespace Tickdelta.Tests
{
    /// <summary>Plays against a session server that returns each message, through every kind of break.</summary>
    static class Sessions
    {
        public static void Play(Func<IChannel> dial)
        {
            Faulty channel = null;
            var client = new SessionClient(() => channel = new Faulty(dial()));
            int breaks = 0, returns = 0, sent = 0, echoed = 0;
            client.Broke += () => breaks++;
            client.Resumed += () => returns++;
            int refusals = 0;
            client.PacketRefused += _ =>
            {
                Check.That(!channel.IsReceiving, "a handler to run outside the transport");
                refusals++;
            };
            Stopwatch clock = Stopwatch.StartNew();
            TimeSpan skipped = TimeSpan.Zero;
            Action<Func<bool>> runUntil = done =>
            {
                for (; client.Endpoint.Error == null && !done(); Thread.Sleep(2))
                {
                    client.Receive(clock.Elapsed + skipped);
                    foreach (Message message in client.Endpoint.Incoming()) Check.Equal(BitConverter.ToInt32(message.Bytes.Array, message.Bytes.Offset), echoed++, "the echo");
                    client.Transmit(clock.Elapsed + skipped);
                }
            };

            Action[] faults =
            {
                () => { },
                () => channel.Noise = new byte[] { 0x09, 0x00 },
                () => channel.Dispose(),

                // The router forgets the port, and the app sleeps.
                () => channel.IsMute = true,
                () =>
                {
                    channel.IsMute = true;
                    skipped += TimeSpan.FromSeconds(30);
                },
            };
            foreach (Action fault in faults)
            {
                fault();
                for (int i = 0; i < 50; i++) client.Endpoint.Send(1, new ArraySegment<byte>(BitConverter.GetBytes(sent++)));
                runUntil(() => echoed == sent && client.Connected);
                Check.That(client.Endpoint.Error == null, $"a live session, but: {client.Endpoint.Error}");
            }
            Check.That(breaks >= 3 && returns == breaks, $"three breaks and as many returns, not {breaks} and {returns}");
            Check.Equal(refusals, 1, "the number of refused packets");
            client.CloseWith("gute Nacht 🌙");
            client.Receive(clock.Elapsed + skipped);
            client.Transmit(clock.Elapsed + skipped);
            Check.Equal(client.Endpoint.Error.Cause, ErrorCause.Closed, "the end");
        }

        /// <summary>Prints how a session ends whose first link breaks once it is connected.</summary>
        public static void End(Func<IChannel> first, Func<IChannel> later)
        {
            IChannel channel = null;
            bool hasConnected = false;
            var client = new SessionClient(() => channel = hasConnected ? later() : first());
            for (Stopwatch clock = Stopwatch.StartNew(); client.Endpoint.Error == null; Thread.Sleep(2))
            {
                client.Receive(clock.Elapsed);
                client.Transmit(clock.Elapsed);
                if (!hasConnected && client.Connected) channel.Dispose();
                hasConnected |= client.Connected;
            }
            Console.WriteLine(client.Endpoint.Error.Cause);
        }

        /// <summary>Quits in the frame in which its first state arrives. Before the server's answer come three stray datagrams.</summary>
        public static void QuitAtOnce(Func<IChannel> dial)
        {
            var client = new SessionClient(() => new Faulty(dial()) { Strays = 3 });
            for (Stopwatch clock = Stopwatch.StartNew(); client.Endpoint.Error == null; Thread.Sleep(2))
            {
                client.Receive(clock.Elapsed);
                if (client.Endpoint.Incoming().MoveNext()) client.Close();
                client.Transmit(clock.Elapsed);
            }
            Console.WriteLine(client.Endpoint.Error.Cause);
        }

        sealed class Faulty : IChannel
        {
            readonly IChannel inner;

            public Faulty(IChannel inner)
            {
                this.inner = inner;
            }

            public bool IsMute { get; set; }

            /// <summary>A packet to deliver once, before the next real ones.</summary>
            public byte[] Noise { get; set; }

            /// <summary>How many damaged datagrams come first.</summary>
            public int Strays { get; set; }

            public bool IsReceiving { get; private set; }

            public ChannelState State => inner.State;

            public Lanes Lanes => inner.Lanes;

            public bool IsFull => inner.IsFull;

            public void Receive(Action<ArraySegment<byte>> take)
            {
                IsReceiving = true;
                if (Noise != null) take(new ArraySegment<byte>(Noise));
                Noise = null;
                for (; Strays > 0; Strays--) take(new ArraySegment<byte>(new byte[9]));
                if (!IsMute) inner.Receive(take);
                IsReceiving = false;
            }

            public void Send(Lane lane, ArraySegment<byte> message)
            {
                if (!IsMute) inner.Send(lane, message);
            }

            public void Flush() => inner.Flush();

            public void Dispose() => inner.Dispose();
        }
    }

    sealed class TcpChannel : IChannel
    {
        readonly Socket socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
        readonly LengthFraming framing = new LengthFraming();
        readonly byte[] buffer = new byte[4096];

        public TcpChannel(string port)
        {
            socket.Connect(IPAddress.Loopback, int.Parse(port));
        }

        public ChannelState State { get; private set; } = ChannelState.Open;

        public Lanes Lanes { get; } = new Lanes(LengthFraming.MaxPacket, 0);

        public bool IsFull => false;

        public void Receive(Action<ArraySegment<byte>> take)
        {
            while (State == ChannelState.Open && socket.Poll(0, SelectMode.SelectRead))
            {
                var input = new ArraySegment<byte>(buffer, 0, socket.Receive(buffer, 0, buffer.Length, SocketFlags.None, out SocketError _));
                if (input.Count == 0) State = ChannelState.Closed;
                while (framing.TryRead(ref input, out ArraySegment<byte> packet)) take(packet);
            }
        }

        public void Send(Lane lane, ArraySegment<byte> message)
        {
            ArraySegment<byte> frame = framing.Frame(message);
            if (State == ChannelState.Open) socket.Send(frame.Array, frame.Offset, frame.Count, SocketFlags.None, out SocketError _);
        }

        public void Flush() { }

        public void Dispose()
        {
            State = ChannelState.Closed;
            socket.Close();
        }
    }
}
