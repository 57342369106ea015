package stream

import "math/bits"

// The symbols of a change. The first four name a guess at the new byte.
const (
	symSame     = 0 // the old byte
	symStep     = 1 // the old byte plus its last step
	symEcho     = 2 // what a byte with the same value and step last became
	symZero     = 3
	symResidual = 4  // this one and those up to symFarthest: a distance from the prediction
	symFarthest = 14 // 64 to 127 either way
	symEscape   = 15 // no byte: an event comes first
)

const echoBits = 10

// classes groups the symbols: unchanged, guessed, near, far.
var classes = [16]byte{0, 1, 1, 2, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 0}

// extraBits is the number of raw bits that follow each symbol.
var extraBits = [16]byte{symResidual: 0, 0, 0, 1, 1, 2, 2, 4, 5, 6, 7}

// residual returns the distance from the prediction that a symbol and its raw bits stand for.
func residual(symbol, extra int) byte {
	switch {
	case symbol == symResidual:
		return 128
	case symbol <= 10:
		return signed(1<<((symbol-5)/2)+extra, symbol%2 == 0)
	}
	return signed(1<<(symbol-8)+extra/2, extra%2 == 1)
}

func signed(size int, negative bool) byte {
	if negative {
		return byte(-size)
	}
	return byte(size)
}

// motion returns the class of a step.
func motion(step int8) uint64 {
	switch size := abs(int(step)); {
	case size == 0:
		return 0
	case size == 1:
		return 1 + uint64(bit(step < 0))
	case size < 8:
		return 3 + uint64(bit(step < 0))
	case size < 32:
		return 5
	case size < 128:
		return 6
	}
	return 7
}

// These tables spare a change its branches.
var (
	residuals  [16][128]byte
	codes      [256]struct{ symbol, extra byte }
	motions    [256]uint64
	marksAfter [256][16]byte
	magnitudes [256]byte
)

func init() {
	for symbol := symResidual; symbol <= symFarthest; symbol++ {
		for peeked := range 128 {
			extra := peeked % (1 << extraBits[symbol])
			r := residual(symbol, extra)
			residuals[symbol][peeked] = r
			codes[r].symbol = byte(symbol)
			codes[r].extra = byte(extra)
		}
	}
	for i := range 256 {
		motions[i] = motion(int8(i))
		magnitudes[i] = byte(abs(int(int8(i))))
		for symbol := range 16 {
			marksAfter[i][symbol] = markAfter(byte(i), byte(symbol))
		}
	}
}

// changeRate returns how fast the model of changes learns after it has seen some.
func changeRate(seen uint32) uint8 {
	const (
		floor    = 15
		atFirst  = 100 // above the floor
		halfLife = 5120
	)
	return uint8(floor + atFirst*halfLife/(seen+halfLife))
}

// lastChange is what the next change knows of the one before it.
type lastChange struct {
	symbol, carry, classes, wasStill uint64
	adjacent                         bool // nothing has come between
	spreads                          bool // the next byte is a stop even if it is cold
}

// change codes the byte that follows g, and passes both. The encoder may
// escape instead, and then nothing is passed.
func (c *coder) change(g gap, escape bool) (escaped bool) {
	pos := c.pos + g.size
	source := pos - c.distance
	old := c.values[source]
	mark := c.marks[source]
	hot := byte(int8(mark) >> 7)
	step := c.steps[source] & hot
	stepped := old + step
	predicted := old + step&byte(int8(mark<<1)>>7)

	moving := bit(mark&hot&15 != 0)
	key := 1<<24 | uint32(step)<<16&-moving | uint32(old)<<8
	slot := &c.echoes[key*golden>>(32-echoBits)]
	heard := *slot^key < 256
	echo := old - step
	if heard {
		echo = byte(*slot)
	}

	b := func(x bool) uint64 { return uint64(bit(x)) }
	adjacent := b(c.last.adjacent && g.size == 0)
	own := uint64(mark & 63)
	if hot == 0 {
		own = 15 + 16*uint64(min(mark, 2))
	}
	fresh := b(hot == 0)
	history := uint64(moving) | b(own>>4 != 0)<<1 | fresh<<2
	contexts := own |
		(history|b(c.last.symbol == 0)<<3|c.last.wasStill<<4|adjacent<<5)<<8 |
		(c.last.symbol|adjacent<<4|b(c.last.adjacent)<<5)<<16 |
		(c.last.carry*adjacent|uint64(mark>>6&1)<<2|motions[step]<<3)<<24 |
		(b(heard)|b(echo == old)<<1|b(echo == stepped)<<2|b(old == 0)<<3|b(stepped == 0)<<4|fresh<<5)<<32 |
		(uint64(uint32(old)*golden>>26)^fresh<<5)<<40 |
		(uint64(bits.Len(uint(g.size)))|uint64(min(bits.Len(uint(g.warm)), 3))<<3|b(c.marks[source+1] >= markHot && c.distance > g.size+1)<<5)<<48 |
		c.last.classes<<56
	rate := c.changeRate

	var v byte
	var symbol uint32
	switch {
	case c.in != nil:
		extra := c.in.Peek()
		symbol = c.in.Mixed(&c.changes, contexts, rate) & 15
		if symbol == symEscape {
			return true
		}
		guesses := [5]byte{old, stepped, echo, 0, predicted}
		v = guesses[min(symbol, symResidual)] + residuals[symbol][extra&127]
		c.in.Skip(uint(extraBits[symbol]))
		c.values[pos] = v
	case escape:
		c.out.change(&c.changes, contexts, rate, symEscape)
		return true
	default:
		v = c.values[pos]
		code := codes[v-predicted]
		// The lowest bit of right is the top one of the first guess that is v.
		wrong := (uint32(old) | uint32(stepped)<<8 | uint32(echo)<<16) ^ uint32(v)*0x01010101
		right := uint64((wrong - 0x01010101) &^ wrong & 0x80808080)
		first := uint32(bits.TrailingZeros64(right|1<<32)) >> 3
		symbol = (first + (uint32(code.symbol)-symResidual)&-(first>>2)) & 15
		c.out.change(&c.changes, contexts, rate, symbol)
		c.out.Raw(uint32(code.extra), uint(extraBits[symbol]))
	}

	*slot = key | uint32(v)
	moved := v - old
	c.last.symbol = uint64(symbol)
	c.last.carry = [4]uint64{1, 2, 0, 3}[(int(old)+int(int8(moved)))>>8&3]
	c.last.classes = (c.last.classes<<2 | uint64(classes[symbol])) & 63
	c.last.wasStill = uint64(moving ^ 1)
	c.last.adjacent = true
	c.last.spreads = hot == 0 && moved != 0
	c.changesSeen++

	c.pass(g.size)
	c.marks[pos] = marksAfter[mark][symbol] | byte(bit(magnitudes[moved-step] < magnitudes[moved]))*markLinear
	if moved == 0 {
		moved = step
	}
	c.steps[pos] = moved
	c.pos++
	return false
}
