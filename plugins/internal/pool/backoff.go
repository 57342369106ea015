package pool

import "time"

// Backoff spaces the returns of something that keeps failing. The pause starts at
// Min and doubles up to Max. What has worked for Max starts afresh.
type Backoff struct {
	Min, Max time.Duration

	pause time.Duration
	until time.Time
}

// Fail starts a pause, and returns its length.
func (b *Backoff) Fail(now time.Time) time.Duration {
	if now.Sub(b.until) >= b.Max {
		b.pause = 0
	}
	b.pause = min(max(2*b.pause, b.Min), b.Max)
	b.until = now.Add(b.pause)
	return b.pause
}

// Over reports whether the last pause has ended.
func (b *Backoff) Over(now time.Time) bool { return !now.Before(b.until) }
