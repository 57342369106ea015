package recv

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// incoming is a snapshot message, placed against what the receiver holds.
type incoming struct {
	wire.Snapshot
	// size is what the wire carried for it.
	size int
	base *store.Snapshot
	// unwanted is why the message is of no use, or zero.
	unwanted report.Reason
}

func (in *incoming) lacksBase() bool { return in.BaseBits != 0 && in.base == nil }

// place completes a message's numbers and judges them. It changes nothing,
// since nothing in the message is verified yet.
func (r *Receiver) place(snapshot wire.Snapshot, size int) incoming {
	in := incoming{Snapshot: snapshot, size: size}
	s := r.byID[in.Stream]
	if s != nil && in.BaseBits != 0 {
		in.base = s.rebase(&in.Snapshot)
		if r.session.Version > 1 {
			in.Delivery = s.delivery
		}
	}
	if s != nil || in.BaseBits == 0 {
		in.unwanted = r.unwanted(in.Stream, in.Target)
	}
	if s != nil && in.Epoch < s.epoch {
		in.unwanted = report.OldEpoch
	}
	if in.Delivery == wire.Every {
		in.Order = wire.Expand(in.Order, 16, r.inbox.arrived)
		if in.Order < r.inbox.arrived {
			in.unwanted = report.Duplicate
		} else if in.Order > r.inbox.arrived {
			in.unwanted = report.Gap
		}
	}
	return in
}

// HandleSnapshot takes a frame of KindSnapshot. It reports whether it got as far as
// verifying the checksum, and the stream, if that could be read.
func (r *Receiver) HandleSnapshot(frame wire.Frame) (verified bool, stream uint16, err error) {
	parsed, err := frame.Snapshot()
	if err != nil {
		return false, 0, err
	}
	in := r.place(parsed, len(frame.Bytes))
	switch {
	case in.unwanted != 0:
		r.turnAway(in.Stream, in.unwanted)
	case !in.lacksBase():
		verified, err = r.verifyAndInstall(&in)
		if err == nil {
			r.settleParked(in.Stream)
		}
	case !r.session.Confirmed():
		r.env.Drop(in.Stream, report.NoSession)
	default:
		r.env.Counters.MissingBaselines++
		r.park(parsed, in.size)
	}
	return verified, in.Stream, err
}

// verifyAndInstall rebuilds and verifies a snapshot in spare memory, and only then lets it change anything.
func (r *Receiver) verifyAndInstall(in *incoming) (verified bool, err error) {
	snapshot, err := r.rebuild(in)
	if err != nil {
		if in.BaseBits != 0 {
			// The fault may be the baseline's. If it was the message's, an ack overtakes the request.
			r.askForResync(in.Stream, in.Base)
		}
		return false, fmt.Errorf("stream %d, snapshot %d: %w", in.Stream, in.Target, err)
	}
	defer snapshot.Release()
	r.session.NoteHeard()
	return true, r.install(in, snapshot)
}

func (r *Receiver) rebuild(in *incoming) (*store.Snapshot, error) {
	format := r.session.Formats(in.Stream).In
	if in.BaseBits == 0 && uint16(in.Format) != uint16(format.ID) {
		return nil, fmt.Errorf("%w: it names format %#04x, and %q with the agreed schema is %#04x",
			report.ErrFormat, in.Format, format.Codec.Name(), uint16(format.ID))
	}
	in.Format = format.ID
	if in.Raw {
		format = terms.Raw
	}
	// The real clock feeds a statistic here, and no decision.
	start := time.Now()
	snapshot, err := r.decode(format.Codec, in.base, in.Payload)
	if err != nil {
		return nil, r.decodeError(err)
	}
	if r.session.In.Checksum(snapshot.State.Sum, &in.Identity, in.Payload) != in.Checksum {
		snapshot.Release()
		return nil, wire.ErrChecksum
	}
	r.env.Sink.Decoded(time.Since(start))
	return snapshot, nil
}

// decode runs a codec without the lock.
func (r *Receiver) decode(decoder codec.Codec, base *store.Snapshot, payload []byte) (*store.Snapshot, error) {
	if base != nil {
		// A call of the game may shed it meanwhile.
		defer base.Retain().Release()
	}
	r.env.Lock.Unlock()
	defer r.env.Lock.Lock()
	buf := store.Borrow()
	defer buf.Return()
	decoded, memo, err := decoder.Decode(buf.B, base.Baseline(), payload, r.env.Limits.Incoming)
	if err != nil {
		return nil, err
	}
	buf.B = decoded
	state := r.env.Account.Own(store.NewState(decoded))
	defer state.Release()
	return store.NewSnapshot(state, memo), nil
}

func (r *Receiver) decodeError(err error) error {
	if errors.Is(err, codec.ErrTooLarge) {
		return fmt.Errorf("%w: %s: %w", report.ErrTooLarge, r.env.Limits.DescribeIncoming(), err)
	}
	return fmt.Errorf("%w: %w", wire.ErrMalformed, err)
}

// install lets the game refuse a verified snapshot, and then stores it and hands it over.
func (r *Receiver) install(in *incoming, snapshot *store.Snapshot) error {
	s, err := r.streamFor(in.Stream, in.Delivery)
	if err != nil {
		return err
	}
	message := report.Message{Stream: s.id, Delivery: s.delivery, Tick: in.Tick, Late: in.Target < s.current()}
	d, err := r.prepare(message, snapshot.State)
	if err != nil {
		return fmt.Errorf("stream %d, snapshot %d: %w", in.Stream, in.Target, err)
	}
	defer d.Release()
	admitted, err := r.admit(d, func() int { return r.installCost(s, in, snapshot, d.state) })
	if !admitted {
		return err
	}

	r.enter(s)
	r.oweAck(s, in)
	s.advance(&in.Identity)
	if in.Keep {
		s.keep(&in.Identity, snapshot)
	}
	if s.hasPassedBaseline() {
		r.trimPassedBaselines()
	}
	if s.delivery == wire.Latest {
		r.handOverLatest(s, d, in.Order)
	} else {
		r.inbox.put(d)
	}
	r.reassembly.DropUseless(s.id, func(target uint64) bool { return s.unwanted(target) != 0 })
	r.count(d, float64(in.size))
	return nil
}

// installCost returns what installing a snapshot would add to the account, at most.
func (r *Receiver) installCost(s *stream, in *incoming, snapshot *store.Snapshot, shown *store.Bytes) int {
	account := &r.env.Account
	cost := shown.Size()
	if in.Keep {
		cost += snapshot.MemoSize()
	}
	if in.Keep && shown != snapshot.State {
		cost += snapshot.State.Size()
	}
	if replaced := r.inbox.untaken(s.slot); replaced != nil && in.Order == 0 {
		cost -= account.Refund(replaced.state)
	}
	return cost
}

// prepare returns, with a reference, a verified state as this end's schema has it.
func (r *Receiver) prepare(message report.Message, state *store.Bytes) (Delivered, error) {
	d := Delivered{Message: message, cost: len(state.B) + terms.MessageCost}
	format := r.session.Formats(message.Stream).In
	if format.Structured != nil {
		if err := format.Structured.Check(state.B); err != nil {
			return Delivered{}, fmt.Errorf("%w: %w", wire.ErrMalformed, err)
		}
	}
	if format.Agreed == nil {
		d.state = state.Retain()
		d.Bytes = state.B
		return d, nil
	}
	buf := store.Borrow()
	defer buf.Return()
	limit := r.env.Limits.Snapshot
	widened, err := format.Agreed.Widen(buf.B, state.B, limit)
	if err != nil {
		return Delivered{}, fmt.Errorf("%w: in this end's schema it exceeds Limits.Snapshot (%d): %w", report.ErrTooLarge, limit, err)
	}
	buf.B = widened
	d.state = store.Copy(widened)
	d.Bytes = d.state.B
	return d, nil
}

// admit finds room for a message and asks the game. A full queue is counted, and is no error.
func (r *Receiver) admit(d Delivered, cost func() int) (admitted bool, err error) {
	if !r.inbox.hasRoom(d.Delivery, d.cost-terms.MessageCost) {
		r.env.Drop(d.Stream, report.QueueFull)
		return false, nil
	}
	if made := r.makeRoom(cost); !made {
		return false, r.env.NoRoom(d.Stream, len(d.Bytes))
	}
	if r.hooks.Install == nil {
		return true, nil
	}
	// The room stays reserved while the game can make other calls.
	reserved := max(cost(), 0)
	r.env.Account.Charge(reserved)
	err = r.askGame(d.Message)
	r.env.Account.Charge(-reserved)
	if err != nil {
		return false, fmt.Errorf("stream %d, tick %d: %w: %w", d.Stream, d.Tick, report.ErrRefused, err)
	}
	return true, nil
}

func (r *Receiver) askGame(message report.Message) error {
	r.env.Lock.Unlock()
	defer r.env.Lock.Lock()
	return r.hooks.Install(message)
}

func (r *Receiver) count(d Delivered, wireBytes float64) {
	r.env.Counters.Installed++
	r.env.Counters.InstalledBytes += uint64(len(d.Bytes))
	if r.env.Observed {
		r.env.Sink.Carried(d.Message, false, wireBytes)
	}
	r.env.Sink.Converged()
}

// receiveMessage hands over a verified message that is no snapshot: an input, or one of a block.
func (r *Receiver) receiveMessage(message report.Message, wireBytes float64) (admitted bool, err error) {
	state := r.env.Account.Own(store.Copy(message.Bytes))
	defer state.Release()
	d, err := r.prepare(message, state)
	if err != nil {
		return false, fmt.Errorf("stream %d: %w", message.Stream, err)
	}
	defer d.Release()
	admitted, err = r.admit(d, d.state.Size)
	if admitted {
		r.inbox.put(d)
		r.count(d, wireBytes)
	}
	return admitted, err
}
