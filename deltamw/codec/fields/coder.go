package fields

import (
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// coder codes one payload, in either direction. Its methods take the value to
// encode and return it, or ignore it and return the decoded one. So the model
// is written once, and both ends derive the same memo.
type coder struct {
	decoding bool
	enc      rc.Encoder
	dec      rc.Decoder

	base *memo
	// next becomes the target's memo.
	next memo
	// old walks the baseline, and seen is the position in base.entities.
	old  layout.Cursor
	seen int
	// last is the latest entity of the target, and lastBody its body.
	last        layout.Key
	lastBody    []byte
	lastTouched uint32
	// created is the latest new entity.
	created layout.Key

	// Scratch space for one record.
	changed partMask
	changes []change
	lanes   []byte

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
// least+14, then two modelled bits, then the rest raw.
func (c *coder) magnitude(lengths *rc.Symbols, top *topBits, least int, v uint64) uint64 {
	n := bits.Len64(v)
	if symbol := c.symbol(lengths, int(min(uint(n-least), escape))); symbol != escape {
		n = min(least+symbol, 64)
	} else if n = int(c.raw(uint64(min(n, 63)), 6)); n == 63 {
		n += int(c.raw(v>>63, 1))
	}
	if n < 2 {
		return uint64(n)
	}
	probs := &top[min(n-2, len(top)-1)]
	lead := 2 | c.bit(&probs[0], uint32(v>>(n-2))&1)
	if n == 2 {
		return uint64(lead)
	}
	lead = lead<<1 | c.bit(&probs[lead-1], uint32(v>>(n-3))&1)
	return uint64(lead)<<(n-3) | c.raw(v, n-3)
}

func (c *coder) number(m *numberModel, v uint64) uint64 {
	return c.magnitude(&m.length, &m.top, 0, v)
}
