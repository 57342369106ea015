package link

import "time"

const (
	// Before the first sample, assume a path across an ocean.
	initialTimeout = 300 * time.Millisecond
	// A game may send its acks only once a frame.
	ackSlack = 35 * time.Millisecond
	// MaxBackoff is the longest that a silent peer makes a retry wait, and so
	// the longest that a healed link goes unnoticed.
	MaxBackoff = 500 * time.Millisecond
	// QueueSlack is the delay above the base round trip that counts as jitter and not as a queue.
	QueueSlack = 100 * time.Millisecond
)

// RTT estimates the round trip. The zero RTT has no sample.
type RTT struct {
	// Smoothed and Latest are zero until the first sample.
	Smoothed, Latest time.Duration
	// SampledAt is the time of the latest sample.
	SampledAt Time

	variation time.Duration
	base      time.Duration
}

// Sample adds the round trip of something sent at sentAt.
func (r *RTT) Sample(now, sentAt Time) {
	sample := max(now-sentAt, time.Microsecond)
	if r.base == 0 || sample < r.base {
		r.base = sample
	}
	// Once an outage or a backlog is over, averaging it out would hold up retries for many seconds.
	if r.Smoothed == 0 || r.Timeout() > 8*sample+MaxBackoff {
		r.Smoothed, r.variation = sample, sample/4
	}
	r.variation += ((r.Smoothed - sample).Abs() - r.variation) / 4
	r.Smoothed += (sample - r.Smoothed) / 8
	r.Latest, r.SampledAt = sample, now
}

// Rebase takes the latest sample for the base. Delay that sending as little as
// possible does not cure is a longer route, and no queue of ours.
func (r *RTT) Rebase() { r.base = r.Latest }

// Queued returns how far the latest sample was above the base.
func (r *RTT) Queued() time.Duration { return r.Latest - r.base }

// Base returns the round trip of the path with empty queues.
func (r *RTT) Base() time.Duration {
	if r.base == 0 {
		return initialTimeout
	}
	return r.base
}

// Timeout returns how long an answer may take before it counts as missing.
func (r *RTT) Timeout() time.Duration {
	if r.Smoothed == 0 {
		return initialTimeout
	}
	return r.Smoothed + 4*r.variation + ackSlack
}

// Backoff returns the timeout after some fruitless tries. It doubles up to
// MaxBackoff, and is never less than one Timeout.
func (r *RTT) Backoff(tries int) time.Duration {
	timeout := r.Timeout()
	return max(timeout, min(timeout<<min(tries, 4), MaxBackoff))
}
