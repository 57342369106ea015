package deltamw

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// delivered is a message that waits for the game.
type delivered struct {
	Message
	state *store.Bytes
	cost  int
}

// inbox holds installed messages until the game takes them.
type inbox struct {
	queue ring.Queue[delivered]
	// popped counts the messages taken, so that a place in the queue has a lasting number.
	popped uint64
	cost   [Every + 1]int
	memory int

	// arrived and taken count the Every messages of this session.
	arrived, taken uint64
	receiptDue     bool
	// sessionStart is the place of this session's first message.
	sessionStart uint64
	// broken says that Every messages may be missing there, and that a Conn has yet to say so.
	broken bool
}

// hasRoom reports whether a message fits. A sender that keeps to our
// Limits.QueueBytes never fills the queue of Every messages.
func (b *inbox) hasRoom(e *Endpoint, delivery Delivery, size int) bool {
	return delivery == Latest || fitsQueue(b.cost[delivery], size, e.limits.QueueBytes)
}

// untaken returns the snapshot of a Latest stream that the game has not taken, or nil.
func (b *inbox) untaken(r *receiver) *delivered {
	if r.slot <= b.popped {
		return nil
	}
	return b.queue.At(int(r.slot - 1 - b.popped))
}

func (b *inbox) put(e *Endpoint, r *receiver, d delivered) {
	b.cost[d.Delivery] += d.cost
	b.memory += d.state.Size()
	if old := b.untaken(r); old != nil {
		b.discount(old)
		old.state.Release()
		*old = d
		e.drop(r.id, ReasonSuperseded)
		return
	}
	b.queue.Push(d)
	switch d.Delivery {
	case Latest:
		r.slot = b.popped + uint64(b.queue.Len())
	case Every:
		b.arrived++
		b.receiptDue = true
	}
}

func (b *inbox) discount(d *delivered) {
	b.cost[d.Delivery] -= d.cost
	b.memory -= d.state.Size()
}

// take removes the oldest message. The caller releases its state.
func (b *inbox) take(e *Endpoint) (delivered, bool) {
	if b.queue.Len() == 0 {
		return delivered{}, false
	}
	d := b.queue.Pop()
	b.discount(&d)
	if d.Delivery == Every && b.popped >= b.sessionStart {
		b.taken++
		b.receiptDue = true
		e.path.Poke()
	}
	b.popped++
	return d, true
}

func (b *inbox) receipt(stamp uint64) wire.Receipt {
	return wire.Receipt{Taken: b.taken, Arrived: b.arrived, Stamp: stamp}
}

// restart begins a new session behind the messages of the old one. It reports
// whether Every streams were in use, given whether this end sent on any.
func (b *inbox) restart(sent bool) (broken bool) {
	broken = sent || b.arrived > 0
	b.arrived, b.taken, b.receiptDue = 0, 0, false
	b.sessionStart, b.broken = b.popped+uint64(b.queue.Len()), b.broken || broken
	return broken
}

func (b *inbox) clear() {
	for b.queue.Len() > 0 {
		b.queue.Pop().state.Release()
	}
	*b = inbox{}
}
