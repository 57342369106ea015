using System;

namespace Tickdelta
{
    /// <summary>The smoothed round trip, as in RFC 6298.</summary>
    internal sealed class RoundTrip
    {
        static readonly TimeSpan assumed = TimeSpan.FromMilliseconds(200);

        long smoothed, spread;

        /// <summary>Zero before the first sample.</summary>
        public TimeSpan Smoothed => new TimeSpan(smoothed);

        /// <summary>After this long an answer that was not held back is overdue.</summary>
        public TimeSpan Timeout => SampledAt == null ? assumed : new TimeSpan(smoothed + 4 * spread);

        public TimeSpan? SampledAt { get; private set; }

        public void Add(TimeSpan sample, TimeSpan now)
        {
            long ticks = Math.Max(sample.Ticks, 1);
            spread = SampledAt == null ? ticks / 2 : spread + (Math.Abs(ticks - smoothed) - spread) / 4;
            smoothed = SampledAt == null ? ticks : smoothed + (ticks - smoothed) / 8;
            SampledAt = now;
        }
    }
}
