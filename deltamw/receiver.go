package deltamw

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// seenSpan is how far behind the newest a datagram can be told from a duplicate.
const seenSpan = 1024

// baseline is a snapshot that the receiver stores for deltas to come.
type baseline struct {
	target   uint64
	tick     uint32
	snapshot *store.Snapshot
	// until is when it goes, once the sender has moved past it.
	until link.Time
}

// receiver is the receiving end of one stream. Only verified snapshots change it.
type receiver struct {
	id       StreamID
	delivery Delivery

	// current is the newest target installed.
	epoch, current uint64
	// held is in the order of the targets, which are all of this epoch.
	held []baseline
	// history is the memory of their snapshots.
	history int
	// seen has bit target%seenSpan set for the recent targets that were installed.
	seen [seenSpan / 64]uint64

	ackDue  bool
	askedAt link.Time
	// slot is the place in the inbox of a Latest stream's newest snapshot.
	slot uint64
}

// newest returns the target to ack, or zero.
func (r *receiver) newest() uint64 {
	if len(r.held) == 0 {
		return 0
	}
	return r.held[len(r.held)-1].target
}

func (r *receiver) holds(target uint64) bool {
	return slices.ContainsFunc(r.held, func(b baseline) bool { return b.target == target })
}

// rebase completes a delta's numbers, and returns its baseline if that is held.
func (r *receiver) rebase(s *wire.Snapshot) *store.Snapshot {
	for _, b := range slices.Backward(r.held) {
		if uint16(b.target) == uint16(s.Base) {
			s.Rebase(b.target, r.epoch, b.tick)
			return b.snapshot
		}
	}
	s.Rebase(wire.Expand(uint16(s.Base), r.current), r.epoch, 0)
	return nil
}

// unwanted returns why a target is of no use, or zero if it is.
func (r *receiver) unwanted(target uint64) Reason {
	switch {
	case target < r.epoch:
		return ReasonOldEpoch
	case target > r.current:
		return 0
	case r.current-target >= seenSpan:
		return ReasonStale
	case r.seen[target%seenSpan/64]>>(target%64)&1 != 0:
		return ReasonDuplicate
	case r.delivery != Arrival:
		return ReasonStale
	}
	return 0
}

// advance notes an installed snapshot, and lets go of what the sender has moved past.
func (r *receiver) advance(e *Endpoint, id *wire.Identity) {
	if id.Epoch > r.epoch {
		r.epoch = id.Epoch
		r.forget(len(r.held))
	}
	for n := max(r.current, id.Target-min(id.Target, seenSpan)) + 1; n < id.Target; n++ {
		r.seen[n%seenSpan/64] &^= 1 << (n % 64)
	}
	r.seen[id.Target%seenSpan/64] |= 1 << (id.Target % 64)
	r.current, r.ackDue = max(r.current, id.Target), true

	passed := r.place(id.Base)
	if r.delivery != Arrival {
		r.forget(passed)
		return
	}
	// A late datagram may still name one of them.
	for i := range passed {
		if r.held[i].until == 0 {
			r.held[i].until = e.path.Now + e.limits.WaitingAge
		}
	}
}

// place returns the number of held snapshots before target.
func (r *receiver) place(target uint64) int {
	if i := slices.IndexFunc(r.held, func(b baseline) bool { return b.target >= target }); i >= 0 {
		return i
	}
	return len(r.held)
}

func (r *receiver) keep(e *Endpoint, id *wire.Identity, snapshot *store.Snapshot) {
	r.held = slices.Insert(r.held, r.place(id.Target), baseline{target: id.Target, tick: id.Tick, snapshot: snapshot.Retain()})
	r.history += snapshot.Size()
	// A sender has its baseline and its pending records in play. The rest is for late datagrams.
	r.forget(max(len(r.held)-2*(e.limits.PendingRecords+1), 0))
}

// forget drops the oldest baselines.
func (r *receiver) forget(count int) {
	for _, b := range r.held[:count] {
		r.history -= b.snapshot.Size()
		b.snapshot.Release()
	}
	r.held = slices.Delete(r.held, 0, count)
}

func (r *receiver) expireBaselines(e *Endpoint) {
	if len(r.held) > 0 && r.held[0].until != 0 && e.path.Expired(r.held[0].until) {
		r.forget(1)
	}
}

// forgetIncoming drops all that came from the peer, but for the inbox.
func (e *Endpoint) forgetIncoming() {
	for _, r := range e.receivers.all {
		r.forget(len(r.held))
	}
	e.receivers = streams[*receiver]{}
	e.waiting.clear()
	e.reassembly = reassembly{}
}
