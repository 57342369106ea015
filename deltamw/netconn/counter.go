package netconn

import (
	"bufio"
	"iter"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/transport"
)

// maxMessage is the most bytes that wait for Config.Split to find a message's end.
const maxMessage = 1 << 20

// counter reports one direction to a Meter. A nil counter does nothing.
type counter struct {
	tap       *metering.Tap
	direction metering.Direction

	mu sync.Mutex
	// split is nil if each write is a message, which it also is after split has failed.
	split bufio.SplitFunc
	// partial is the beginning of a message, and partialWire what that took of the wire.
	partial     []byte
	partialWire float64
}

func newCounter(tap *metering.Tap, direction metering.Direction, split bufio.SplitFunc) *counter {
	if tap == nil {
		return nil
	}
	return &counter{tap: tap, direction: direction, split: split}
}

// packet counts bytes on the connection underneath.
func (c *counter) packet(size int) {
	if c != nil {
		c.tap.Packet(c.direction, transport.Reliable, size)
	}
}

// plain counts a write that passed through.
func (c *counter) plain(write []byte) {
	if c != nil && len(write) > 0 {
		c.packet(len(write))
		c.write(write, float64(len(write)))
	}
}

// block counts the writes of a frame, which share its size in proportion to theirs.
func (c *counter) block(block *codec.Block, size int) {
	if c == nil {
		return
	}
	for write := range entries(block) {
		c.write(write, float64(size)*float64(len(write))/float64(max(len(block.Bytes), 1)))
	}
}

func (c *counter) write(write []byte, wire float64) {
	c.tap.Plain(c.direction, transport.Reliable, len(write))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.split == nil {
		c.message(write, wire)
		return
	}
	c.partial = append(c.partial, write...)
	c.partialWire += wire
	rest := c.partial
	for len(rest) > 0 {
		advance, message, err := c.split(rest, false)
		if err != nil || advance < 0 || advance > len(rest) || advance == 0 && len(rest) > maxMessage {
			c.message(rest, c.partialWire)
			c.split = nil
			c.partial = nil
			return
		}
		if advance == 0 {
			break
		}
		share := c.partialWire * float64(advance) / float64(len(rest))
		if message != nil {
			c.message(message, share)
		}
		c.partialWire -= share
		rest = rest[advance:]
	}
	if len(rest) < len(c.partial) {
		c.partial = append(c.partial[:0], rest...)
	}
}

func (c *counter) message(bytes []byte, wire float64) {
	c.tap.Message(c.direction, deltamw.Message{Delivery: deltamw.Every, Bytes: bytes}, wire)
}

// entries yields the bytes of each entry of a block.
func entries(block *codec.Block) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		rest := block.Bytes
		for _, entry := range block.Entries {
			if !yield(rest[:entry.Size]) {
				return
			}
			rest = rest[entry.Size:]
		}
	}
}
