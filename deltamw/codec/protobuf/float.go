package protobuf

import "math/bits"

// floatLayout describes an IEEE 754 format. All arithmetic on floats is done
// in integers, so that every CPU and language gets the same bits.
type floatLayout struct {
	mantissa, exponent uint // their bits
}

var (
	single = floatLayout{mantissa: 23, exponent: 8}
	double = floatLayout{mantissa: 52, exponent: 11}
)

func (r reading) layout() floatLayout {
	if r == readFloat {
		return single
	}
	return double
}

// Fixed point has this many bits after the point, and 38 before it.
const fractionBits = 24

func (f floatLayout) signBit() uint { return f.mantissa + f.exponent }
func (f floatLayout) bias() int     { return 1<<(f.exponent-1) - 1 }

// power returns the log2 of the value's size, rounded down.
func (f floatLayout) power(value uint64) int {
	return int(value>>f.mantissa&(1<<f.exponent-1)) - f.bias()
}

// moderate reports whether a game is likely to mean these bits as a float.
func (f floatLayout) moderate(value uint64) bool {
	power := f.power(value)
	return power >= -40 && power < 48
}

// toFixed cuts towards zero, and returns 0 for what is out of range or not a number.
func (f floatLayout) toFixed(value uint64) int64 {
	power := f.power(value)
	if power < -fractionBits || power >= 38 {
		return 0
	}
	x := int64((value<<(63-f.mantissa) | 1<<63) >> (63 - fractionBits - power))
	if value>>f.signBit()&1 != 0 {
		return -x
	}
	return x
}

func (f floatLayout) fromFixed(x int64) uint64 {
	if x == 0 {
		return 0
	}
	n := length(x)
	fraction := magnitude(x) << (64 - n) << 1 >> (64 - f.mantissa)
	return uint64(bit(x < 0))<<f.signBit() | uint64(n-1-fractionBits+f.bias())<<f.mantissa | fraction
}

// fromRatio returns the float nearest to count/divisor, for a divisor below 1<<16.
func (f floatLayout) fromRatio(count int64, divisor uint64) uint64 {
	if count == 0 {
		return 0
	}
	// The numerator is shifted so that the quotient has 62 or 63 bits.
	shift := 62 + bits.Len64(divisor) - length(count)
	top := magnitude(count) << (64 - length(count))
	spill := bits.Len64(divisor) - 2
	quotient, _ := bits.Div64(top>>(64-spill), top<<spill, divisor)
	n := bits.Len64(quotient)
	rounded := (quotient>>(n-int(f.mantissa)-2) + 1) >> 1
	return uint64(bit(count < 0))<<f.signBit() | (uint64(n-2-shift+f.bias())<<f.mantissa + rounded)
}

// A scale is what the residual of a float counts.
type scale uint8

const (
	scaleFine    scale = iota // neighbouring floats
	scaleSingle               // neighbouring doubles that were once floats
	scaleWhole                // ones
	scaleGrid                 // the column's unit
	scaleNewGrid              // a unit that follows, and becomes the column's
	scaleTenths               // and the next three: further decimal places
	scaleCount   = scaleTenths + 4
)

var decimals = [...]uint64{10, 100, 1000, 10000}

// singleShift is the bits that a double has beyond a float's.
const singleShift = 52 - 23

// ruler maps floats to the whole numbers of one scale, and back.
type ruler struct {
	floatLayout
	scale scale
	grid  int64
}

func (r ruler) dropped() uint {
	if r.scale == scaleSingle && r.floatLayout == double {
		return singleShift
	}
	return 0
}

// mark returns the number of the mark nearest to value.
func (r ruler) mark(value uint64) int64 {
	switch {
	case r.scale <= scaleSingle:
		size := int64(value & (1<<r.signBit() - 1) >> r.dropped())
		return size ^ -int64(value>>r.signBit()&1)
	case r.scale >= scaleTenths:
		return (r.toFixed(value)*int64(decimals[r.scale-scaleTenths]) + 1<<(fractionBits-1)) >> fractionBits
	case r.scale == scaleWhole:
		return (r.toFixed(value) + 1<<(fractionBits-1)) >> fractionBits
	}
	return r.toFixed(value) / r.grid
}

func (r ruler) value(mark int64) uint64 {
	switch {
	case r.scale <= scaleSingle:
		return uint64(mark^mark>>63)<<r.dropped()&(1<<r.signBit()-1) | uint64(bit(mark < 0))<<r.signBit()
	case r.scale >= scaleTenths:
		return r.fromRatio(mark, decimals[r.scale-scaleTenths])
	case r.scale == scaleWhole:
		return r.fromFixed(mark << fractionBits)
	}
	return r.fromFixed(mark * r.grid)
}

func (r ruler) fits(value uint64) bool { return r.value(r.mark(value)) == value }

// float codes a float by the marks between it and origin, on a scale that the encoder picks.
func (c *coder) float(f floatLayout, id uint16, s *slot, v *visit, mode uint32, origin, want uint64) uint64 {
	col := &c.table.columns[id]
	r := ruler{floatLayout: f, grid: 1}
	if col.motion != 0 {
		r.grid = max(c.table.motions[col.motion-1].grid, 1)
	}
	if !c.decoding {
		r = r.choose(col, s.value, want)
	}
	whole := bit(ruler{floatLayout: f, scale: scaleWhole}.fits(s.value)) + bit(s.value == 0)
	var before uint32
	if len(c.moves) > v.moves {
		before = 1 + uint32(c.table.columns[c.moves[len(c.moves)-1].column].scale)
	}
	contexts := rows(topicScale, uint32(id), uint32(col.scale), whole, before<<2|whole, uint32(col.scale)<<2|whole)
	r.scale = scale(c.symbol(contexts, pace(&col.uses), uint32(r.scale)))
	switch {
	case r.scale >= scaleCount:
		c.fail(errMalformed)
		return 0
	case r.scale == scaleNewGrid:
		zeros := c.raw(uint64(bits.TrailingZeros64(uint64(r.grid))), 6)
		odd := c.count(topicGrid, 0, uint64(r.grid)>>zeros>>1)<<1 | 1
		r.grid = max(int64(odd<<zeros), 1)
		r.scale = scaleGrid
		c.table.motionOf(id).grid = r.grid
	}
	if r.scale != scaleWhole {
		col.scale = r.scale
	}
	unit := 0
	if r.scale <= scaleSingle && mode != modeFresh {
		unit = min(max(f.power(origin)+4, 0), 24)
	}
	from := r.mark(origin)
	return r.value(from + c.residual(id, s, v, mode, unit, r.mark(want)-from))
}

// choose returns the ruler for a value: the column's usual one if that fits,
// and else the coarsest that seems to be more than chance.
func (r ruler) choose(col *column, old, value uint64) ruler {
	on := func(s scale) ruler { return ruler{floatLayout: r.floatLayout, scale: s, grid: r.grid} }
	switch {
	case on(scaleWhole).fits(value):
		return on(scaleWhole)
	case col.scale > scaleSingle && on(col.scale).fits(value):
		return on(col.scale)
	}
	if col.scale > scaleSingle || col.uses < 64 || col.uses%8 == 0 {
		// The log2 of the gap between floats here, in fixed point.
		gap := r.power(value) + fractionBits - int(r.mantissa)
		for i := range decimals {
			places := on(scaleTenths + scale(i))
			if fractionBits-bits.Len64(decimals[i]) > gap+2 && places.fits(value) && places.fits(old) && r.grid == 1 {
				return places
			}
		}
		if r.grid > 1 && on(scaleGrid).fits(value) {
			return on(scaleGrid)
		}
		if grid := r.commonUnit(col, old, value); length(grid) > max(gap, 0)+5 {
			found := ruler{floatLayout: r.floatLayout, scale: scaleNewGrid, grid: grid}
			if found.fits(value) {
				return found
			}
		}
	}
	if r.floatLayout == double && on(scaleSingle).fits(value) {
		return on(scaleSingle)
	}
	return on(scaleFine)
}

// commonUnit returns the greatest unit of a value and those before it, or 0 if there are too few to tell.
func (r ruler) commonUnit(col *column, old, value uint64) int64 {
	if col.recent[2] == 0 {
		return 0
	}
	unit := magnitude(r.toFixed(value))
	for _, other := range [...]uint64{old, col.recent[0], col.recent[1], col.recent[2], col.recent[3]} {
		for rest := magnitude(r.toFixed(other)); rest != 0; {
			unit, rest = rest, unit%rest
		}
	}
	return int64(unit)
}
