package tunnel

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

const (
	// maxHeld bounds the messages that wait for earlier ones. Each counts as its length plus heldCost.
	maxHeld  = 2 << 20
	heldCost = 256
)

// Unpacker is the receiving end of one direction. It restores the order of each
// channel, which streams do not keep among themselves. It is for one goroutine
// at a time.
type Unpacker struct {
	terms    Terms
	channels map[uint8]*receiveOrder
	// newest is the tick of each rule's newest snapshot.
	newest [MaxRules]uint32
	held   int
	ready  []Message
	stats  Stats
}

// Stats counts what an Unpacker could not put in its place.
type Stats struct {
	// Late counts messages that were dropped because a later one had been passed on.
	Late uint64
	// Overflowed counts messages that stopped waiting because too much was held.
	// Reliable ones were passed on, and the others dropped.
	Overflowed uint64
}

type receiveOrder struct {
	// arrived counts the messages that came on Every streams.
	arrived uint64
	passed  position
	// waiting is sorted by position.
	waiting []waiter
}

type waiter struct {
	header
	data []byte
}

// NewUnpacker returns an Unpacker.
func NewUnpacker(terms Terms) *Unpacker {
	return &Unpacker{terms: terms, channels: map[uint8]*receiveOrder{}}
}

// Stats returns the counters.
func (u *Unpacker) Stats() Stats { return u.stats }

// Unpack takes a message of any stream but [ControlStream], and returns those
// that the game may have now. They are valid until the next call or until
// in.Bytes changes. After an error nothing has changed.
func (u *Unpacker) Unpack(in deltamw.Message) ([]Message, error) {
	u.reset()
	if !u.terms.Headers {
		u.ready = append(u.ready, Message{Delivery: u.terms.delivery(Message{}), Data: in.Bytes})
		return u.ready, nil
	}
	var w waiter
	var err error
	w.data, err = w.parse(in.Bytes, in.Delivery)
	if err != nil {
		return nil, fmt.Errorf("stream %d: %w", in.Stream, err)
	}
	order := u.channels[w.channel]
	if order == nil {
		order = new(receiveOrder)
		u.channels[w.channel] = order
	}
	if rule, ok := RuleOf(in.Stream); ok {
		u.newest[rule] = in.Tick
	}
	if in.Delivery == deltamw.Every {
		order.arrived++
		w.at = position{every: order.arrived}
	}
	u.admit(order, w)
	for len(order.waiting) > 0 && u.due(order, &order.waiting[0]) {
		u.pass(order, u.pop(order))
	}
	for u.held > maxHeld && len(order.waiting) > 0 {
		u.stats.Overflowed++
		u.force(order)
	}
	return u.ready, nil
}

// Drain returns what still waits, in order, for when nothing more will come.
func (u *Unpacker) Drain() []Message {
	u.reset()
	for _, channel := range slices.Sorted(maps.Keys(u.channels)) {
		for order := u.channels[channel]; len(order.waiting) > 0; {
			u.force(order)
		}
	}
	return u.ready
}

func (u *Unpacker) reset() {
	clear(u.ready)
	u.ready = u.ready[:0]
}

func (u *Unpacker) admit(order *receiveOrder, w waiter) {
	switch {
	case w.delivery == wire.Unsequenced:
		u.ready = append(u.ready, w.message())
	case w.at.compare(order.passed) <= 0:
		u.stats.Late++
	case len(order.waiting) == 0 && u.due(order, &w):
		u.pass(order, w)
	default:
		w.data = bytes.Clone(w.data)
		i, _ := slices.BinarySearchFunc(order.waiting, w.at, func(other waiter, at position) int { return other.at.compare(at) })
		order.waiting = slices.Insert(order.waiting, i, w)
		u.held += len(w.data) + heldCost
	}
}

// due reports whether all that was reliable before a message has arrived.
func (u *Unpacker) due(order *receiveOrder, w *waiter) bool {
	return w.at.every <= order.arrived &&
		!slices.ContainsFunc(w.needs, func(n need) bool { return int32(u.newest[n.rule]-n.tick) < 0 })
}

func (u *Unpacker) pop(order *receiveOrder) waiter {
	w := order.waiting[0]
	order.waiting[0] = waiter{}
	order.waiting = order.waiting[1:]
	u.held -= len(w.data) + heldCost
	return w
}

func (u *Unpacker) pass(order *receiveOrder, w waiter) {
	order.passed = w.at
	u.ready = append(u.ready, w.message())
}

// force ends the wait of a channel's first message. It gives up on a missing
// snapshot, but lets nothing overtake a message of an Every stream.
func (u *Unpacker) force(order *receiveOrder) {
	if w := u.pop(order); w.delivery == wire.Reliable && w.at.every <= order.arrived {
		u.pass(order, w)
	}
}

func (w *waiter) message() Message {
	return Message{Channel: w.channel, Delivery: w.delivery, Data: w.data}
}
