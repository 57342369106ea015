package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

var (
	errMalformed = fmt.Errorf("protobuf: %w", codec.ErrMalformed)
	errOverwork  = fmt.Errorf("protobuf: the payload asks for more work than it gives bytes: %w", codec.ErrMalformed)
	errTooLarge  = fmt.Errorf("protobuf: the payload rebuilds more than the limit: %w", codec.ErrTooLarge)

	errForeignMemo = errors.New("protobuf: the baseline's memo belongs to another codec")
)

// A payload must earn the work that it asks for, or a few bytes could keep a
// decoder busy with columns that are all absent.
const (
	startingCredit = 1 << 14
	creditPerField = 32
	hopsPerCredit  = 8
	// maxWeight bounds a table while a payload is coded, at about 2 MiB.
	maxWeight = 1 << 17
)

// coder walks the records of one payload, to encode or to decode them. A method that serves
// both directions takes the value to encode, which a decoder ignores, and returns the value
// that was coded. After a failure the methods do no harm and every loop ends, so callers need
// not check each one.
//
// The coder and the [table] are the format, whose terms docs/codecs/protobuf-format.md
// explains. An encoder also has a [parser], which turns the game's bytes into cells, and a
// [matcher], which pairs the parsed records with those of the table.
type coder struct {
	decoding bool
	out      rc.Encoder
	in       rc.Decoder
	table    *table
	err      error
	credit   int
	live     int // the weight of the records that this payload has written so far
	moves    []move
	spelling []byte
	sweeper  sweeper

	output  output  // of a decoder
	matcher matcher // of an encoder
	cells   []cell  // what an encoder codes
	cursor  int     // the next cell
}

// walk codes one payload's records into t.
func (c *coder) walk(t *table, hint framing, block bool) error {
	c.table = t
	c.err = nil
	c.live = 0
	c.cursor = 0
	c.moves = c.moves[:0]
	c.credit = startingCredit + t.weight()
	t.now++
	c.announce(hint)
	t.root = c.list(0, t.root, len(c.cells))
	c.spend(0)
	if c.err == nil {
		t.notePeaks()
		c.sweeper.shrink(t, capacity(t, c.live, block))
		t.notePeaks()
	}
	c.table = nil
	c.cells = nil
	return c.err
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// spend charges for work, and reports whether the walk may go on.
func (c *coder) spend(work int) bool {
	c.credit -= work
	if c.credit < 0 || c.table.weight() > maxWeight {
		c.fail(errOverwork)
	}
	return c.err == nil
}

// A topic is what a symbol is about. It goes into the hash that selects the rows, so equal
// contexts of different topics get different rows.
const (
	topicMode = iota
	topicLength
	topicTop
	topicScale
	topicKind
	topicAction
	topicChanged
	topicAnnounce
	topicForm
	topicField
	topicStyle
	topicIndex
	topicGrid
	topicTextSize
	topicShared
	topicLetter
	topicEdit
	topicBias
	topicMark
	topicStir
)

const (
	golden = 0x9E3779B1
	// A quarter of the rows is kept for the shared contexts, on which all columns rely while they are new.
	sharedRows = 1 << rc.HashedBits / 4
	ownRows    = 1<<rc.HashedBits - sharedRows
)

// rows hashes four contexts to rows of the mixer. The first three are particular
// to the subject, and the last is shared by all subjects of the topic.
func rows(topic, subject, a, b, c, shared uint32) uint64 {
	own := (subject<<5 + topic + 1) * 0x2C1B3C6D
	own ^= own >> 15
	return ownRow(own+a*4) | ownRow(own+b*4+1)<<16 | ownRow(own+c*4+2)<<32 | uint64((shared<<5+topic)*0x85EBCA6B>>24)<<48
}

func ownRow(x uint32) uint64 { return sharedRows + uint64(x*golden)*ownRows>>32 }

// rates says how fast to learn, by the bit length of the number of uses.
var rates = [17]uint8{255, 255, 255, 255, 255, 250, 220, 190, 165, 145, 130, 118, 108, 102, 98, 94, 92}

// pace counts a use, and returns the rate for it.
func pace(uses *uint16) uint8 {
	rate := rates[bits.Len16(*uses)]
	*uses += uint16(bit(*uses < 1<<15))
	return rate
}

func (c *coder) symbol(contexts uint64, rate uint8, symbol uint32) uint32 {
	if c.decoding {
		return c.in.Hashed(c.table.mixer, contexts, rate)
	}
	c.out.Hashed(c.table.mixer, contexts, rate, symbol)
	return symbol
}

// plain codes a rare symbol, which has one context.
func (c *coder) plain(topic, context, symbol uint32) uint32 {
	return c.symbol(rows(topic, 0, context, context, 0, 0), pace(&c.table.plainUses), symbol)
}

// count codes a rare number of up to 64 bits.
func (c *coder) count(topic, context uint32, v uint64) uint64 {
	size := uint32(bits.Len64(v))
	var n uint32
	for part := uint32(15); part == 15 && n < 75; n += part {
		part = c.plain(topic, context<<7|n, min(size-n, 15))
	}
	if n > 64 {
		c.fail(errMalformed)
		return 0
	}
	if n < 2 {
		return uint64(n)
	}
	top := uint(min(n-1, 4))
	rest := uint(n) - 1 - top
	high := uint64(c.plain(topic, context<<7|n|1<<20, uint32(v>>rest)&(1<<top-1))) & (1<<top - 1)
	return (1<<top|high)<<rest | c.raw(v, rest)
}

// raw codes the low n bits of v as they are.
func (c *coder) raw(v uint64, n uint) uint64 {
	if n > 32 {
		low := c.raw(v, 32)
		return low | c.raw(v>>32, n-32)<<32
	}
	if c.decoding {
		return uint64(c.in.Raw(n))
	}
	c.out.Raw(uint32(v), n)
	return v & (1<<n - 1)
}

// uniform codes one of n equally likely values.
func (c *coder) uniform(v, n int) int {
	if c.decoding {
		return int(c.in.Uniform(uint32(n)))
	}
	c.out.Uniform(uint32(v), uint32(n))
	return v
}

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func zigzag(v int64) uint64   { return uint64(v<<1 ^ v>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

func magnitude(v int64) uint64 { return uint64(v ^ v>>63 - v>>63) }
func length(v int64) int       { return bits.Len64(magnitude(v)) }

// mix and hashBytes serve the encoder's searches, and are no part of the format.
func mix(h, v uint64) uint64 {
	high, low := bits.Mul64(h^v^0xA0761D6478BD642F, 0x9E3779B97F4A7C15)
	return high ^ low
}

func hashBytes(b []byte) uint64 {
	h := uint64(len(b))
	for ; len(b) >= 8; b = b[8:] {
		h = mix(h, binary.LittleEndian.Uint64(b))
	}
	var rest uint64
	for _, v := range b {
		rest = rest<<8 | uint64(v)
	}
	return mix(h, rest)
}
