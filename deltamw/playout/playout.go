// Package playout turns states that arrive unevenly into smooth motion. A [Buffer]
// keeps the recent states of one Latest stream, says which two to draw, and estimates
// the server's tick. [Pairs], [Number] and [Rotation] blend two states of a schema.
package playout

import (
	"math"
	"slices"
	"sync"
	"time"
)

const (
	maxStates = 128
	maxBytes  = 8 << 20

	// The playhead makes up for an error within about this many seconds, but its speed changes by a tenth at most.
	correctionTime = 0.25
	maxCorrection  = 0.1
)

// Buffer is an interpolation buffer: it holds states back a little, so that there is nearly
// always a later state to blend towards. It adapts that delay to jitter and loss by playing
// faster or slower, and never by going back. It holds at most 128 states and 8 MiB, or two
// states of any size.
//
// The zero Buffer is ready to use. One goroutine may call Add while another calls Sample.
type Buffer struct {
	// TickRate is the number of the server's ticks in a second. If it is zero, the Buffer
	// measures the rate. Set it before the first Add.
	TickRate float64

	mu     sync.Mutex
	states []state
	spare  [][]byte
	// lent is what the last frame shows, which stays as it is until the next.
	lent [2]state
	line line

	// Ticks and times count from the first of a timeline, so they neither wrap nor lose precision.
	firstTick uint32
	firstAt   time.Time

	playhead, sampledAt float64
	playing             bool
	stats               Stats
}

type state struct {
	tick  int64
	bytes []byte
	// serial tells apart the states that have had one tick.
	serial uint64
}

// Frame is what to draw at one moment: two states, and how far to blend from the earlier to
// the later.
type Frame struct {
	// Earlier and Later are the states, which are valid until the next Sample.
	Earlier, Later []byte
	// EarlierTick and LaterTick are their ticks.
	EarlierTick, LaterTick uint32
	// T is the position between the states, from 0 at Earlier to 1 at Later.
	T float64
	// Delay is how far the frame lags behind the states as they arrive. It is zero until the
	// rate of ticks is known.
	Delay time.Duration
	// Starved says that the next state is overdue, so Earlier and Later are both the newest
	// state.
	Starved bool
}

// Stats counts what a Buffer has done.
type Stats struct {
	// States counts the calls of Add, Frames counts the frames that Sample has returned, and
	// Starved counts those of the frames that were starved.
	States, Frames, Starved uint64
	// Dropped counts the states that were given up undrawn, to keep within the bounds.
	Dropped uint64
}

// Add copies a state that has arrived at the time now. Call it from the hook Install of the
// connection's Config, which sees every state as it is decoded, whereas Receive yields only
// the newest. A state with the same tick as the newest replaces that state. A state with an
// earlier tick makes the Buffer forget all others and start again.
func (b *Buffer) Add(tick uint32, bytes []byte, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.states) == 0 || b.stepTo(tick) < 0 {
		b.restart(tick, now)
	}
	b.stats.States++
	reached, step := b.newest(), b.stepTo(tick)
	if step == 0 && len(b.states) > 0 {
		b.drop(len(b.states) - 1)
	} else {
		b.line.note(arrival{at: b.seconds(now), tick: float64(reached + step), reached: float64(reached)})
	}
	var room []byte
	if last := len(b.spare) - 1; last >= 0 {
		room, b.spare = b.spare[last], b.spare[:last]
	}
	b.states = append(b.states, state{reached + step, append(room, bytes...), b.stats.States})
	for b.isOverfull() {
		b.drop(0)
		b.stats.Dropped++
	}
}

// Sample returns what to draw at the time now, or false before the first Add. A frame never
// shows an earlier moment than the frame before it, unless the server's ticks have gone
// back.
func (b *Buffer) Sample(now time.Time) (Frame, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.states) == 0 {
		return Frame{}, false
	}
	at, newest := b.seconds(now), float64(b.newest())
	if b.line.period > 0 {
		b.advance(at)
	} else if !b.playing || at-b.line.mean > maxDelay {
		// A lone state after a pause shows no rate, and the next may never come.
		b.playhead = newest
	}
	b.sampledAt = max(b.sampledAt, at)
	frame := Frame{Starved: b.playhead > newest}
	b.playhead = max(min(b.playhead, newest), float64(b.states[0].tick))
	for len(b.states) > 1 && float64(b.states[1].tick) <= b.playhead {
		b.drop(0)
	}

	earlier, later := b.states[0], b.states[min(1, len(b.states)-1)]
	frame.Earlier, frame.Later = b.lend(0, earlier), b.lend(1, later)
	frame.EarlierTick, frame.LaterTick = b.firstTick+uint32(earlier.tick), b.firstTick+uint32(later.tick)
	if later.tick > earlier.tick {
		frame.T = (b.playhead - float64(earlier.tick)) / float64(later.tick-earlier.tick)
	}
	if b.line.period > 0 {
		frame.Delay = time.Duration(max(at-b.line.mean-b.playhead*b.line.period, 0) * float64(time.Second))
	}
	b.stats.Frames++
	if frame.Starved {
		b.stats.Starved++
	}
	return frame, true
}

// ServerTick estimates the tick that the server is at, at the time now. The result has a
// fraction, and wraps at 2^32 as ticks do. For roundTrip, pass the RTT from the connection's
// Stats. ServerTick returns false until the rate of ticks is known.
func (b *Buffer) ServerTick(now time.Time, roundTrip time.Duration) (float64, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.line.period == 0 {
		return 0, false
	}
	ticks := (b.seconds(now.Add(roundTrip/2)) - b.line.mean) / b.line.period
	return math.Mod(float64(b.firstTick)+max(ticks, 0), 1<<32), true
}

// Stats returns the counts so far.
func (b *Buffer) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stats
}

func (b *Buffer) seconds(now time.Time) float64 { return now.Sub(b.firstAt).Seconds() }

func (b *Buffer) newest() int64 {
	if len(b.states) == 0 {
		return 0
	}
	return b.states[len(b.states)-1].tick
}

func (b *Buffer) stepTo(tick uint32) int64 {
	return int64(int32(tick - b.firstTick - uint32(b.newest())))
}

func (b *Buffer) restart(tick uint32, now time.Time) {
	for len(b.states) > 0 {
		b.drop(0)
	}
	b.firstTick, b.firstAt = tick, now
	b.sampledAt, b.playing = 0, false
	b.line = line{}
	if b.TickRate > 0 {
		b.line.fixedPeriod = 1 / b.TickRate
	}
}

func (b *Buffer) drop(index int) {
	b.spare = append(b.spare, b.states[index].bytes[:0])
	b.states = slices.Delete(b.states, index, index+1)
}

// isOverfull also holds when a game has not drawn for a while, and there is more than any delay can need.
func (b *Buffer) isOverfull() bool {
	if len(b.states) <= 2 {
		return false
	}
	size := 0
	for _, s := range b.states {
		size += len(s.bytes)
	}
	return len(b.states) > maxStates || size > maxBytes || float64(b.newest()-b.states[1].tick)*b.line.period > 2*maxDelay
}

// lend returns a copy of a state's bytes, as Add may reuse those while the game draws.
func (b *Buffer) lend(place int, s state) []byte {
	if lent := &b.lent[place]; lent.serial != s.serial {
		lent.serial, lent.bytes = s.serial, append(lent.bytes[:0], s.bytes...)
	}
	return b.lent[place].bytes
}

func (b *Buffer) advance(at float64) {
	elapsed, aim := max(at-b.sampledAt, 0), (at-b.line.safe)/b.line.period
	behind := (aim-b.playhead)*b.line.period - elapsed
	correction := max(min(behind/correctionTime, maxCorrection), -maxCorrection)
	if behind < -correctionTime/4 {
		// Far ahead, as after a rise in the round trip, a tenth would starve for seconds.
		correction = -0.5
	}
	b.playhead += elapsed * (1 + correction) / b.line.period
	if !b.playing || behind > correctionTime {
		b.playhead = aim
	}
	b.playing = true
}
