package game

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// MaxHold is how long the start of a message may wait for its end. The game
	// is near, so a longer wait means that a length field has promised bytes that
	// will never come.
	MaxHold = 500 * time.Millisecond
	// holdStep is how often that wait is checked.
	holdStep = MaxHold / 5
)

// byteStream is a TCP connection or a kcp-go session.
type byteStream interface {
	Read([]byte) (int, error)
	SetReadDeadline(time.Time) error
}

// cutter cuts a byte stream into messages. Without a length prefix each read is
// one. Once the bytes stop fitting the prefix, the rest passes as it comes.
type cutter struct {
	source  byteStream
	framing tunnel.Framing
	// greeting counts the bytes that are still to come before the first framed message.
	greeting int
	limit    int
	// room is what each read is offered, at least.
	room int

	misfit bool
	buf    []byte
	start  int
	err    error
}

func newCutter(source byteStream, cfg Config, room int) cutter {
	return cutter{source: source, framing: cfg.Framing, greeting: cfg.Greeting, limit: cfg.MaxMessage, room: room}
}

func (c *cutter) Read() (Message, error) {
	for c.start == len(c.buf) {
		if c.err != nil {
			return Message{}, c.err
		}
		c.fill()
	}
	available := min(len(c.buf)-c.start, c.limit)
	switch {
	case c.greeting > 0:
		size := min(available, c.greeting)
		c.greeting -= size
		return Message{Message: c.take(size), Piece: true}, nil
	case c.misfit || c.framing.Width == 0:
		return Message{Message: c.take(available), Piece: c.misfit}, nil
	}
	size, misfit := c.awaitMessage()
	c.misfit = misfit != nil
	if c.misfit {
		size = min(len(c.buf)-c.start, c.limit)
	}
	return Message{Message: c.take(size), Piece: c.misfit, Misfit: misfit}, nil
}

func (c *cutter) take(size int) tunnel.Message {
	c.start += size
	return tunnel.Message{Data: c.buf[c.start-size : c.start]}
}

// awaitMessage reads until the pending bytes begin with a whole message, and returns its size.
func (c *cutter) awaitMessage() (int, error) {
	began := time.Now()
	for {
		pending := c.buf[c.start:]
		size, err := c.framing.Next(pending, c.limit)
		switch {
		case err != nil:
			return 0, err
		case size > 0 && size <= len(pending):
			return size, nil
		case c.err != nil:
			return 0, fmt.Errorf("%w: the connection ended within a message", tunnel.ErrFraming)
		case time.Since(began) > MaxHold:
			return 0, fmt.Errorf("%w: a message was still unfinished after %v", tunnel.ErrFraming, MaxHold)
		}
		c.fillWithin(holdStep)
	}
}

// fillWithin reports whether the read ended before its time was up.
func (c *cutter) fillWithin(wait time.Duration) bool {
	// A deadline fails only on a closed connection, which the read reports.
	_ = c.source.SetReadDeadline(time.Now().Add(wait))
	c.fill()
	_ = c.source.SetReadDeadline(time.Time{})
	if timeout, ok := errors.AsType[net.Error](c.err); ok && timeout.Timeout() {
		c.err = nil
		return false
	}
	return true
}

// fill grows the buffer with what arrives, not with what a length field promises.
func (c *cutter) fill() {
	if c.start > 0 {
		c.buf = c.buf[:copy(c.buf, c.buf[c.start:])]
		c.start = 0
	}
	c.buf = slices.Grow(c.buf, c.room)
	var n int
	n, c.err = c.source.Read(c.buf[len(c.buf):cap(c.buf)])
	c.buf = c.buf[:len(c.buf)+n]
}
