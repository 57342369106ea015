package deltamw

import (
	"errors"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
)

// memory returns what counts against Limits.Memory. What a Room shares counts
// in full for each member.
func (e *Endpoint) memory() int {
	total := e.outbox.memory + e.datagrams.memory + e.inbox.memory + e.waiting.memory + e.reassembly.memory()
	if m := e.outbox.current; m != nil {
		total += m.memory
	}
	for _, s := range e.senders.all {
		total += s.history + s.newestAlone()
		for _, m := range s.leaving {
			total += m.memory
		}
		if m := s.latest.last; m != nil {
			total += m.memory
		}
	}
	for _, r := range e.receivers.all {
		total += r.history
		if d := e.inbox.untaken(r); d != nil && r.sharesNewest(d.state) {
			total -= d.state.Size()
		}
	}
	return total
}

func (r *receiver) sharesNewest(state *store.Bytes) bool {
	return len(r.held) > 0 && r.held[len(r.held)-1].snapshot.Holds(state)
}

// historyFits reports whether the senders may keep size more bytes of
// baselines. The peer stores what we keep, so we stay within a third of the
// smaller memory. Another third is for the other direction, and one for queues.
func (e *Endpoint) historyFits(size int) bool {
	for _, s := range e.senders.all {
		size += s.history
	}
	return size <= e.session.memory/3
}

// makeRoom sheds what the protocol can recover from, until need() more bytes
// fit. need is asked again after each step, as shedding may change it.
func (e *Endpoint) makeRoom(need func() int) bool {
	for e.memory()+need() > e.limits.Memory {
		// Shedding in vain would cost a resync and gain nothing.
		if e.unsheddable()+need() > e.limits.Memory || !e.shed() {
			return false
		}
	}
	return true
}

// mayWaitOut reports whether err is a lack of memory that a draining queue will
// cure, and if so asks for another try soon.
func (e *Endpoint) mayWaitOut(err error) bool {
	const retryAfter = 20 * time.Millisecond
	draining := e.inbox.memory+e.datagrams.memory > 0 || e.outbox.sent > e.outbox.taken
	return draining && errors.Is(err, ErrMemory) && !e.path.Reached(e.path.Now+retryAfter)
}

// unsheddable returns the memory of what the game was promised.
func (e *Endpoint) unsheddable() int {
	total := e.outbox.memory + e.datagrams.memory + e.inbox.memory
	for _, s := range e.senders.all {
		total += s.newestAlone()
	}
	return total
}

// shed frees one thing, the cheapest to do without first.
func (e *Endpoint) shed() bool {
	switch {
	case len(e.waiting.deltas) > 0:
		e.waiting.giveUpOldest(e, ReasonMemory)
		return true
	case e.shedBaseline(func(r *receiver) bool { return r.held[0].until != 0 }):
		return true
	case len(e.reassembly.partials) > 0:
		e.reassembly.abandonOldest(e, ReasonMemory)
		return true
	case e.shedBaseline(func(*receiver) bool { return true }):
		return true
	}
	var largest *sender
	for _, s := range e.senders.all {
		if s.history > 0 && (largest == nil || s.history > largest.history) {
			largest = s
		}
	}
	if largest != nil {
		largest.resync(ReasonMemory)
	}
	return largest != nil
}

// shedBaseline drops the oldest baseline of the eligible receiver that holds most.
func (e *Endpoint) shedBaseline(eligible func(*receiver) bool) bool {
	var largest *receiver
	for _, r := range e.receivers.all {
		if len(r.held) > 0 && eligible(r) && (largest == nil || r.history > largest.history) {
			largest = r
		}
	}
	if largest != nil {
		largest.forget(1)
		e.drop(largest.id, ReasonMemory)
	}
	return largest != nil
}
