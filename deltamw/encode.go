package deltamw

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// coded is the result of running a codec. Without a payload the state goes raw, and has no memo.
type coded struct {
	snapshot *store.Snapshot
	payload  *store.Bytes
	err      error
}

func uncoded(state *store.Bytes) coded { return coded{snapshot: store.NewSnapshot(state, nil)} }

func (c coded) retain() coded {
	if c.snapshot != nil {
		c.snapshot.Retain()
	}
	if c.payload != nil {
		c.payload.Retain()
	}
	return c
}

func (c coded) release() {
	c.snapshot.Release()
	c.payload.Release()
}

func runCodec(f *format, base *store.Snapshot, state *store.Bytes) coded {
	buf := store.Borrow()
	defer buf.Return()
	payload, memo, err := f.codec.Encode(buf.B, base.Baseline(), state.B)
	if err == nil {
		if buf.B = payload; len(payload) < len(state.B) {
			return coded{snapshot: store.NewSnapshot(state, memo), payload: store.Copy(payload)}
		}
		if memo != nil {
			memo.Release()
		}
	}
	c := uncoded(state)
	c.err = err
	return c
}

func narrow(f *format, state *store.Bytes) (*store.Bytes, error) {
	buf := store.Borrow()
	defer buf.Return()
	narrowed, err := f.agreed.Narrow(buf.B, state.B)
	if err != nil {
		return nil, err
	}
	buf.B = narrowed
	return store.NewState(narrowed), nil
}

// effort spares the CPU on a stream that does not compress, such as an encrypted one.
type effort struct{ failures, skips int }

const (
	// A few failures in a row are a spawn wave, and not the nature of the stream.
	patience = 4
	maxSkips = 15
)

func (f *effort) worthTrying() bool {
	if f.skips > 0 {
		f.skips--
		return false
	}
	return true
}

func (f *effort) note(smaller bool) {
	if smaller {
		f.failures = 0
	} else if f.failures++; f.failures > patience {
		f.skips = min(f.failures-patience, maxSkips)
	}
}

// encode gives a state the stream's next number, and makes its message and, if there is room, its record.
func (s *sender) encode(sub submission, order uint64) (*outbound, error) {
	e := s.e
	if err := e.withinLimits(s.id, s.index, len(sub.state.B)); err != nil {
		return nil, err
	}
	state, err := s.cutToSchema(sub)
	if err != nil {
		return nil, err
	}
	defer state.Release()

	keep := s.delivery == Latest || s.hasRoom(state)
	c, why := s.compress(sub.share, state)
	if e.memory()+s.extraMemory(c, sub.state, keep) > e.limits.Memory {
		// The raw state needs no memory beyond what it has now.
		c.release()
		c, why, keep = uncoded(state), ReasonMemory, s.delivery == Latest
	}
	defer c.release()

	if s.epoch == 0 {
		s.epoch = s.next
	}
	id := wire.Identity{
		Stream: uint16(s.id), Delivery: uint8(s.delivery), Keep: keep,
		Raw: c.payload == nil, Full: c.payload == nil || s.confirmed.snapshot == nil,
		Target: s.next, Base: max(s.confirmed.target, s.epoch), Epoch: s.epoch,
		Order: order, Tick: sub.tick, Format: s.format.id,
	}
	s.next++
	m := s.newOutbound(&id, c)
	if s.confirmed.snapshot == nil {
		m.full = s.cause
	} else if id.Full {
		m.full = why
	}
	if m.codecErr = c.err; keep {
		s.pending = append(s.pending, record{
			target: id.Target, tick: id.Tick, snapshot: s.retain(c.snapshot), size: m.size(),
			timed: s.delivery != Every && m.transfer == nil, inFlight: len(s.pending) + 1,
		})
	}
	return m, nil
}

// cutToSchema returns, with a reference, the state as the peer's schema has it.
func (s *sender) cutToSchema(sub submission) (*store.Bytes, error) {
	if s.format.agreed == nil {
		return sub.state.Retain(), nil
	}
	state, err := sub.share.narrow(s.format, sub.state)
	if err != nil {
		return nil, fmt.Errorf("stream %d: cutting the state to the peer's schema: %w", s.id, err)
	}
	if !s.e.makeRoom(state.Size) {
		state.Release()
		return nil, fmt.Errorf("stream %d: no room for the state in the peer's schema within Limits.Memory (%d): %w",
			s.id, s.e.limits.Memory, ErrMemory)
	}
	return state, nil
}

// compress runs the codec against the baseline. The reason applies if the result is raw.
func (s *sender) compress(shared *share, state *store.Bytes) (coded, Reason) {
	if s.format == rawFormat || !s.effort.worthTrying() {
		return uncoded(state), ReasonNotSmaller
	}
	c, ran := shared.code(s.format, s.confirmed.snapshot, state)
	if ran {
		s.e.stats.Encodes++
	}
	if s.confirmed.snapshot != nil {
		s.effort.note(c.payload != nil)
	}
	if c.err != nil {
		return c, ReasonCodecFailed
	}
	return c, ReasonNotSmaller
}

// extraMemory returns what a message and its record would add to Endpoint.memory.
func (s *sender) extraMemory(c coded, source *store.Bytes, keep bool) int {
	extra := c.payload.Size()
	if c.payload == nil && s.ownsRaw() {
		extra = c.snapshot.State.Size()
	}
	if keep {
		extra += c.snapshot.Size()
	}
	if s.delivery == Latest && c.snapshot.Holds(source) {
		extra -= s.newestAlone()
	}
	return extra
}

// ownsRaw reports whether a raw message is all that holds its state. On a
// Latest stream the record does too, and on an Every stream the outbox.
func (s *sender) ownsRaw() bool {
	return s.delivery == Arrival || s.delivery == Every && s.format.agreed != nil
}

func (s *sender) lane() transport.Lane {
	if s.delivery == Every {
		return transport.Reliable
	}
	return s.e.fastLane()
}
