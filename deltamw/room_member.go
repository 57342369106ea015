package deltamw

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/send"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/internal/fanout"
)

// Member is a [*Conn] or an [*Endpoint]. It can serve as the key of a map.
type Member interface {
	// Stats returns the connection's figures so far.
	Stats() Stats
	// Progress returns how far a Latest stream has got.
	Progress(stream StreamID) Progress
	// Err returns nil, or why the connection has ended.
	Err() error

	// offer takes a Room's state or message.
	offer(stream StreamID, delivery Delivery, sub send.Submission) error
	// busy reports whether offer would have to wait.
	busy() bool
	// maxSnapshot returns the member's own Limits.Snapshot.
	maxSnapshot() int
}

// roomJob is what one call of a Room does for each member: it offers a common
// submission, or with view, one of the member's own.
type roomJob struct {
	stream   StreamID
	delivery Delivery
	sub      send.Submission
	view     func(dst []byte, member Member) ([]byte, error)
}

func (j *roomJob) Busy(member Member) bool { return member.busy() }

func (j *roomJob) Serve(member Member) error {
	if j.view == nil {
		return offer(member, j.stream, j.delivery, j.sub)
	}
	if err := member.Err(); err != nil {
		return err
	}
	buf := store.Borrow()
	defer buf.Return()
	state, err := j.view(buf.B, member)
	if err != nil {
		return err
	}
	sub, err := newSubmission(j.stream, j.sub.Tick, state)
	if err != nil {
		return err
	}
	defer sub.State.Release()
	// The view may have returned bytes of its own, which must not enter the pool.
	buf.B = slices.Grow(buf.B, len(state))
	return offer(member, j.stream, j.delivery, sub)
}

// offer gives a submission to a member, or to the type that wraps it if that has taken the stream over.
func offer(member Member, stream StreamID, delivery Delivery, sub send.Submission) error {
	if delivery == Latest {
		taken, err := fanout.Divert(member, uint16(stream), sub.Tick, sub.State.B)
		if taken {
			return err
		}
	}
	return member.offer(stream, delivery, sub)
}

func (e *Endpoint) maxSnapshot() int { return e.env.Limits.Snapshot }

func (c *Conn) maxSnapshot() int { return c.end.maxSnapshot() }

// An Endpoint's packets leave only after the whole round, so its place in that does not matter.
func (e *Endpoint) busy() bool { return false }

func (c *Conn) busy() bool {
	if !c.end.mu.TryLock() {
		return true
	}
	c.end.mu.Unlock()
	return false
}

// offer codes a state at once if it can, because a game drains its Endpoints on a single core.
func (e *Endpoint) offer(stream StreamID, delivery Delivery, sub send.Submission) error {
	if delivery == Latest {
		if began := e.tryTurn(); began {
			defer e.endTurn()
			return e.submitAndCode(stream, sub)
		}
	}
	e.lock()
	defer e.unlock()
	return e.submitStored(stream, delivery, sub)
}

func (e *Endpoint) submitAndCode(stream StreamID, sub send.Submission) error {
	err := e.submitStored(stream, Latest, sub)
	if err == nil && e.session != nil && e.session.Live() {
		e.sender.Advance(uint16(stream))
	}
	return err
}

// offer leaves the coding to the pump, which knows whether the channel has room.
func (c *Conn) offer(stream StreamID, delivery Delivery, sub send.Submission) error {
	defer c.poke()
	c.end.lock()
	defer c.end.unlock()
	return c.end.submitStored(stream, delivery, sub)
}
