// Package parts carries a message that is larger than a packet. A Transfer decides
// which part goes next and repairs the missing ones, parity makes good a few losses
// without repair, and a Reassembly puts the messages together again.
package parts

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/ring"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

type part struct {
	sentAt path.Instant
	// serial orders sendings that share a time.
	serial                  int
	inFlight, acked, resent bool
}

// Transfer follows the parts of one message on an unreliable lane until all are
// acked. It paces them and repeats the missing ones.
type Transfer struct {
	path  *path.Path
	parts []part
	// unsent is the first part never sent, and leading the first not acked.
	unsent, leading int
	flight, lost    ring.Queue[int]
	serial          int
	newestAcked     int
	heardAt         path.Instant
	timeouts        int
}

// NewTransfer starts a transfer of count parts.
func NewTransfer(p *path.Path, count int) *Transfer {
	return &Transfer{path: p, parts: make([]part, count)}
}

// Done reports whether every part was acked.
func (t *Transfer) Done() bool { return t.leading == len(t.parts) }

// Started reports whether any part was acked.
func (t *Transfer) Started() bool { return t.newestAcked > 0 }

// Stuck reports whether several timeouts in a row have brought no progress.
func (t *Transfer) Stuck() bool { return t.timeouts > 4 }

// Forgotten reports whether an ack shows that the receiver has dropped the parts
// that it acked before. While there is progress, such an ack is only a late one.
func (t *Transfer) Forgotten(ack wire.PartAck) bool { return t.Stuck() && ack.Leading < t.leading }

// Next returns a part to send now, if there is one, and counts it as sent.
func (t *Transfer) Next() (index int, repair, ok bool) {
	t.findLost()
	for t.lost.Len() > 0 && t.parts[*t.lost.At(0)].acked {
		t.lost.Pop()
	}
	repair = t.lost.Len() > 0
	fresh := t.unsent < min(len(t.parts), t.leading+wire.AckSpan)
	if !repair && !fresh {
		return 0, false, false
	}
	now := t.path.Now()
	if opens := t.path.Window.OpensAt(); now < opens {
		t.path.Arm(path.TimerWindow, opens)
		return 0, false, false
	}
	if repair {
		index = t.lost.Pop()
	} else {
		index = t.unsent
		t.unsent++
	}
	t.serial++
	t.parts[index] = part{sentAt: now, serial: t.serial, inFlight: true, resent: repair}
	t.flight.Push(index)
	t.path.Window.Sent(now, &t.path.RTT)
	return index, repair, true
}

// findLost looks at the oldest parts in flight. One is lost if a later one
// arrived and reordering no longer explains it, or if the acks have stopped.
func (t *Transfer) findLost() {
	rtt := &t.path.RTT
	for t.flight.Len() > 0 {
		oldest := &t.parts[*t.flight.At(0)]
		switch {
		case oldest.acked:
			t.flight.Pop()
		case oldest.serial < t.newestAcked:
			if lost := t.path.Run(path.TimerPartLoss, oldest.sentAt.Add(max(rtt.Smoothed, rtt.Latest)*5/4)); !lost {
				return
			}
			oldest.inFlight = false
			t.lost.Push(t.flight.Pop())
			t.path.Window.Lost(rtt)
		default:
			// The last part or its ack is often lost by chance, so the first timeout costs no back-off.
			at := max(oldest.sentAt, t.heardAt).Add(rtt.Backoff(max(t.timeouts-1, 0)))
			if timedOut := t.path.Run(path.TimerPartLoss, at); timedOut {
				t.timeouts++
				t.RequeueAll()
				t.path.Window.TimedOut()
			}
			return
		}
	}
}

// RequeueAll takes every part out of flight, to be sent again. A transfer that is
// given up must call it, or its parts would fill the window for good.
func (t *Transfer) RequeueAll() {
	for t.flight.Len() > 0 {
		index := t.flight.Pop()
		if p := &t.parts[index]; p.inFlight {
			p.inFlight = false
			t.lost.Push(index)
			t.path.Window.Forget(1)
		}
	}
}

// Ack takes in a part ack, and reports whether it told anything new.
func (t *Transfer) Ack(ack wire.PartAck) (progress bool) {
	var newest part
	arrived := func(index int) {
		p := &t.parts[index]
		if p.acked {
			return
		}
		if p.inFlight {
			t.path.Window.Acked(&t.path.RTT)
		}
		p.acked = true
		p.inFlight = false
		progress = true
		if p.serial > newest.serial {
			newest = *p
		}
	}
	for index := t.leading; index < min(ack.Leading, t.unsent); index++ {
		arrived(index)
	}
	for i := range min(8*len(ack.Later), t.unsent-ack.Leading) {
		if ack.Later[i/8]>>(i%8)&1 != 0 {
			arrived(ack.Leading + i)
		}
	}
	if !progress {
		return false
	}
	for !t.Done() && t.parts[t.leading].acked {
		t.leading++
	}
	if newest.serial > t.newestAcked {
		t.newestAcked = newest.serial
		if !newest.resent {
			t.path.SamplePart(newest.sentAt)
		}
	}
	t.heardAt = t.path.Now()
	t.timeouts = 0
	return true
}
