using System;

namespace Tickdelta
{
    /// <summary>Why something was dropped without an error. Later releases may add reasons.</summary>
    public enum DropReason
    {
        /// <summary>Newer state replaced a snapshot that the game had not taken.</summary>
        Superseded,
        /// <summary>A snapshot came after a newer one, or dates from before a resync.</summary>
        Stale,
        /// <summary>A message came twice.</summary>
        Duplicate,
        /// <summary>A message came before an earlier one of <see cref="Delivery.Every"/>. Both are sent again.</summary>
        Gap,
        /// <summary>A message came before the handshake was done.</summary>
        NoSession,
        /// <summary>A delta's baseline never came.</summary>
        MissingBaseline,
        /// <summary><see cref="Limits.WaitingDeltas"/> or <see cref="Limits.WaitingBytes"/> was reached.</summary>
        WaitingFull,
        /// <summary>A queue was at its bound.</summary>
        QueueFull,
        /// <summary>The rest of a snapshot's parts never came.</summary>
        Incomplete,
        /// <summary><see cref="Limits.Memory"/> was reached, and something that can be recovered was given up.</summary>
        Memory,
        /// <summary>A message is of a later version of the protocol.</summary>
        UnknownKind,
        /// <summary>An input, datagram or state of this end was given up before the peer had acked it.</summary>
        Unacked,
    }

    /// <summary>What a connection has done so far.</summary>
    public sealed class Stats
    {
        readonly long[] drops = new long[Enum.GetValues(typeof(DropReason)).Length];

        internal Stats() { }

        /// <summary>The packets that went to the transport.</summary>
        public long SentPackets { get; internal set; }

        /// <summary>Their size.</summary>
        public long SentBytes { get; internal set; }

        /// <summary>The packets that came from the transport.</summary>
        public long ReceivedPackets { get; internal set; }

        /// <summary>Their size.</summary>
        public long ReceivedBytes { get; internal set; }

        /// <summary>The snapshots and messages that were rebuilt, verified and accepted.</summary>
        public long Installed { get; internal set; }

        /// <summary>Their size.</summary>
        public long InstalledBytes { get; internal set; }

        /// <summary>The messages that were sent again.</summary>
        public long Retries { get; internal set; }

        /// <summary>The times that this end asked for a resync.</summary>
        public long ResyncRequests { get; internal set; }

        /// <summary>The messages refused as damaged, malformed or over a limit.</summary>
        public long Errors { get; internal set; }

        /// <summary>The calls of Send that a limit refused.</summary>
        public long Rejected { get; internal set; }

        /// <summary>What counts against <see cref="Limits.Memory"/> now.</summary>
        public long Memory { get; internal set; }

        /// <summary>Returns how much was dropped for one reason.</summary>
        public long Drops(DropReason reason) => drops[(int)reason];

        internal void Drop(DropReason reason) => drops[(int)reason]++;
    }
}
