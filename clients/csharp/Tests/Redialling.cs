using System;
using System.Collections.Generic;

namespace Tickdelta.Tests
{
    /// <summary>Runs a SessionClient on virtual time, against a server that welcomes it, talks to it and then drops the channel.</summary>
    sealed class Redialling : IChannel
    {
        readonly Queue<byte[]> toClient = new Queue<byte[]>();
        readonly Endpoint server;
        readonly Func<TimeSpan> clock;
        readonly TimeSpan endsAt;
        bool isGreeted;

        Redialling(Endpoint server, Func<TimeSpan> clock, double seconds)
        {
            this.server = server;
            this.clock = clock;
            endsAt = clock() + TimeSpan.FromSeconds(seconds);
        }

        public ChannelState State => clock() < endsAt ? ChannelState.Open : ChannelState.Closed;

        public Lanes Lanes { get; } = new Lanes(1200, 1200);

        public bool IsFull => false;

        /// <summary>Takes the seconds that each channel lasts, and returns those from its end to the next dial.</summary>
        public static List<double> Pauses(params double[] lives)
        {
            var server = new Endpoint();
            var pauses = new List<double>();
            TimeSpan now = TimeSpan.Zero;
            Redialling channel = null;
            var client = new SessionClient(() =>
            {
                if (channel != null) pauses.Add((now - channel.endsAt).TotalSeconds);
                return channel = new Redialling(server, () => now, lives[pauses.Count % lives.Length]);
            });
            for (; pauses.Count < lives.Length; now += TimeSpan.FromMilliseconds(1))
            {
                client.Receive(now);
                client.Transmit(now);
                Check.That(client.Endpoint.Error == null, $"a live session, but: {client.Endpoint.Error}");
            }
            return pauses;
        }

        public void Receive(Action<ArraySegment<byte>> take)
        {
            while (toClient.Count > 0) take(new ArraySegment<byte>(toClient.Dequeue()));
            foreach (Packet packet in server.Outgoing(clock())) take(packet.Bytes);
        }

        public void Send(Lane lane, ArraySegment<byte> message)
        {
            if (isGreeted) server.Handle(message, clock());
            else Welcome(tag: Slice.Of(message).Cut(8, 8));
            isGreeted = true;
        }

        public void Flush() { }

        public void Dispose() { }

        void Welcome(Slice tag)
        {
            var answer = new Writer();
            answer.Bytes(tag);
            answer.Byte(Greeting.Welcome);
            answer.Zeros(Greeting.TokenSize);
            answer.Fixed(4, default(Crc32C).Add(answer.Written).Value);
            toClient.Enqueue(answer.Written.ToArray());
        }
    }
}
