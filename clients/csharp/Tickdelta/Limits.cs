using System;

namespace Tickdelta
{
    /// <summary>Bounds what one connection holds and how long it waits. The defaults are those of the Go package.</summary>
    public sealed class Limits
    {
        int? queueBytes, incoming;

        /// <summary>The largest snapshot or message: 1 MiB.</summary>
        public int Snapshot { get; set; } = 1 << 20;

        /// <summary>The largest that the peer may send: <see cref="Snapshot"/>.</summary>
        public int Incoming
        {
            get { return incoming ?? Snapshot; }
            set { incoming = value; }
        }

        /// <summary>The number of streams in each direction: 64.</summary>
        public int Streams { get; set; } = 64;

        /// <summary>How many unacked snapshots of a stream the server may ask this end to store: 32.</summary>
        public int PendingRecords { get; set; } = 32;

        /// <summary>How many deltas may wait for a missing baseline: 8.</summary>
        public int WaitingDeltas { get; set; } = 8;

        /// <summary>Their total size: 256 KiB.</summary>
        public int WaitingBytes { get; set; } = 256 << 10;

        /// <summary>How long they wait: 250 ms.</summary>
        public TimeSpan WaitingAge { get; set; } = TimeSpan.FromMilliseconds(250);

        /// <summary>
        /// Bounds each queue of messages that a game has yet to take, at either end: a sixteenth of <see cref="Memory"/>,
        /// and a quarter at most. A message counts as its length plus 128, and an empty queue takes any.
        /// </summary>
        public int QueueBytes
        {
            get { return queueBytes ?? Memory / 16; }
            set { queueBytes = value; }
        }

        /// <summary>How many messages may be refused within <see cref="ErrorWindow"/> before the connection closes: 16.</summary>
        public int Errors { get; set; } = 16;

        /// <summary>The time in which <see cref="Errors"/> are counted: 10 s.</summary>
        public TimeSpan ErrorWindow { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>Bounds all states, memos, parts and queues: 32 MiB. It must hold six of the largest snapshots.</summary>
        public int Memory { get; set; } = 32 << 20;

        /// <summary>How long the peer may be unheard, and so the longest break that re-attaching can bridge: 10 s.</summary>
        public TimeSpan Silence { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>How long a peer that is heard may install nothing of what was sent: 60 s.</summary>
        public TimeSpan Stall { get; set; } = TimeSpan.FromSeconds(60);

        internal Limits CheckedCopy()
        {
            Require(Snapshot > 0 && Incoming > 0 && Streams > 0 && PendingRecords > 0 && WaitingDeltas > 0 && WaitingBytes > 0 && QueueBytes > 0 && Errors > 0,
                "every count and size must be positive");
            Require(IsSpan(WaitingAge) && IsSpan(ErrorWindow) && IsSpan(Silence) && IsSpan(Stall), "every time must be positive, and at most ten years");

            // Twice what Go needs, since the game gets copies: two baselines, parts, a queued message and the one that it reads.
            Require(Memory >= 6L * Math.Max(Snapshot, Incoming), "Memory must hold six of the largest snapshots");
            Require(QueueBytes <= Memory / 4, "QueueBytes may be a quarter of Memory at most");
            return (Limits)MemberwiseClone();
        }

        static bool IsSpan(TimeSpan time) => time > TimeSpan.Zero && time.TotalDays <= 3653;

        static void Require(bool holds, string rule)
        {
            if (!holds) throw new ArgumentException("invalid limits: " + rule);
        }
    }
}
