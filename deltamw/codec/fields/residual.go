package fields

import "github.com/tickdelta/tickdelta/deltamw/internal/layout"

// residual codes v, which is the number is, as its distance from the prediction.
func (c *coder) residual(s *value, mode uint32, v uint64, is int64) uint64 {
	predicted := s.was + s.guess
	switch {
	case s.Class != layout.Float:
		return uint64(predicted+c.signed(s, 0, s.Extend(uint64(is-predicted)))) & s.Mask()
	case mode == modeWhole:
		from := (predicted + fixedOne/2) >> fractionBits
		is = (from + c.signed(s, fractionBits, is>>fractionBits-from)) << fractionBits
	case mode == modeGrid:
		unit := max(s.m.grid, 1)
		from := predicted / unit
		is = (from + c.signed(s, bitLength(unit)-1, is/unit-from)) * unit
	default:
		return c.fine(s, v, is)
	}
	if c.decoding {
		return fromFixed(s.Lane, is)
	}
	return v
}

// fine codes any float, as the cell that it lies in and then its bits within that cell. All
// cells have the same width, so the distance between two values does not depend on their signs
// or exponents, as the distance between their bit patterns would.
func (c *coder) fine(s *value, v uint64, is int64) uint64 {
	cellBits := max(int(s.m.size>>8)-7, 0)
	if s.was != 0 {
		cellBits = max(cellBits, ulpShift(s.Lane, s.old))
	}
	from := cell(s.was+s.guess, cellBits)
	to := from + c.signed(s, cellBits, cell(is, cellBits)-from)
	if to == 0 {
		// Tiny, huge or not a number.
		return (s.old + uint64(unzigzag(c.number(&c.next.shared.oddFloat, zigzag(s.Extend(v-s.old)))))) & s.Mask()
	}
	edge := fromFixed(s.Lane, to<<cellBits)
	return (edge | c.raw(v, min(max(cellBits-ulpShift(s.Lane, edge), 0), 52))) & s.Mask()
}

// cell divides x by 1<<cellBits, towards zero.
func cell(x int64, cellBits int) int64 {
	sign := x >> 63
	return int64(abs(x)>>(cellBits&63)) ^ sign - sign
}

// signed codes a residual whose unit is about 1<<unitBits.
func (c *coder) signed(s *value, unitBits int, r int64) int64 {
	m := s.m
	usual := int(m.size+128)>>8 - unitBits
	size := c.magnitude(&m.length, max(usual-9, 0), abs(r))
	if size == 0 {
		return 0
	}
	p := &m.sign[bitOf(s.was > 0)+bitOf(s.was >= 0)]
	if !c.decoding {
		c.enc.Bit(p, uint32(uint64(r)>>63))
		return r
	}
	sign := -int64(c.dec.Bit(p))
	return int64(size) ^ sign - sign
}

// After gridPatience misses in a row a lane seldom looks for a grid, because dividing is slow.
const gridPatience = 8

// learnGrid finds the unit of floats that were once integers, such as angles in
// 65,536ths of a turn: a common divisor that is well above their last place.
func (m *partModel) learnGrid(mode uint32, size uint64, ulp int) {
	if mode == modeGrid {
		m.offGrid = 0
		return
	}
	m.offGrid++
	if m.offGrid < 2 || m.offGrid >= gridPatience && m.offGrid%32 != 0 {
		return
	}
	if unit := gcd(size, uint64(m.grid)); bitLength(unit) > max(ulp, 0)+5 {
		m.grid, m.offGrid = unit, min(m.offGrid, gridPatience/2)
	} else {
		m.grid = int64(size)
	}
}

func gcd(a, b uint64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return int64(a)
}
