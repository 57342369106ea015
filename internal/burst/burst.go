// Package burst lets a sending goroutine see the end of a run of writes, so that
// they leave in one packet. It uses no timer, since the shortest sleep is about a
// millisecond, and it costs nothing in a game that writes once a tick.
package burst

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// gap is the longest time between two writes of a run. Serialising a message takes a few microseconds.
	gap = 30 * time.Microsecond
	// longest is how long a run may hold up its first write.
	longest = 300 * time.Microsecond
	// maxYields ends the wait on a clock that stands still, as a test's may.
	maxYields = 4096
	// memory is for how many packets a run of writes is remembered.
	memory = 16
)

var origin = time.Now()

// Detector watches the writes of one connection. The zero value is ready for use.
type Detector struct {
	lastWrite atomic.Int64
	// expected is positive while the game is known to write in runs.
	expected atomic.Int32
}

// Wrote notes a write. It may be called from any goroutine.
func (d *Detector) Wrote() {
	now := int64(time.Since(origin))
	// Waking the sender can make the first gap of a run longer than the others.
	if now-d.lastWrite.Swap(now) < int64(longest) {
		d.expected.Store(memory)
	}
}

// Wait yields the processor until the present run of writes is over.
func (d *Detector) Wait() {
	if d.expected.Load() <= 0 {
		return
	}
	d.expected.Add(-1)
	start := time.Since(origin)
	for range maxYields {
		runtime.Gosched()
		now := time.Since(origin)
		quietSince := max(start, time.Duration(d.lastWrite.Load()))
		if now-quietSince > gap || now-start > longest {
			return
		}
	}
}
