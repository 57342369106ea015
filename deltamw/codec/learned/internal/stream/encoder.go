package stream

import (
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Encoder is a [codec.StreamEncoder].
type Encoder struct {
	coder
	index
	// The values from pos up to end are in the history, but not yet coded.
	end int
	// opening is set until the first event of a message without a reference.
	opening bool
	plan    plan
}

// NewEncoder returns the sending end of a new sequence.
func NewEncoder() *Encoder {
	e := new(Encoder)
	e.init()
	return e
}

// Size implements [codec.StreamEncoder].
func (e *Encoder) Size() int { return int(unsafe.Sizeof(*e)) }

// Encode implements [codec.StreamEncoder].
func (e *Encoder) Encode(dst []byte, block *codec.Block) ([]byte, error) {
	if err := checkBlock(block); err != nil {
		return dst, err
	}
	e.out = outputs.Get().(*output)
	before := e.cursor
	previous := e.message(e.count - 1).stream
	payload := e.encodeBlock(dst, block)
	if size := len(payload) - len(dst); size > len(block.Bytes) && size > storedSize(block, previous) {
		e.takeBack(&before, block)
		payload = appendStored(payload[:len(dst)], block, previous)
	}
	outputs.Put(e.out)
	e.out = nil
	return payload, nil
}

var errSizes = errors.New("learned: the sizes of a block's entries do not add up to its bytes")

func checkBlock(block *codec.Block) error {
	if n := len(block.Entries); n < 1 || n > codec.MaxEntries {
		return fmt.Errorf("learned: block has %d messages, and must have 1 to %d", n, codec.MaxEntries)
	}
	rest := len(block.Bytes)
	for _, entry := range block.Entries {
		if entry.Size < 0 || entry.Size > rest {
			return errSizes
		}
		rest -= entry.Size
	}
	if rest != 0 {
		return errSizes
	}
	return nil
}

func (e *Encoder) encodeBlock(dst []byte, block *codec.Block) []byte {
	e.out.begin(dst, &e.model, len(block.Bytes)+4*len(block.Entries))
	odds := codedOdds
	e.out.Bit(&odds, 0)
	rest := block.Bytes
	for i, entry := range block.Entries {
		e.encodeMessage(entry, rest[:entry.Size], i == len(block.Entries)-1)
		rest = rest[entry.Size:]
	}
	return e.out.Finish()
}

// takeBack leaves the encoder as a decoder will be once it has the block in stored form.
func (e *Encoder) takeBack(before *cursor, block *codec.Block) {
	e.out.restore(&e.model)
	e.cursor = *before
	// The window may have slid past the block's start. Then the block fills it anew.
	taken := len(block.Bytes) + len(block.Entries)
	start := e.here() - uint32(taken)
	e.pos = max(e.pos-taken, margin)
	e.slid = start - uint32(e.pos)
	e.remember(block)
}

func (e *Encoder) encodeMessage(entry codec.Entry, rest []byte, endsBlock bool) {
	e.end = e.pos
	rest = e.admit(rest)
	symbol, reference := e.chooseReference(entry.Stream)
	e.codeReference(symbol, reference)
	label, _, _ := e.codeLabel(symbol, reference, entry.Stream, entry.Tick)
	e.startMessage(symbol, reference, label, entry.Stream, entry.Tick)
	e.opening = symbol == refNone
	e.plan = plan{at: e.pos, least: e.pos, lost: e.opening}
	for e.align(len(rest) == 0); len(rest) > 0; e.align(len(rest) == 0) {
		rest = e.admit(rest)
	}
	e.event(e.end, kindNext-bit(endsBlock))
	e.endMessage(endsBlock)
}

// admit moves the next part of a message into the history, and returns the rest.
func (e *Encoder) admit(rest []byte) []byte {
	n := min(len(rest), maxRun)
	if !e.hasRoom(e.end - e.pos + n + 1) {
		shift := e.slide(e.end)
		e.end -= shift
		e.plan.at -= shift
		e.plan.least -= shift
	}
	copy(e.values[e.end:], rest[:n])
	clear(e.marks[e.end:][:n])
	e.end += n
	return rest[n:]
}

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
	n, first, end := offset, placeCold, placeAny
	if marks := e.marks[e.pos-e.distance:]; marks[offset] != markPlain {
		n, first, end = 0, placeWarm, placeCold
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
