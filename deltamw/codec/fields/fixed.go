package fields

import (
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Floats are predicted as fixed-point numbers, in integer arithmetic, so that
// every CPU and language gets the same result.
const (
	fractionBits = 24
	fixedOne     = 1 << fractionBits
	// fixedBits leaves room in an int64 for sums of a few values.
	fixedBits = 60
)

// floatFormat returns the stored mantissa bits and the exponent bias of a float lane.
func floatFormat(lane *layout.Lane) (mantissaBits, bias int) {
	if lane.Bits == 32 {
		return 23, 127
	}
	return 52, 1023
}

// ulpShift returns the log2 of a float's last place in fixed-point units.
func ulpShift(lane *layout.Lane, v uint64) int {
	mantissaBits, bias := floatFormat(lane)
	return int(v>>(mantissaBits&63))&(2*bias+1) - bias - mantissaBits + fractionBits
}

// toFixed returns a float in fixed point, cut towards zero. What is too large,
// or not a number, gives zero.
func toFixed(lane *layout.Lane, v uint64) int64 {
	mantissaBits, _ := floatFormat(lane)
	shift := ulpShift(lane, v)
	if uint(shift+mantissaBits) >= fixedBits {
		return 0
	}
	// With the leading one at bit 63, the shift is always to the right.
	x := int64((v<<((63-mantissaBits)&63) | 1<<63) >> ((63 - mantissaBits - shift) & 63))
	sign := lane.Extend(v) >> 63
	return x ^ sign - sign
}

// fromFixed returns the float for x, cut towards zero.
func fromFixed(lane *layout.Lane, x int64) uint64 {
	if x == 0 {
		return 0
	}
	mantissaBits, bias := floatFormat(lane)
	size := abs(x)
	zeros := bits.LeadingZeros64(size)
	mantissa := size << (zeros & 63) << 1 >> ((64 - mantissaBits) & 63)
	return uint64(x)>>63<<((lane.Bits-1)&63) | uint64(63-zeros-fractionBits+bias)<<(mantissaBits&63) | mantissa
}

// toWhole returns the whole number that a float is exactly, or zero and false.
func toWhole(lane *layout.Lane, v uint64) (int64, bool) {
	if x := toFixed(lane, v); x%fixedOne == 0 && fromFixed(lane, x) == v {
		return x >> fractionBits, true
	}
	return 0, false
}

// toNumber returns the number by which a lane's value is predicted.
func toNumber(lane *layout.Lane, v uint64) int64 {
	switch lane.Class {
	case layout.Float:
		return toFixed(lane, v)
	case layout.Signed:
		return lane.Extend(v)
	}
	return int64(v)
}

// distance returns the step between two numbers of a lane. Integers wrap, as angles do.
func distance(lane *layout.Lane, from, to int64) int64 {
	if lane.Class == layout.Float {
		return to - from
	}
	return lane.Extend(uint64(to - from))
}

func abs(x int64) uint64 { return uint64(x ^ x>>63 - x>>63) }

// bitLength is the size of an error, and about what it costs to send.
func bitLength(x int64) int { return bits.Len64(abs(x)) }
