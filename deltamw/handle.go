package deltamw

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// handlePacket handles each message of a packet by itself, and returns the first error.
func (e *Endpoint) handlePacket(packet []byte, now time.Time) (first error) {
	if e.err != nil {
		return e.err
	}
	e.path.Set(now)
	e.path.Poke()
	e.stats.ReceivedPackets++
	e.stats.ReceivedBytes += uint64(len(packet))
	for more := true; more && e.err == nil; {
		frame, rest, err := wire.Split(packet)
		var stream StreamID
		if err == nil {
			stream, err = e.handleFrame(frame)
		}
		packet, more = rest, len(rest) > 0
		if err != nil {
			// After damage the bounds of the following messages mean nothing.
			more = more && !errors.Is(err, ErrChecksum) && !errors.Is(err, ErrMalformed)
			if err = e.refuse(stream, err); first == nil {
				first = err
			}
		}
	}
	if e.err != nil {
		return e.err
	}
	return first
}

// refuse counts a refused message, and returns the error for the game, if it deserves one.
func (e *Endpoint) refuse(stream StreamID, err error) error {
	s := e.session
	switch {
	case e.err != nil || errors.Is(err, ErrPeerRestarted):
		return err
	case s == nil && !errors.Is(err, ErrNotTickdelta):
		err = fmt.Errorf("%w, or its hello was damaged: %w", ErrNotTickdelta, err)
	case s != nil && s.confirmedAt == 0 && errors.Is(err, ErrChecksum):
		// The peer is still in the session before.
		s.successor = true
		e.drop(stream, ReasonNoSession)
		return nil
	}
	e.handshake.junk = s == nil
	e.report(Event{Kind: EventDrop, Reason: reasonOf(err), Stream: stream, Err: err})
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrMemory) {
		return err
	}
	e.stats.Errors++
	straggler := e.expectsStragglers() && errors.Is(err, ErrChecksum)
	if !straggler && e.refusals.exceeds(e.path.Now, e.limits.Errors, e.limits.ErrorWindow) {
		e.fail(fmt.Errorf("%w: more than Limits.Errors (%d) bad messages in %v, the last: %w",
			ErrMisbehaving, e.limits.Errors, e.limits.ErrorWindow, err))
	}
	return err
}

func reasonOf(err error) Reason {
	switch {
	case errors.Is(err, ErrRefused):
		return ReasonRefused
	case errors.Is(err, ErrChecksum):
		return ReasonChecksum
	case errors.Is(err, ErrTooLarge):
		return ReasonTooLarge
	case errors.Is(err, ErrTooManyStreams):
		return ReasonTooManyStreams
	case errors.Is(err, ErrMemory):
		return ReasonMemory
	}
	return ReasonMalformed
}

func (e *Endpoint) handleFrame(frame wire.Frame) (StreamID, error) {
	switch {
	case frame.Kind == wire.KindHello:
		return 0, e.handleHello(frame)
	case e.session == nil:
		return 0, e.handleStray(frame)
	case frame.Kind == wire.KindSnapshot:
		return e.handleSnapshot(frame)
	}
	if err := frame.Verify(&e.session.in); err != nil {
		return 0, err
	}
	e.heard()
	if frame.Kind == wire.KindPart {
		part, err := frame.Part()
		if err == nil {
			err = e.reassembly.add(e, part)
		}
		return StreamID(part.Stream), err
	}
	return 0, e.handleControl(frame)
}

// handleStray takes a message that comes without a session. A peer that does
// not know of our restart sends those, and soon follows them with a hello.
func (e *Endpoint) handleStray(frame wire.Frame) error {
	if frame.Kind == wire.KindSnapshot {
		if _, err := frame.Snapshot(); err != nil {
			return err
		}
	} else if frame.Kind < wire.KindAck || frame.Kind > wire.KindClose {
		return fmt.Errorf("%w: unknown kind %#02x", ErrMalformed, byte(frame.Kind))
	}
	e.drop(0, ReasonNoSession)
	return nil
}

func (e *Endpoint) handleControl(frame wire.Frame) error {
	switch frame.Kind {
	case wire.KindAck:
		return dispatch(e, frame.Ack, (*Endpoint).handleAck)
	case wire.KindPartAck:
		return dispatch(e, frame.PartAck, (*Endpoint).handlePartAck)
	case wire.KindReceipt:
		return dispatch(e, frame.Receipt, (*Endpoint).handleReceipt)
	case wire.KindResync:
		return dispatch(e, frame.Resync, (*Endpoint).handleResync)
	case wire.KindProbe:
		return dispatch(e, frame.Probe, (*Endpoint).handleProbe)
	case wire.KindHoldings:
		return dispatch(e, frame.Holdings, (*Endpoint).handleHoldings)
	case wire.KindReceiptProbe:
		return dispatch(e, frame.Stamp, (*Endpoint).handleReceiptProbe)
	case wire.KindPing:
		return dispatch(e, frame.Stamp, (*Endpoint).handlePing)
	case wire.KindPong:
		return dispatch(e, frame.Stamp, (*Endpoint).handlePong)
	case wire.KindClose:
		return dispatch(e, frame.Reason, (*Endpoint).handleClose)
	}
	e.drop(0, ReasonUnknownKind)
	return nil
}

func dispatch[M any](e *Endpoint, parse func() (M, error), handle func(*Endpoint, M) error) error {
	message, err := parse()
	if err != nil {
		return err
	}
	return handle(e, message)
}

func (e *Endpoint) senderOf(stream uint16) (*sender, error) {
	if s := e.senders.byID[StreamID(stream)]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("%w: an ack for stream %d, on which nothing was sent", ErrMalformed, stream)
}

func (e *Endpoint) handleAck(ack wire.Ack) error {
	s, err := e.senderOf(ack.Stream)
	if err != nil {
		return err
	}
	return s.handleAck(ack.Target)
}

func (e *Endpoint) handlePartAck(ack wire.PartAck) error {
	s, err := e.senderOf(ack.Stream)
	switch {
	case err != nil:
	case s.delivery == Every:
		e.outbox.handlePartAck(e)
	default:
		s.handlePartAck(ack)
	}
	return err
}

func (e *Endpoint) handleReceipt(receipt wire.Receipt) error {
	return e.outbox.handleReceipt(e, receipt)
}

func (e *Endpoint) handleResync(request wire.Resync) error {
	// An honest receiver asks at most once in each minResyncGap for a stream.
	limit := (4 + 2*len(e.senders.all)) * int(resyncCalm/minResyncGap)
	if e.requests.exceeds(e.path.Now, limit, resyncCalm) {
		e.fail(fmt.Errorf("%w: more than %d requests for a resync in %v", ErrMisbehaving, limit, resyncCalm))
	}
	// A damaged delta can make the peer ask about a stream that does not exist.
	if s := e.senders.byID[StreamID(request.Stream)]; s != nil {
		s.handleResync(request.Base)
	}
	return nil
}

func (e *Endpoint) handleProbe(probe wire.Probe) error {
	answer := wire.Holdings{Probe: probe}
	if r := e.receivers.byID[StreamID(probe.Stream)]; r != nil {
		answer.HoldsBase, answer.Newest = r.holds(probe.Base), r.newest()
	}
	e.queueControl(answer.Append(e.scratch[:0], &e.session.out))
	return nil
}

func (e *Endpoint) handleHoldings(answer wire.Holdings) error {
	s, err := e.senderOf(answer.Stream)
	if err != nil {
		return err
	}
	if askedAt, ok := e.path.Stamped(answer.Stamp); ok {
		e.path.RTT.Sample(e.path.Now, askedAt)
		s.handleHoldings(answer, askedAt)
	}
	return nil
}

func (e *Endpoint) handleReceiptProbe(stamp uint64) error {
	e.queueControl(e.inbox.receipt(stamp).Append(e.scratch[:0], &e.session.out))
	return nil
}

func (e *Endpoint) handlePing(stamp uint64) error {
	e.queueControl(wire.AppendStamp(e.scratch[:0], &e.session.out, wire.KindPong, stamp))
	return nil
}

func (e *Endpoint) handlePong(stamp uint64) error {
	if sentAt, ok := e.path.Stamped(stamp); ok {
		e.path.RTT.Sample(e.path.Now, sentAt)
	}
	return nil
}

func (e *Endpoint) handleClose(reason string) error {
	e.end(fmt.Errorf("%w: %w: %q", ErrClosed, ErrPeerClosed, reason), "")
	return nil
}
