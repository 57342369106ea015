package send

import (
	"errors"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// A chain needs no snapshot for its records, so it may have this many times Limits.PendingRecords.
	chainFactor = 4
	// memoryRetry is how soon a message that found no memory is tried again.
	memoryRetry = 20 * time.Millisecond
)

// latest is a stream of complete states. It sends the newest one, as often as the link
// carries it without a backlog, and until it is acked.
type latest struct {
	snapshots
	// mayChain is Config.Chained.
	mayChain bool

	newest Submission
	// unsent says that the newest state has no message, or that its message was lost.
	unsent bool
	// target is the number under which the newest state was last coded, or zero.
	target uint64
	// dropped is the error for which the newest state was given up, or nil.
	dropped error

	// leaving is the message that has not left whole, or is being repaired. left is the last
	// message that has left whole, which a retry sends again as it is. Either may be nil.
	leaving, left *outbound
	sentAt        path.Instant
	retries       int
	// paused marks a stream that sends only probes, until one is answered.
	paused bool
	// shortSince is when the newest state first found no memory, or zero.
	shortSince path.Instant

	// ackLag is the longest that the peer has lately held back the ack of a snapshot.
	ackLag time.Duration

	allowance path.Allowance
	bursts    burstPolicy
}

func (l *latest) open(first uint64, cause report.Reason) {
	l.cancelMessages()
	l.start(first, cause)
	l.ackLag = l.session.AckDelay()
	l.paused = false
	l.retries = 0
	l.unsent = l.newest.State != nil
}

func (l *latest) free() {
	l.turns.leave(l)
	l.cancelMessages()
	l.baselines.forget()
	l.Account.Release(l.newest.State)
	l.newest = Submission{}
	l.unsent = false
	l.paused = false
	l.dropped = nil
}

func (l *latest) resync(reason report.Reason) {
	if l.baselines.epoch == 0 {
		return
	}
	l.unsent = l.unsent || l.newest.State != nil && l.target > l.baselines.acked.target
	l.cancelMessages()
	l.retries = 0
	l.endEpoch(reason)
}

// cancelMessages drops the messages, whose records the caller sees to.
func (l *latest) cancelMessages() {
	l.leaving.release()
	l.leaving = nil
	l.forgetLeft()
}

func (l *latest) forgetLeft() {
	l.left.release()
	l.left = nil
}

// abandonLeaving gives up the message on its way out. The state will be coded again.
func (l *latest) abandonLeaving() {
	if l.leaving == nil {
		return
	}
	if unrecorded := l.withdraw(l.leaving); unrecorded {
		l.unsent = l.newest.State != nil
	}
	l.leaving = nil
}

func (l *latest) makeRoom(state *store.Bytes) (made bool) {
	made = l.findRoom(state)
	if made {
		l.turns.leave(l)
	} else if l.newest.State != nil {
		l.turns.join(l, state.Size(), l.Now())
	}
	return made
}

func (l *latest) findRoom(state *store.Bytes) (made bool) {
	need := func() int { return l.Account.Cost(state) - l.Account.Refund(l.newest.State) }
	if promised := l.turns.promisedBefore(l, state.Size(), l.Now()); promised > 0 && need() > 0 && need()+promised > l.Account.Free() {
		return false
	}
	made = l.MakeRoom(need)
	b := &l.baselines
	if made || l.coder.running || b.confirmed.snapshot == nil || need()-b.confirmed.snapshot.Size() > l.Account.Free() {
		return made
	}
	switch {
	case b.candidates > 0:
		// Unless the candidate is lost, it replaces the baseline before that is needed again.
		b.dropConfirmed()
	case l.idle():
		l.resync(report.Memory)
	}
	return l.MakeRoom(need)
}

func (l *latest) accept(sub Submission) {
	// A chain has freed every snapshot before its last one, so the last one cannot be withdrawn.
	withdrawn := l.leaving != nil && !l.leaving.begun && !l.chains()
	if withdrawn {
		l.abandonLeaving()
	}
	if withdrawn || l.unsent && l.target == 0 && !l.coder.running {
		l.Drop(l.id, report.Superseded)
	}
	l.Account.Release(l.newest.State)
	l.Account.Retain(sub.State)
	l.newest = sub
	l.unsent = true
	l.target = 0
	l.dropped = nil
}

func (l *latest) flushed() (bool, error) {
	return !l.unsent && len(l.baselines.pending) == 0, l.dropped
}

// chains reports whether the next delta names the last snapshot that left.
func (l *latest) chains() bool {
	return l.mayChain && l.session.Version > 1 && l.FastLane() == transport.Reliable && l.baselines.established()
}

// nextBase returns the record that the next snapshot would be coded against.
func (l *latest) nextBase() *record {
	if newest := l.baselines.newest(); l.chains() && (newest.snapshot != nil || l.baselines.confirmed.snapshot == nil) {
		return newest
	}
	return &l.baselines.confirmed
}

func (l *latest) maxRecords() int {
	if l.chains() {
		return chainFactor * l.session.Records
	}
	return l.session.Records
}

// hasRoom reports whether the newest state may become one more pending record.
func (l *latest) hasRoom() bool {
	b := &l.baselines
	if !b.hasRoomForRecord(len(l.newest.State.B), l.maxRecords()) {
		return false
	}
	// A receiver of version 1 stores every snapshot of a Latest stream.
	return l.session.Version > 1 || len(b.pending) == 0 ||
		b.hasRoomForCandidate(max(l.newest.State.Size(), b.newest().snapshot.Size()))
}

// canCode reports whether there is something to code the newest state against, or it is to go in full.
func (l *latest) canCode() bool {
	if l.nextBase().snapshot != nil {
		return true
	}
	// The receiver holds all parts until a snapshot is whole, so only so many joins go at once.
	size := len(l.newest.State.B)
	fits := l.cutBytes == 0 || size <= maxLightBytes || l.cutBytes+size <= l.session.Memory/3
	return fits && !l.baselines.established()
}

// startAt returns when the newest state may start to leave, or Never if that waits for an ack.
func (l *latest) startAt() path.Instant {
	b := &l.baselines
	switch {
	case !l.canCode():
		return path.Never
	case len(b.pending) == 0 && l.retries == 0:
		return 0
	case len(b.pending) == 0:
		return l.retryAt()
	case !b.established() || !l.allowance.Permits(len(b.pending)) || !l.hasRoom():
		return path.Never
	}
	// Snapshots are spaced by half of the time that acks are overdue, so on a dead link the gaps grow without end.
	expected := l.RTT.Base() + l.RTT.Jitter() + path.QueueSlack + l.expectedAckLag()
	gap := (l.sentAt.Sub(b.pending[0].sentAt) - expected) / 2
	if most := l.maxRecords(); 2*len(b.pending) >= most {
		// Spread the records over the round trip, or they would go in a burst and then a pause.
		gap = max(gap, l.RTT.Base()/time.Duration(most))
	}
	return l.sentAt.Add(gap)
}

// expectedAckLag returns how long the peer is likely to hold back an ack. Those of a
// chain are prompt only while it is hurried, which says nothing of the next.
func (l *latest) expectedAckLag() time.Duration {
	if l.chains() {
		return l.session.AckDelay()
	}
	return min(l.ackLag, l.session.AckDelay())
}

// retryAt backs off only from the second retry on, since two losses in a row are often chance.
func (l *latest) retryAt() path.Instant {
	return l.sentAt.Add(l.RTT.Backoff(max(l.retries-1, 0)) + l.ackDelay())
}

// ackDelay returns how long the peer may hold back the next ack. It acks the opening of an epoch at once.
func (l *latest) ackDelay() time.Duration {
	if !l.baselines.established() {
		return 0
	}
	return l.session.AckDelay()
}

// advance starts the next message, if it is time for one.
func (l *latest) advance() {
	if l.paused || l.leaving != nil {
		return
	}
	if l.unsent {
		l.noteThrottled(l.baselines.established() && !l.hasRoom())
		at := l.startAt()
		if at <= l.Now() {
			l.startNewest()
			return
		}
		l.Arm(path.TimerPace, at)
	}
	if l.left == nil || l.left.lane != transport.Unreliable {
		return
	}
	if due := l.Run(path.TimerRetry, l.retryAt()); !due {
		return
	}
	l.retries++
	l.sentAt = l.Now()
	if l.unsent && l.canCode() && l.hasRoom() {
		l.startNewest()
		return
	}
	l.Counters.Retries++
	l.leaving = l.left
	l.left = nil
}

func (l *latest) startNewest() {
	chains := l.chains()
	d := draft{Submission: l.newest, base: *l.nextBase(), keeping: recordAlways, lane: l.FastLane()}
	if l.session.Version == 1 {
		d.order = 0
	}
	if l.session.Version == 1 || chains || d.base.snapshot == nil {
		d.keeping = keepAlways
	}
	l.forgetLeft()
	repeat := l.target != 0

	// The game may publish again while the codec runs.
	l.Account.Retain(d.State)
	defer l.Account.Release(d.State)
	m, err := l.encode(d)
	stillNewest := l.newest.State == d.State
	if err != nil {
		if stillNewest {
			l.failNewest(err)
		}
		return
	}
	l.shortSince = 0
	l.leaving = m
	if stillNewest {
		l.unsent = false
		l.target = m.target
	}
	if repeat {
		l.Counters.Retries++
	}
	if chains {
		l.baselines.keepOnlyNewest()
	}
	m.cut(d.base.snapshot != nil && l.bursts.allowed(l.Now()), l.retries > 1)
	if m.bulky() && m.transfer == nil {
		if first := l.bursts.noteBurst(l.Now()); first {
			l.allowance.StartSlowly()
		}
	}
	if pending := len(l.baselines.pending); !l.allowance.Permits(pending) || 4*pending >= 3*l.maxRecords() {
		l.askForHurry()
	}
}

// failNewest deals with a state that could not be coded. A lack of memory may pass, as queues drain.
func (l *latest) failNewest(err error) {
	if l.shortSince == 0 {
		l.shortSince = l.Now()
	}
	if errors.Is(err, report.ErrMemory) && l.Since(l.shortSince) < l.pendingAge() {
		l.Arm(path.TimerMemory, l.Now().Add(memoryRetry))
		return
	}
	l.Sink.Drop(l.id, report.ReasonOf(err), err)
	l.Account.Release(l.newest.State)
	l.newest = Submission{}
	l.unsent = false
	l.dropped = err
	l.flushChanged = true
	l.shortSince = 0
	if len(l.baselines.pending) == 0 {
		l.watch.owedSince = 0
	}
}

func (l *latest) pack(lane transport.Lane, p *wire.Packer) {
	if lane == l.FastLane() {
		l.advance()
	}
	m := l.leaving
	if l.paused || m == nil || m.lane != lane {
		return
	}
	result := l.packMessage(m, p)
	if result != packedNothing {
		l.sentAt = l.Now()
	}
	if result == packedLast {
		l.leaving = nil
		l.left = m
	}
	if result == packedLast && lane == transport.Reliable {
		l.forgetLeft()
	}
}

// Progress is deltamw.Progress, which documents the fields.
type Progress struct {
	Confirmed     bool
	ConfirmedTick uint32
	SentTick      uint32
	SentBytes     int
}

func (l *latest) progressSoFar() Progress {
	if l.session == nil {
		return Progress{}
	}
	b := &l.baselines
	progress := Progress{Confirmed: b.established(), ConfirmedTick: b.confirmed.tick, SentTick: b.newest().tick, SentBytes: b.newest().size}
	if b.confirmed.snapshot == nil {
		progress.ConfirmedTick = b.acked.tick
	}
	return progress
}
