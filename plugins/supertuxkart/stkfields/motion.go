package stkfields

import (
	"math"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// The parts here are stored in another form than they are sent in, one that
// changes less from tick to tick. No result depends on rounding, so that every
// platform joins the same bytes.

type controls struct {
	visit step
	flags lane
}

// controls is the first 12 bytes of a kart: the steering and pedals in effect,
// the same as the player asks for them, and the flags.
func (l *layout) controls() controls {
	const steersRight = 1
	target, lag := l.lane("steer.target", schema.Int, 17), l.lane("steer.lag", schema.Int, 16)
	inEffect := inOrder(l.u16("throttle"), l.u8("buttons"))
	askedFor := inOrder(l.u16("asked.throttle"), l.u8("asked.buttons"))
	flags := l.lane("flags", schema.Uint, 16)
	// The wheel mostly stands where it is asked to, which is sent as a size and a flag.
	settled := func(size, right uint32) uint32 {
		size = min(size, 0x7fff)
		if right == 0 {
			return -size
		}
		return size
	}
	return controls{flags: flags, visit: func(w *walk) {
		size, right := w.lanes[target]&0xffff, uint32(steersRight)
		if int32(w.lanes[target]) < 0 {
			size, right = ^size&0xffff, 0
		}
		steer := w.bits(2, w.lanes[lag]+settled(size, right))
		w.steer = signed(steer, 16)
		inEffect(w)
		size = w.bits(2, size)
		askedFor(w)
		both := w.bits(2, w.lanes[flags]|right)
		right = both & steersRight
		w.lanes[flags], w.lanes[target], w.lanes[lag] = both&^steersRight, size^(right-1), steer-settled(size, right)
	}}
}

// body is a rigid body: position, rotation, velocity and spin.
type body struct {
	visit    step
	rotation rotation
	// These are the velocity on the ground.
	x, z lane
	// yaw is the spin about the vertical.
	yaw half
}

func (l *layout) body() (b body) {
	position := l.vector("position", l.f32)
	b.rotation = l.rotation()
	var x, z step
	x, b.x = l.speed("velocity.x")
	z, b.z = l.speed("velocity.z")
	b.yaw = l.half("angular.y")
	b.visit = inOrder(position, b.rotation.visit, x, l.half("velocity.y").visit, z, l.half("angular.x").visit, b.yaw.visit, l.half("angular.z").visit)
	return b
}

// driven is a body that mostly turns as it is steered and points the way it
// moves, and stores by how much it does not.
func (b body) driven() step {
	// Halves differ by the logarithm of their ratio, so the factor between steering and yaw need not be known.
	const leastSteer = 256
	visit := relative(b.visit, b.yaw.size, func(w *walk) uint32 { return halfOf(int64(max(w.steer, -w.steer, leastSteer)) << 10) })
	visit = relative(visit, b.yaw.sign, func(w *walk) uint32 { return uint32(w.steer) >> 31 })
	return relative(visit, b.rotation.turn, func(w *walk) uint32 {
		x, z := wholeNumber(w.lanes[b.x])<<8, wholeNumber(w.lanes[b.z])<<8
		speed := root(x*x + z*z)
		if speed < 1<<(speedBits+8) {
			return 0
		}
		if w.lanes[b.rotation.omitted] != withoutY {
			z = -z
		}
		// The sine or cosine of half the heading, in the rotation's unit of 1/(511√2).
		turn := root(511 * 511 * max(speed+z, 0) / speed)
		if x < 0 {
			turn = -turn
		}
		return uint32(turn)
	})
}

// root is exact on every platform, as IEEE 754 fixes the rounding of a square root.
func root(n int64) int64 { return int64(math.Sqrt(float64(n))) }

// relative stores a lane that a step visits as its distance from a guess. The
// guess may use any lane that is known once the step has been read.
func relative(visit step, at lane, guess func(*walk) uint32) step {
	return func(w *walk) {
		if !w.reading {
			w.lanes[at] += guess(w)
		}
		visit(w)
		if w.reading {
			w.lanes[at] -= guess(w)
		}
	}
}

// rotation is a quaternion: in the top 2 bits which component is left out, and
// 10 bits for each other. On level ground y or w is left out, and the other of
// the two, turn, tells the heading.
type rotation struct {
	visit         step
	omitted, turn lane
}

const withoutY = 1

func (l *layout) rotation() rotation {
	const size, mask = 10, 1<<10 - 1
	omitted := l.lane("rotation.omitted", schema.Uint, 2)
	x, turn, z := l.lane("rotation.x", schema.Int, size), l.lane("rotation.turn", schema.Int, size), l.lane("rotation.z", schema.Int, size)
	order := func(omitted uint32) [3]lane {
		if omitted == withoutY {
			return [...]lane{x, z, turn}
		}
		return [...]lane{x, turn, z}
	}
	return rotation{omitted: omitted, turn: turn, visit: func(w *walk) {
		packed := w.lanes[omitted] << (3 * size)
		for i, at := range order(w.lanes[omitted]) {
			packed |= w.lanes[at] & mask << (i * size)
		}
		packed = w.bits(4, packed)
		w.lanes[omitted] = packed >> (3 * size)
		for i, at := range order(w.lanes[omitted]) {
			w.lanes[at] = packed >> (i * size) & mask
		}
	}}
}

// A half is a 16-bit float: a sign, 5 bits of exponent and 10 of mantissa.
const (
	halfSign     = 1 << 15
	mantissaBits = 10
	// The least half is 2^-24.
	halfFraction = 24
)

// half stores the sign apart, since it flips at random in a small value.
type half struct{ sign, size lane }

func (l *layout) half(name string) half {
	return half{l.lane(name+".sign", schema.Uint, 1), l.lane(name+".size", schema.Uint, 15)}
}

func (h half) visit(w *walk) {
	both := w.bits(2, w.lanes[h.sign]%2*halfSign|w.lanes[h.size]%halfSign)
	w.lanes[h.sign], w.lanes[h.size] = both/halfSign, both%halfSign
}

// From 16 m/s, which is racing speed, a half has this many bits of fraction.
const speedBits = 6

// speed stores a half as a whole number of 64ths, and the rest in another lane.
// Unlike the half's bits, that number is in proportion to the value, so the codec
// can predict a position from it. For that it must be a float, as the position is.
func (l *layout) speed(name string) (step, lane) {
	const shift = halfFraction - speedBits
	coarse, fine := l.lane(name, schema.Float32, 0), l.lane(name+".fine", schema.Uint, 16)
	return func(w *walk) {
		steps, sign := wholeNumber(w.lanes[coarse]), uint32(0)
		if steps < 0 {
			steps, sign = ^steps, halfSign
		}
		half := w.bits(2, sign|(halfOf(steps<<shift)+w.lanes[fine]))
		steps = sizeOf(half%halfSign) >> shift
		w.lanes[fine] = half%halfSign - halfOf(steps<<shift)
		if half >= halfSign {
			steps = ^steps
		}
		w.lanes[coarse] = math.Float32bits(float32(steps))
	}, coarse
}

// wholeNumber reads a lane that speed wrote. A peer may send any other bits, which give zero.
func wholeNumber(float uint32) int64 {
	if v := math.Float32frombits(float); v >= -1<<23 && v <= 1<<23 {
		return int64(v)
	}
	return 0
}

// sizeOf returns a positive half in units of the least, and halfOf reverses it.
func sizeOf(half uint32) int64 {
	exponent := max(half>>mantissaBits, 1) - 1
	return int64(half-exponent<<mantissaBits) << exponent
}

func halfOf(size int64) uint32 {
	exponent := max(bits.Len64(uint64(size))-mantissaBits-1, 0)
	return uint32(exponent<<mantissaBits) + uint32(size>>exponent)
}
