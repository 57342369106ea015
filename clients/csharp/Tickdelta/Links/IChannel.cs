using System;

namespace Tickdelta
{
    /// <summary>Where a channel is in its life.</summary>
    public enum ChannelState
    {
        /// <summary>The transport's own handshake is under way.</summary>
        Connecting,
        /// <summary>It carries messages.</summary>
        Open,
        /// <summary>It has failed or ended, for good.</summary>
        Closed,
    }

    /// <summary>One connection of a transport, for a <see cref="SessionClient"/>. No member may wait, and a failure is <see cref="ChannelState.Closed"/>.</summary>
    public interface IChannel : IDisposable
    {
        /// <summary>Where it is in its life.</summary>
        ChannelState State { get; }

        /// <summary>The largest message of each lane, once it is open.</summary>
        Lanes Lanes { get; }

        /// <summary>Whether its queue is so long that packets had better stay in the endpoint.</summary>
        bool IsFull { get; }

        /// <summary>Passes on each message that has arrived. The bytes need last only for the call.</summary>
        void Receive(Action<ArraySegment<byte>> take);

        /// <summary>Sends a message, or queues a copy.</summary>
        void Send(Lane lane, ArraySegment<byte> message);

        /// <summary>Puts what is queued on the wire. It is called once a frame, also while connecting.</summary>
        void Flush();
    }
}
