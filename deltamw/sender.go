package deltamw

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// Resyncs of a stream are at least minResyncGap apart. The gap doubles with
// each, and starts over after a calm spell.
const (
	minResyncGap = 100 * time.Millisecond
	maxResyncGap = 2 * time.Second
	resyncCalm   = 10 * time.Second
)

// record is a snapshot that may become, or is, a stream's baseline.
type record struct {
	target   uint64
	tick     uint32
	snapshot *store.Snapshot
	// size is the length of its message.
	size int
	// sentAt is when that began to leave, and leftAt when it had last left whole.
	sentAt, leftAt link.Time
	// timed says that its ack measures the round trip.
	timed bool
	// inFlight is how many records were pending with it.
	inFlight int
}

// sender is the sending end of one stream. It moves the baseline only on an
// ack from the peer's application, and codes against nothing else.
type sender struct {
	e        *Endpoint
	id       StreamID
	index    int
	delivery Delivery
	checker  *format
	format   *format
	// broken marks an Every stream whose peer lost its state.
	broken bool

	// next is the next target number. epoch is the one that opened the epoch, or zero if next will.
	next, epoch uint64
	cause       Reason
	confirmed   record
	pending     []record
	// history is the memory of their snapshots.
	history int
	// leaving holds the messages that have not left whole, or are being repaired.
	leaving []*outbound
	latest  latest
	effort  effort

	// owedSince is when the peer last made progress, or zero if it owes no ack.
	// progressAt is the same, but starts over with each attempt at recovery.
	owedSince, progressAt link.Time
	retries               int
	prober                prober
	// waiting marks a stream that sends only probes, until one is answered.
	waiting   bool
	throttled bool
	// Since the last ack, missed says that a probe found a snapshot lost or
	// refused, and unanswered that a transfer has ended.
	missed, unanswered bool

	resyncDue  Reason
	resyncedAt link.Time
	resyncGap  time.Duration
}

// open starts the stream in a new session.
func (s *sender) open(cause Reason) {
	if s.next == 0 {
		cause = ReasonJoin
	} else {
		s.e.report(Event{Kind: EventResync, Reason: cause, Stream: s.id})
	}
	s.cancelLeaving()
	s.forgetBaselines()
	s.format, s.next, s.cause = s.e.session.formats(s.id).out, s.e.session.firstNumber(), cause
	s.owedSince, s.waiting, s.missed, s.unanswered = 0, false, false, false
	s.latest.unsent = s.latest.state != nil
}

func (s *sender) close() {
	s.cancelLeaving()
	s.forgetBaselines()
	s.latest.state.Release()
	s.latest = latest{}
}

// resync gives up the baseline. The next snapshot is full and opens an epoch.
func (s *sender) resync(reason Reason) {
	if s.epoch == 0 {
		return
	}
	if s.delivery == Latest {
		s.latest.unsent = s.latest.unsent || s.latest.target > s.confirmed.target
		s.cancelLeaving()
	}
	s.forgetBaselines()
	s.cause, s.progressAt = reason, s.e.path.Now
	s.e.report(Event{Kind: EventResync, Reason: reason, Stream: s.id})
}

func (s *sender) forgetBaselines() {
	s.retire(len(s.pending))
	s.release(s.confirmed.snapshot)
	s.confirmed, s.epoch, s.resyncDue, s.retries = record{}, 0, 0, 0
}

// wantResync schedules a resync. It never replaces an epoch whose opening is
// unacked, since the full snapshot that it would send is already on its way.
func (s *sender) wantResync(reason Reason) {
	if s.confirmed.snapshot != nil && s.resyncDue == 0 {
		s.resyncDue = reason
	}
}

// retain and release take a record's snapshot into the history, and out of it.
func (s *sender) retain(snapshot *store.Snapshot) *store.Snapshot {
	s.history += snapshot.Size()
	return snapshot.Retain()
}

func (s *sender) release(snapshot *store.Snapshot) {
	s.history -= snapshot.Size()
	snapshot.Release()
}

// retire forgets the oldest pending records.
func (s *sender) retire(count int) {
	for _, r := range s.pending[:count] {
		s.release(r.snapshot)
	}
	if s.pending = slices.Delete(s.pending, 0, count); len(s.pending) == 0 {
		s.latest.forgetLast()
	}
}

func (s *sender) record(target uint64) (index int, ok bool) {
	index = slices.IndexFunc(s.pending, func(r record) bool { return r.target == target })
	return index, index >= 0
}

func (s *sender) pendingBytes() (total int) {
	for i := range s.pending {
		total += s.pending[i].size
	}
	return total
}

// hasRoom reports whether a state may become one more pending record. One always may.
func (s *sender) hasRoom(state *store.Bytes) bool {
	e := s.e
	room := len(s.pending) == 0 ||
		len(s.pending) < e.session.records &&
			len(state.B)+wire.MaxHead <= e.limits.PendingBytes-s.pendingBytes() &&
			e.historyFits(max(state.Size(), s.pending[len(s.pending)-1].snapshot.Size()))
	if !room && !s.throttled {
		e.stats.Throttled++
	}
	s.throttled = !room
	return room
}

func (s *sender) handleAck(target uint64) error {
	index, pending := s.record(target)
	if target >= s.next || pending && s.pending[index].sentAt == 0 {
		return fmt.Errorf("%w: an ack of snapshot %d of stream %d, which was never sent", ErrMalformed, target, s.id)
	}
	if pending {
		if r := &s.pending[index]; r.timed {
			s.e.path.RTT.Sample(s.e.path.Now, r.sentAt)
			s.adjustAllowance(r)
		}
		s.confirm(index)
	}
	return nil
}

// confirm makes a pending record the baseline, and retires those before it.
func (s *sender) confirm(index int) {
	s.release(s.confirmed.snapshot)
	s.confirmed = s.pending[index]
	s.retain(s.confirmed.snapshot)
	if s.delivery == Latest && index == len(s.pending)-1 {
		s.cancelLeaving()
	}
	s.retire(index + 1)
	s.resyncDue, s.missed, s.unanswered = 0, false, false
	s.progress()
	s.e.converged()
	if len(s.pending) == 0 || s.pending[0].sentAt == 0 {
		s.owedSince = 0
	}
}

func (s *sender) progress() {
	now := s.e.path.Now
	s.progressAt, s.e.session.progressAt[s.lane()], s.retries, s.waiting = now, now, 0, false
	// The parts of snapshots that are refused one after another must not hide the stall.
	if s.owedSince != 0 && !s.unanswered {
		s.owedSince = now
	}
}

// transferring reports whether the parts of a Latest stream are under way, and not stuck.
func (s *sender) transferring() bool {
	return s.delivery == Latest && !s.waiting && len(s.leaving) > 0 &&
		s.leaving[0].transfer != nil && !s.leaving[0].transfer.Stuck()
}

// sharedProgress returns when the stream's lane last made progress, if the
// stream is only waiting its turn there: behind others in a reliable lane's
// queue, or for room in the window. Otherwise it returns zero.
func (s *sender) sharedProgress() link.Time {
	if !s.unanswered && (s.transferring() || s.lane() == transport.Reliable && !s.missed) {
		return s.e.session.progressAt[s.lane()]
	}
	return 0
}

func (s *sender) handleResync(base uint16) {
	// A request about any other baseline is from an old epoch, or was overtaken by an ack.
	if uint16(s.confirmed.target) == base {
		s.wantResync(ReasonMissingBaseline)
	}
}

func (s *sender) probe() {
	probe := wire.Probe{Stream: uint16(s.id), Stamp: s.e.path.Stamp(), Base: s.confirmed.target}
	s.e.queueControl(probe.Append(s.e.scratch[:0], &s.e.session.out))
}

// handleHoldings takes the answer to the probe sent at askedAt. The probe
// followed what had left before it, so whatever of that is not held is lost.
func (s *sender) handleHoldings(answer wire.Holdings, askedAt link.Time) {
	if index, ok := s.record(answer.Newest); ok && s.pending[index].sentAt != 0 {
		s.confirm(index)
	}
	if answer.Base == s.confirmed.target && !answer.HoldsBase {
		s.wantResync(ReasonMissingBaseline)
	}
	resumed := s.waiting
	if resumed {
		s.resume()
	}
	lost := 0
	for lost < len(s.pending) && s.pending[lost].leftAt != 0 && s.pending[lost].leftAt < askedAt {
		lost++
	}
	if lost == 0 {
		return
	}
	s.missed = true
	if s.retire(lost); len(s.pending) > 0 || s.delivery != Latest {
		return
	}
	s.cancelLeaving()
	s.latest.unsent = s.latest.state != nil
	if !resumed {
		s.retries++
	}
}

// resume ends the wait for a silent peer. A transfer that never got going is
// given up, as there may be newer state by now.
func (s *sender) resume() {
	s.waiting, s.progressAt, s.retries = false, s.e.path.Now, 0
	s.e.path.Window.Restart()
	if len(s.leaving) > 0 && s.leaving[0].transfer != nil && !s.leaving[0].transfer.Started() {
		s.abandonLeaving()
	}
}

func (s *sender) reattach() {
	s.abandonLeaving()
	s.latest.forgetLast()
	s.latest.allowance = link.Allowance{}
	if s.epoch != 0 && s.delivery != Every {
		s.waiting = s.delivery == Latest
		s.progressAt = s.e.path.Now
		s.probe()
	}
}

// runTimers watches for acks that do not come. An Every stream leaves that to
// the outbox, and asks only for a last ack that was lost.
func (s *sender) runTimers() {
	e, path := s.e, &s.e.path
	if s.resyncDue != 0 && path.Expired(s.resyncedAt+s.resyncGap) {
		if path.Now-s.resyncedAt > resyncCalm {
			s.resyncGap = 0
		}
		s.resyncedAt, s.resyncGap = path.Now, min(max(2*s.resyncGap, minResyncGap), maxResyncGap)
		s.resync(s.resyncDue)
	}
	if s.delivery != Latest && len(s.pending) == 0 {
		s.owedSince = 0
	}
	if s.owedSince == 0 && !s.waiting || s.delivery == Every && e.outbox.queue.Len() > 0 {
		return
	}
	if !s.transferring() && s.prober.due(e, s.progressAt) {
		s.probe()
	}
	shared := s.sharedProgress()
	if s.owedSince != 0 {
		s.owedSince = max(s.owedSince, shared)
	}
	switch {
	case s.delivery == Every:
	case s.owedSince != 0 && !e.silent() && path.Expired(s.owedSince+e.limits.Stall):
		e.fail(fmt.Errorf("%w: nothing of stream %d was installed for Limits.Stall (%v)", ErrStalled, s.id, e.limits.Stall))
	case s.waiting:
	case s.retries > e.limits.PendingRetries:
		s.overdue(ReasonPendingRetries)
	case path.Expired(max(s.progressAt, shared) + e.pendingAge()):
		s.overdue(ReasonPendingAge)
	}
}

// pendingAge is Limits.PendingAge, unless that leaves no time for an answer to a retry.
func (e *Endpoint) pendingAge() time.Duration {
	return max(e.limits.PendingAge, 2*e.path.RTT.Timeout())
}

// overdue acts on a passed bound. A resync helps only a peer that can be
// reached. For a silent one the baseline is kept, so that the stream goes on
// with a delta when the link returns.
func (s *sender) overdue(reason Reason) {
	s.e.stats.Overdue++
	s.progressAt, s.retries = s.e.path.Now, 0
	s.e.path.Poke()
	if !s.e.silent() {
		s.wantResync(reason)
	} else if s.delivery == Latest {
		s.waiting = true
		for _, m := range s.leaving {
			m.ground()
		}
	}
}
