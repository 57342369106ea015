package learned

import (
	"math/bits"

	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

type encoder struct {
	frame
	out     rc.Encoder
	aligner aligner
}

func (e *encoder) encode(dst, target []byte) []byte {
	e.window = append(append(e.window, target...), make([]byte, 2*block)...)
	e.tracked.grow(len(target))
	e.out.Reset(dst)
	end := e.baseLen + len(target)
	for _, p := range e.aligner.align(&e.frame, end) {
		e.encodeLiterals(p.literals)
		if !e.encodeJump(p) {
			break
		}
		e.encodeCopy(e.pos + p.length)
	}
	return e.out.Finish()
}

func (e *encoder) encodeLiterals(n int) {
	e.out.Number(&e.model.literals, uint32(n))
	e.keepLiterals(n)
	var prev byte
	for _, b := range e.window[e.pos:][:n] {
		e.out.Symbol(&e.model.high[prev>>6], uint32(b>>4))
		e.out.Symbol(&e.model.low[b>>4], uint32(b&15))
		prev = b
	}
	e.pos += n
}

func (e *encoder) encodeJump(p piece) bool {
	odds := &e.model.jumps[b2i(p.literals > 0)|b2i(e.jump >= jumpRecent)<<1]
	if p.length == 0 {
		e.out.Symbol(odds, jumpEnd)
		return false
	}
	source := e.pos - p.distance
	jump, n := uint32(jumpFar), 1<<max(bits.Len(uint(e.pos))-4, 0)
	try := func(j uint32, v int) {
		if v >= 0 && v < n {
			jump, n = j, v
		}
	}
	try(jumpResume, -abs(source-e.stop))
	try(jumpStay, -abs(p.distance-e.distance))
	try(jumpHome, -abs(source-e.home))
	try(jumpFormer, -abs(p.distance-e.former))
	try(jumpSkip, source-e.stop)
	try(jumpRepeat, e.stop-source)
	try(jumpPastHome, source-e.home)
	try(jumpBeforeHome, e.home-source)
	try(jumpRecent, p.distance)
	e.out.Symbol(odds, jump)
	switch jump {
	case jumpSkip, jumpRepeat:
		e.out.Number(&e.model.shift[0], uint32(n))
	case jumpPastHome, jumpBeforeHome:
		e.out.Number(&e.model.shift[1], uint32(n))
	case jumpRecent:
		e.out.Number(&e.model.shift[2], uint32(n))
	case jumpFar:
		e.out.Raw(uint32(source), uint(bits.Len(uint(e.pos))))
	}
	toEnd := source+p.length == e.baseLen
	e.out.Flag(&e.model.toEnd[b2i(e.pos == e.baseLen)], toEnd)
	if !toEnd {
		e.out.Number(&e.model.length, uint32(p.length-1))
	}
	e.advance(jump, e.pos, p)
	return true
}

func abs(v int) int { return max(v, -v) }

func (e *encoder) encodeCopy(end int) {
	tracks := e.tracksFrom(e.pos - e.distance)
	for at := e.pos; at < end; at += block {
		tracked := e.trackedFrom(at - e.distance)
		todo := (tracked | e.differ(at, e.distance)) & below(end-at)
		for ; todo != 0; todo &= todo - 1 {
			i := bits.TrailingZeros64(todo)
			pos := at + i
			if tracked>>i&1 != 0 {
				e.encodeByte(pos, tracks[0])
				tracks = tracks[1:]
			} else if pos >= e.pos {
				e.encodeSurprise(pos, end, tracks)
			}
		}
	}
	if e.pos < end {
		e.out.Flag(e.moreOdds(end-e.pos), false)
	}
	e.pos = end
}

func (f *frame) differ(pos, distance int) uint64 {
	return differ((*[block]byte)(f.window[pos:]), (*[block]byte)(f.window[pos-distance:]))
}

// nextTracked returns the first position from pos on whose source has a track, or end.
func (f *frame) nextTracked(pos, end int) int {
	for ; pos < end && pos-f.distance < f.baseLen; pos += block {
		if m := f.oldTracked.from(pos - f.distance); m != 0 {
			return min(pos+bits.TrailingZeros64(m), end)
		}
	}
	return end
}

func (e *encoder) encodeSurprise(pos, end int, tracks []track) {
	limit := e.nextTracked(pos, end)
	if limit < end {
		e.out.Symbol(e.forecast(limit, tracks[0]).odds, symEscape)
	} else {
		e.out.Flag(e.moreOdds(end-e.pos), true)
	}
	if gap := limit - e.pos; gap > 1 {
		skip := uint32(pos - e.pos)
		n := uint32(min(bits.Len32(skip), 14))
		if pos == limit-1 {
			n = 15
		}
		e.out.Symbol(e.gapOdds(gap), n)
		if n == 14 {
			e.out.Raw(skip, uint(bits.Len(uint(gap))))
		} else if n > 1 && n < 14 {
			e.out.Raw(skip, uint(n-1))
		}
	}
	for pos < limit && e.encodeByte(pos, track{}) != symSame {
		pos++
	}
}

func (e *encoder) encodeByte(pos int, t track) byte {
	c := e.forecast(pos, t)
	v := e.window[pos]
	symbol, extra := c.symbol(v)
	e.out.Symbol(c.odds, uint32(symbol))
	e.out.Raw(uint32(extra), uint(extraBits[symbol]))
	e.observe(pos, t, &c, symbol, v)
	e.pos = pos + 1
	return symbol
}
