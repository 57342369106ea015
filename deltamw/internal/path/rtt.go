package path

import "time"

const (
	// Before the first sample, assume a path across an ocean.
	initialTimeout = 300 * time.Millisecond
	// A game may send its acks only once a frame.
	ackSlack = 35 * time.Millisecond
	// MaxBackoff is the longest that a silent peer makes a retry wait, and so
	// the longest that a healed link goes unnoticed.
	MaxBackoff = 500 * time.Millisecond
	// QueueSlack is the standing delay above the base round trip that is put up with.
	QueueSlack = 100 * time.Millisecond
)

// RTT estimates the round trip. The zero RTT has no sample.
type RTT struct {
	// Smoothed and Latest are zero until the first sample.
	Smoothed, Latest time.Duration
	// SampledAt is the time of the latest sample.
	SampledAt Instant
	// QueuedAt is the time of the last sample that showed even a short queue.
	QueuedAt Instant

	variation time.Duration
	base      time.Duration
	// step is the change from the sample before the latest. noise is the mean size of the
	// steps that reverse the one before: jitter goes up and down, while a queue grows or drains.
	step, noise time.Duration
	// steps counts those that noise is the mean of, so that it is soon right.
	steps int
}

// Sample adds the round trip of something sent at sentAt.
func (r *RTT) Sample(now, sentAt Instant) {
	rtt := max(now.Sub(sentAt), time.Microsecond)
	if r.base == 0 || rtt < r.base {
		r.base = rtt
	}
	// Once an outage or a backlog is over, averaging it out would hold up retries for many seconds.
	if r.Smoothed == 0 || r.Timeout() > 8*rtt+MaxBackoff {
		r.Smoothed = rtt
		r.variation = rtt / 4
		r.Latest = rtt
		r.noise = 0
	}
	r.variation += ((r.Smoothed - rtt).Abs() - r.variation) / 4
	r.Smoothed += (rtt - r.Smoothed) / 8
	r.noteStep(rtt-r.Latest, now.Sub(r.SampledAt))
	r.Latest = rtt
	r.SampledAt = now
	if r.Queued() > QueueSlack/2 {
		r.QueuedAt = now
	}
}

func (r *RTT) noteStep(step, apart time.Duration) {
	var reversal time.Duration
	if step < 0 != (r.step < 0) {
		reversal = min(step.Abs(), r.step.Abs())
	}
	// On a narrow link the round trip follows the size of each message, and samples are far apart.
	if apart < 2*QueueSlack {
		r.steps = min(r.steps+1, 64)
		r.noise += (reversal - r.noise) / time.Duration(max(r.steps, 8))
	}
	r.step = step
}

// Rebase takes the latest sample for the base. Delay that sending as little as
// possible does not cure is a longer route, and no queue of ours.
func (r *RTT) Rebase() { r.base = r.Latest }

// Queued returns the standing delay: how far the latest sample was above the base, beyond what jitter explains.
func (r *RTT) Queued() time.Duration { return max(r.Latest-r.base-r.Jitter(), 0) }

// Jitter returns how far above the base a round trip may be without any queue.
func (r *RTT) Jitter() time.Duration {
	// The mean reversal is a small part of the whole range, the more so the wider that is.
	factor := min(2+r.noise.Milliseconds(), 24)
	return time.Duration(int64(r.noise) * factor)
}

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
