package recv

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Delivered is a message for the game, with the reference that keeps its bytes.
type Delivered struct {
	report.Message
	state *store.Bytes
	// cost is what it counts against Limits.QueueBytes.
	cost int
}

// Release ends the life of the message's bytes.
func (d Delivered) Release() { d.state.Release() }

// slot is where a Latest stream's newest snapshot is in the inbox.
type slot struct {
	// place counts from 1, over all messages that the inbox ever had.
	place uint64
	// after is the number of Every messages that came before that place.
	after uint64
}

// Inbox holds installed messages until the game takes them. It outlasts sessions.
type Inbox struct {
	env *env.Env
	// queue has a Delivered without a state where a snapshot has moved further back.
	queue ring.Queue[Delivered]
	// popped counts the messages taken, so that a place in the queue has a lasting number.
	popped uint64
	cost   [wire.Every + 1]int

	// arrived and taken count the Every messages of this session, and takenCost is the cost of the latter.
	arrived, taken, takenCost uint64
	// sessionStart is the place of this session's first message.
	sessionStart uint64
	// broken says that Every messages may be missing there, and that the game has yet to be told.
	broken bool
}

// NewInbox returns an empty Inbox.
func NewInbox(e *env.Env) Inbox { return Inbox{env: e} }

// HasUntaken reports whether Every messages wait for the game.
func (b *Inbox) HasUntaken() bool { return b.arrived > b.taken }

// hasRoom reports whether a message fits. A sender that keeps to our
// Limits.QueueBytes never fills the queue of Every messages.
func (b *Inbox) hasRoom(delivery uint8, size int) bool {
	return delivery == wire.Latest || terms.FitsQueue(b.cost[delivery], size, b.env.Limits.QueueBytes)
}

// untaken returns the snapshot in a slot if the game has not taken it, or nil.
func (b *Inbox) untaken(s slot) *Delivered {
	if s.place <= b.popped {
		return nil
	}
	return b.queue.At(int(s.place - 1 - b.popped))
}

// put adds a message, and a reference to its state.
func (b *Inbox) put(d Delivered) {
	b.enter(d)
	b.queue.Push(d)
	if d.Delivery == wire.Every {
		b.arrived++
	}
}

// putLatest adds a snapshot in place of the one in its stream's slot, but behind
// the first after Every messages. It returns the new slot.
func (b *Inbox) putLatest(d Delivered, s slot, after uint64) slot {
	if old := b.untaken(s); old != nil {
		b.env.Drop(d.Stream, report.Superseded)
		b.cost[old.Delivery] -= old.cost
		b.env.Account.Release(old.state)
		*old = Delivered{}
		if s.after >= after {
			b.enter(d)
			*old = d
			return s
		}
	}
	b.put(d)
	return slot{place: b.popped + uint64(b.queue.Len()), after: b.arrived}
}

func (b *Inbox) enter(d Delivered) {
	b.cost[d.Delivery] += d.cost
	b.env.Account.Retain(d.state)
}

// Take removes the oldest message, which the caller releases.
func (b *Inbox) Take() (Delivered, bool) {
	b.skipMoved()
	if b.queue.Len() == 0 {
		return Delivered{}, false
	}
	d := b.queue.Pop()
	b.cost[d.Delivery] -= d.cost
	b.env.Account.Release(d.state.Retain())
	if d.Delivery == wire.Every && b.popped >= b.sessionStart {
		b.taken++
		b.takenCost += uint64(d.cost)
		b.env.Poke()
	}
	b.popped++
	return d, true
}

func (b *Inbox) skipMoved() {
	for b.queue.Len() > 0 && b.queue.At(0).state == nil {
		b.queue.Pop()
		b.popped++
	}
}

// TakeBreak reports, once, that the game has reached a point where Every messages may be missing.
func (b *Inbox) TakeBreak() (reached bool) {
	reached = b.broken && b.popped >= b.sessionStart
	b.broken = b.broken && !reached
	return reached
}

// Restart begins a new session behind the messages of the old one. It reports
// whether Every streams were in use, given whether this end sent on any.
func (b *Inbox) Restart(sent bool) (broken bool) {
	broken = sent || b.arrived > 0
	b.broken = b.broken || broken
	b.arrived = 0
	b.taken = 0
	b.takenCost = 0
	b.sessionStart = b.popped + uint64(b.queue.Len())
	return broken
}

// Clear frees all messages.
func (b *Inbox) Clear() {
	for b.queue.Len() > 0 {
		b.env.Account.Release(b.queue.Pop().state)
	}
	*b = NewInbox(b.env)
}
