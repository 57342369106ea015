package deltamw

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// incoming is a snapshot message, placed against what the receiver holds.
type incoming struct {
	wire.Snapshot
	// receiver is nil until the stream's first snapshot is installed.
	receiver *receiver
	base     *store.Snapshot
	// unwanted is why the message is of no use, or zero.
	unwanted Reason
}

func (in *incoming) stream() StreamID { return StreamID(in.Stream) }

func (in *incoming) lacksBase() bool { return !in.Full && in.base == nil }

// place completes a message's numbers and judges them. It changes nothing,
// since nothing in the message is verified yet.
func (e *Endpoint) place(s wire.Snapshot) incoming {
	in := incoming{Snapshot: s, receiver: e.receivers.byID[StreamID(s.Stream)]}
	if r := in.receiver; r != nil {
		if !in.Full {
			in.base = r.rebase(&in.Snapshot)
		}
		if in.unwanted = r.unwanted(in.Target); in.Epoch < r.epoch {
			in.unwanted = ReasonOldEpoch
		}
	}
	if Delivery(in.Delivery) == Every {
		if in.Order = wire.Expand(uint16(in.Order), e.inbox.arrived); in.Order < e.inbox.arrived {
			in.unwanted = ReasonDuplicate
		} else if in.Order > e.inbox.arrived {
			in.unwanted = ReasonGap
		}
	}
	return in
}

func (e *Endpoint) handleSnapshot(frame wire.Frame) (StreamID, error) {
	parsed, err := frame.Snapshot()
	if err != nil {
		return 0, err
	}
	in := e.place(parsed)
	switch {
	case in.unwanted != 0:
		e.turnAway(in.stream(), in.unwanted)
	case !in.lacksBase():
		if err = e.install(&in); err == nil {
			e.waiting.retry(e, in.stream())
		}
	case e.session.confirmedAt == 0:
		e.drop(in.stream(), ReasonNoSession)
	default:
		e.stats.MissingBaselines++
		e.waiting.add(e, parsed)
	}
	return in.stream(), err
}

// turnAway drops a message of no use. A duplicate suggests that an ack was lost.
func (e *Endpoint) turnAway(stream StreamID, reason Reason) {
	e.drop(stream, reason)
	if r := e.receivers.byID[stream]; r != nil && reason == ReasonDuplicate {
		r.ackDue = true
		e.inbox.receiptDue = e.inbox.receiptDue || r.delivery == Every
	}
}

// install rebuilds and verifies a snapshot in spare memory, lets the game
// refuse it, and only then changes the receiver.
func (e *Endpoint) install(in *incoming) error {
	f := e.session.formats(in.stream()).in
	snapshot, err := e.rebuild(in, f)
	if err != nil {
		if !in.Full {
			// The fault may be the baseline's. If it was the message's, an ack overtakes the request.
			e.askForResync(in.stream(), uint16(in.Base))
		}
		return fmt.Errorf("stream %d, snapshot %d: %w", in.Stream, in.Target, err)
	}
	defer snapshot.Release()
	e.heard()

	r, err := e.receiverFor(in)
	if err != nil {
		return err
	}
	shown, err := e.fitToSchema(snapshot.State, f)
	if err != nil {
		return fmt.Errorf("stream %d, snapshot %d: %w", in.Stream, in.Target, err)
	}
	defer shown.Release()
	if !e.inbox.hasRoom(e, r.delivery, len(snapshot.State.B)) {
		e.drop(r.id, ReasonQueueFull)
		return nil
	}
	if !e.makeRoom(func() int { return e.installCost(r, in, snapshot, shown) }) {
		return fmt.Errorf("stream %d: no room for %d bytes within Limits.Memory (%d): %w", r.id, len(shown.B), e.limits.Memory, ErrMemory)
	}
	message := Message{Stream: r.id, Delivery: r.delivery, Tick: in.Tick, Late: in.Target < r.current, Bytes: shown.B}
	if e.config.Install != nil {
		if err := e.config.Install(message); err != nil {
			return fmt.Errorf("stream %d, tick %d: %w: %w", r.id, in.Tick, ErrRefused, err)
		}
	}

	if in.receiver == nil {
		e.receivers.add(r.id, r)
	}
	if r.advance(e, &in.Identity); in.Keep {
		r.keep(e, &in.Identity, snapshot)
	}
	e.inbox.put(e, r, delivered{Message: message, state: shown.Retain(), cost: len(snapshot.State.B) + messageCost})
	e.reassembly.dropUnwanted(e, r)
	e.stats.Installed++
	e.stats.InstalledBytes += uint64(len(shown.B))
	e.converged()
	return nil
}

func (e *Endpoint) rebuild(in *incoming, f *format) (*store.Snapshot, error) {
	if in.Full && uint16(in.Format) != uint16(f.id) {
		return nil, fmt.Errorf("%w: it names format %#04x, and %q with the agreed schema is %#04x",
			ErrFormat, in.Format, f.codec.Name(), uint16(f.id))
	}
	in.Format = f.id
	// The only use of the real clock. It feeds a statistic, and no decision.
	start := time.Now()
	decoder := f.codec
	if in.Raw {
		decoder = rawFormat.codec
	}
	buf := store.Borrow()
	defer buf.Return()
	decoded, memo, err := decoder.Decode(buf.B, in.base.Baseline(), in.Payload, e.limits.Incoming)
	if errors.Is(err, codec.ErrTooLarge) {
		return nil, fmt.Errorf("%w: %s: %w", ErrTooLarge, e.limits.describeIncoming(), err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	buf.B = decoded
	state := store.NewState(decoded)
	defer state.Release()
	snapshot := store.NewSnapshot(state, memo)
	if e.session.in.Checksum(state.Sum, &in.Identity, in.Payload) != in.Checksum {
		snapshot.Release()
		return nil, ErrChecksum
	}
	e.stats.DecodeTime.observe(time.Since(start))
	return snapshot, nil
}

// receiverFor returns the stream's receiver, or a new one that is not entered yet.
func (e *Endpoint) receiverFor(in *incoming) (*receiver, error) {
	r := in.receiver
	switch {
	case r == nil && len(e.receivers.all) == e.limits.Streams:
		return nil, fmt.Errorf("the peer opened stream %d, Limits.Streams is %d: %w", in.Stream, e.limits.Streams, ErrTooManyStreams)
	case r == nil:
		return &receiver{id: in.stream(), delivery: Delivery(in.Delivery)}, nil
	case r.delivery != Delivery(in.Delivery):
		return nil, fmt.Errorf("%w: stream %d changes from %v to %v", ErrMalformed, r.id, r.delivery, Delivery(in.Delivery))
	}
	return r, nil
}

// fitToSchema returns, with a reference, the state as this end's schema has it.
func (e *Endpoint) fitToSchema(state *store.Bytes, f *format) (*store.Bytes, error) {
	if f.structured != nil {
		if err := f.structured.Check(state.B); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
	}
	if f.agreed == nil {
		return state.Retain(), nil
	}
	buf := store.Borrow()
	defer buf.Return()
	widened, err := f.agreed.Widen(buf.B, state.B, e.limits.Snapshot)
	if err != nil {
		return nil, fmt.Errorf("%w: in this end's schema it exceeds Limits.Snapshot (%d): %w", ErrTooLarge, e.limits.Snapshot, err)
	}
	buf.B = widened
	return store.Copy(widened), nil
}

// installCost returns what installing a snapshot would add to Endpoint.memory, at most.
func (e *Endpoint) installCost(r *receiver, in *incoming, snapshot *store.Snapshot, shown *store.Bytes) (cost int) {
	if in.Keep {
		cost = snapshot.Size()
	}
	if r.delivery != Latest || !snapshot.Holds(shown) {
		cost += shown.Size()
	}
	if replaced := e.inbox.untaken(r); replaced != nil && !r.sharesNewest(replaced.state) {
		cost -= replaced.state.Size()
	}
	return cost
}
