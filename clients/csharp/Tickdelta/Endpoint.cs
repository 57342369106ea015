using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>
    /// One end of a connection, with no socket, thread or timer. Pass what arrives to <see cref="Handle"/>, and once a frame
    /// take the messages of <see cref="Incoming"/> and send the packets of <see cref="Outgoing"/>.
    /// </summary>
    /// <remarks>
    /// One thread at a time may use it. A time is any steady clock that starts at zero or later, such as a Stopwatch's.
    /// </remarks>
    public sealed class Endpoint
    {
        readonly Connection connection;

        /// <summary>Makes an endpoint that is silent until <see cref="Connect"/> is called or the peer says hello.</summary>
        /// <exception cref="ArgumentException">The configuration makes no sense.</exception>
        public Endpoint(Config config = null)
        {
            connection = new Connection(config ?? new Config());
        }

        /// <summary>Whether the handshake is done and the connection has not ended.</summary>
        public bool Connected => connection.Connected;

        /// <summary>Why the connection has ended, or null while it lives.</summary>
        public TickdeltaException Error => connection.Ending;

        /// <summary>When <see cref="Outgoing"/> next has work to do unless another call comes first, or null if never.</summary>
        public TimeSpan? Deadline => connection.Deadline;

        /// <summary>How many messages of Send the peer's game is not known to have taken. <see cref="Flush"/> makes it fall sooner.</summary>
        public int Untaken => connection.Sender.Untaken;

        /// <summary>Those of them that were last given up, when the peer restarted or the connection ended.</summary>
        public IReadOnlyList<Message> Undelivered => connection.Sender.Undelivered;

        /// <summary>The smoothed round trip, or zero before the first measurement.</summary>
        public TimeSpan RoundTrip => connection.RoundTrip.Smoothed;

        internal int WireVersion => connection.Terms?.Version ?? 0;

        internal bool PeerReadsShortFrames => Connected && connection.Terms.PeerReadsShortFrames;

        /// <summary>The figures so far. Every call returns the same object.</summary>
        public Stats Stats
        {
            get
            {
                connection.Stats.Memory = connection.Memory;
                return connection.Stats;
            }
        }

        /// <summary>Makes this end say hello until it is answered, for <see cref="Limits.Silence"/> at most.</summary>
        public void Connect() => connection.Connect();

        /// <summary>Takes one packet from the peer, and does not keep it. No bytes make it throw.</summary>
        /// <returns>
        /// Null, or why a message in the packet was refused, in which case the installed state is as it was. Loss, reordering
        /// and duplicates are not errors. The connection goes on unless <see cref="Error"/> is set.
        /// </returns>
        public TickdeltaException Handle(ArraySegment<byte> packet, TimeSpan now)
        {
            connection.Advance(now);
            return connection.Handle(Slice.Of(packet));
        }

        /// <summary>Yields the messages that have arrived, to foreach. Of a <see cref="Delivery.Latest"/> stream only the newest waits.</summary>
        public Messages Incoming() => new Messages(connection.Inbox);

        /// <summary>Runs the timers and yields the packets to send now, to foreach. Leaving the loop keeps the rest for later.</summary>
        public Packets Outgoing(TimeSpan now)
        {
            connection.Advance(now);
            return new Packets(connection);
        }

        /// <summary>
        /// Queues a copy of a message on a <see cref="Delivery.Every"/> stream. It never waits, and may be called
        /// before the handshake is done.
        /// </summary>
        /// <exception cref="TickdeltaException">
        /// Nothing was queued: a limit was reached, the stream's codec has a schema, the peer has restarted, or the connection has ended.
        /// </exception>
        /// <exception cref="InvalidOperationException">There is no reliable lane.</exception>
        public void Send(ushort stream, ArraySegment<byte> message) => SendAt(stream, 0, message);

        /// <summary>Does what <see cref="Send"/> does, with a tick. A peer of wire version 1 sees the tick as 0.</summary>
        public void SendAt(ushort stream, uint tick, ArraySegment<byte> message) => connection.Send(Way.Send, stream, tick, Slice.Of(message));

        /// <summary>
        /// Queues a player's input of up to 512 bytes. Each packet repeats the inputs that are not acked yet, for up to a second, so
        /// they arrive once and in order, and a loss delays none behind it. To a peer of wire version 1 it is <see cref="Post"/>.
        /// </summary>
        /// <exception cref="TickdeltaException">As for <see cref="Send"/>.</exception>
        /// <exception cref="InvalidOperationException">Another way of sending has opened the stream.</exception>
        public void SendInput(ushort stream, uint tick, ArraySegment<byte> input) => connection.Send(Way.SendInput, stream, tick, Slice.Of(input));

        /// <summary>Queues a datagram, which is sent once and uncompressed. It must fit a packet with 48 bytes to spare.</summary>
        public void Post(ushort stream, uint tick, ArraySegment<byte> datagram) => connection.Send(Way.Post, stream, tick, Slice.Of(datagram));

        /// <summary>Replaces a stream's state, which is sent uncompressed until it is acked. It must fit a packet with 48 bytes to spare.</summary>
        public void Publish(ushort stream, uint tick, ArraySegment<byte> state) => connection.Send(Way.Publish, stream, tick, Slice.Of(state));

        /// <summary>Asks the peer to answer at once until <see cref="Untaken"/> is 0. Otherwise it saves packets by waiting a second or more.</summary>
        public void Flush() => connection.Sender.Flush();

        /// <summary>Returns a stream's interpolation buffer, which from now on gets each state as it is decoded, also those that Incoming skips.</summary>
        /// <param name="stream">A <see cref="Delivery.Latest"/> stream.</param>
        /// <param name="tickRate">The server's ticks in a second. If it is 0, it is measured. Only a stream's first call sets it.</param>
        public Playout PlayoutOf(ushort stream, double tickRate = 0)
        {
            if (tickRate != 0 && !(tickRate >= 1e-3 && tickRate <= 1e9)) throw new ArgumentOutOfRangeException(nameof(tickRate), "it must be 0, or from 0.001 to 10^9");
            return connection.PlayoutOf(stream, tickRate);
        }

        /// <summary>Makes the buffers for states of up to a size now, and again with each session, so that a match need not.</summary>
        public void WarmUp(int largestState)
        {
            if (largestState <= 0 || largestState > connection.Limits.Incoming) throw new ArgumentOutOfRangeException(nameof(largestState), "it must be from 1 to Limits.Incoming");
            connection.WarmUp(largestState);
        }

        /// <summary>Reopens a stream for <see cref="Send"/> after <see cref="ErrorCause.PeerRestarted"/>.</summary>
        public void Reset(ushort stream) => connection.Outbox.Reset(stream);

        /// <summary>
        /// Says that the connection now runs over a new channel, and that whatever was on its way may be lost. Streams go on from
        /// a baseline that both ends hold, and <see cref="Delivery.Every"/> messages lose nothing.
        /// </summary>
        /// <exception cref="TickdeltaException">The connection has ended.</exception>
        public void Reattach(Lanes lanes, TimeSpan now)
        {
            if (lanes == null) throw new ArgumentNullException(nameof(lanes));
            connection.Advance(now);
            connection.Reattach(lanes);
        }

        /// <summary>Ends the connection, and drops unsent messages. <see cref="Outgoing"/> then yields the last packets, which tell the peer.</summary>
        public void Close() => connection.End(new TickdeltaException(ErrorCause.Closed, "the game closed the connection"));

        /// <summary>Does the same, and gives the peer up to 118 bytes of a reason.</summary>
        public void CloseWith(string reason) => connection.End(TickdeltaException.ClosedWith(ErrorCause.Closed, reason ?? ""));

        internal void End(ErrorCause cause, string why) => connection.End(new TickdeltaException(cause, why));

        /// <summary>The result of <see cref="Incoming"/>. Looping over it allocates nothing.</summary>
        public struct Messages
        {
            readonly Inbox inbox;
            Message current;

            internal Messages(Inbox inbox) : this()
            {
                this.inbox = inbox;
            }

            /// <summary>The message last taken.</summary>
            public Message Current => current;

            /// <summary>Takes the next message, if there is one.</summary>
            public bool MoveNext() => inbox.TryTake(out current);

            /// <summary>Serves foreach.</summary>
            public Messages GetEnumerator() => this;
        }

        /// <summary>The result of <see cref="Outgoing"/>. Looping over it allocates nothing.</summary>
        public struct Packets
        {
            readonly Connection connection;
            Packet current;

            internal Packets(Connection connection) : this()
            {
                this.connection = connection;
            }

            /// <summary>The packet last taken, which counts as sent.</summary>
            public Packet Current => current;

            /// <summary>Takes the next packet, if there is one.</summary>
            public bool MoveNext() => connection.TryTakePacket(out current);

            /// <summary>Serves foreach.</summary>
            public Packets GetEnumerator() => this;
        }
    }
}
