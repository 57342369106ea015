using System;

namespace Tickdelta
{
    /// <summary>Learns from recent arrivals when each tick comes, and how much later it is safe to draw. Times are in seconds.</summary>
    internal sealed class TickLine
    {
        public const double MaxDelay = 0.5;

        const double Margin = 0.002;

        // An arrival this far off starts a new line: the server has paused or skipped ticks, or the route has changed.
        const double OffTheLine = 1;

        // The worst one in so many arrivals is left out, so that one hiccup adds no lasting delay.
        const int Kept = 512, OutlierShare = 200, Settled = 16;

        readonly Arrival[] arrivals = new Arrival[Kept];
        readonly double[] worst = new double[Kept / OutlierShare + 1];
        readonly double fixedPeriod;
        int count, next;

        public TickLine(double fixedPeriod)
        {
            this.fixedPeriod = fixedPeriod;
        }

        /// <summary>The time between ticks, or 0 while it is unknown.</summary>
        public double Period { get; private set; }

        /// <summary>Tick k arrives at Mean + k * Period on average.</summary>
        public double Mean { get; private set; }

        /// <summary>It can be drawn at Safe + k * Period.</summary>
        public double Safe { get; private set; }

        public void Clear() => count = next = 0;

        /// <summary>Notes that a tick came when another was the newest.</summary>
        public void Note(double at, double tick, double reached)
        {
            if ((count >= Settled || fixedPeriod > 0) && Math.Abs(at - Mean - tick * Period) > OffTheLine) Clear();
            arrivals[next] = new Arrival { At = at, Tick = tick, Reached = count > 0 ? reached : tick };
            next = (next + 1) % Kept;
            count = Math.Min(count + 1, Kept);
            Fit();
            ChooseDelay();
        }

        void Fit()
        {
            double meanAt = 0, meanTick = 0, covariance = 0, variance = 0;
            for (int i = 0; i < count; i++)
            {
                meanAt += arrivals[i].At / count;
                meanTick += arrivals[i].Tick / count;
            }
            for (int i = 0; i < count; i++)
            {
                double tick = arrivals[i].Tick - meanTick;
                covariance += tick * (arrivals[i].At - meanAt);
                variance += tick * tick;
            }

            // States that came in one burst say nothing of their rate.
            Period = fixedPeriod > 0 ? fixedPeriod : variance > 0 && covariance > 1e-9 * variance ? covariance / variance : 0;
            Mean = meanAt - meanTick * Period;
        }

        /// <summary>Each arrival shows the delay that kept the playhead from passing the state before it, whether jitter or loss was the cause.</summary>
        void ChooseDelay()
        {
            Array.Clear(worst, 0, worst.Length);
            for (int i = 0; i < count; i++)
            {
                double needed = arrivals[i].At - arrivals[i].Reached * Period - Mean;

                // A longer gap is an outage, or a world at rest. No delay would hide it.
                if (needed > MaxDelay) continue;
                for (int rank = 0; rank < worst.Length; rank++)
                {
                    double lesser = Math.Min(worst[rank], needed);
                    worst[rank] = Math.Max(worst[rank], needed);
                    needed = lesser;
                }
            }

            // Few arrivals have not shown the worst yet, so the delay starts out longer.
            double caution = 1 + (double)Settled / (Settled + count);
            Safe = Mean + Math.Min(worst[count / OutlierShare] * caution + Margin, MaxDelay);
        }

        struct Arrival
        {
            public double At, Tick, Reached;
        }
    }
}
