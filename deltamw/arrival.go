package deltamw

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// maxTransfers bounds the large datagrams of one stream that are under repair at once.
const maxTransfers = 8

type datagram struct {
	submission
	sender *sender
	// until is when it is too old to send. Post is not told the time, so the next pass over the timers sets it.
	until link.Time
}

// datagramQueue holds what was posted and has not been coded yet, in the order of the calls.
type datagramQueue struct {
	queue        ring.Queue[datagram]
	cost, memory int
}

func (q *datagramQueue) push(s *sender, sub submission) {
	for !fitsQueue(q.cost, len(sub.state.B), s.e.limits.QueueBytes) {
		q.dropOldest(s.e, ReasonQueueFull)
	}
	q.queue.Push(datagram{submission: sub, sender: s})
	q.cost += len(sub.state.B) + messageCost
	q.memory += sub.state.Size()
}

func (q *datagramQueue) pop() datagram {
	d := q.queue.Pop()
	q.cost -= len(d.state.B) + messageCost
	q.memory -= d.state.Size()
	return d
}

func (q *datagramQueue) dropOldest(e *Endpoint, reason Reason) {
	d := q.pop()
	d.state.Release()
	if reason != 0 {
		e.drop(d.sender.id, reason)
	}
}

// clear drops all datagrams, and counts them unless reason is zero.
func (q *datagramQueue) clear(e *Endpoint, reason Reason) {
	for q.queue.Len() > 0 {
		q.dropOldest(e, reason)
	}
}

// expire keeps a slow link from building up a backlog of minutes.
func (q *datagramQueue) expire(e *Endpoint) {
	for i := q.queue.Len() - 1; i >= 0 && q.queue.At(i).until == 0; i-- {
		q.queue.At(i).until = e.path.Now + e.limits.PendingAge
	}
	for q.queue.Len() > 0 && e.path.Expired(q.queue.At(0).until) {
		q.dropOldest(e, ReasonPendingAge)
	}
}

// pack codes and adds datagrams, until one of them has to wait for the next packet.
func (q *datagramQueue) pack(e *Endpoint, p *wire.Packer) {
	if q.queue.Len() == 0 || slices.ContainsFunc(e.senders.all, (*sender).holdsUpDatagrams) {
		return
	}
	for more := true; more && q.queue.Len() > 0; {
		s := q.startNext()
		s.packLeaving(e.fastLane(), p)
		more = !s.holdsUpDatagrams()
	}
}

// holdsUpDatagrams reports whether the stream has a datagram that waits only for room in a packet.
func (s *sender) holdsUpDatagrams() bool {
	return s.delivery == Arrival && slices.ContainsFunc(s.leaving, func(m *outbound) bool {
		return m.transfer == nil && m.lane == s.lane()
	})
}

// startNext codes the oldest datagram, and returns the stream that now has it to send.
func (q *datagramQueue) startNext() *sender {
	d := q.pop()
	defer d.state.Release()
	s := d.sender
	m, err := s.encode(d.submission, 0)
	switch {
	case err != nil:
		s.e.report(Event{Kind: EventDrop, Reason: reasonOf(err), Stream: s.id, Err: err})
	case m.transfer != nil && len(s.leaving) >= maxTransfers:
		// The older ones are further along, so giving up one of those could starve them all.
		s.withdraw(m)
		s.e.drop(s.id, ReasonQueueFull)
	default:
		s.leaving = append(s.leaving, m)
	}
	return s
}
