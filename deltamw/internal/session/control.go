package session

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// ControlQueue holds sealed control messages for the fast lane. Each is repeated
// by a timer of one end or the other, so overflow only delays.
type ControlQueue struct {
	env      *env.Env
	messages []byte
	scratch  [256]byte
}

// Scratch returns an empty buffer in which to build one control message.
func (q *ControlQueue) Scratch() []byte { return q.scratch[:0] }

// Add queues a copy of a message.
func (q *ControlQueue) Add(message []byte) {
	// A probe, its answer and a request for each stream, and some to spare.
	if len(q.messages)+len(message) > 4096+128*q.env.Limits.Streams {
		q.env.Drop(0, report.QueueFull)
		return
	}
	q.messages = append(q.messages, message...)
}

// Pack moves the oldest messages into a packet, as many as fit.
func (q *ControlQueue) Pack(p *wire.Packer) {
	rest := q.messages
	for len(rest) > 0 {
		frame, after, _ := wire.Split(rest, wire.Version)
		if added := p.Add(frame.Bytes); !added {
			break
		}
		rest = after
	}
	q.messages = slices.Delete(q.messages, 0, len(q.messages)-len(rest))
}
