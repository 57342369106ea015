package fields

import (
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// coder codes one payload, in either direction. When encoding, its methods take a value and
// return it. When decoding, they ignore that value and return the decoded one. So the model is
// written only once, and both ends are sure to derive the same memo. docs/codecs/fields.md
// explains the terms.
type coder struct {
	walk
	decoding bool
	enc      rc.Encoder
	dec      rc.Decoder

	// Scratch space for one record.
	changed, nonzero partMask
	lanes            []byte
	late, training   [layout.MaxParts]move
	// entities and history are those of the target's memo, so far.
	entities []entityHistory
	history  []uint64
	// Scratch space for blobs that are coded as edits.
	matcher matcher
	edits   []edit
	levels  []*rowLevel
}

// walk is the part of a coder that lasts for one payload.
type walk struct {
	types   []*layout.Type
	places  []place
	editAll bool
	// full is set against the empty baseline.
	full bool
	// next becomes the target's memo.
	base, next *memo
	// old walks the baseline, and seen is the position in base.entities.
	old  layout.Cursor
	seen int
	// last is the latest entity of the target, and lastBody its body.
	last     layout.Key
	lastBody []byte
	current  record
	// depth counts the rows around the body being coded.
	depth int

	// Contexts: what was coded last.
	lastEvent    event
	lastSurprise uint32
	// reference is the kind of body against which a new entity is coded.
	reference uint64

	// The decoder appends the snapshot to out, in which it begins at start.
	out          []byte
	start, limit int
	err          error
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// room reports whether the decoder may append n more bytes.
func (c *coder) room(n uint64) bool {
	if used := len(c.out) - c.start; used > c.limit || n > uint64(c.limit-used) {
		c.fail(tooLarge(c.limit))
	}
	return c.err == nil
}

func (c *coder) emit(b []byte) {
	if c.decoding && c.room(uint64(len(b))) {
		c.out = append(c.out, b...)
	}
}

func bitOf(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

func (c *coder) bit(p *rc.Prob, bit uint32) uint32 {
	if c.decoding {
		return c.dec.Bit(p)
	}
	c.enc.Bit(p, bit)
	return bit
}

func (c *coder) flag(p *rc.Prob, set bool) bool { return c.bit(p, bitOf(set)) != 0 }

func (c *coder) symbol(m *rc.Symbols, symbol int) int {
	if c.decoding {
		return int(c.dec.Symbol(m))
	}
	c.enc.Symbol(m, uint32(symbol))
	return symbol
}

// raw codes the low n bits of v.
func (c *coder) raw(v uint64, n int) uint64 {
	if n > 32 {
		low := c.raw(v, 32)
		return c.raw(v>>32, n-32)<<32 | low
	}
	if c.decoding {
		return uint64(c.dec.Raw(uint(n)))
	}
	c.enc.Raw(uint32(v), uint(n))
	return v & (1<<n - 1)
}

const escape = rc.SymbolCount - 1

// magnitude codes v as its bit length, which is expected from least to
// least+14, and then the bits below its leading one, raw.
func (c *coder) magnitude(lengths *rc.Symbols, least int, v uint64) uint64 {
	if c.decoding {
		return c.readMagnitude(lengths, least)
	}
	n := bits.Len64(v)
	symbol := uint32(min(uint(n-least), escape))
	c.enc.Symbol(lengths, symbol)
	if symbol == escape {
		c.enc.Raw(uint32(min(n, 63)), 6)
		if n >= 63 {
			c.enc.Raw(uint32(n-63), 1)
		}
	}
	n = max(n-1, 0)
	if n <= 32 {
		c.enc.Raw(uint32(v), uint(n))
	} else {
		c.raw(v, n)
	}
	return v
}

func (c *coder) readMagnitude(lengths *rc.Symbols, least int) uint64 {
	n := int(c.dec.Symbol(lengths))
	if n != escape {
		n = min(least+n, 64)
	} else {
		n = int(c.dec.Raw(6))
		if n == 63 {
			n += int(c.dec.Raw(1))
		}
	}
	if n == 0 {
		return 0
	}
	return 1<<(n-1) | c.raw(0, n-1)
}

func (c *coder) number(lengths *rc.Symbols, v uint64) uint64 { return c.magnitude(lengths, 0, v) }
