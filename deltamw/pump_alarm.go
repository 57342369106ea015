package deltamw

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
)

// keepAliveGrid still leaves less than 1.5 s between two signs of life.
const keepAliveGrid = 200 * time.Millisecond

// alarm wakes the pump at the Endpoint's deadline.
type alarm struct {
	timer *time.Timer
	// onGrid puts keep-alives on a grid that all connections share, so that one
	// waking of an idle server serves many of them.
	onGrid bool
}

func newAlarm(ring func()) alarm {
	timer := time.AfterFunc(time.Hour, ring)
	timer.Stop()
	return alarm{timer: timer}
}

// set takes the clock of a locked Endpoint.
func (a alarm) set(clock *path.Clock, now time.Time) {
	deadline, armed := clock.Deadline()
	if !armed {
		return
	}
	if a.onGrid && clock.Next() == path.TimerKeepAlive {
		deadline = deadline.Add(keepAliveGrid - time.Duration(deadline.UnixNano())%keepAliveGrid)
	}
	a.timer.Reset(deadline.Sub(now))
}
