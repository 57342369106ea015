// Package transport is the contract between tickdelta and a network: a
// [Channel] carries whole messages to one peer, and a [Listener] accepts them.
//
// The packages under adapters implement it, transporttest checks an
// implementation, and netsim puts a bad network underneath one.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// Lane is the delivery guarantee of one message.
type Lane uint8

const (
	// Reliable messages arrive once and in order, or the channel fails.
	Reliable Lane = iota
	// Unreliable messages may be lost, doubled or reordered, but are never
	// sent again and never wait for an earlier message.
	Unreliable
)

// String returns "reliable" or "unreliable".
func (l Lane) String() string {
	switch l {
	case Reliable:
		return "reliable"
	case Unreliable:
		return "unreliable"
	}
	return fmt.Sprintf("lane(%d)", uint8(l))
}

// Limits gives the largest message of each lane, in bytes. Zero means that the
// channel has no such lane.
type Limits struct {
	Reliable   int
	Unreliable int
}

// Of returns the limit of one lane.
func (l Limits) Of(lane Lane) int {
	switch lane {
	case Reliable:
		return l.Reliable
	case Unreliable:
		return l.Unreliable
	}
	return 0
}

// Check returns the error that [Channel.Send] owes for a message of size bytes
// on lane, or nil if the message fits.
func (l Limits) Check(lane Lane, size int) error {
	limit := l.Of(lane)
	switch {
	case limit == 0:
		return fmt.Errorf("%v send: %w", lane, ErrNoLane)
	case size > limit:
		return fmt.Errorf("%v message is %d bytes, the limit is %d: %w", lane, size, limit, ErrTooLarge)
	case size == 0:
		return ErrEmpty
	}
	return nil
}

// Errors of a [Channel] or a [Listener]. Match them with [errors.Is].
var (
	// ErrBusy means that the lane has no room now. Nothing was sent.
	ErrBusy = errors.New("transport: busy")
	// ErrNoLane means that the channel lacks the lane that was asked for.
	ErrNoLane = errors.New("transport: the channel has no such lane")
	// ErrTooLarge means that a message exceeds its lane's limit.
	ErrTooLarge = errors.New("transport: message too large")
	// ErrEmpty means that a message has no bytes, which not every network can carry.
	ErrEmpty = errors.New("transport: empty message")
	// ErrClosed means that the channel or listener has ended. The error that
	// wraps it says why: closed here, closed by the peer, timed out or broken.
	ErrClosed = errors.New("transport: closed")
)

// Channel carries whole messages to and from one peer. A message arrives as
// it was sent, never split and never joined with another. There is no order
// between the two lanes.
//
// Every method may be called from any goroutine, but only one goroutine at a
// time may call Receive.
type Channel interface {
	// Limits reports the lanes that exist now. An unreliable lane may appear
	// after the channel has opened. No lane disappears and no limit shrinks.
	Limits() Limits

	// Send offers one message. It never waits for the network and does not
	// keep msg. A nil result means that the message was queued, not that it
	// arrived. Queues are short, so that a slow link shows as ErrBusy and not
	// as delay; a lane whose queue is empty takes any message within its limit.
	// After ErrBusy, ErrNoLane, ErrTooLarge or ErrEmpty the channel is as usable
	// as before. After ErrClosed it is not.
	Send(lane Lane, msg []byte) error

	// Writable yields a value when a Send that returned ErrBusy is worth trying
	// again, which includes the channel's end. It may also yield for no reason.
	// It returns the same Go channel each time, meant for one listener.
	Writable() <-chan struct{}

	// Receive waits for the next message of either lane and appends it to dst,
	// which stays the caller's. If ctx ends first it returns ctx.Err() and loses
	// nothing. When nobody receives, the reliable lane holds the sender back and
	// the unreliable lane drops. Messages that arrived before the peer closed
	// come first; then the error wraps ErrClosed.
	Receive(ctx context.Context, dst []byte) ([]byte, Lane, error)

	// RemoteAddr returns the peer's address.
	RemoteAddr() net.Addr

	// Close gives queued reliable messages a short, bounded time to leave, ends
	// the channel and what it wraps, wakes Receive, and waits for the channel's
	// goroutines. It may be called twice. Not every transport tells the peer.
	Close() error
}

// Listener accepts channels. Its methods may be called from any goroutine.
type Listener interface {
	// Accept waits for the next peer. It returns ctx.Err() if ctx ends first,
	// and an error that wraps ErrClosed after Close.
	Accept(ctx context.Context) (Channel, error)

	// Addr returns the address that peers dial.
	Addr() net.Addr

	// Close stops listening, closes every channel that came from the listener,
	// and wakes Accept. It may be called twice.
	Close() error
}
