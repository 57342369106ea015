package machine

import "time"

// transmission is when a reliable command was last sent, and how often.
type transmission struct {
	sentAt time.Duration
	tries  int
}

// roundTrip is the estimator of RFC 6298.
type roundTrip struct {
	known             bool
	smooth, variation time.Duration
}

func (r *roundTrip) sample(d time.Duration) {
	if !r.known {
		*r = roundTrip{true, d, d / 2}
		return
	}
	r.variation += ((d - r.smooth).Abs() - r.variation) / 4
	r.smooth += (d - r.smooth) / 8
}

// timeout returns how long to wait for an ack after the given number of tries.
func (r *roundTrip) timeout(tries int) time.Duration {
	base := firstRTO
	if r.known {
		base = r.smooth + max(4*r.variation, rtoMargin)
	}
	return max(base, min(base<<min(tries-1, 6), maxBackoff))
}

// overtaken returns how long to wait for a command once a later one has been
// acknowledged. The margin allows for reordering.
func (r *roundTrip) overtaken() time.Duration {
	return r.smooth + max(r.smooth/4, 2*r.variation, timerGrain)
}

// measure takes a round trip from an ack, and reports whether the ack answers
// the command's latest transmission.
func (p *Peer) measure(t transmission, echoed uint16, now time.Duration) bool {
	if echoed == stamp(t.sentAt) {
		p.rtt.sample(now - t.sentAt)
		return true
	}
	if d := time.Duration(stamp(now)-echoed) * time.Millisecond; d < p.host.cfg.IdleTimeout {
		p.rtt.sample(d)
	}
	return false
}
