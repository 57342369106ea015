package send

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// memoBudget bounds the memos of a connection's candidates, beyond one for each stream. A
// memo may be hundreds of times the size of its state, so with many streams of small
// states only some snapshots become candidates, and baselines are a little older.
const memoBudget = 768 << 10

// maxDepartures is how often a repeat gives a record a new lease. A receiver of version 1 that has
// installed a snapshot and then shed it cannot ack it, so only a probe that finds it lost ends the repeats.
const maxDepartures = 4

// record is a snapshot that was sent. It is a candidate for the baseline as long as it has its snapshot.
type record struct {
	target   uint64
	tick     uint32
	snapshot *store.Snapshot
	// size is the length of its message.
	size int
	// sentAt is when that began to leave, and leftAt when it had last left whole.
	sentAt, leftAt path.Instant
	// departures counts the times that it has left whole.
	departures int
	// timed says that its ack measures the round trip.
	timed bool
	// inFlight is how many records were pending with it.
	inFlight int
	// parts is the number of its parts, and partsAcked how many have arrived on a reliable lane.
	parts, partsAcked int
}

// baselines is one stream's numbering, and the snapshots that its deltas can be coded against.
// The confirmed baseline moves only on an ack from the peer's application.
type baselines struct {
	common *common
	// next is the next target number. epoch is the one that opened the epoch, or zero if next will.
	next, epoch uint64
	// confirmed is the newest candidate that was acked, and acked the newest record of any kind.
	confirmed, acked record
	// pending has the records that are not acked, oldest first.
	pending      []record
	pendingBytes int
	candidates   int
}

// established reports whether the opening of the epoch was acked.
func (b *baselines) established() bool { return b.acked.target != 0 }

func (b *baselines) find(target uint64) (index int, ok bool) {
	if last := len(b.pending) - 1; last >= 0 && b.pending[last].target == target {
		return last, true
	}
	index = slices.IndexFunc(b.pending, func(r record) bool { return r.target == target })
	return index, index >= 0
}

// expand returns the number that a short ack means.
func (b *baselines) expand(low uint64) uint64 {
	for i := range b.pending {
		if wire.LowBits(b.pending[i].target, wire.AckBits) == low {
			return b.pending[i].target
		}
	}
	return wire.Expand(low, wire.AckBits, b.next)
}

// newest returns the last record that is not known to be lost.
func (b *baselines) newest() *record {
	if len(b.pending) > 0 {
		return &b.pending[len(b.pending)-1]
	}
	if b.confirmed.target == b.acked.target {
		return &b.confirmed
	}
	return &b.acked
}

// hasRoomForRecord reports whether a state of some size may become one of at most so many pending records. One always may.
func (b *baselines) hasRoomForRecord(size, most int) bool {
	return len(b.pending) == 0 || len(b.pending) < most && size+wire.MaxHead <= b.common.Limits.PendingBytes-b.pendingBytes
}

// hasRoomForCandidate reports whether one more candidate of some size fits. One always does.
// The peer stores what we keep, so all stay within a third of the smaller memory, and
// within half of what the confirmed baselines and the queues leave.
func (b *baselines) hasRoomForCandidate(size int) bool {
	c := b.common
	return b.candidates == 0 || c.candidateMemory+size <= min(c.session.Memory/3, c.Account.Free())
}

// worthKeeping reports whether a snapshot that need not become a candidate should.
func (b *baselines) worthKeeping(snapshot *store.Snapshot) bool {
	c := b.common
	switch {
	case b.candidates == 0:
		return true
	case !b.hasRoomForCandidate(snapshot.Size()):
		return false
	case snapshot.MemoSize() <= snapshot.State.Size():
		return true
	}
	oldest := b.pending[0].sentAt
	overdue := oldest != 0 && c.Since(oldest) > 2*c.RTT.Timeout()+c.session.AckDelay()
	return !overdue && c.candidateMemos+snapshot.MemoSize() <= memoBudget
}

// add makes a record pending, and adds a reference to its snapshot if it has one.
func (b *baselines) add(r record) {
	if r.snapshot != nil {
		b.common.Account.RetainSnapshot(r.snapshot)
		b.countCandidate(r.snapshot, 1)
	}
	r.inFlight = len(b.pending) + 1
	b.pending = append(b.pending, r)
	b.pendingBytes += r.size
	if len(b.pending) == 2 {
		b.common.pipelining++
	}
}

func (b *baselines) countCandidate(snapshot *store.Snapshot, sign int) {
	b.candidates += sign
	b.common.candidateMemory += sign * snapshot.Size()
	b.common.candidateMemos += sign * snapshot.MemoSize()
}

// demote makes a pending record one that can be acked, but can no longer become the baseline.
func (b *baselines) demote(r *record) {
	if r.snapshot != nil {
		b.countCandidate(r.snapshot, -1)
		b.common.Account.ReleaseSnapshot(r.snapshot)
		r.snapshot = nil
	}
}

// remove forgets the pending records from one index up to another.
func (b *baselines) remove(from, to int) {
	for i := from; i < to; i++ {
		b.demote(&b.pending[i])
		b.pendingBytes -= b.pending[i].size
	}
	if len(b.pending) > 1 && len(b.pending)-(to-from) <= 1 {
		b.common.pipelining--
	}
	b.pending = slices.Delete(b.pending, from, to)
}

// confirm takes the ack of a pending record, and forgets those before it.
func (b *baselines) confirm(index int) {
	r := &b.pending[index]
	if r.snapshot != nil {
		b.dropConfirmed()
		b.countCandidate(r.snapshot, -1)
		b.confirmed = *r
		r.snapshot = nil
	}
	b.acked = *r
	b.remove(0, index+1)
}

// dropConfirmed frees the baseline. The next ack of a candidate makes another.
func (b *baselines) dropConfirmed() {
	b.common.Account.ReleaseSnapshot(b.confirmed.snapshot)
	b.confirmed.snapshot = nil
}

// keepOnlyNewest frees every snapshot but that of the last record, which is all that a chain needs.
func (b *baselines) keepOnlyNewest() {
	b.dropConfirmed()
	for i := len(b.pending) - 2; i >= 0 && b.candidates > 1; i-- {
		b.demote(&b.pending[i])
	}
}

// shedSpareCandidate frees the oldest candidate but one, and reports whether there was any.
func (b *baselines) shedSpareCandidate() bool {
	if b.candidates < 2 {
		return false
	}
	isCandidate := func(r record) bool { return r.snapshot != nil }
	later := b.pending[slices.IndexFunc(b.pending, isCandidate)+1:]
	b.demote(&later[slices.IndexFunc(later, isCandidate)])
	return true
}

// forget frees everything. The next snapshot opens an epoch.
func (b *baselines) forget() {
	b.remove(0, len(b.pending))
	b.dropConfirmed()
	b.confirmed = record{}
	b.acked = record{}
	b.epoch = 0
}
