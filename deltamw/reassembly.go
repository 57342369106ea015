package deltamw

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// maxAbandoned is how many snapshots in a row may stay incomplete. Even at 50%
// loss, the chance that 256 of four parts each do so is under one in ten million.
const maxAbandoned = 256

type partial struct {
	*parts.Assembly
	stream  StreamID
	target  uint64
	heardAt link.Time
	ackDue  bool
}

// reassembly holds the snapshots of which some parts have come, least recently heard of first.
type reassembly struct {
	partials []partial
	// abandoned counts the incomplete snapshots since the last whole one, and abandonedAt is the time of the first.
	abandoned   int
	abandonedAt link.Time
}

func (a *reassembly) add(e *Endpoint, part wire.Part) error {
	stream := StreamID(part.Stream)
	if r := e.receivers.byID[stream]; r != nil {
		if reason := r.unwanted(part.Target); reason != 0 {
			e.turnAway(stream, reason)
			e.ackAllParts(part)
			return nil
		}
	}
	p := a.take(part)
	switch {
	case p.Count() != part.Count:
		return fmt.Errorf("%w: snapshot %d has %d parts, and then %d", ErrMalformed, part.Target, p.Count(), part.Count)
	case p.Has(part.Index):
		e.drop(stream, ReasonDuplicate)
	case len(part.Data) > e.limits.Incoming+wire.MaxHead-p.Len():
		return fmt.Errorf("the parts of snapshot %d add up to too much, %s: %w", part.Target, e.limits.describeIncoming(), ErrTooLarge)
	default:
		p.Add(part.Index, part.Data)
	}
	if p.Complete() {
		a.abandoned = 0
		e.ackAllParts(part)
		return e.handleWhole(p)
	}
	if len(a.partials) == e.limits.Streams+e.limits.PendingRecords {
		a.abandonOldest(e, ReasonIncomplete)
	}
	if !e.makeRoom(p.Size) {
		return fmt.Errorf("no room for the parts of snapshot %d within Limits.Memory (%d): %w", part.Target, e.limits.Memory, ErrMemory)
	}
	p.heardAt, p.ackDue = e.path.Now, part.WantAck
	a.partials = append(a.partials, p)
	// An honest peer's datagrams stay incomplete too, while they flood a short queue.
	if a.abandoned > maxAbandoned && e.path.Now-a.abandonedAt > e.limits.Silence {
		e.fail(fmt.Errorf("%w: it left more than %d snapshots in a row incomplete", ErrMisbehaving, maxAbandoned))
	}
	return nil
}

// take removes and returns the snapshot that a part belongs to, or a new one.
func (a *reassembly) take(part wire.Part) partial {
	for i, p := range slices.Backward(a.partials) {
		if p.stream == StreamID(part.Stream) && p.target == part.Target {
			a.partials = slices.Delete(a.partials, i, i+1)
			return p
		}
	}
	return partial{Assembly: parts.NewAssembly(part.Count), stream: StreamID(part.Stream), target: part.Target}
}

func (e *Endpoint) ackAllParts(part wire.Part) {
	if part.WantAck {
		ack := wire.PartAck{Stream: part.Stream, Target: part.Target, Leading: part.Count}
		e.queueControl(ack.Append(e.scratch[:0], &e.session.out))
	}
}

func (e *Endpoint) handleWhole(p partial) error {
	buf := store.Borrow()
	defer buf.Return()
	buf.B = p.AppendWhole(buf.B)
	frame, rest, err := wire.Split(buf.B)
	if err != nil {
		return err
	}
	if frame.Kind != wire.KindSnapshot || len(rest) > 0 {
		return fmt.Errorf("%w: the parts of snapshot %d do not make one snapshot", ErrMalformed, p.target)
	}
	_, err = e.handleSnapshot(frame)
	return err
}

func (a *reassembly) packAcks(e *Endpoint, p *wire.Packer) {
	var bitmap [wire.AckSpan / 8]byte
	for i := range a.partials {
		if partial := &a.partials[i]; partial.ackDue {
			ack := wire.PartAck{Stream: uint16(partial.stream), Target: partial.target}
			ack.Leading, ack.Later = partial.Arrived(&bitmap)
			partial.ackDue = !p.Add(ack.Append(e.scratch[:0], &e.session.out))
		}
	}
}

// dropUnwanted drops the parts that an install has made useless.
func (a *reassembly) dropUnwanted(e *Endpoint, r *receiver) {
	a.abandoned = 0
	a.partials = slices.DeleteFunc(a.partials, func(p partial) bool {
		useless := p.stream == r.id && r.unwanted(p.target) != 0
		if useless {
			e.drop(r.id, ReasonSuperseded)
		}
		return useless
	})
}

// expire is patient, because a stream that shares a slow link with many gets a part only now and then.
func (a *reassembly) expire(e *Endpoint) {
	if len(a.partials) > 0 && e.path.Expired(a.partials[0].heardAt+max(e.limits.Silence, e.limits.Stall)) {
		a.abandonOldest(e, ReasonIncomplete)
	}
}

func (a *reassembly) abandonOldest(e *Endpoint, reason Reason) {
	e.drop(a.partials[0].stream, reason)
	a.partials = slices.Delete(a.partials, 0, 1)
	if a.abandoned++; a.abandoned == 1 {
		a.abandonedAt = e.path.Now
	}
}

func (a *reassembly) memory() (total int) {
	for i := range a.partials {
		total += a.partials[i].Size()
	}
	return total
}
