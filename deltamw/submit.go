package deltamw

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/send"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
)

// Publish offers the complete state of a [Latest] stream. It copies state and
// never waits: state that has not left yet is replaced. It may be called
// before the handshake is done.
func (e *Endpoint) Publish(stream StreamID, tick uint32, state []byte) error {
	return e.submit(stream, Latest, tick, state)
}

// Post offers a datagram on an [Arrival] stream. It copies the bytes and never
// waits: the oldest datagram is dropped when the queue is full, or when it has
// waited for Limits.PendingAge.
func (e *Endpoint) Post(stream StreamID, tick uint32, datagram []byte) error {
	return e.submit(stream, Arrival, tick, datagram)
}

// Send queues a message on an [Every] stream, which needs a reliable lane. It
// copies the bytes and never waits: when the queue is full it returns ErrQueueFull.
func (e *Endpoint) Send(stream StreamID, message []byte) error {
	return e.submit(stream, Every, 0, message)
}

// SendAt is Send for a message that carries a tick. A peer that speaks only wire
// version 1 gets the message with a tick of zero.
func (e *Endpoint) SendAt(stream StreamID, tick uint32, message []byte) error {
	return e.submit(stream, Every, tick, message)
}

// Reset opens a new epoch on a stream that this end sends, as after a change
// of map: the next snapshot is full, and nothing older can follow it. It also
// reopens an Every stream after ErrPeerRestarted.
func (e *Endpoint) Reset(stream StreamID) {
	e.beginTurn()
	defer e.endTurn()
	e.sender.Reset(uint16(stream))
}

// CloseStream closes a stream that this end sends. Both ends free the stream's memory and
// its place among Limits.Streams, and its id can be used again at once, under any contract.
// Messages given to Send are still delivered; snapshots and datagrams that have not arrived
// may be dropped.
//
// A peer that speaks only wire version 1 cannot be told. This end then frees the stream's
// memory, but the stream keeps its place and its contract. An Every stream that is closed
// before the handshake keeps both until the peer's version is known.
func (e *Endpoint) CloseStream(stream StreamID) {
	e.beginTurn()
	defer e.endTurn()
	e.sender.CloseStream(uint16(stream))
}

func (e *Endpoint) submit(stream StreamID, delivery Delivery, tick uint32, state []byte) error {
	e.lock()
	defer e.unlock()
	return e.submitCopy(stream, delivery, tick, state)
}

func (e *Endpoint) submitCopy(stream StreamID, delivery Delivery, tick uint32, state []byte) error {
	if err := e.admit(stream, delivery, len(state)); err != nil {
		return err
	}
	stored := e.env.Account.Own(store.NewState(state))
	defer stored.Release()
	return e.sender.Accept(uint16(stream), uint8(delivery), send.Submission{State: stored, Tick: tick})
}

func (e *Endpoint) submitStored(stream StreamID, delivery Delivery, sub send.Submission) error {
	if err := e.admit(stream, delivery, len(sub.State.B)); err != nil {
		return err
	}
	return e.sender.Accept(uint16(stream), uint8(delivery), sub)
}

func (e *Endpoint) admit(stream StreamID, delivery Delivery, size int) error {
	if e.err != nil {
		return e.err
	}
	return e.sender.Admit(uint16(stream), uint8(delivery), size)
}
