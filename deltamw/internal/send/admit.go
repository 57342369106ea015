package send

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// Submission is a state or message that the game handed over.
type Submission struct {
	State *store.Bytes
	Tick  uint32
	// Share is set if a Room gave the same state to others.
	Share *Share

	// order is that of [wire.Identity].
	order uint64
}

// QueueHasRoom reports whether Limits.QueueBytes allows one more Every message.
func (s *Sender) QueueHasRoom(size int) bool {
	return terms.FitsQueue(s.outbox.cost, size, s.common.Limits.QueueBytes)
}

// Admit makes the checks that need no copy of the state.
func (s *Sender) Admit(id uint16, delivery uint8, size int) error {
	place := len(s.streams)
	if each := s.find(id); each != nil {
		place = each.base().place
		if opened := each.base().delivery; opened != delivery {
			return fmt.Errorf("stream %d is %s, not %s: %w", id, wire.DeliveryName(opened), wire.DeliveryName(delivery), report.ErrDelivery)
		}
		if e, ok := each.(*every); ok && e.broken {
			return e.brokenError()
		}
	}
	if delivery == wire.Every && s.common.Lanes.Reliable == 0 {
		return fmt.Errorf("stream %d: Send needs a reliable lane: %w", id, transport.ErrNoLane)
	}
	err := s.checkLimits(id, delivery, place, size)
	if err != nil {
		s.common.Counters.Rejected++
	}
	return err
}

func (s *Sender) checkLimits(id uint16, delivery uint8, place, size int) error {
	if err := s.common.checkSize(id, size); err != nil {
		return err
	}
	if err := s.common.checkPlace(id, place); err != nil {
		return err
	}
	switch {
	case delivery == wire.Every && !s.QueueHasRoom(size):
		return fmt.Errorf("stream %d: %d bytes wait for the peer, Limits.QueueBytes is %d: %w",
			id, s.outbox.cost, s.common.Limits.QueueBytes, report.ErrQueueFull)
	case delivery == wire.Arrival && size > wire.MaxInput && slices.Contains(s.options.Redundant, id):
		return fmt.Errorf("stream %d: %d bytes, a stream in Config.Redundant takes %d: %w", id, size, wire.MaxInput, report.ErrTooLarge)
	}
	return nil
}

// Accept takes in what Admit has passed, and adds a reference to its state.
func (s *Sender) Accept(id uint16, delivery uint8, sub Submission) error {
	each := s.find(id)
	isNew := each == nil
	if isNew {
		each = s.newStream(id, delivery)
	}
	if err := sub.Share.check(each.base().checker, sub.State); err != nil {
		return fmt.Errorf("stream %d: %w", id, err)
	}
	// Queues that filled the pool would leave no room to receive, and two such ends would wait for each other.
	if delivery == wire.Every && s.HasEveryMessages() && s.common.Account.CrowdsPool(sub.State.Size()) {
		s.common.Counters.Rejected++
		s.Hurry()
		return fmt.Errorf("%w: stream %d: the rest of Config.Pool is kept for receiving: %w", report.ErrQueueFull, id, report.ErrMemory)
	}
	if made := each.makeRoom(sub.State); !made {
		return s.refuseForMemory(id, delivery, len(sub.State.B))
	}
	if isNew {
		s.add(each)
	}
	if delivery == wire.Latest && slices.Contains(s.options.AfterSends, id) {
		sub.order = s.outbox.given()
	}
	each.base().closed = false
	each.accept(sub)
	s.common.Counters.Published++
	s.common.Counters.PublishedBytes += uint64(len(sub.State.B))
	s.common.Poke()
	return nil
}

func (s *Sender) refuseForMemory(id uint16, delivery uint8, size int) error {
	s.common.Counters.Rejected++
	err := s.common.NoRoom(id, size)
	if s.HasEveryMessages() {
		s.Hurry()
	}
	if delivery == wire.Every && s.HasEveryMessages() {
		// Room comes as the queue drains, so callers may wait as for a full one.
		return fmt.Errorf("%w: %w", report.ErrQueueFull, err)
	}
	return err
}

func (s *Sender) newStream(id uint16, delivery uint8) stream {
	base := snapshots{
		common: &s.common, id: id, delivery: delivery, place: len(s.streams),
		checker: s.options.Catalog.Checker(id), baselines: baselines{common: &s.common},
	}
	switch {
	case delivery == wire.Latest:
		return &latest{snapshots: base, mayChain: s.options.Chained}
	case delivery == wire.Every:
		return &every{unrepeated: unrepeated{base}, outbox: &s.outbox}
	case slices.Contains(s.options.Redundant, id):
		return &inputs{arrival: arrival{unrepeated: unrepeated{base}, queue: &s.datagrams}}
	}
	return &arrival{unrepeated: unrepeated{base}, queue: &s.datagrams}
}

func (s *Sender) add(each stream) {
	base := each.base()
	s.streams = append(s.streams, each)
	s.byID[base.id] = each
	if s.common.session == nil {
		return
	}
	each.open(max(s.common.session.FirstNumber(), s.closures.bound), report.Join)
	base.waitsForClosure = s.closures.mustPrecede(base.id, len(s.streams))
}
