package deltamw

import (
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
)

const (
	// maxUntold bounds the events that wait for Config.OnEvent.
	maxUntold = 1 << 14
	// A hook that causes an event each time would never be done. After this many rounds
	// of events that it caused itself, the rest wait for the Endpoint's next call.
	maxRounds = 8
)

// journal is the [report.Sink] of an Endpoint. It counts what the parts report, and
// keeps events for the game's hook until the Endpoint is unlocked.
type journal struct {
	clock     *path.Clock
	onEvent   func(Event)
	onMessage func(Observed)

	fulls, resyncs, drops    Counts
	decodeTime, convergeTime Histogram
	// reattachedAt is the time of a re-attach after which nothing was installed or acked yet, or zero.
	reattachedAt path.Instant
	// failure is why the connection must end once the part that found it has returned.
	failure error

	untold []Event
	// telling says that some call is running the hook, and will see to new events too.
	telling    bool
	lostEvents uint64
}

func (j *journal) Full(stream uint16, reason report.Reason, err error) {
	j.fulls.byReason[reason]++
	j.add(Event{Kind: EventFull, Reason: Reason(reason), Stream: StreamID(stream), Err: err})
}

func (j *journal) Resync(stream uint16, reason report.Reason) {
	j.resyncs.byReason[reason]++
	j.add(Event{Kind: EventResync, Reason: Reason(reason), Stream: StreamID(stream)})
}

func (j *journal) Drop(stream uint16, reason report.Reason, err error) {
	j.drops.byReason[reason]++
	j.add(Event{Kind: EventDrop, Reason: Reason(reason), Stream: StreamID(stream), Err: err})
}

func (j *journal) Carried(message report.Message, sent bool, wireBytes float64) {
	j.onMessage(Observed{Message: messageOf(message), Sent: sent, WireBytes: wireBytes})
}

func (j *journal) Decoded(took time.Duration) { j.decodeTime.observe(took) }

func (j *journal) Converged() {
	if j.reattachedAt != 0 {
		j.convergeTime.observe(j.clock.Since(j.reattachedAt))
		j.reattachedAt = 0
	}
}

func (j *journal) Fail(cause error) {
	if j.failure == nil {
		j.failure = cause
	}
}

func (j *journal) add(event Event) {
	switch {
	case j.onEvent == nil:
	case len(j.untold) >= maxUntold && event.Kind != EventClosed:
		j.lostEvents++
	default:
		j.untold = append(j.untold, event)
	}
}

// unlockAndTell releases the lock that guards the journal, and tells the hook what has happened.
func (j *journal) unlockAndTell(lock *sync.Mutex) {
	defer lock.Unlock()
	if j.telling {
		return
	}
	for round := 0; round < maxRounds && len(j.untold) > 0; round++ {
		j.tellUnlocked(lock)
	}
}

func (j *journal) tellUnlocked(lock *sync.Mutex) {
	events := j.untold
	j.untold = nil
	j.telling = true
	lock.Unlock()
	defer func() {
		lock.Lock()
		j.telling = false
	}()
	for _, event := range events {
		j.onEvent(event)
	}
}
