package send

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// maxTransfers bounds the large datagrams of one stream that are under repair at once.
const maxTransfers = 8

// unrepeated is a stream that never sends a snapshot again by itself. Its acks only move the baseline.
type unrepeated struct{ snapshots }

func (u *unrepeated) makeRoom(state *store.Bytes) (made bool) {
	return u.MakeRoom(func() int { return u.Account.Cost(state) })
}

func (u *unrepeated) resync(reason report.Reason) { u.endEpoch(reason) }

func (u *unrepeated) shedIdle() bool {
	if u.baselines.confirmed.snapshot == nil || !u.idle() {
		return false
	}
	u.endEpoch(report.Memory)
	return true
}

func (u *unrepeated) takeAck(a ack, lane transport.Lane) {
	b := &u.baselines
	if index, ok := b.find(a.target); ok {
		u.sampleRoundTrip(&b.pending[index], a)
		u.confirm(index, lane)
		return
	}
	// A snapshot that is no candidate has arrived, and the candidates before it have not.
	passed := 0
	for passed < len(b.pending) && b.pending[passed].target < a.target && b.pending[passed].leftAt != 0 {
		passed++
	}
	if passed > 0 {
		b.remove(0, passed)
		u.noteAcked(lane)
	}
}

// runRecovery carries out resyncs, and reports whether the peer owes an ack.
func (u *unrepeated) runRecovery() (owed bool) {
	if reason := u.runResyncTimer(); reason != 0 {
		u.endEpoch(reason)
	}
	if len(u.baselines.pending) == 0 {
		u.watch.owedSince = 0
	}
	return u.watch.owedSince != 0
}

// arrival is a stream of datagrams. Each is sent once, but for the parts of a large one.
type arrival struct {
	unrepeated
	queue *datagramQueue
	// leaving holds the messages that have not left whole, or are being repaired.
	leaving []*outbound
}

func (a *arrival) open(first uint64, cause report.Reason) {
	a.abandonLeaving()
	a.start(first, cause)
}

func (a *arrival) free() {
	a.abandonLeaving()
	a.baselines.forget()
}

func (a *arrival) abandonLeaving() {
	for len(a.leaving) > 0 {
		a.abandon(0)
	}
}

func (a *arrival) abandon(i int) {
	a.withdraw(a.leaving[i])
	a.leaving = slices.Delete(a.leaving, i, i+1)
}

func (a *arrival) accept(sub Submission) { a.queue.push(a, sub) }

func (a *arrival) flushed() (bool, error) { return true, nil }

func (a *arrival) reattach() {
	a.abandonLeaving()
	if a.baselines.epoch != 0 {
		a.watch.progressAt = a.Now()
		a.probe()
	}
}

// holdsUp reports whether a datagram waits only for room in a packet.
func (a *arrival) holdsUp() bool {
	return slices.ContainsFunc(a.leaving, func(m *outbound) bool { return m.transfer == nil && m.lane == a.FastLane() })
}

// launch codes a datagram that has reached the front of the queue.
func (a *arrival) launch(sub Submission) {
	m, err := a.encode(draft{Submission: sub, base: a.baselines.confirmed, keeping: recordIfKept, lane: a.FastLane()})
	if err != nil {
		a.Sink.Drop(a.id, report.ReasonOf(err), err)
		return
	}
	m.cut(false, false)
	if m.transfer != nil && len(a.leaving) >= maxTransfers {
		// The older ones are further along, so giving up one of those could starve them all.
		a.withdraw(m)
		a.Drop(a.id, report.QueueFull)
		return
	}
	a.leaving = append(a.leaving, m)
}

func (a *arrival) pack(lane transport.Lane, p *wire.Packer) {
	for i := 0; i < len(a.leaving); i++ {
		m := a.leaving[i]
		if m.lane != lane {
			continue
		}
		if result := a.packMessage(m, p); result == packedLast {
			a.abandon(i)
			i--
		}
	}
}

func (a *arrival) handleAck(ack ack) { a.takeAck(ack, a.FastLane()) }

func (a *arrival) handlePartAck(ack wire.PartAck) {
	i := slices.IndexFunc(a.leaving, func(m *outbound) bool { return m.target == ack.Target && m.transfer != nil })
	if i < 0 {
		a.ackReliableParts(ack)
		return
	}
	progress, over := a.ackTransfer(a.leaving[i], ack)
	if progress {
		// Those that wait their turn behind it are not stuck either.
		for _, waiting := range a.leaving[i:] {
			waiting.heardAt = a.Now()
		}
	}
	if over {
		a.abandon(i)
	}
}

func (a *arrival) handleHoldings(answer wire.Holdings, askedAt path.Instant) {
	a.takeHoldings(answer, askedAt, a.FastLane())
}

func (a *arrival) runTimers() {
	for i := len(a.leaving) - 1; i >= 0; i-- {
		m := a.leaving[i]
		if m.transfer == nil {
			continue
		}
		if stuck := a.Run(path.TimerPendingAge, m.heardAt.Add(a.pendingAge())); stuck {
			a.abandon(i)
			a.Drop(a.id, report.PendingAge)
		}
	}
	if owed := a.runRecovery(); !owed {
		return
	}
	if due := a.watch.runProbeTimer(a.common, a.session.AckDelay(), a.behindOthers()); due {
		a.probe()
	}
	if overdue := a.runWatch(a.queuedOnReliableLane(), true); overdue {
		a.noteOverdue(report.PendingAge)
	}
}
