using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>The deltas that wait for a baseline, and the resyncs that are requested when none comes.</summary>
    internal sealed class Waiting
    {
        static readonly TimeSpan resyncGap = TimeSpan.FromMilliseconds(100);

        readonly List<Delta> deltas = new List<Delta>();
        readonly List<Request> recentRequests = new List<Request>();
        readonly Limits limits;
        readonly Stats stats;
        readonly Pool pool;
        readonly Replies replies;
        long bytes;

        public Waiting(Limits limits, Stats stats, Pool pool, Replies replies)
        {
            this.limits = limits;
            this.stats = stats;
            this.pool = pool;
            this.replies = replies;
            deltas.Capacity = Math.Min(limits.WaitingDeltas, 64) + 1;
        }

        public int Count => deltas.Count;

        public Delta this[int index] => deltas[index];

        public TimeSpan? Deadline => deltas.Count > 0 ? deltas[0].Expiry : (TimeSpan?)null;

        public void Add(SnapshotHeader header, Slice payload, TimeSpan now)
        {
            for (int i = 0; i < deltas.Count; i++)
            {
                // Nothing is verified yet, so a copy with a damaged header must not pass for the original.
                if (!deltas[i].Header.SameAs(header) || !deltas[i].Payload.SameAs(payload)) continue;
                stats.Drop(DropReason.Duplicate);
                return;
            }
            deltas.Add(new Delta { Header = header, Payload = pool.Copy(payload), Expiry = now + limits.WaitingAge });
            bytes += payload.Length;
            while (deltas.Count > limits.WaitingDeltas || bytes > limits.WaitingBytes) GiveUpOldest(DropReason.WaitingFull, now);
        }

        public void RemoveAt(int index)
        {
            bytes -= deltas[index].Payload.Length;
            pool.Return(deltas[index].Payload);
            deltas.RemoveAt(index);
        }

        public void Forget(ushort stream)
        {
            for (int i = deltas.Count - 1; i >= 0; i--)
            {
                if (deltas[i].Header.Stream == stream) RemoveAt(i);
            }
        }

        public void Expire(TimeSpan now)
        {
            while (Deadline <= now) GiveUpOldest(DropReason.MissingBaseline, now);
        }

        public void GiveUpOldest(DropReason reason, TimeSpan now)
        {
            RequestResync(deltas[0].Header, now);
            stats.Drop(reason);
            RemoveAt(0);
        }

        public void RequestResync(SnapshotHeader delta, TimeSpan now)
        {
            while (recentRequests.Count > 0 && now - recentRequests[0].At >= resyncGap) recentRequests.RemoveAt(0);
            if (recentRequests.Count >= limits.Streams) return;
            foreach (Request request in recentRequests)
            {
                if (request.Stream == delta.Stream) return;
            }
            recentRequests.Add(new Request { Stream = delta.Stream, At = now });
            replies.Var(delta.Stream).Var((ushort)delta.Base).As(Kind.Resync);
            stats.ResyncRequests++;
        }

        internal struct Delta
        {
            public SnapshotHeader Header;
            public Slice Payload;
            public TimeSpan Expiry;
        }

        struct Request
        {
            public ushort Stream;
            public TimeSpan At;
        }
    }
}
