package deltamw

import (
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/transport"
)

// latest is what a Latest stream adds to a sender: the newest state, and when to send it.
type latest struct {
	submission
	// unsent says that the state has no message, or that its message was lost.
	unsent bool
	// dropped is why the state could not be sent, if it could not.
	dropped error
	// target is the number under which the state was last coded.
	target uint64
	// last is the newest message that has left, if it can be sent again as it is.
	last      *outbound
	sentAt    link.Time
	allowance link.Allowance
}

func (l *latest) forgetLast() {
	l.last.release()
	l.last = nil
}

func (s *sender) replaceNewest(sub submission) {
	l := &s.latest
	withdrawn := len(s.leaving) > 0 && !s.leaving[0].begun
	if withdrawn {
		s.abandonLeaving()
	}
	if withdrawn || l.unsent && l.target == 0 {
		s.e.drop(s.id, ReasonSuperseded)
	}
	l.state.Release()
	l.submission, l.unsent, l.dropped, l.target = sub, true, nil, 0
}

// newestAlone returns the memory that only the newest state accounts for.
func (s *sender) newestAlone() int {
	state := s.latest.state
	if s.latest.target == 0 {
		return state.Size()
	}
	for i := len(s.pending) - 1; i >= 0; i-- {
		if s.pending[i].snapshot.Holds(state) {
			return 0
		}
	}
	if s.confirmed.snapshot.Holds(state) {
		return 0
	}
	return state.Size()
}

// advance starts the next message, if it is time for one.
func (s *sender) advance() {
	l, path := &s.latest, &s.e.path
	if s.waiting || len(s.leaving) > 0 {
		return
	}
	if l.unsent && s.mayStart() {
		s.startNewest()
		return
	}
	if l.last == nil || l.last.lane != transport.Unreliable || !path.Expired(s.retryAt()) {
		return
	}
	s.retries++
	l.sentAt = path.Now
	if l.unsent && s.hasRoom(l.state) {
		s.startNewest()
		return
	}
	s.e.stats.Retries++
	s.leaving, l.last = append(s.leaving, l.last), nil
}

// retryAt backs off only from the second retry on, since two losses in a row are often chance.
func (s *sender) retryAt() link.Time {
	return s.latest.sentAt + s.e.path.RTT.Backoff(max(s.retries-1, 0))
}

func (s *sender) mayStart() bool {
	path := &s.e.path
	if len(s.pending) == 0 {
		return s.retries == 0 || path.Reached(s.retryAt())
	}
	if s.confirmed.snapshot == nil || !s.latest.allowance.Permits(len(s.pending)) || !s.hasRoom(s.latest.state) {
		return false
	}
	gap := s.overdueGap()
	if 2*len(s.pending) >= s.e.session.records {
		// Spread the records over the round trip, or they would go in a burst and then a pause.
		gap = max(gap, path.RTT.Base()/time.Duration(s.e.session.records))
	}
	return path.Reached(s.latest.sentAt + gap)
}

// overdueGap spaces snapshots by half of the time that acks are overdue, so
// that on a dead link the gaps grow without end.
func (s *sender) overdueGap() time.Duration {
	return (s.latest.sentAt - s.pending[0].sentAt - s.e.path.RTT.Base() - link.QueueSlack) / 2
}

// adjustAllowance learns from the round trip of a record, which has just been sampled.
func (s *sender) adjustAllowance(r *record) {
	if s.delivery != Latest {
		return
	}
	rtt := &s.e.path.RTT
	crowds := func(other *sender) bool { return other.delivery == Latest && len(other.pending) > 1 }
	if s.latest.allowance.Least() && r.inFlight == 1 && !slices.ContainsFunc(s.e.senders.all, crowds) {
		rtt.Rebase()
	}
	s.latest.allowance.Acked(rtt, r.inFlight)
}

func (s *sender) startNewest() {
	l := &s.latest
	m, err := s.encode(l.submission, 0)
	if s.e.mayWaitOut(err) {
		return
	}
	if err != nil {
		s.e.report(Event{Kind: EventDrop, Reason: reasonOf(err), Stream: s.id, Err: err})
		l.state.Release()
		l.submission, l.unsent, l.dropped = submission{}, false, err
		if len(s.pending) == 0 {
			s.owedSince = 0
		}
		return
	}
	if l.target != 0 {
		s.e.stats.Retries++
	}
	l.forgetLast()
	l.unsent, l.target = false, m.target
	s.leaving = append(s.leaving, m)
}
