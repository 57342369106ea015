package deltamw

import (
	"errors"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Errors for a call that was refused. Nothing was sent, and the connection goes on.
// ErrTooLarge, ErrTooManyStreams and ErrMemory also refuse a message from the peer.
var (
	// ErrConfig means that a Config makes no sense.
	ErrConfig = errors.New("invalid configuration")
	// ErrTooLarge means that a snapshot or message exceeds Limits.Snapshot of
	// either end, or Limits.Incoming of its receiver.
	ErrTooLarge = errors.New("snapshot too large")
	// ErrTooManyStreams means that one more stream would exceed Limits.Streams of either end.
	ErrTooManyStreams = errors.New("too many streams")
	// ErrMemory means that the connection would exceed Limits.Memory.
	ErrMemory = errors.New("memory limit reached")
	// ErrQueueFull means that the messages which the peer has not taken yet fill Limits.QueueBytes.
	ErrQueueFull = errors.New("send queue full")
	// ErrDelivery means that a stream was opened with another delivery contract.
	ErrDelivery = errors.New("wrong delivery contract")
)

// Errors for a message from the peer that was refused whole. The installed
// state is as it was. The connection goes on, unless they exceed Limits.Errors.
var (
	// ErrMalformed means that a message is truncated or breaks the protocol.
	ErrMalformed = wire.ErrMalformed
	// ErrChecksum means that a message was damaged, or belongs to another session.
	ErrChecksum = wire.ErrChecksum
	// ErrFormat means that a snapshot names a codec or schema other than the agreed one.
	ErrFormat = errors.New("other codec or schema")
	// ErrRefused wraps the error of Config.Install. It does not count against Limits.Errors.
	ErrRefused = errors.New("install refused")
	// ErrNotTickdelta means that the peer speaks some other protocol. It
	// also ends a connection whose handshake gets no other answer.
	ErrNotTickdelta = errors.New("the peer is not tickdelta")
)

// Errors that report a break from which the connection can go on.
var (
	// ErrPeerRestarted means that the peer lost its state while Every streams
	// were in use, so that messages may be missing. [Endpoint.Reset] reopens a stream.
	ErrPeerRestarted = errors.New("the peer lost its state")
	// ErrDetached means that a Conn's channel has ended. [Conn.Reattach] supplies another.
	ErrDetached = errors.New("the channel ended")
)

// Errors that end a connection. Each comes wrapped together with ErrClosed.
var (
	// ErrClosed means that the connection has ended.
	ErrClosed = errors.New("connection closed")
	// ErrPeerClosed means that the peer ended it. The text has the peer's reason.
	ErrPeerClosed = errors.New("closed by the peer")
	// ErrPeerGone means that nothing valid was heard for Limits.Silence.
	ErrPeerGone = errors.New("the peer is gone")
	// ErrIncompatible means that the ends share no version, codec or schema.
	ErrIncompatible = errors.New("the ends cannot agree")
	// ErrStalled means that the peer installed nothing of a stream for Limits.Stall.
	ErrStalled = errors.New("the peer does not ack")
	// ErrMisbehaving means that the peer kept sending what it should not.
	ErrMisbehaving = errors.New("the peer misbehaves")
)
