package send

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// snapshots is what the three delivery contracts have in common: it turns states into
// numbered messages against a baseline, and follows their acks. What to send, and what
// to do about a loss, is left to the contract that embeds it.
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

// wantResync schedules a resync. It never replaces an epoch whose opening is
// unacked, since the full snapshot that it would send is already on its way.
func (s *snapshots) wantResync(reason report.Reason) {
	if s.baselines.established() && s.resyncDue == 0 {
		s.resyncDue = reason
		s.Poke()
	}
}

// runResyncTimer returns the reason for a resync that the caller must now carry out, or zero.
func (s *snapshots) runResyncTimer() report.Reason {
	if s.resyncDue == 0 {
		return 0
	}
	if due := s.resyncs.runTimer(s.common, session.MinResyncGap); !due {
		return 0
	}
	return s.resyncDue
}

// noteThrottled counts each time that the stream runs into a bound.
func (s *snapshots) noteThrottled(throttled bool) {
	if throttled && !s.throttled {
		s.Counters.Throttled++
	}
	s.throttled = throttled
}

// keeping says whether a snapshot gets a record, and whether that is a candidate for the baseline.
type keeping int

const (
	// recordIfKept gives a record only to a snapshot that is worth keeping.
	recordIfKept keeping = iota
	// recordAlways gives every snapshot a record, and keeps those that are worth it.
	recordAlways
	keepAlways
)

// draft is a state about to be coded.
type draft struct {
	Submission
	// base is the record to code against. Without a snapshot, the message is full.
	base    record
	keeping keeping
	lane    transport.Lane
}

// encode gives a state the stream's next number, and makes its message, which the caller cuts.
func (s *snapshots) encode(d draft) (*outbound, error) {
	if err := s.checkSize(s.id, len(d.State.B)); err != nil {
		return nil, err
	}
	if err := s.checkPlace(s.id, s.place); err != nil {
		return nil, err
	}
	state, err := cutToSchema(s.coder.format, s.id, d.Submission)
	if err != nil {
		return nil, err
	}
	defer state.Release()
	result, why := s.coder.compress(s.common, d.Share, d.base.snapshot, state)
	keep := s.keeps(d.keeping, result.snapshot)
	made := s.makeRoomFor(result, keep)
	if !made && keep && s.maySendUnkept(d) {
		keep = false
		made = s.makeRoomFor(result, keep)
	}
	if !made {
		// The raw state needs no memory beyond what it has now.
		result.release()
		result = uncoded(state)
		why = report.Memory
		keep = d.keeping != recordIfKept && (keep || d.keeping == keepAlways)
	}
	defer result.release()
	if made := s.makeRoomFor(result, keep); !made {
		return nil, s.NoRoom(s.id, len(state.B))
	}

	m := s.number(d, result, keep)
	if d.base.snapshot == nil {
		m.full = s.cause
	} else if m.raw {
		m.full = why
	}
	if keep || d.keeping != recordIfKept {
		r := record{target: m.target, tick: d.Tick, size: m.size(), timed: true}
		if keep {
			r.snapshot = result.snapshot
		}
		s.baselines.add(r)
	}
	if s.Observed {
		s.Sink.Carried(report.Message{Stream: s.id, Delivery: s.delivery, Tick: d.Tick, Bytes: d.State.B}, true, float64(m.size()))
	}
	return m, nil
}

func (s *snapshots) keeps(how keeping, snapshot *store.Snapshot) bool {
	b := &s.baselines
	switch how {
	case keepAlways:
		return true
	case recordAlways:
		return b.worthKeeping(snapshot)
	}
	s.noteThrottled(!b.hasRoomForRecord(len(snapshot.State.B), s.session.Records))
	return !s.throttled && b.worthKeeping(snapshot)
}

// maySendUnkept reports whether a snapshot whose memo finds no room had better go compressed and not be
// kept, than raw. A Latest stream that keeps none needs a resync, which is paced, for each state.
func (s *snapshots) maySendUnkept(d draft) bool {
	if d.keeping != keepAlways {
		return true
	}
	return s.session.Version > 1 && len(d.State.B) > maxLightBytes
}

func (s *snapshots) makeRoomFor(result coded, keep bool) (made bool) {
	need := func() int {
		switch {
		case keep:
			return result.payload.Size() + s.Account.SnapshotCost(result.snapshot)
		case result.payload == nil:
			return s.Account.Cost(result.snapshot.State)
		}
		return result.payload.Size()
	}
	// Shedding must not end the epoch that this snapshot is of.
	s.usedAt = s.Now()
	made = s.MakeRoom(need)
	baseline := s.baselines.confirmed.snapshot
	if !made && keep && s.delivery == wire.Latest && baseline != nil && need()-baseline.Size() <= s.Account.Free() {
		// Unless this snapshot is lost, it replaces the baseline before that is needed again.
		s.baselines.dropConfirmed()
		made = s.MakeRoom(need)
	}
	return made
}

// number makes the message of a coded state.
func (s *snapshots) number(d draft, result coded, keep bool) *outbound {
	b := &s.baselines
	if b.epoch == 0 {
		b.epoch = b.next
	}
	raw := result.payload == nil
	id := wire.Identity{
		Stream: s.id, Delivery: s.delivery, Keep: keep, Raw: raw, Full: raw || d.base.snapshot == nil,
		Target: b.next, Base: max(d.base.target, b.epoch), Epoch: b.epoch,
		Order: d.order, Tick: d.Tick, Format: s.coder.format.ID,
	}
	b.next++
	m := newOutbound(s.common, &id, result, d.lane)
	checksum := s.session.Out.Checksum(result.snapshot.State.Sum, &id, m.payload.B)
	switch {
	case s.session.Version == 1:
		m.head = id.AppendHead(m.head, d.base.tick, checksum)
	case d.base.snapshot == nil:
		m.head = id.AppendStandaloneHead(m.head, checksum)
	default:
		m.head = id.AppendShortHead(m.head, d.base.tick, checksum)
	}
	return m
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

// ack is an ack of either version, with its number in full.
type ack struct {
	target uint64
	// heldFor is how long the peer held it back. From wire.MaxAckDelay on that is not known.
	heldFor time.Duration
}

func (s *snapshots) wasSent(target uint64) bool {
	index, pending := s.baselines.find(target)
	return target < s.baselines.next && (!pending || s.baselines.pending[index].sentAt != 0)
}

// sampleRoundTrip measures by the ack of a record, and reports whether it could.
func (s *snapshots) sampleRoundTrip(r *record, a ack) (sampled bool) {
	if !r.timed || a.heldFor >= wire.MaxAckDelay || a.heldFor > s.Since(r.sentAt) {
		return false
	}
	return s.Sample(r.sentAt.Add(a.heldFor))
}

// confirm takes in that the peer has installed a pending record.
func (s *snapshots) confirm(index int, lane transport.Lane) {
	b := &s.baselines
	b.confirm(index)
	s.resyncDue = 0
	s.missed = false
	s.unanswered = false
	s.progress(lane)
	s.Sink.Converged()
	if len(b.pending) == 0 || b.pending[0].sentAt == 0 {
		s.watch.owedSince = 0
	}
}

func (s *snapshots) progress(lane transport.Lane) {
	now := s.noteProgress(lane)
	s.usedAt = now.at
	s.watch.progressAt = now.at
	// The parts of snapshots that are refused one after another must not hide the stall.
	if !s.unanswered {
		s.watch.excuse(now)
	}
}

// ackTransfer passes a part ack to a message's transfer. It reports whether that
// has made progress, and whether it is over, for better or worse.
func (s *snapshots) ackTransfer(m *outbound, a wire.PartAck) (progress, over bool) {
	if m.transfer.Forgotten(a) {
		s.unanswered = true
		return false, true
	}
	progress = m.transfer.Ack(a)
	if !progress {
		return false, false
	}
	s.progress(m.lane)
	if index, ok := s.baselines.find(m.target); ok && m.transfer.Done() {
		// Only an ack says that it was installed. If none comes, a probe finds it lost.
		s.baselines.pending[index].leftAt = s.Now()
		s.unanswered = true
	}
	return true, m.transfer.Done()
}

// ackReliableParts takes the parts of a message on a reliable lane as progress, for the sake of a slow link.
func (s *snapshots) ackReliableParts(a wire.PartAck) (progress bool) {
	index, ok := s.baselines.find(a.Target)
	if !ok {
		return false
	}
	r := &s.baselines.pending[index]
	arrived := min(a.Leading, r.parts)
	if arrived <= r.partsAcked {
		return false
	}
	r.partsAcked = arrived
	s.progress(transport.Reliable)
	s.unanswered = s.unanswered || arrived == r.parts
	return true
}

func (s *snapshots) handleResync(base uint16) {
	bits := 16
	if s.session.Version > 1 {
		bits = wire.ShortBaseBits
	}
	named := func(r record) bool { return wire.LowBits(r.target^uint64(base), bits) == 0 }
	// A request about any other baseline is from an old epoch, or was overtaken by an ack.
	b := &s.baselines
	if named(b.confirmed) || b.confirmed.snapshot == nil && (named(b.acked) || slices.ContainsFunc(b.pending, named)) {
		s.wantResync(report.MissingBaseline)
	}
}

func (s *snapshots) probe() {
	probe := wire.Probe{Stream: s.id, Stamp: s.Stamp(), Base: s.baselines.confirmed.target}
	s.session.Control.Add(probe.Append(s.session.Control.Scratch(), &s.session.Out))
}

// takeHoldings takes the answer to the probe sent at askedAt. The probe followed what had
// left before it, so whatever of that is not held is lost.
func (s *snapshots) takeHoldings(answer wire.Holdings, askedAt path.Instant, lane transport.Lane) (confirmed, lost bool) {
	b := &s.baselines
	index, pending := b.find(answer.Newest)
	confirmed = pending && b.pending[index].sentAt != 0
	if confirmed {
		s.confirm(index, lane)
	}
	if b.confirmed.snapshot != nil && answer.Base == b.confirmed.target && !answer.HoldsBase {
		s.wantResync(report.MissingBaseline)
	}
	count := 0
	for count < len(b.pending) && b.pending[count].leftAt != 0 && b.pending[count].leftAt < askedAt {
		count++
	}
	b.remove(0, count)
	s.missed = s.missed || count > 0
	return confirmed, count > 0
}

// runWatch ends the connection if the stream has stalled, and reports whether Limits.PendingAge has
// passed. queued says that the stream is only waiting its turn behind others on its lane.
func (s *snapshots) runWatch(queued bool, ages bool) (overdue bool) {
	var shared moment
	if queued && !s.unanswered {
		shared = s.laneProgress[s.FastLane()]
	}
	s.watch.excuse(shared)
	if stalled := s.watch.runStallTimer(s.common); stalled {
		s.Sink.Fail(fmt.Errorf("%w: nothing of stream %d was installed for Limits.Stall (%v)", report.ErrStalled, s.id, s.Limits.Stall))
		return false
	}
	if !ages {
		return false
	}
	return s.Run(path.TimerPendingAge, max(s.watch.progressAt, shared.at).Add(s.pendingAge()))
}

// queuedOnReliableLane reports whether the lack of acks may be that of a long queue.
func (s *snapshots) queuedOnReliableLane() bool {
	return s.FastLane() == transport.Reliable && !s.missed
}

// behindOthers reports whether that queue has moved since the stream's last probe, which is then still in it.
func (s *snapshots) behindOthers() bool {
	return s.queuedOnReliableLane() && s.watch.askedAt > s.watch.progressAt && s.laneProgress[transport.Reliable].at >= s.watch.askedAt
}

// noteOverdue counts a passed bound. A resync helps only a peer that can be reached. For a
// silent one the baseline is kept, so that the stream goes on with a delta when the link returns.
func (s *snapshots) noteOverdue(reason report.Reason) {
	s.Counters.Overdue++
	s.watch.progressAt = s.Now()
	s.Poke()
	if !s.session.Silent() {
		s.wantResync(reason)
	}
}

// idle reports whether the stream has had nothing to do for a while.
func (s *snapshots) idle() bool {
	return !s.coder.running && len(s.baselines.pending) == 0 && s.Since(s.usedAt) >= env.IdleAfter
}
