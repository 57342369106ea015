package fields

import (
	"encoding/binary"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// A mode says how a changed value is sent. The first three send its distance
// from the prediction, in different units; the others name it outright.
const (
	modeWhole    = iota // whole numbers
	modeGrid            // floats only: multiples of the lane's grid
	modeFine            // floats only: a cell, and then the bits within it
	modeZero            // zero
	modeTogether        // the step last coded for any entity
	modeLatest          // the value last coded for any entity
	modeRecent          // and up: a value lately coded for any entity

	recentValues = 9
)

// value is what both ends know of a lane before it is coded.
type value struct {
	*layout.Lane
	m   *partModel
	old uint64
	// was is old as a number, and guess the predicted step.
	was, guess int64
}

// lane codes the new value of a changed lane into c.lanes, and returns its step.
func (c *coder) lane(r *record, part int, m *partModel) int64 {
	lane := &r.Lanes[part]
	s := value{Lane: lane, m: m, old: lane.Load(r.old)}
	s.was = toNumber(lane, s.old)
	if m.held.form != linkNone {
		s.guess = m.held.predict(c.input(&m.held, r, part))
	}
	modes := &m.mode[bitOf(s.old == 0)]

	var v uint64
	var is, step int64
	var mode uint32
	if c.decoding {
		mode = c.dec.Symbol(modes)
		switch {
		case mode > modeFine:
			v = s.named(mode)
		case mode == modeWhole || lane.Class == layout.Float:
			v = c.residual(&s, mode, 0, 0)
		default:
			c.fail(malformed("an integer of %s is sent as a float", r.Name))
			return 0
		}
		is = toNumber(lane, v)
		step = distance(lane, s.was, is)
	} else {
		v = lane.Load(r.body)
		is = toNumber(lane, v)
		step = distance(lane, s.was, is)
		mode = s.chooseMode(modes, v, is, step)
		c.enc.Symbol(modes, mode)
		if mode <= modeFine {
			c.residual(&s, mode, v, is)
		}
	}
	lane.Store(c.lanes, v)

	m.uses++
	if m.uses == 0 {
		m.uses = 1 << 8
	}
	if mode != modeZero {
		m.latest, m.step = v, step
		m.recent[uint32(v)%recentValues] = uint32(v)
	}
	if size := bitLength(step - s.guess); mode <= modeFine && size > 0 {
		m.size += uint16((size<<8 - int(m.size)) >> min(bits.Len16(m.uses-1), 4))
		if mode != modeWhole {
			m.learnGrid(mode, abs(is), ulpShift(lane, v))
		}
	}
	return step
}

// named returns the value that a mode without a residual stands for.
func (s *value) named(mode uint32) uint64 {
	switch {
	case mode == modeZero:
		return 0
	case mode == modeLatest:
		return s.m.latest
	case mode >= modeRecent:
		return uint64(int32(s.m.recent[(mode-modeRecent)%recentValues])) & s.Mask()
	case s.Class == layout.Float:
		return fromFixed(s.Lane, s.was+s.m.step)
	}
	return (s.old + uint64(s.m.step)) & s.Mask()
}

// chooseMode picks the mode that it expects to be cheapest. Only the encoder does.
func (s *value) chooseMode(modes *rc.Symbols, v uint64, is, step int64) uint32 {
	m := s.m
	mode, unitBits := uint32(modeWhole), 0
	if s.Class == layout.Float {
		switch exact := fromFixed(s.Lane, is) == v; {
		case exact && is&(fixedOne-1) == 0:
			unitBits = fractionBits
		case exact && m.grid > 1 && m.offGrid < gridPatience && is%m.grid == 0:
			mode, unitBits = modeGrid, bitLength(m.grid)
		default:
			mode = modeFine
		}
	}
	slot := uint32(v) % recentValues
	names := bitOf(v == 0)<<modeZero | bitOf(step == m.step)<<modeTogether | bitOf(v == m.latest)<<modeLatest |
		bitOf(uint32(v) == m.recent[slot])<<((modeRecent+slot)&31)
	if names == 0 {
		return mode
	}
	// A residual halves its mode's share for each of its bits.
	best := share(modes, mode) << 16 >> min(max(bitLength(step-s.guess)-unitBits, 0)+3, 12)
	for ; names != 0; names &= names - 1 {
		other := uint32(bits.TrailingZeros32(names))
		if share := share(modes, other) << 16; share > best && s.named(other) == v {
			mode, best = other, share
		}
	}
	return mode
}

// share returns about how likely m finds a symbol, out of 1<<15.
func share(m *rc.Symbols, symbol uint32) uint32 {
	start, end := uint32(0), uint32(1<<15-rc.SymbolCount)
	if symbol > 0 {
		start = uint32(binary.LittleEndian.Uint16(m[2*symbol&30:]))
	}
	if symbol < rc.SymbolCount-1 {
		end = uint32(binary.LittleEndian.Uint16(m[(2*symbol+2)&30:]))
	}
	return end - start + 1
}
