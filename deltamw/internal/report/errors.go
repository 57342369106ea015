package report

import (
	"errors"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// The errors of package deltamw, which documents each of them.
var (
	ErrConfig         = errors.New("invalid configuration")
	ErrTooLarge       = errors.New("snapshot too large")
	ErrTooManyStreams = errors.New("too many streams")
	ErrMemory         = errors.New("memory limit reached")
	ErrQueueFull      = errors.New("send queue full")
	ErrDelivery       = errors.New("wrong delivery contract")
	ErrFormat         = errors.New("other codec or schema")
	ErrRefused        = errors.New("install refused")
	ErrNotTickdelta   = errors.New("the peer is not tickdelta")
	ErrPeerRestarted  = errors.New("the peer lost its state")
	ErrDetached       = errors.New("the channel ended")
	ErrClosed         = errors.New("connection closed")
	ErrPeerClosed     = errors.New("closed by the peer")
	ErrPeerGone       = errors.New("the peer is gone")
	ErrIncompatible   = errors.New("the ends cannot agree")
	ErrStalled        = errors.New("the peer does not ack")
	ErrMisbehaving    = errors.New("the peer misbehaves")
)

// ReasonOf returns the reason for dropping a message that was refused with err.
func ReasonOf(err error) Reason {
	switch {
	case errors.Is(err, ErrRefused):
		return Refused
	case errors.Is(err, wire.ErrChecksum):
		return Checksum
	case errors.Is(err, ErrTooLarge):
		return TooLarge
	case errors.Is(err, ErrTooManyStreams):
		return TooManyStreams
	case errors.Is(err, ErrMemory):
		return Memory
	}
	return Malformed
}
