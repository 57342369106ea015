using System;

namespace Tickdelta
{
    /// <summary>What the receiver knows of one stream.</summary>
    internal sealed class InboundStream
    {
        const int Window = 1024;

        // A target is recent and installed if it stands at its own place, modulo the window.
        readonly long[] installed = new long[Window];
        TimeSpan currentAt;

        public InboundStream(ushort id, Delivery delivery, Baselines baselines)
        {
            Id = id;
            Delivery = delivery;
            Baselines = baselines;
        }

        public ushort Id { get; }

        public Delivery Delivery { get; }

        public Baselines Baselines { get; }

        public long Epoch { get; private set; }

        /// <summary>The highest target installed.</summary>
        public long Current { get; private set; }

        public bool AckDue { get; set; }

        /// <summary>The highest target that a rider has acked.</summary>
        public long Acked { get; private set; }

        /// <summary>How many snapshots were installed since then.</summary>
        public int Unacked { get; private set; }

        /// <summary>The newest stored target that a rider has acked, or 0 to ack it again.</summary>
        public long AckedStored { get; set; }

        /// <summary>Writes one rider, or two if the newest baseline is not the current snapshot.</summary>
        public void WriteAcks(Writer riders, TimeSpan now)
        {
            long stored = Baselines.Newest, delay = (now - currentAt).Ticks / (Rider.DelayUnit * TimeSpan.TicksPerMillisecond);
            if (stored != 0 && stored < Current && stored != AckedStored) Rider.WriteAck(riders, Id, stored, Rider.UnknownDelay);
            Rider.WriteAck(riders, Id, Current, (int)Math.Min(delay, Rider.UnknownDelay));
            Acked = Current;
            AckedStored = stored;
            Unacked = 0;
        }

        /// <summary>Returns why a target is of no use, or null.</summary>
        public DropReason? Judge(long target)
        {
            if (target < Epoch || target <= Current - Window) return DropReason.Stale;
            if (installed[target % Window] == target) return DropReason.Duplicate;
            return target < Current && Delivery != Delivery.Arrival ? DropReason.Stale : (DropReason?)null;
        }

        public void NoteInstalled(long target, long epoch, TimeSpan now)
        {
            if (epoch > Epoch)
            {
                Epoch = epoch;
                Baselines.Clear();
            }
            if (target > Current) currentAt = now;
            Current = Math.Max(Current, target);
            installed[target % Window] = target;
            Unacked++;
        }
    }
}
