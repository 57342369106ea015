package stream

import "math/bits"

// event follows the current copy up to pos, and codes the kind of an event there.
func (e *Encoder) event(pos int, kind uint32) {
	switch {
	case e.opening:
		e.eventKind(placeOpening, kind)
		e.opening = false
	case e.inserted > 0:
		e.eventKind(placeLiterals, kind)
	default:
		g := e.copyUntil(pos)
		if e.inserted > 0 {
			e.eventKind(placeLiterals, kind)
		} else {
			e.interrupt(g, pos-e.pos, kind)
		}
	}
	e.noteEvent(kind)
}

// copyUntil codes the current copy as far as the gap that holds pos, and returns that gap.
func (e *Encoder) copyUntil(pos int) gap {
	for {
		g := e.nextStop()
		reach := min(g.size, pos-e.pos)
		same := e.sameValues(reach)
		switch {
		case same < reach:
			e.interrupt(g, same, kindSurprise)
			e.noteEvent(kindSurprise)
			e.change(gap{}, false)
		case e.pos+reach == pos:
			return g
		case !g.wall:
			e.change(g, false)
		case e.isFull(g):
			e.wallKind(g, kindStay)
			e.pass(g.size)
			e.passWall()
		default:
			// A separator cannot be copied, so a literal takes its place.
			e.interrupt(g, g.size, kindLiterals)
			e.noteEvent(kindLiterals)
			e.run(1)
			if e.pos == pos {
				return gap{}
			}
			e.jump(e.pos, e.distance)
		}
	}
}

// sameValues returns how many of the next n values equal their sources.
func (e *Encoder) sameValues(n int) int {
	for i := 0; ; i += 8 {
		wrong := load64(&e.values, e.pos+i) ^ load64(&e.values, e.pos+i-e.distance)
		if wrong != 0 || i+8 >= n {
			return min(i+bits.TrailingZeros64(wrong)/8, n)
		}
	}
}

// interrupt codes the place and the kind of an event at an offset in g, and moves there.
func (e *Encoder) interrupt(g gap, offset int, kind uint32) {
	switch {
	case !g.wall:
		e.change(g, true)
	case offset == g.size && (kind != kindStay || !e.isFull(g)):
		e.wallKind(g, kind)
		e.pass(offset)
		return
	default:
		e.wallKind(g, kindSurprise)
	}
	place := uint32(placeStop)
	if g.size > 0 {
		place = e.codePlace(g, offset)
		e.pass(offset)
	}
	e.eventKind(place, kind)
}

func (e *Encoder) codePlace(g gap, offset int) uint32 {
	switch offset {
	case g.size:
		return e.place(g, placeStop)
	case 0:
		return e.place(g, placeStart)
	case g.size - 1:
		return e.place(g, placeLast)
	}
	full := bits.Len(uint(g.size - 1))
	n := offset
	first, end := placeCold, placeAny
	if marks := e.marks[e.pos-e.distance:]; marks[offset] != markPlain {
		n = 0
		first, end = placeWarm, placeCold
		for _, mark := range marks[1:offset] {
			n += int(bit(mark != markPlain))
		}
	}
	for place := first; place < end; place++ {
		if r := placeRanges[place]; n-r.least < 1<<r.bits && r.bits < full {
			e.place(g, uint32(place))
			e.raw(uint32(n-r.least), r.bits)
			return uint32(place)
		}
	}
	e.place(g, placeAny)
	e.raw(uint32(offset), full)
	return placeAny
}

// run codes n literals, after the kind of their event.
func (e *Encoder) run(n int) {
	e.operand(topicRun, n-1)
	e.literals(n, n >= minRawRun && looksRandom(e.values[e.pos:][:n]))
}

// insert ends the current copy at from, and codes the bytes up to to as literals.
func (e *Encoder) insert(from, to int) {
	for ; from < to; from = e.pos {
		e.event(from, kindLiterals)
		e.run(min(to-from, maxRun))
	}
}

// splice ends the current copy at cut, and after literals starts one at resume.
func (e *Encoder) splice(cut, resume, distance int) {
	if e.inserted == 0 && !e.opening {
		e.copyUntil(cut)
	}
	if resume == cut+1 && distance == e.stopDistance()+1 {
		e.event(cut, kindInsert)
		e.literals(1, false)
		e.startCopy(distance)
		return
	}
	e.insert(cut, resume)
	e.jump(resume, distance)
}

// jump starts a copy at pos. No stop of the current copy lies before that.
func (e *Encoder) jump(pos, distance int) {
	kind, operand := e.chooseJump(pos, distance)
	e.event(pos, kind)
	switch {
	case kind == kindFar:
		e.farDistance(distance)
	case kind >= kindSkip:
		e.operand(topicOperand, operand)
	}
	e.startCopy(distance)
}

// chooseJump returns the kind that names a distance at pos with the smallest operand.
func (e *Encoder) chooseJump(pos, distance int) (kind uint32, operand int) {
	stop := e.stopDistance()
	home := e.homeDistance() + pos - e.pos
	switch distance {
	case e.distance:
		return kindStay, 0
	case stop:
		return kindResume, 0
	case stop - 1:
		return kindDrop, 0
	case home:
		return kindHome, 0
	case e.former:
		return kindFormer, 0
	}
	kind = kindFar
	operand = min(distance/farShare+farLeast, farMost)
	for i, v := range [...]int{stop - distance, distance - stop, home - distance, distance - home, distance} {
		if v >= 0 && v < operand {
			kind = kindSkip + uint32(i)
			operand = v
		}
	}
	return kind, operand
}
