package deltamw

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/transport"
)

// submission is a state or message that the game handed over.
type submission struct {
	state *store.Bytes
	tick  uint32
	// share is set if a Room gave the same state to others.
	share *share
}

func (e *Endpoint) submit(stream StreamID, delivery Delivery, tick uint32, state []byte) error {
	e.mu.Lock()
	defer e.unlock()
	return e.submitCopy(stream, delivery, tick, state)
}

func (e *Endpoint) submitCopy(stream StreamID, delivery Delivery, tick uint32, state []byte) error {
	if err := e.admit(stream, delivery, len(state)); err != nil {
		return err
	}
	stored := store.NewState(state)
	defer stored.Release()
	return e.accept(stream, delivery, submission{state: stored, tick: tick})
}

// admit makes the checks that need no copy of the state.
func (e *Endpoint) admit(stream StreamID, delivery Delivery, size int) error {
	if e.err != nil {
		return e.err
	}
	index := len(e.senders.all)
	if s := e.senders.byID[stream]; s != nil {
		if s.delivery != delivery {
			return fmt.Errorf("stream %d is %v, not %v: %w", stream, s.delivery, delivery, ErrDelivery)
		}
		if s.broken {
			return fmt.Errorf("stream %d has ended: %w", stream, ErrPeerRestarted)
		}
		index = s.index
	}
	if delivery == Every && e.lanes.Reliable == 0 {
		return fmt.Errorf("stream %d: Send needs a reliable lane: %w", stream, transport.ErrNoLane)
	}
	err := e.withinLimits(stream, index, size)
	if err == nil && delivery == Every && !fitsQueue(e.outbox.cost, size, e.limits.QueueBytes) {
		err = fmt.Errorf("stream %d: %d bytes wait for the peer, Limits.QueueBytes is %d: %w",
			stream, e.outbox.cost, e.limits.QueueBytes, ErrQueueFull)
	}
	if err != nil {
		e.stats.Rejected++
	}
	return err
}

// withinLimits checks against this end's limits, and the peer's once they are known.
func (e *Endpoint) withinLimits(stream StreamID, index, size int) error {
	snapshot, count := e.limits.Snapshot, e.limits.Streams
	if s := e.session; s != nil {
		snapshot, count = min(snapshot, s.snapshot), s.streams
	}
	switch {
	case size > snapshot:
		limit := "Limits.Snapshot"
		if snapshot < e.limits.Snapshot {
			limit = "the peer's Limits.Snapshot or Limits.Incoming"
		}
		return fmt.Errorf("stream %d: %d bytes, %s is %d: %w", stream, size, limit, snapshot, ErrTooLarge)
	case index >= count:
		return fmt.Errorf("stream %d: %sLimits.Streams is %d: %w", stream, whose(count, e.limits.Streams), count, ErrTooManyStreams)
	}
	return nil
}

func whose(limit, own int) string {
	if limit < own {
		return "the peer's "
	}
	return ""
}

func fitsQueue(queued, size, limit int) bool { return queued == 0 || size+messageCost <= limit-queued }

// accept takes in what admit has passed, adding a reference to its state.
func (e *Endpoint) accept(stream StreamID, delivery Delivery, sub submission) error {
	s := e.senders.byID[stream]
	if s == nil {
		s = &sender{e: e, id: stream, index: len(e.senders.all), delivery: delivery, checker: e.catalog.checker(stream)}
	}
	if err := sub.share.check(s.checker, sub.state); err != nil {
		return fmt.Errorf("stream %d: %w", stream, err)
	}
	if !e.makeRoom(func() int { return sub.state.Size() - s.newestAlone() }) {
		e.stats.Rejected++
		err := fmt.Errorf("stream %d: no room for %d bytes within Limits.Memory (%d): %w",
			stream, len(sub.state.B), e.limits.Memory, ErrMemory)
		if delivery == Every && e.outbox.queue.Len() > 0 {
			// Room comes as the queue drains, so callers may wait as for a full one.
			err = fmt.Errorf("%w: %w", ErrQueueFull, err)
		}
		return err
	}
	if s.index == len(e.senders.all) {
		e.senders.add(stream, s)
		if e.session != nil {
			s.open(ReasonJoin)
		}
	}
	sub.state.Retain()
	switch delivery {
	case Latest:
		s.replaceNewest(sub)
	case Arrival:
		e.datagrams.push(s, sub)
	case Every:
		e.outbox.push(s, sub.state)
	}
	e.stats.Published++
	e.stats.PublishedBytes += uint64(len(sub.state.B))
	e.path.Poke()
	return nil
}
