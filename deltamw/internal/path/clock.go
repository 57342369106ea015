// Package path keeps what an endpoint knows about time and about the way to its
// peer: the clock with its named timers, the round trip, and how fast to send.
package path

import (
	"math"
	"time"
)

// Instant is a moment on a [Clock]. A Clock's time is always positive, so the
// zero Instant can stand for "not yet".
type Instant int64

// Never is later than any time that a Clock reaches.
const Never = Instant(math.MaxInt64)

// start is a Clock's first time. It lets "zero plus an interval" lie in the past.
const start = Instant(time.Hour)

// Add returns the instant d after i.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

const (
	// Goroutines that each read the time may pass it in slightly out of order.
	// A larger step back means that the game's clock was set.
	disorder = 20 * time.Millisecond
	// No limit is longer than a day, so a larger step could change nothing but overflow the clock.
	maxStep = 25 * time.Hour
	// A call that comes this long after the deadline means that the game was paused.
	pauseAfter = time.Second
)

// Clock turns the times that the game passes in into one that only goes forwards,
// and collects the timers that the next pass must serve.
//
// A pass begins with [Clock.Rearm] and visits every part, which arms the timers
// that it still waits for. So the deadline cannot disagree with the behaviour.
type Clock struct {
	now Instant
	// current ties now to the game's time. former is the tie from before the last step back.
	current, former anchor
	resumedAt       Instant

	wake  Instant
	timer Timer
}

// anchor is one moment, both as the game named it and as an Instant.
type anchor struct {
	game time.Time
	at   Instant
}

func (a anchor) instant(game time.Time) Instant {
	return a.at.Add(min(max(game.Sub(a.game), -maxStep), maxStep))
}

// NewClock returns a Clock with no timer armed.
func NewClock() Clock { return Clock{now: start, wake: Never} }

// Now returns the time of the present call.
func (c *Clock) Now() Instant { return c.now }

// Since returns the time that has passed since an instant.
func (c *Clock) Since(earlier Instant) time.Duration { return c.now.Sub(earlier) }

// ResumedAt returns when the game last came back from a pause in its calls, or zero.
func (c *Clock) ResumedAt() Instant { return c.resumedAt }

// Set takes in the game's time. The zero time, which a game gets from Deadline
// before it has named any, stands for the present.
func (c *Clock) Set(game time.Time) {
	if game.IsZero() {
		return
	}
	if c.current.at == 0 {
		c.current = anchor{game, c.now}
	}
	next := c.current.instant(game)
	if c.returnsToFormer(game, next) {
		c.current, c.former = c.former, anchor{}
		next = c.current.instant(game)
	}
	switch {
	case next < c.now.Add(-disorder):
		c.former = c.current
		c.current = anchor{game, c.now}
	case next > c.now:
		if next.Sub(max(c.wake, c.now)) > pauseAfter {
			c.resumedAt = next
		}
		c.now = next
		c.current = anchor{game, next}
	}
}

// returnsToFormer reports whether the last step back was only one old time among
// newer ones. Counting the way back as time that passed would make the clock race.
func (c *Clock) returnsToFormer(game time.Time, next Instant) bool {
	if c.former.at == 0 {
		return false
	}
	former := c.former.instant(game)
	return former >= c.former.at && former >= c.now.Add(-pauseAfter) && former < next
}

// Rearm forgets all timers, at the start of a pass that arms them again.
func (c *Clock) Rearm() {
	c.wake = Never
	c.timer = 0
}

// Poke asks for a pass at once.
func (c *Clock) Poke() {
	c.wake = 0
	c.timer = 0
}

// PassDue reports whether a pass is due now.
func (c *Clock) PassDue() bool { return c.wake <= c.now }

// Arm asks for a pass at a time, unless that time has come.
func (c *Clock) Arm(timer Timer, at Instant) {
	if at > c.now && at < c.wake {
		c.wake = at
		c.timer = timer
	}
}

// Run arms a timer, or fires it if its time has come. The caller must then move or
// stop the timer, because another pass follows at once to see its next time.
func (c *Clock) Run(timer Timer, at Instant) (fired bool) {
	if at > c.now {
		c.Arm(timer, at)
		return false
	}
	c.Poke()
	return true
}

// Next returns the timer that is due first, or zero if none is armed or a pass is due anyway.
func (c *Clock) Next() Timer { return c.timer }

// Deadline returns the game's time at which the next pass is due, if one is.
func (c *Clock) Deadline() (time.Time, bool) {
	switch {
	case c.wake == Never:
		return time.Time{}, false
	case c.current.at == 0:
		return time.Time{}, true
	}
	return c.current.game.Add(max(c.wake, c.now).Sub(c.current.at)), true
}

// Stamp returns the time as a probe carries it: in milliseconds, counted from 1.
func (c *Clock) Stamp() uint64 { return uint64(c.Since(start)/time.Millisecond) + 1 }

// Stamped returns the time of an echoed stamp, or false if this clock cannot have made it.
func (c *Clock) Stamped(stamp uint64) (Instant, bool) {
	if stamp == 0 || stamp > c.Stamp() {
		return 0, false
	}
	return start.Add(time.Duration(stamp-1) * time.Millisecond), true
}
