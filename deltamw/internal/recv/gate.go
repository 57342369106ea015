package recv

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
)

// maxGated bounds the snapshots of one stream that wait for Every messages. Keeping
// only the newest would show nothing for as long as the messages lag behind.
const maxGated = 16

// gatedSnapshot is installed and acked, and waits for the messages that were sent before it.
type gatedSnapshot struct {
	Delivered
	after uint64
}

// handOverLatest queues a snapshot for the game once after Every messages have arrived.
func (r *Receiver) handOverLatest(s *stream, d Delivered, after uint64) {
	if after <= r.inbox.arrived && len(s.gated) == 0 {
		s.slot = r.inbox.putLatest(d, s.slot, after)
		return
	}
	if last := len(s.gated) - 1; last >= 0 && (len(s.gated) == maxGated || s.gated[last].after >= after) {
		r.dropGated(s, last)
	}
	r.env.Account.Retain(d.state)
	s.gated = append(s.gated, gatedSnapshot{d, after})
	r.gated++
}

// dropGated drops a waiting snapshot in favour of a newer one.
func (r *Receiver) dropGated(s *stream, index int) {
	r.env.Account.Release(s.gated[index].state)
	s.gated = slices.Delete(s.gated, index, index+1)
	r.gated--
	r.env.Drop(s.id, report.Superseded)
}

// shedGated drops a waiting snapshot that is not its stream's newest, and reports whether there
// was any. Otherwise the snapshots could fill the memory that the messages they wait for need.
func (r *Receiver) shedGated() bool {
	for _, s := range r.streams {
		if len(s.gated) > 1 {
			// The oldest goes last, because it is the first that the game can get.
			r.dropGated(s, len(s.gated)-2)
			return true
		}
	}
	return false
}

// openGates hands over the snapshots whose Every messages have all arrived.
func (r *Receiver) openGates() {
	if r.gated == 0 {
		return
	}
	for _, s := range r.streams {
		for len(s.gated) > 0 && s.gated[0].after <= r.inbox.arrived {
			first := s.gated[0]
			s.gated = slices.Delete(s.gated, 0, 1)
			r.gated--
			s.slot = r.inbox.putLatest(first.Delivered, s.slot, first.after)
			r.env.Account.Release(first.state)
		}
	}
}
