namespace Tickdelta
{
    /// <summary>What the receiver knows of one stream.</summary>
    internal sealed class InboundStream
    {
        const int Window = 1024;

        // A target is recent and installed if it stands at its own place, modulo the window.
        readonly long[] installed = new long[Window];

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

        /// <summary>Returns why a target is of no use, or null.</summary>
        public DropReason? Judge(long target)
        {
            if (target < Epoch || target <= Current - Window) return DropReason.Stale;
            if (installed[target % Window] == target) return DropReason.Duplicate;
            return target < Current && Delivery != Delivery.Arrival ? DropReason.Stale : (DropReason?)null;
        }

        public void NoteInstalled(long target, long epoch)
        {
            if (epoch > Epoch)
            {
                Epoch = epoch;
                Baselines.Clear();
            }
            if (target > Current) Current = target;
            installed[target % Window] = target;
            AckDue = true;
        }
    }
}
