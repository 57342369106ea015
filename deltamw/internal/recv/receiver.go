// Package recv is the receiving half of a connection. It rebuilds and verifies what
// arrives, stores baselines, queues messages for the game, and says what it has.
package recv

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Hooks are a Receiver's ways out.
type Hooks struct {
	// Install, if set, is the game's hook. It is called without the lock.
	Install func(report.Message) error
	// Refused takes the error of a parked delta, for which the packet in hand is not at fault.
	Refused func(stream uint16, err error)
}

// Receiver is the receiving half of one session.
type Receiver struct {
	env     *env.Env
	session *session.Session
	inbox   *Inbox
	hooks   Hooks

	// streams keeps a fixed order, so that a run repeats.
	streams []*stream
	byID    map[uint16]*stream
	// closed has, for each id that was ever closed, the bound on the numbers of its earlier lives.
	closed map[uint16]uint64
	// askedAt paces the requests for a resync of streams that are not known.
	askedAt path.Instant
	// gated counts the snapshots of all streams that wait for Every messages.
	gated int

	parked     parkedDeltas
	reassembly parts.Reassembly
	loss       parts.LossMeter
	// reportedLoss is the loss of shards as the peer was last told it.
	reportedLoss int
	blocks       blockReader
	answers      answers
}

// New returns the Receiver of a session, which puts messages into inbox.
func New(e *env.Env, s *session.Session, inbox *Inbox, hooks Hooks) *Receiver {
	r := &Receiver{
		env: e, session: s, inbox: inbox, hooks: hooks,
		byID:   map[uint16]*stream{},
		parked: parkedDeltas{env: e},
		blocks: newBlockReader(e, s),
	}
	r.reassembly = parts.NewReassembly(e, r.makeRoomFor)
	return r
}

// Close frees all that came from the peer, but for the inbox.
func (r *Receiver) Close() {
	for _, s := range r.streams {
		s.free()
	}
	r.streams = nil
	clear(r.byID)
	r.parked.clear()
	r.reassembly.Clear()
	r.blocks.free()
}

// RunTimers frees what has waited too long.
func (r *Receiver) RunTimers() {
	for _, s := range r.streams {
		s.runTimers()
	}
	if expired := r.parked.runTimer(); expired {
		r.giveUpOldestParked(report.MissingBaseline)
	}
	r.reassembly.RunTimers()
}

// streamFor returns the stream of a verified message. A new one is not entered yet.
func (r *Receiver) streamFor(id uint16, delivery uint8) (*stream, error) {
	s := r.byID[id]
	switch limit := r.env.Limits.Streams; {
	case s == nil && len(r.streams) == limit:
		return nil, fmt.Errorf("the peer opened stream %d, Limits.Streams is %d: %w", id, limit, report.ErrTooManyStreams)
	case s == nil:
		return &stream{env: r.env, id: id, delivery: delivery}, nil
	case s.delivery != delivery:
		return nil, fmt.Errorf("%w: stream %d changes from %s to %s",
			wire.ErrMalformed, id, wire.DeliveryName(s.delivery), wire.DeliveryName(delivery))
	}
	return s, nil
}

func (r *Receiver) enter(s *stream) {
	if r.byID[s.id] == nil {
		r.streams = append(r.streams, s)
		r.byID[s.id] = s
	}
}

// unwanted returns why a target of a stream is of no use, or zero if it may be.
func (r *Receiver) unwanted(id uint16, target uint64) report.Reason {
	if target < r.closed[id] {
		return report.OldEpoch
	}
	if s := r.byID[id]; s != nil {
		return s.unwanted(target)
	}
	return 0
}

// turnAway drops a message of no use. A duplicate suggests that an ack was lost.
func (r *Receiver) turnAway(id uint16, reason report.Reason) {
	r.env.Drop(id, reason)
	if s := r.byID[id]; s != nil && reason == report.Duplicate {
		s.ack.repeat(r.env.Now())
		r.answers.receiptUrgent = r.answers.receiptUrgent || s.delivery == wire.Every
	}
}

func (r *Receiver) askForResync(id uint16, base uint64) {
	askedAt := &r.askedAt
	if s := r.byID[id]; s != nil {
		askedAt = &s.askedAt
	}
	if r.env.Since(*askedAt) < session.MinResyncGap {
		return
	}
	*askedAt = r.env.Now()
	r.env.Counters.ResyncRequests++
	control := &r.session.Control
	control.Add(wire.Resync{Stream: id, Base: uint16(base)}.Append(control.Scratch(), &r.session.Out))
}

// HandleProbe says what is held of a stream.
func (r *Receiver) HandleProbe(probe wire.Probe) error {
	answer := wire.Holdings{Probe: probe}
	if s := r.byID[probe.Stream]; s != nil {
		answer.HoldsBase = s.holds(probe.Base)
		answer.Newest = r.newestToAck(s)
	}
	control := &r.session.Control
	control.Add(answer.Append(control.Scratch(), &r.session.Out))
	return nil
}

// HandleCloseStream frees a stream that the peer has closed, and says so.
func (r *Receiver) HandleCloseStream(closure wire.Closure) error {
	if closure.Bound > r.closed[closure.Stream] {
		if r.closed == nil {
			r.closed = map[uint16]uint64{}
		}
		r.closed[closure.Stream] = closure.Bound
		r.remove(closure)
	}
	control := &r.session.Control
	control.Add(closure.Append(control.Scratch(), &r.session.Out, wire.KindStreamClosed))
	return nil
}

func (r *Receiver) remove(closure wire.Closure) {
	if s := r.byID[closure.Stream]; s != nil {
		r.gated -= len(s.gated)
		s.free()
		delete(r.byID, s.id)
		r.streams = slices.DeleteFunc(r.streams, func(other *stream) bool { return other == s })
	}
	r.parked.dropStream(closure.Stream)
	r.reassembly.DropUseless(closure.Stream, func(target uint64) bool { return target < closure.Bound })
}
