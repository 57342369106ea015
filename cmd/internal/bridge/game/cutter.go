package game

import (
	"io"
	"slices"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

// cutter cuts what a reader yields into messages. Without a length prefix each read is one.
type cutter struct {
	source io.Reader
	limit  int
	// room is what each read is offered, at least.
	room int

	buf   []byte
	start int
	err   error
}

func (c *cutter) Read(framing tunnel.Framing) (tunnel.Message, error) {
	for {
		pending := c.buf[c.start:]
		size, err := framing.Next(pending, c.limit)
		switch {
		case err != nil:
			return tunnel.Message{}, err
		case size > 0 && size <= len(pending):
			c.start += size
			return tunnel.Message{Data: pending[:size]}, nil
		case c.err == nil:
			c.fill()
		case len(pending) > 0:
			// The other end would have got these bytes without a bridge.
			c.start = len(c.buf)
			return tunnel.Message{Data: pending}, nil
		default:
			return tunnel.Message{}, c.err
		}
	}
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
