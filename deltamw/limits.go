package deltamw

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Limits bounds what one connection holds and how long it waits. A zero field
// takes its default. A sender also keeps to the Snapshot, Incoming, Streams,
// PendingRecords, QueueBytes and Memory of its peer.
type Limits struct {
	// Snapshot is the largest snapshot or message. The default is 1 MiB.
	Snapshot int
	// Incoming, if set, is a lower limit for what the peer sends. A few bytes can
	// cost the decoding of this many, so a public server keeps it small.
	Incoming int
	// Streams is the number of streams in each direction. The default is 64.
	Streams int

	// PendingRecords is how many unacked snapshots of a stream may become its
	// baseline. The default of 32 covers a round trip of half a second at 60 Hz;
	// on a longer one a Latest stream skips ticks.
	PendingRecords int
	// PendingBytes bounds what was sent for those. The default is twice Snapshot, and at least 2 MiB.
	PendingBytes int
	// PendingAge and PendingRetries are how long and how often a stream tries
	// without progress before it resyncs, or, if the peer is silent, waits for
	// it. The defaults are 3 s and 10. A datagram that has waited for PendingAge
	// is dropped.
	PendingAge     time.Duration
	PendingRetries int

	// WaitingDeltas, WaitingBytes and WaitingAge bound the deltas that wait for
	// a missing baseline. The defaults are 8, 256 KiB and 250 ms.
	WaitingDeltas int
	WaitingBytes  int
	WaitingAge    time.Duration

	// QueueBytes bounds each of four queues: Every messages that the peer has
	// not taken, datagrams not yet sent, and either kind not yet taken here. A
	// message counts as its length plus 128, and an empty queue takes any. It may be
	// a quarter of Memory at most. The default is a sixteenth, which is 2 MiB.
	QueueBytes int

	// Errors is how many bad messages and restarts of the peer may come within
	// ErrorWindow before the connection closes. The defaults are 16 and 10 s.
	Errors      int
	ErrorWindow time.Duration

	// Memory bounds all states, memos, payloads and parts that the connection
	// holds. It must hold three of the largest snapshots. The default is 32 MiB.
	Memory int

	// Silence is how long the peer may be unheard before it counts as gone, and
	// so the longest break that re-attaching can bridge. The default is 10 s. For
	// a Conn it starts over when the channel ends. See also Config.Watched.
	Silence time.Duration
	// Stall is how long a peer that is heard may install nothing of a stream.
	// The default of 60 s lets a game refuse snapshots while it loads a map.
	Stall time.Duration
}

const (
	// With the largest snapshot at 256 MiB, sums of a few sizes fit 32 bits.
	maxSnapshot = 256 << 20
	// Deltas name their base by 16 bits, so far fewer than 65,536 may be in play.
	maxRecords = 1024
	// Keep-alives go about once a second, and the peer cannot know to send them sooner.
	minSilence     = 2 * time.Second
	defaultSilence = 10 * time.Second
)

func (l Limits) withDefaults() (Limits, error) {
	err := errors.Join(
		fill("Snapshot", &l.Snapshot, 1<<20, 1, maxSnapshot),
		fill("Streams", &l.Streams, 64, 1, wire.MaxLists),
		fill("PendingRecords", &l.PendingRecords, 32, 1, maxRecords),
		fill("PendingBytes", &l.PendingBytes, max(2<<20, 2*min(l.Snapshot, maxSnapshot)), 1, math.MaxInt32),
		fill("PendingAge", &l.PendingAge, 3*time.Second, time.Millisecond, time.Hour),
		fill("PendingRetries", &l.PendingRetries, 10, 1, math.MaxInt32),
		fill("WaitingDeltas", &l.WaitingDeltas, 8, 1, maxRecords),
		fill("WaitingBytes", &l.WaitingBytes, 256<<10, 1, math.MaxInt32),
		fill("WaitingAge", &l.WaitingAge, 250*time.Millisecond, time.Millisecond, time.Hour),
		fill("Errors", &l.Errors, 16, 1, math.MaxInt32),
		fill("ErrorWindow", &l.ErrorWindow, 10*time.Second, time.Millisecond, time.Hour),
		fill("Memory", &l.Memory, 32<<20, 1, 1<<30),
		fill("Silence", &l.Silence, defaultSilence, minSilence, 24*time.Hour),
		fill("Stall", &l.Stall, time.Minute, time.Second, 24*time.Hour),
	)
	if err != nil {
		return l, err
	}
	if need := 3 * store.Footprint(l.Snapshot); l.Memory < need {
		return l, fmt.Errorf("%w: Limits.Memory is %d, but three snapshots of Limits.Snapshot (%d) need %d",
			ErrConfig, l.Memory, l.Snapshot, need)
	}
	err = errors.Join(
		fill("Incoming", &l.Incoming, l.Snapshot, 1, l.Snapshot),
		fill("QueueBytes", &l.QueueBytes, l.Memory/16, 1, l.Memory/4),
	)
	return l, err
}

func fill[T int | time.Duration](name string, field *T, fallback, least, most T) error {
	if *field == 0 {
		*field = fallback
	}
	if *field < least || *field > most {
		return fmt.Errorf("%w: Limits.%s is %v, outside %v to %v", ErrConfig, name, *field, least, most)
	}
	return nil
}
