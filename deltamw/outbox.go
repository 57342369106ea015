package deltamw

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// maxInFlight keeps the 16-bit form of a delivery number unambiguous.
const maxInFlight = 1 << 14

// firstCredit is how much is sent again at once after a loss or a refusal.
const firstCredit = 8 << 10

type letter struct {
	sender *sender
	state  *store.Bytes
	// leftAt is when its message had last left whole.
	leftAt link.Time
}

// outbox holds the messages of all Every streams, in the order of the calls,
// until the peer's game has taken them. It keeps them uncoded: after a loss
// it goes back to the first missing one and codes again from there.
type outbox struct {
	queue        ring.Queue[letter]
	cost, memory int

	// Delivery numbers, in order: the oldest in the queue, the first that has
	// not arrived, and the next to send. everSent is the highest that sent has been.
	taken, arrived, sent, everSent uint64
	// repeating says that the first message that has not arrived is being sent again.
	repeating bool
	// repeatedAt is when that began.
	repeatedAt link.Time
	// credit is the cost of the messages that may be sent again. Each that arrives earns twice
	// its own, so a peer that keeps refusing one is not sent the whole queue each time.
	credit int
	// flying is the cost of the messages from taken to sent.
	flying int
	// current is the message numbered sent, if it has been coded.
	current *outbound

	// progressAt is when the peer last reported progress, or began to owe some.
	// owedSince is the same, but for the time that it was silent or the lane was busy with others.
	progressAt, owedSince link.Time
	prober                prober
	probeDue              bool
	// probedAt is when the last probe left.
	probedAt link.Time
	// waiting holds messages back until a receipt says where to go on.
	waiting bool
}

func (o *outbox) at(order uint64) *letter { return o.queue.At(int(order - o.taken)) }

func (l *letter) cost() int { return len(l.state.B) + messageCost }

func (o *outbox) push(s *sender, state *store.Bytes) {
	l := letter{sender: s, state: state}
	o.queue.Push(l)
	o.cost += l.cost()
	o.memory += state.Size()
}

// pack adds what the peer has room for to a packet of the reliable lane.
func (o *outbox) pack(e *Endpoint, p *wire.Packer) {
	if o.probeDue {
		e.scratch = wire.AppendStamp(e.scratch[:0], &e.session.out, wire.KindReceiptProbe, e.path.Stamp())
		if p.Add(e.scratch) {
			o.probeDue, o.probedAt = false, e.path.Now
		}
	}
	for e.session.live && !o.waiting && o.startNext(e) {
		l := o.at(o.sent)
		if !l.sender.pack(o.current, p) {
			return
		}
		l.leftAt = e.path.Now
		o.current.release()
		o.current = nil
		o.moveTo(o.sent + 1)
	}
}

func (o *outbox) startNext(e *Endpoint) bool {
	if o.current != nil {
		return true
	}
	flying := int(o.sent - o.taken)
	if flying == o.queue.Len() || flying == maxInFlight {
		return false
	}
	l := o.at(o.sent)
	repeat := o.sent < o.everSent
	if !fitsQueue(o.flying, len(l.state.B), e.session.queue) || repeat && o.credit <= 0 && o.sent > o.arrived {
		return false
	}
	var err error
	if o.current, err = l.sender.encode(submission{state: l.state}, o.sent); err != nil {
		if !e.mayWaitOut(err) {
			// Skipping the message would break the promise, and only the game can send less.
			e.fail(err)
		}
		return false
	}
	if repeat {
		o.credit = max(o.credit-l.cost(), -l.cost())
		e.stats.Retries++
	} else if o.arrived == o.everSent {
		o.progressAt = e.path.Now
	}
	return true
}

// moveTo sets the next message to send, forwards or back.
func (o *outbox) moveTo(order uint64) {
	if o.current != nil {
		o.at(o.sent).sender.withdraw(o.current)
		o.current = nil
	}
	for ; o.sent < order; o.sent++ {
		o.flying += o.at(o.sent).cost()
	}
	for ; o.sent > order; o.sent-- {
		o.flying -= o.at(o.sent - 1).cost()
	}
	o.everSent = max(o.everSent, o.sent)
}

// rewind goes back to the first message that has not arrived.
func (o *outbox) rewind(e *Endpoint, credit int) {
	o.moveTo(o.arrived)
	o.credit = credit
	for _, s := range e.senders.all {
		if s.delivery == Every {
			s.retire(len(s.pending))
		}
	}
}

func (o *outbox) handleReceipt(e *Endpoint, receipt wire.Receipt) error {
	if receipt.Arrived > o.everSent {
		return fmt.Errorf("%w: a receipt for %d messages, of %d sent", ErrMalformed, receipt.Arrived, o.everSent)
	}
	if receipt.Arrived > o.arrived {
		for ; o.arrived < receipt.Arrived; o.arrived++ {
			o.credit = min(o.credit+2*o.at(o.arrived).cost(), e.limits.QueueBytes)
		}
		o.repeating = false
		o.progress(e)
		o.waiting = o.waiting && o.arrived < o.everSent
		e.converged()
		if o.sent < o.arrived {
			o.moveTo(o.arrived)
		}
	}
	for ; o.taken < receipt.Taken; o.taken++ {
		l := o.queue.Pop()
		o.cost, o.flying, o.memory = o.cost-l.cost(), o.flying-l.cost(), o.memory-l.state.Size()
		l.state.Release()
	}
	if askedAt, ok := e.path.Stamped(receipt.Stamp); ok && askedAt <= o.probedAt {
		o.waiting = false
		if o.repeating && askedAt < o.repeatedAt {
			// A slow lane is still delivering what was ahead of the repeat.
			o.owedSince = e.path.Now
		}
		// The probe followed the messages on their own lane, so one that it overtook is lost or refused.
		if o.arrived < o.sent && o.at(o.arrived).leftAt < askedAt {
			if !o.repeating {
				o.repeating, o.repeatedAt = true, e.path.Now
			}
			o.rewind(e, firstCredit)
		}
	}
	return nil
}

func (o *outbox) runTimers(e *Endpoint) {
	if o.taken == o.everSent {
		return
	}
	// While the peer's game is slow to take what has arrived, this only guards against a lost receipt.
	o.probeDue = o.prober.due(e, o.progressAt) || o.probeDue
	if !o.repeating {
		o.owedSince = max(o.owedSince, o.progressAt, e.session.progressAt[transport.Reliable])
	}
	if o.arrived < o.everSent && !e.silent() && e.path.Expired(o.owedSince+e.limits.Stall) {
		e.fail(fmt.Errorf("%w: message %d was not installed for Limits.Stall (%v)", ErrStalled, o.arrived, e.limits.Stall))
	}
}

func (o *outbox) reattach(e *Endpoint) {
	o.rewind(e, e.limits.QueueBytes)
	o.waiting = o.arrived < o.everSent
	o.probeDue, o.progressAt = o.taken < o.everSent, e.path.Now
}

// abandon drops all messages and ends their streams. It reports whether there were any such streams.
func (o *outbox) abandon(e *Endpoint) (broken bool) {
	o.current.release()
	for o.queue.Len() > 0 {
		o.queue.Pop().state.Release()
	}
	*o = outbox{}
	for _, s := range e.senders.all {
		if s.delivery == Every {
			s.broken, broken = true, true
		}
	}
	return broken
}

// handlePartAck counts the parts of a large message as progress, for the sake
// of a slow link. Those of a repeat do not count, as it may be refused again.
func (o *outbox) handlePartAck(e *Endpoint) {
	if !o.repeating {
		o.progress(e)
	}
}

func (o *outbox) progress(e *Endpoint) {
	now := e.path.Now
	o.progressAt, o.owedSince, e.session.progressAt[transport.Reliable] = now, now, now
}
