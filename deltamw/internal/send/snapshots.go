package send

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// snapshots is what the three delivery contracts have in common: it turns states into
// numbered messages against a baseline, and follows their acks. What to send, and what
// to do about a loss, is left to the contract that embeds it. Its methods for
// encoding, for acks and for recovery each have a file of their own.
type snapshots struct {
	*common
	id       uint16
	delivery uint8
	// checker has the schema that the stream's states must follow, if there is one.
	checker *terms.Format
	// place is the stream's index among the open ones.
	place int
	// waitsForClosure, if set, numbers a closure that must be answered before the stream may send.
	waitsForClosure uint64
	// closed says that the game has closed the stream. The Sender keeps such a stream only
	// if the peer cannot be told, or until the handshake shows whether it can.
	closed bool

	baselines baselines
	coder     coder
	watch     watch
	// cause is why the present epoch was opened.
	cause report.Reason
	// usedAt is when the stream last sent something or had it acked.
	usedAt path.Instant
	// throttled says that the stream is at a bound on its pending records.
	throttled bool
	// Since the last ack, missed says that a probe found a snapshot lost or
	// refused, and unanswered that all parts of one have arrived.
	missed, unanswered bool

	resyncDue report.Reason
	resyncs   pacer
}

func (s *snapshots) base() *snapshots { return s }

// start numbers the stream from first, in a new session.
func (s *snapshots) start(first uint64, cause report.Reason) {
	if s.baselines.next == 0 {
		cause = report.Join
	} else {
		s.Sink.Resync(s.id, cause)
	}
	s.baselines.forget()
	s.baselines.next = first
	s.coder.format = s.session.Formats(s.id).Out
	s.watch = watch{}
	s.cause = cause
	s.resyncDue = 0
	s.missed = false
	s.unanswered = false
}

// endEpoch gives up the baselines. The next snapshot is full and opens an epoch.
func (s *snapshots) endEpoch(reason report.Reason) {
	if s.baselines.epoch == 0 {
		return
	}
	s.baselines.forget()
	s.cause = reason
	s.resyncDue = 0
	s.watch.progressAt = s.Now()
	s.Sink.Resync(s.id, reason)
}

// noteThrottled counts each time that the stream runs into a bound.
func (s *snapshots) noteThrottled(throttled bool) {
	if throttled && !s.throttled {
		s.Counters.Throttled++
	}
	s.throttled = throttled
}

// packMessage adds what it can of a message to a packet, and notes that in its record.
func (s *snapshots) packMessage(m *outbound, p *wire.Packer) packed {
	result := m.pack(p)
	if result == packedNothing {
		return result
	}
	now := s.Now()
	s.usedAt = now
	if !m.begun {
		m.begun = true
		s.count(m)
	}
	index, ok := s.baselines.find(m.target)
	if !ok {
		return result
	}
	r := &s.baselines.pending[index]
	if r.sentAt == 0 {
		r.sentAt = now
		r.parts = m.count
	}
	// The ack of a repeated message could answer either copy, and a transfer times its own parts.
	r.timed = r.timed && r.leftAt == 0 && m.transfer == nil
	if result == packedLast && r.departures < maxDepartures {
		r.departures++
		r.leftAt = now
	}
	s.watch.begin(s.moment())
	return result
}

func (s *snapshots) count(m *outbound) {
	s.Counters.PayloadBytes += uint64(len(m.payload.B))
	s.Counters.HeaderBytes += uint64(len(m.head))
	if m.full == 0 {
		s.Counters.Deltas++
		return
	}
	s.Sink.Full(s.id, m.full, m.codecErr)
	if m.full == s.cause && m.full != report.Join {
		s.Counters.ResyncBytes += uint64(m.size())
	}
}

// withdraw gives up a message. Its record goes too, unless all of it has left once, and it reports that.
func (s *snapshots) withdraw(m *outbound) (unrecorded bool) {
	index, ok := s.baselines.find(m.target)
	unrecorded = ok && s.baselines.pending[index].leftAt == 0
	if unrecorded {
		s.baselines.remove(index, index+1)
	}
	m.release()
	return unrecorded
}

// idle reports whether the stream has had nothing to do for a while.
func (s *snapshots) idle() bool {
	return !s.coder.running && len(s.baselines.pending) == 0 && s.Since(s.usedAt) >= env.IdleAfter
}
