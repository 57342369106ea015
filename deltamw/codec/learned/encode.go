package learned

import "math/bits"

type encoder struct {
	frame
	aligner aligner
	placed  bool // a run of surprises has escaped, which places the next event
}

func (e *encoder) encode(dst, target []byte) []byte {
	end := e.baseLen + len(target)
	e.window = append(append(e.window, target...), make([]byte, padding)...)
	e.warm.grow(len(target))
	e.out.Reset(dst)
	// A layout that has not moved lately is unlikely to move now, so the aligner searches
	// less. Every eighth payload searches in full, in case it has moved.
	settled := len(target) == e.baseLen && e.next.jumpless > 8 && e.next.jumpless%8 != 0
	copyEnd := e.pos
	for i, p := range e.aligner.align(e.window, e.baseLen, end, e.oldTracks, settled) {
		// A payload starts with a copy from the start of the baseline.
		if i > 0 || p.literals > 0 || p.distance != e.distance || p.length == 0 {
			e.jump(copyEnd, p)
		}
		copyEnd = e.pos + p.length
		if seam := e.baseLen + e.distance; e.pos < seam && seam < copyEnd {
			e.copyUntil(seam)
			e.jump(seam, piece{distance: e.distance, length: copyEnd - seam})
		}
		e.copyUntil(copyEnd)
	}
	return e.out.Finish()
}

// copyUntil codes the changes in the current copy, which ends at end.
func (e *encoder) copyUntil(end int) {
	for e.pos < end {
		pos := e.aligner.nextSurprise(e.pos, e.distance, end)
		ahead, i := e.ahead, 0
		for ; i < len(ahead) && int(ahead[i].pos)+e.distance < pos; i++ {
			e.change(int(ahead[i].pos)+e.distance, ahead[i].state, spacing(ahead, i), false)
		}
		e.ahead = ahead[i:]
		if pos == end {
			return
		}
		e.surprise(pos, end)
	}
}

// surprise codes the run of changed bytes without tracks that starts at pos.
func (e *encoder) surprise(pos, copyEnd int) {
	gapEnd := e.gapEnd()
	e.placeEvent(pos)
	e.eventKind(kindSurprise)
	for ; pos < gapEnd; pos++ {
		e.placed = pos == copyEnd
		if _, symbol := e.change(pos, freshState, freshSpacing, e.placed); symbol == symSame || e.placed {
			return
		}
		e.warm.set(pos - e.baseLen)
	}
}

// placeEvent says that an event comes at pos, which is in the current gap, and moves there.
func (e *encoder) placeEvent(pos int) {
	gapEnd, offset := e.gapEnd(), pos-e.pos
	switch {
	case e.placed:
		e.placed, e.place = false, placeRun
	case gapEnd == unbounded:
		e.place = placeInTarget
		e.number(topicSkip, uint32(offset))
	default:
		if len(e.ahead) > 0 {
			e.change(gapEnd, e.ahead[0].state, spacing(e.ahead, 0), true)
		}
		e.place = placeEnd
		if gap := gapEnd - e.pos; gap > 0 {
			symbol, extra, n := e.choosePlace(offset, gap)
			e.place = e.symbol(e.placeContexts(gap), symbol)
			e.raw(uint32(extra), n)
		}
	}
	e.pos = pos
}

// choosePlace returns the symbol and the n raw bits for an offset in a gap.
func (e *encoder) choosePlace(offset, gap int) (symbol uint32, extra, n int) {
	switch offset {
	case gap:
		return placeEnd, 0, 0
	case 0:
		return placeStart, 0, 0
	case gap - 1:
		return placeLast, 0, 0
	}
	full := bits.Len(uint(gap - 1))
	v, first, end := offset, uint32(placeCold), uint32(placeAny)
	if source := e.pos - e.distance; e.oldWarm.from(source+offset)&1 != 0 {
		v, first, end = e.oldWarm.count(source+1, offset-1), placeWarm, placeCold
	}
	for symbol := first; symbol < end; symbol++ {
		if r := placeRanges[symbol]; v-r.least < 1<<r.bits && r.bits < full {
			return symbol, v - r.least, r.bits
		}
	}
	return placeAny, offset, full
}

// jump ends the current copy at pos, codes p's literals and starts p's copy.
// A piece without a copy ends the target.
func (e *encoder) jump(pos int, p piece) {
	e.placeEvent(pos)
	e.endCopy()
	stop, source := pos-e.distance, pos+p.literals-p.distance
	kind, operand := e.chooseJump(p, source, stop)
	e.eventKind(kind)
	e.number(topicLiterals, uint32(p.literals))
	switch {
	case kind == kindFar:
		e.raw(uint32(source), bits.Len(uint(pos+p.literals)))
	case kind >= kindSkip:
		e.number(topicOperand, uint32(operand))
	}
	e.literals(p.literals)
	if kind != kindEnd {
		e.warm.set(pos - e.baseLen)
		e.startCopy(source, stop)
	}
}

// chooseJump returns the kind that names source with the smallest operand.
func (e *encoder) chooseJump(p piece, source, stop int) (kind uint32, operand int) {
	switch {
	case p.length == 0:
		return kindEnd, 0
	case source == stop:
		return kindResume, 0
	case p.distance == e.distance:
		return kindStay, 0
	case source == e.home:
		return kindHome, 0
	case p.distance == e.former:
		return kindFormer, 0
	}
	// A number costs a few bits more than its length, unless it is a familiar one.
	kind, operand = kindFar, 1<<max(bits.Len(uint(e.pos))-4, 4)
	for i, v := range [...]int{source - stop, stop - source, source - e.home, e.home - source, p.distance} {
		if v >= 0 && v < operand {
			kind, operand = kindSkip+uint32(i), v
		}
	}
	return kind, operand
}
