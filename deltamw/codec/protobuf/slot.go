package protobuf

import "math/bits"

// slot is one column of one record. Tables are copied for each state, so it is packed.
type slot struct {
	// value outlasts the column's absence. A text has its index here, and a list its first family.
	value uint64
	// past holds, from the lowest bit: present (1), moved (1), the last two modes (4 each),
	// the bit length of the last residual (6), idle (4), the last step (28) and its curve (16).
	past uint64
}

const (
	pastPresent = 1
	pastMoved   = 2
	idleShift   = 16
	pastIdle    = 15 << idleShift
	stepShift   = 20
	stepBits    = 28
	curveShift  = stepShift + stepBits
	curveBits   = 16
)

func (s *slot) present() bool { return s.past&pastPresent != 0 }
func (s *slot) moved() bool   { return s.past&pastMoved != 0 }
func (s *slot) modes() uint32 { return uint32(s.past) >> 2 & 0xFF }
func (s *slot) size() uint32  { return uint32(s.past) >> 10 & 63 }
func (s *slot) step() int64   { return unpack(s.past>>stepShift, stepBits) }

// curve is the last step less the one before.
func (s *slot) curve() int64 { return unpack(s.past>>curveShift, curveBits) }

// idle counts the times in a row that the slot stayed the same, up to 14. At 15 it is calm.
func (s *slot) idle() uint32 { return uint32(s.past) >> idleShift & 15 }

// calm reports whether the slot is coded only if its record is stirred.
func (s *slot) calm() bool { return s.past&pastIdle == pastIdle }

// current returns the value as proto3 reads it: zero if it is absent.
func (s *slot) current() uint64 { return s.value & -(s.past & pastPresent) }

// stay records that the slot is the same as before.
func (s *slot) stay(idle uint32) {
	s.past = s.past&^(pastIdle|0x3FE) | s.past&0x3C<<4 | uint64(idle)<<idleShift
}

// note records another mode than modeSame, and whether the column is now present.
func (s *slot) note(mode uint32, present bool) {
	s.past = s.past&^(pastIdle|0x3FF) | s.past&0x3C<<4 | uint64(mode<<2|bit(present))
}

func (s *slot) setSize(n int) { s.past = s.past&^(63<<10) | uint64(min(n, 63))<<10 }

func (s *slot) pushStep(step int64) {
	curve := step - s.step()
	s.past = s.past&(1<<stepShift-1) | pastMoved | pack(step, stepBits)<<stepShift | pack(curve, curveBits)<<curveShift
}

// pack keeps the top bits of x, the sign included, above six bits that say their place.
func pack(x int64, width int) uint64 {
	shift := max(bits.Len64(uint64(x^x>>63))-(width-7), 0)
	return (uint64(x>>shift)<<6 | uint64(shift)) & (1<<width - 1)
}

func unpack(packed uint64, width int) int64 {
	return int64(packed<<(64-width)) >> (70 - width) << (packed & 63)
}
