package stream

import (
	"math/bits"

	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// coder is what the two ends keep in step. Methods that serve both directions
// take the value to encode, which a decoder ignores, and return the value that
// was coded.
type coder struct {
	model
	history
	cursor
	echoes   [1 << echoBits]uint32
	messages [maxMessages]message

	// One of these is set while a block is being coded.
	in  *rc.Decoder
	out *output
}

// model holds the odds of all symbols.
type model struct {
	changes rc.Mixer
	topics  rc.HashedMixer
}

// cursor is the part of a coder that is small enough to save before each block.
type cursor struct {
	copying
	sequence
	last        lastChange
	changesSeen uint32
	changeRate  uint8
	topicsSeen  [topicCount]uint32
}

func (c *coder) init(m *model) {
	c.model = *m
	c.pos = margin
	c.startSequence()
	c.putSeparator()
}

// A topic is something other than a change that a symbol can say. Topics have
// many contexts, which are hashed into shared rows.
const (
	topicPlace = iota
	topicKind
	topicRun
	topicOperand
	topicDigit
	topicHigh
	topicLow
	topicReference
	topicLabel
	topicCount
)

const (
	golden  = 0x9E3779B1
	maxSeen = 1 << 20
)

// symbol codes a symbol of a topic in four contexts.
func (c *coder) symbol(topic, first, second, third, fourth, symbol uint32) uint32 {
	const drop = 32 - rc.HashedBits
	salt := topic * 4
	rows := uint64((first<<6+salt)*golden>>drop) |
		uint64((second<<6+salt+1)*golden>>drop)<<16 |
		uint64((third<<6+salt+2)*golden>>drop)<<32 |
		uint64((fourth<<6+salt+3)*golden>>drop)<<48
	seen := c.topicsSeen[topic]
	c.topicsSeen[topic] = min(seen+1, maxSeen)
	rate := topicRates[bits.Len32(seen)]
	if c.in != nil {
		return c.in.Hashed(&c.topics, rows, rate)
	}
	c.out.topic(&c.topics, rows, rate, symbol)
	return symbol
}

// topicRates slows the learning of a topic, by the bit length of how many symbols it has seen.
var topicRates = [...]uint8{255, 255, 255, 255, 255, 255, 255, 255, 253, 222, 182, 143, 111, 90, 77, 71, 67, 65, 64, 64, 64, 64}

func (c *coder) raw(v uint32, n int) uint32 {
	if c.in != nil {
		return c.in.Raw(uint(n))
	}
	c.out.Raw(v, uint(n))
	return v & (1<<n - 1)
}

// A number's first symbol is the number itself, or says how many digits follow.
const (
	numberDigits = 12 // this and the next two: one, two and three digits
	numberLong   = 15
)

var leastWithDigits = [...]uint32{12, 28, 284, 4380}

// number codes any number. Its use tells numbers of different meaning apart,
// and two hints may predict its size.
func (c *coder) number(topic, use, hint, otherHint, v uint32) uint32 {
	first := min(v, numberDigits-1)
	for _, least := range leastWithDigits {
		first += bit(v >= least)
	}
	first = c.symbol(topic, 0, use, hint<<5|use, otherHint<<5|use, first)
	switch {
	case first < numberDigits:
		return first
	case first == numberLong:
		size := c.raw(uint32(bits.Len32(v)-1), 5)
		return 1<<size | c.raw(v, int(size))
	}
	digits := int(first - numberDigits + 1)
	least := leastWithDigits[first-numberDigits]
	prefix := first
	for i := digits - 1; i >= 0; i-- {
		digit := c.symbol(topicDigit, first<<2|uint32(i), prefix, prefix<<5|use, (prefix<<8^hint)<<5|use, (v-least)>>(4*i)&15)
		prefix = prefix<<4 | digit
	}
	return least + prefix&(1<<(4*digits)-1)
}

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func abs(v int) int { return max(v, -v) }
