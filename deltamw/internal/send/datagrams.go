package send

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// datagramStream is a stream that takes its messages from the datagramQueue.
type datagramStream interface {
	stream
	launch(sub Submission)
	// holdsUp reports whether the stream must have a packet before it takes another datagram.
	holdsUp() bool
}

type datagram struct {
	Submission
	stream datagramStream
	// until is when it is too old to send. Post is not told the time, so the next pass sets it.
	until path.Instant
}

// datagramQueue holds what was posted and has not been coded yet, in the order of the calls.
type datagramQueue struct {
	common *common
	queue  ring.Queue[datagram]
	cost   int
	// last is the stream of the datagram that was launched last.
	last datagramStream
}

func (q *datagramQueue) push(s datagramStream, sub Submission) {
	for !terms.FitsQueue(q.cost, len(sub.State.B), q.common.Limits.QueueBytes) {
		q.dropOldest(report.QueueFull)
	}
	q.common.Account.Retain(sub.State)
	q.queue.Push(datagram{Submission: sub, stream: s})
	q.cost += len(sub.State.B) + terms.MessageCost
}

// pop removes the oldest datagram. The caller releases its state from the account.
func (q *datagramQueue) pop() datagram {
	d := q.queue.Pop()
	q.cost -= len(d.State.B) + terms.MessageCost
	return d
}

func (q *datagramQueue) dropOldest(reason report.Reason) {
	d := q.pop()
	q.common.Account.Release(d.State)
	if reason != 0 {
		q.common.Drop(d.stream.base().id, reason)
	}
}

// clear drops all datagrams, and counts them unless reason is zero.
func (q *datagramQueue) clear(reason report.Reason) {
	for q.queue.Len() > 0 {
		q.dropOldest(reason)
	}
}

// dropStream drops the datagrams of a stream that has closed.
func (q *datagramQueue) dropStream(closed stream) {
	for range q.queue.Len() {
		if q.queue.At(0).stream == closed {
			q.dropOldest(report.OldEpoch)
		} else {
			q.queue.Push(q.queue.Pop())
		}
	}
}

// runTimers keeps a slow link from building up a backlog of minutes.
func (q *datagramQueue) runTimers() {
	c := q.common
	for i := q.queue.Len() - 1; i >= 0 && q.queue.At(i).until == 0; i-- {
		q.queue.At(i).until = c.Now().Add(c.Limits.PendingAge)
	}
	for q.queue.Len() > 0 {
		if expired := c.Run(path.TimerPendingAge, q.queue.At(0).until); !expired {
			return
		}
		q.dropOldest(report.PendingAge)
	}
}

// pack codes and adds datagrams, until one of them has to wait for the next packet.
func (q *datagramQueue) pack(p *wire.Packer) {
	for q.queue.Len() > 0 && (q.last == nil || !q.last.holdsUp()) && q.queue.At(0).stream.base().waitsForClosure == 0 {
		d := q.pop()
		q.last = d.stream
		d.stream.launch(d.Submission)
		q.common.Account.Release(d.State)
		if q.queue.Len() == 0 || q.queue.At(0).stream != d.stream || d.stream.holdsUp() {
			d.stream.pack(q.common.FastLane(), p)
		}
	}
}
