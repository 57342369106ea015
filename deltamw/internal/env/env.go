// Package env holds what every part of a connection is given: the clock and the
// path, the memory account, the limits, and somewhere to report to.
package env

import (
	"fmt"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/transport"
)

// MaxPacket bounds packets. Larger ones would keep a slow link silent for seconds, and save nothing.
const MaxPacket = 16 << 10

// IdleAfter is how long something must be unused before it is shed for the sake of
// something else. Shedding what is in use would only have it sent again at once.
const IdleAfter = 2 * time.Second

// Env is the surroundings of one connection's parts. It knows none of them.
type Env struct {
	path.Path
	Limits  terms.Limits
	Lanes   transport.Limits
	Account store.Account

	Counters report.Counters
	Sink     report.Sink
	// Observed says that the Sink wants to hear of each message.
	Observed bool

	// Lock guards the Env and every part, and is held whenever a part is called. A part
	// unlocks it while a codec or the game's hook runs. Meanwhile the game may offer and
	// take messages and read figures, but nothing else happens.
	Lock sync.Locker

	// Shedders can free memory that the protocol recovers from, the cheapest to do without first.
	Shedders []Shedder
}

// Shedder frees one thing, and reports whether it had any.
type Shedder func() bool

// FastLane carries all but Every messages. Nothing on it waits behind a lost packet, if the channel allows.
func (e *Env) FastLane() transport.Lane {
	if e.Lanes.Unreliable > 0 {
		return transport.Unreliable
	}
	return transport.Reliable
}

// PacketSize returns the size of the largest packet on a lane.
func (e *Env) PacketSize(lane transport.Lane) int { return min(e.Lanes.Of(lane), MaxPacket) }

// MakeRoom sheds until need() more bytes fit the account. need is asked again
// after each step, as shedding may change it.
func (e *Env) MakeRoom(need func() int) (made bool) {
	for next := 0; need() > max(e.Account.Free(), 0); {
		if next == len(e.Shedders) {
			return false
		}
		shed := e.Shedders[next]()
		if !shed {
			next++
		}
	}
	return true
}

// NoRoom returns the error for something that MakeRoom found no room for.
func (e *Env) NoRoom(stream uint16, size int) error {
	if e.Account.Pooled() {
		return fmt.Errorf("stream %d: no room for %d bytes within Config.Pool: %w", stream, size, report.ErrMemory)
	}
	return fmt.Errorf("stream %d: no room for %d bytes within Limits.Memory (%d): %w", stream, size, e.Limits.Memory, report.ErrMemory)
}

// Drop reports a drop that needs no error to explain it.
func (e *Env) Drop(stream uint16, reason report.Reason) { e.Sink.Drop(stream, reason, nil) }
