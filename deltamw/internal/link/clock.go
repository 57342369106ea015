// Package link keeps what an endpoint knows about time and about the path to
// its peer: the clock, the round trip, and how fast parts may be sent.
package link

import (
	"math"
	"time"
)

// Time is a moment on a Clock. It is always positive, so zero can mean "not yet".
type Time = time.Duration

const never = Time(math.MaxInt64)

// Clock follows the times that the game passes in, and collects the earliest
// moment that anyone is waiting for. Because the code that acts on a timer is
// the code that reports it, the deadline cannot disagree with the behaviour.
type Clock struct {
	Now Time

	origin time.Time
	wake   Time
}

// Set moves the clock to now, but never backwards.
func (c *Clock) Set(now time.Time) {
	if c.Now == 0 {
		// Starting an hour in lets "zero plus an interval" lie in the past.
		c.origin = now.Add(-time.Hour)
	}
	c.Now = max(c.Now, now.Sub(c.origin))
}

// Rearm forgets what was waited for, before a pass over every timer.
func (c *Clock) Rearm() { c.wake = never }

// Poke asks for a pass at once.
func (c *Clock) Poke() { c.wake = 0 }

// Poked reports whether a pass is due at once.
func (c *Clock) Poked() bool { return c.wake <= c.Now }

// Reached reports whether t has come. If not, it asks for a pass at t.
func (c *Clock) Reached(t Time) bool {
	if t > c.Now {
		c.wake = min(c.wake, t)
	}
	return t <= c.Now
}

// Expired is Reached for a timer that the caller then moves or stops. It asks
// for another pass, in which the timer's next time is seen.
func (c *Clock) Expired(t Time) bool {
	if !c.Reached(t) {
		return false
	}
	c.Poke()
	return true
}

// Deadline returns when the next pass is due, if one is.
func (c *Clock) Deadline() (time.Time, bool) {
	if c.wake == never {
		return time.Time{}, false
	}
	return c.origin.Add(max(c.wake, c.Now)), true
}

// Stamp returns the time as a probe carries it: in milliseconds, counted from 1.
func (c *Clock) Stamp() uint64 { return uint64((c.Now-time.Hour)/time.Millisecond) + 1 }

// Stamped returns the time of an echoed stamp, or false if this clock cannot have made it.
func (c *Clock) Stamped(stamp uint64) (Time, bool) {
	if stamp == 0 || stamp > c.Stamp() {
		return 0, false
	}
	return time.Hour + Time(stamp-1)*time.Millisecond, true
}
