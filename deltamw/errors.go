package deltamw

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Errors for a call that was refused. Nothing was sent, and the connection goes on.
// ErrTooLarge, ErrTooManyStreams and ErrMemory also refuse a message from the peer.
var (
	// ErrConfig means that a Config makes no sense.
	ErrConfig = report.ErrConfig
	// ErrTooLarge means that a snapshot or message exceeds Limits.Snapshot of
	// either end, or Limits.Incoming of its receiver.
	ErrTooLarge = report.ErrTooLarge
	// ErrTooManyStreams means that one more stream would exceed Limits.Streams of either end.
	ErrTooManyStreams = report.ErrTooManyStreams
	// ErrMemory means that the connection would exceed Limits.Memory.
	ErrMemory = report.ErrMemory
	// ErrQueueFull means that the messages which the peer has not taken yet fill Limits.QueueBytes.
	ErrQueueFull = report.ErrQueueFull
	// ErrDelivery means that a stream was opened with another delivery contract.
	ErrDelivery = report.ErrDelivery
)

// Errors for a message from the peer that was refused whole. The installed
// state is as it was. The connection goes on, unless they exceed Limits.Errors.
var (
	// ErrMalformed means that a message is truncated or breaks the protocol.
	ErrMalformed = wire.ErrMalformed
	// ErrChecksum means that a message was damaged, or belongs to another session.
	ErrChecksum = wire.ErrChecksum
	// ErrFormat means that a snapshot names a codec or schema other than the agreed one.
	ErrFormat = report.ErrFormat
	// ErrRefused wraps the error of Config.Install. It does not count against Limits.Errors.
	ErrRefused = report.ErrRefused
	// ErrNotTickdelta means that the peer speaks some other protocol. It
	// also ends a connection whose handshake gets no other answer.
	ErrNotTickdelta = report.ErrNotTickdelta
)

// Errors that report a break from which the connection can go on.
var (
	// ErrPeerRestarted means that the peer lost its state while Every streams
	// were in use, so that messages may be missing. [Endpoint.Reset] reopens a stream.
	ErrPeerRestarted = report.ErrPeerRestarted
	// ErrDetached means that a Conn's channel has ended. [Conn.Reattach] supplies another.
	ErrDetached = report.ErrDetached
)

// Errors that end a connection. Each comes wrapped together with ErrClosed.
var (
	// ErrClosed means that the connection has ended.
	ErrClosed = report.ErrClosed
	// ErrPeerClosed means that the peer ended it. The error is a [*CloseError] too.
	ErrPeerClosed = report.ErrPeerClosed
	// ErrPeerGone means that nothing valid was heard for Limits.Silence.
	ErrPeerGone = report.ErrPeerGone
	// ErrIncompatible means that the ends share no version, codec or schema.
	ErrIncompatible = report.ErrIncompatible
	// ErrStalled means that the peer installed nothing of a stream for Limits.Stall.
	ErrStalled = report.ErrStalled
	// ErrMisbehaving means that the peer kept sending what it should not.
	ErrMisbehaving = report.ErrMisbehaving
)

// CloseError says that the peer ended the connection, and why. It matches ErrPeerClosed.
type CloseError struct {
	// Reason is the peer's own text, which may be anything.
	Reason string
}

// Error quotes the reason, so that it is safe to print.
func (e *CloseError) Error() string { return fmt.Sprintf("%v: %q", ErrPeerClosed, e.Reason) }

// Unwrap returns ErrPeerClosed.
func (e *CloseError) Unwrap() error { return ErrPeerClosed }
