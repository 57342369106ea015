package deltamw

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/recv"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// handlePacket handles each message of a packet by itself, and returns the first error.
func (e *Endpoint) handlePacket(packet []byte, now time.Time) (first error) {
	if e.err != nil {
		return e.err
	}
	e.env.Set(now)
	e.env.Counters.ReceivedPackets++
	e.env.Counters.ReceivedBytes += uint64(len(packet))
	defer e.env.Poke()
	for more := true; more && e.err == nil; {
		stream, rest, err := e.handleFirst(packet)
		packet = rest
		// After damage the bounds of the following messages mean nothing.
		more = len(rest) > 0 && !errors.Is(err, ErrChecksum) && !errors.Is(err, ErrMalformed)
		if err != nil {
			err = e.refuse(stream, err)
		}
		if first == nil {
			first = err
		}
		e.fail(nil)
	}
	if e.err != nil {
		return e.err
	}
	return first
}

// handleFirst handles the first message of a packet. With an error it names the stream, if that could be read.
func (e *Endpoint) handleFirst(packet []byte) (stream uint16, rest []byte, err error) {
	if e.session == nil && e.isStray(packet) {
		e.budget.NoteStray()
		e.env.Drop(0, report.NoSession)
		return 0, nil, nil
	}
	version := wire.MinVersion
	if e.session != nil {
		version = e.session.Version
	}
	frame, rest, err := wire.Split(packet, version)
	switch {
	case err != nil:
	case frame.Kind == wire.KindHello && len(frame.Riders) == 0:
		err = e.handleHello(frame)
	case e.session == nil:
		err = frame.CheckForm()
	default:
		stream, err = e.handleInSession(frame)
	}
	return stream, rest, err
}

// isStray reports whether a packet that comes without a session may be of an earlier one. A
// peer that does not know of our restart sends those, and soon follows them with a hello.
func (e *Endpoint) isStray(packet []byte) bool {
	for version := wire.MinVersion; version <= e.catalog.Version(); version++ {
		frame, _, err := wire.Split(packet, version)
		if err == nil && frame.Kind != wire.KindHello && frame.CheckForm() == nil {
			return true
		}
	}
	return false
}

// refuse counts a refused message, and returns the error for the game, if it deserves one.
func (e *Endpoint) refuse(stream uint16, err error) error {
	switch {
	case e.err != nil || errors.Is(err, ErrPeerRestarted):
		return err
	case e.session == nil:
		e.handshake.NoteJunk()
		if !errors.Is(err, ErrNotTickdelta) {
			err = fmt.Errorf("%w, or its hello was damaged: %w", ErrNotTickdelta, err)
		}
	case !e.session.Confirmed() && errors.Is(err, ErrChecksum):
		// The peer is still in the session before.
		e.budget.NoteStray()
		e.env.Drop(stream, report.NoSession)
		return nil
	}
	e.journal.Drop(stream, report.ReasonOf(err), err)
	if spent := e.budget.NoteRefusal(e.session, err); spent != nil {
		e.journal.Fail(spent)
	}
	return err
}

// refuseParked takes an error for which the packet in hand is not at fault, so that only the event has it.
func (e *Endpoint) refuseParked(stream uint16, err error) { _ = e.refuse(stream, err) }

func (e *Endpoint) handleHello(frame wire.Frame) error {
	hello, err := frame.Hello()
	if err != nil {
		return err
	}
	offer, err := e.handshake.Handle(hello, e.session)
	if offer == nil {
		return err
	}
	return e.openSession(offer)
}

func (e *Endpoint) openSession(offer *wire.Offer) error {
	restart := e.session != nil
	if err := e.budget.NoteSession(restart); err != nil {
		e.fail(err)
		return e.err
	}
	if restart {
		e.receiver.Close()
		e.receiver = nil
	}
	var err error
	e.session, err = e.handshake.Open(offer)
	if err != nil {
		e.fail(err)
		return e.err
	}
	e.journal.add(Event{Kind: EventConnected})
	e.receiver = recv.New(&e.env, e.session, &e.inbox, e.hooks)
	e.env.Shedders = []env.Shedder{e.receiver.ShedSpare, e.sender.ShedSpare, e.receiver.ShedIdle, e.sender.ShedIdle}
	sentEvery := e.sender.Open(e.session)
	if !restart {
		return nil
	}
	if broken := e.inbox.Restart(sentEvery); broken {
		return errEveryBroken
	}
	return nil
}

var errEveryBroken = fmt.Errorf("%w: messages of Every streams may be missing", ErrPeerRestarted)

// handleInSession handles a message and, once that is verified, its riders.
func (e *Endpoint) handleInSession(frame wire.Frame) (stream uint16, err error) {
	var verified bool
	switch {
	case frame.Kind == wire.KindSnapshot:
		verified, stream, err = e.receiver.HandleSnapshot(frame)
	case frame.Known() && (frame.Kind == wire.KindBlock || frame.Kind == wire.KindNamedBlock):
		verified, stream, err = e.receiver.HandleBlock(frame)
	default:
		if err := frame.Verify(&e.session.In); err != nil {
			return 0, err
		}
		verified = true
		e.session.NoteHeard()
		stream, err = e.handleSealed(frame)
	}
	for riders := frame.Riders; verified && len(riders) > 0 && e.err == nil; {
		var rider wire.Rider
		rider, riders = riders.Next()
		if refused := e.handleRider(rider); err == nil {
			err = refused
		}
	}
	return stream, err
}

func (e *Endpoint) handleRider(rider wire.Rider) error {
	switch rider.Kind {
	case wire.KindShortAck:
		return e.sender.HandleShortAck(rider)
	case wire.KindShortReceipt:
		return e.sender.HandleShortReceipt(rider)
	}
	e.receiver.HandleHurry()
	return nil
}

// handleSealed passes a message whose checksum is verified to the part that it is for.
func (e *Endpoint) handleSealed(frame wire.Frame) (stream uint16, err error) {
	if !frame.Known() {
		e.env.Drop(0, report.UnknownKind)
		return 0, nil
	}
	switch frame.Kind {
	case wire.KindPart:
		part, err := frame.Part()
		return part.Stream, ifParsed(part, err, e.receiver.HandlePart)
	case wire.KindShard:
		shard, err := frame.Shard()
		return shard.Stream, ifParsed(shard, err, e.receiver.HandleShard)
	case wire.KindInputs:
		inputs, err := frame.Inputs()
		return inputs.Stream, ifParsed(inputs, err, e.receiver.HandleInputs)
	}
	return 0, e.handleControl(frame)
}

func (e *Endpoint) handleControl(frame wire.Frame) error {
	switch frame.Kind {
	case wire.KindAck:
		return dispatch(frame.Ack, e.sender.HandleAck)
	case wire.KindPartAck:
		return dispatch(frame.PartAck, e.sender.HandlePartAck)
	case wire.KindReceipt:
		return dispatch(frame.Receipt, e.sender.HandleReceipt)
	case wire.KindResync:
		return dispatch(frame.Resync, e.sender.HandleResync)
	case wire.KindHoldings:
		return dispatch(frame.Holdings, e.sender.HandleHoldings)
	case wire.KindLoss:
		return dispatch(frame.Loss, e.sender.HandleLoss)
	case wire.KindStreamClosed:
		return dispatch(frame.Closure, e.sender.HandleStreamClosed)

	case wire.KindProbe:
		return dispatch(frame.Probe, e.receiver.HandleProbe)
	case wire.KindReceiptProbe:
		return dispatch(frame.Stamp, e.receiver.HandleReceiptProbe)
	case wire.KindPiece:
		return dispatch(frame.Piece, e.receiver.HandlePiece)
	case wire.KindRestart:
		return dispatch(frame.Restart, e.receiver.HandleRestart)
	case wire.KindCloseStream:
		return dispatch(frame.Closure, e.receiver.HandleCloseStream)

	case wire.KindPing:
		return dispatch(frame.Stamp, e.session.HandlePing)
	case wire.KindPong:
		return dispatch(frame.Stamp, e.session.HandlePong)
	case wire.KindClose:
		return dispatch(frame.Reason, e.handleClose)
	}
	return nil
}

func dispatch[M any](parse func() (M, error), handle func(M) error) error {
	message, err := parse()
	return ifParsed(message, err, handle)
}

func ifParsed[M any](message M, err error, handle func(M) error) error {
	if err != nil {
		return err
	}
	return handle(message)
}

func (e *Endpoint) handleClose(reason string) error {
	e.end(fmt.Errorf("%w: %w", ErrClosed, &CloseError{Reason: reason}), "")
	return nil
}
