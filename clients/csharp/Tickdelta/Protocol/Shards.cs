using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>A piece of a snapshot, or parity.</summary>
    internal struct Shard
    {
        public const int MaxCount = 127;

        public ushort Stream, Serial;
        public long Target;
        public int Count, Index, Padding;
        public Slice Data;

        public static Shard Read(ref Reader body)
        {
            var shard = new Shard
            {
                Stream = Wire.Stream(ref body), Target = body.Var(1, Wire.MaxNumber, "the target"), Serial = (ushort)body.Fixed(2),
                Count = body.Byte(), Index = body.Byte(), Padding = body.Byte(), Data = body.Rest(),
            };
            if (shard.Count > MaxCount || shard.Index >= 2 * shard.Count || shard.Padding >= shard.Count || shard.Data.Length == 0)
            {
                throw TickdeltaException.Malformed($"shard {shard.Index} of {shard.Count} has {shard.Data.Length} bytes, and {shard.Padding} of padding");
            }
            return shard;
        }
    }

    /// <summary>Joins shards into snapshots, and rebuilds lost ones from parity.</summary>
    internal sealed class Shards
    {
        readonly List<Set> open = new List<Set>();
        readonly Stack<Set> spare = new Stack<Set>();
        readonly Writer joined = new Writer();
        readonly Parity parity = new Parity();
        readonly Limits limits;
        readonly Stats stats;
        readonly Pool pool;

        public Shards(Limits limits, Stats stats, Pool pool)
        {
            this.limits = limits;
            this.stats = stats;
            this.pool = pool;
        }

        public int Count => open.Count;

        public void WarmUp(int bytes)
        {
            joined.Reserve(bytes);
            open.Capacity = Math.Max(open.Capacity, 8);
            parity.WarmUp();
            while (spare.Count < 8) spare.Push(new Set());
        }

        public bool Has(ushort stream, long target) => Find(stream, target) != null;

        /// <summary>Takes a shard, and returns the whole snapshot if it was the last needed. That is valid until the next call.</summary>
        public bool TryComplete(Shard shard, out Slice snapshot)
        {
            snapshot = Slice.Empty;
            Set set = Find(shard.Stream, shard.Target) ?? Open(shard);
            if (set.Count != shard.Count || set.Size != shard.Data.Length) throw TickdeltaException.Malformed("the shards of a snapshot disagree on their number or size");
            if (set.Data[shard.Index].Array != null)
            {
                stats.Drop(DropReason.Duplicate);
                return false;
            }
            set.Data[shard.Index] = pool.Copy(shard.Data);
            set.Arrived++;
            if (set.Arrived < set.Count) return false;

            parity.Recover(set.Data, set.Count);
            joined.Clear();
            for (int i = 0; i < set.Count; i++) joined.Bytes(set.Data[i]);
            snapshot = joined.Written.Cut(0, joined.Length - shard.Padding);
            Close(set);
            return true;
        }

        /// <summary>Forgets what an install has made useless.</summary>
        public void Prune(InboundStream stream)
        {
            for (int i = open.Count - 1; i >= 0; i--)
            {
                if (open[i].Stream == stream.Id && stream.Judge(open[i].Target) != null) Abandon(i, DropReason.Incomplete);
            }
        }

        public void Forget(ushort stream)
        {
            for (int i = open.Count - 1; i >= 0; i--)
            {
                if (open[i].Stream == stream) Abandon(i, DropReason.Incomplete);
            }
        }

        public void Abandon(int index, DropReason reason)
        {
            stats.Drop(reason);
            Close(open[index]);
        }

        Set Find(ushort stream, long target)
        {
            foreach (Set set in open)
            {
                if (set.Stream == stream && set.Target == target) return set;
            }
            return null;
        }

        Set Open(Shard shard)
        {
            if ((long)shard.Count * shard.Data.Length - shard.Padding - Wire.MaxHeaderOfVersion2 > limits.Incoming)
            {
                throw new TickdeltaException(ErrorCause.TooLarge, $"the shards of a snapshot exceed the limit of {limits.Incoming} bytes");
            }
            if (open.Count - limits.Streams >= limits.PendingRecords) Abandon(0, DropReason.Incomplete);
            Set set = spare.Count > 0 ? spare.Pop() : new Set();
            set.Stream = shard.Stream;
            set.Target = shard.Target;
            set.Count = shard.Count;
            set.Size = shard.Data.Length;
            set.Arrived = 0;
            open.Add(set);
            return set;
        }

        void Close(Set set)
        {
            for (int i = 0; i < 2 * set.Count; i++) pool.Return(set.Data[i]);
            Array.Clear(set.Data, 0, 2 * set.Count);
            open.Remove(set);
            spare.Push(set);
        }

        sealed class Set
        {
            public readonly Slice[] Data = new Slice[2 * Shard.MaxCount];
            public ushort Stream;
            public long Target;
            public int Count, Size, Arrived;
        }
    }

    /// <summary>Estimates the share of lost shards from the gaps in their serials.</summary>
    internal sealed class LossMeter
    {
        const int Period = 64, ReportsOfNoLoss = 4;

        ushort newest;
        int expected, arrived, reportsLeft;
        double share;
        bool started;

        /// <summary>The loss in 256ths, while the peer has yet to be told.</summary>
        public int? Report { get; set; }

        public void Note(ushort serial)
        {
            int ahead = started ? (short)(serial - newest) : 1;
            started = true;
            arrived++;
            if (ahead <= 0) return;
            newest = serial;
            expected += ahead;
            if (expected < Period) return;

            share = (share + Math.Max(0, 1 - (double)arrived / expected)) / 2;
            expected = arrived = 0;
            int loss = Math.Min((int)(256 * share), 255);
            reportsLeft = loss > 0 ? ReportsOfNoLoss : Math.Max(reportsLeft - 1, 0);
            if (reportsLeft > 0) Report = loss;
        }
    }
}
