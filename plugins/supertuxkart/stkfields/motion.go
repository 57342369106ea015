package stkfields

import "github.com/tickdelta/tickdelta/deltamw/schema"

// The parts here are stored in another form than they are sent in, one that
// changes less from tick to tick. All arithmetic is in integers, so that every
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
		if size = min(size, 0x7fff); right == 0 {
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
		inEffect(w)
		size = w.bits(2, size)
		askedFor(w)
		both := w.bits(2, w.lanes[flags]|right)
		right = both & steersRight
		w.lanes[flags], w.lanes[target], w.lanes[lag] = both&^steersRight, size^(right-1), steer-settled(size, right)
	}}
}

// body is a rigid body: position, rotation, velocity and spin.
func (l *layout) body() step {
	return inOrder(l.vector("position", l.f32), l.rotation(), l.vector("velocity", l.half), l.vector("angular", l.half))
}

// rotation is a quaternion: in the top 2 bits which component is left out, and 10 bits for each other.
func (l *layout) rotation() step {
	const size, mask, withoutY = 10, 1<<10 - 1, 1
	omitted := l.lane("rotation.omitted", schema.Uint, 2)
	x, turn, z := l.lane("rotation.x", schema.Int, size), l.lane("rotation.turn", schema.Int, size), l.lane("rotation.z", schema.Int, size)
	// On level ground y or w is left out, and the other one tells the heading.
	order := func(omitted uint32) [3]lane {
		if omitted == withoutY {
			return [...]lane{x, z, turn}
		}
		return [...]lane{x, turn, z}
	}
	return func(w *walk) {
		packed := w.lanes[omitted] << (3 * size)
		for i, at := range order(w.lanes[omitted]) {
			packed |= w.lanes[at] & mask << (i * size)
		}
		packed = w.bits(4, packed)
		w.lanes[omitted] = packed >> (3 * size)
		for i, at := range order(w.lanes[omitted]) {
			w.lanes[at] = packed >> (i * size) & mask
		}
	}
}

// half is a 16-bit float, stored as an integer that rises with its value.
func (l *layout) half(name string) step {
	at := l.lane(name, schema.Int, 16)
	return func(w *walk) { w.lanes[at] = ordered(w.bits(2, ordered(w.lanes[at]))) }
}

// ordered is its own inverse.
func ordered(half uint32) uint32 {
	if half&0x8000 != 0 {
		return half ^ 0x7fff
	}
	return half
}
