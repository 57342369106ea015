using System;
using System.Net.Sockets;
using kcp2k;

namespace Tickdelta
{
    /// <summary>One connection of kcp2k 1.40 or later, to a Go server's kcp.Listen. It needs no engine.</summary>
    public sealed class Kcp2kChannel : IChannel
    {
        // kcp2k itself would queue 10,000 segments, and then disconnect.
        const int MostQueuedSegments = 256;

        readonly Client client;
        Action<ArraySegment<byte>> take;

        /// <summary>Starts to connect. kcp2k waits for a name to be resolved, so prefer an address.</summary>
        public Kcp2kChannel(string address, ushort port, KcpConfig config = null)
        {
            client = new Client(this, config ?? new KcpConfig(FastResend: 2));
            Lanes = new Lanes(client.reliableMax, client.unreliableMax);
            try
            {
                client.Connect(address, port);
            }
            catch (SocketException)
            {
                // A phone that is between networks has no route.
                State = ChannelState.Closed;
            }
        }

        public ChannelState State { get; private set; }

        public Lanes Lanes { get; }

        public bool IsFull => client.SendQueueCount >= MostQueuedSegments;

        public void Receive(Action<ArraySegment<byte>> take)
        {
            this.take = take;
            if (State != ChannelState.Closed) client.TickIncoming();
        }

        public void Send(Lane lane, ArraySegment<byte> message)
        {
            if (State == ChannelState.Open) client.Send(message, lane == Lane.Reliable ? KcpChannel.Reliable : KcpChannel.Unreliable);
        }

        public void Flush()
        {
            if (State != ChannelState.Closed) client.TickOutgoing();
        }

        public void Dispose()
        {
            if (State == ChannelState.Open) client.Disconnect();
            State = ChannelState.Closed;
            client.CloseSocket();
        }

        // In the tick in which kcp2k times out, it still handles a hello that has arrived.
        void Opened()
        {
            if (State == ChannelState.Connecting) State = ChannelState.Open;
        }

        sealed class Client : KcpClient
        {
            public Client(Kcp2kChannel owner, KcpConfig config) : base(
                owner.Opened,
                (message, lane) => owner.take(message),
                () => owner.State = ChannelState.Closed,
                (code, why) => Log.Warning(why),
                config)
            {
            }

            /// <summary>Disconnect leaves the socket of an unanswered attempt open.</summary>
            public void CloseSocket() => socket?.Close();
        }
    }
}
