package learned

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

var (
	errTooLarge = fmt.Errorf("learned: payload rebuilds more bytes than the limit: %w", codec.ErrTooLarge)
	errSource   = fmt.Errorf("learned: copy from outside the baseline and the bytes rebuilt so far: %w", codec.ErrMalformed)
	errPlace    = fmt.Errorf("learned: event outside its gap: %w", codec.ErrMalformed)
	errKind     = fmt.Errorf("learned: event of an unknown kind: %w", codec.ErrMalformed)
	errStuck    = fmt.Errorf("learned: two events at one position: %w", codec.ErrMalformed)
)

// copyAhead is how far a copy is made beyond the byte that is needed, to spare
// a call for each of the tracks that follow.
const copyAhead = 512

type decoder struct {
	frame
	limit  int // the position that the target may not pass
	copied int // how far the current copy has been made
}

func (d *decoder) decode(payload []byte, limit int) error {
	d.decoding = true
	d.in.Reset(payload)
	defer d.in.Reset(nil)
	d.limit, d.copied = d.baseLen+max(limit, 0), d.baseLen
	d.warm.grow(0)
	// Every jump and every run of surprises must move forward, which bounds
	// the work by the limit.
	lastJump, placed := -1, false
	for {
		gapEnd, err := d.nextEvent(placed)
		if err != nil {
			return err
		}
		switch kind := d.eventKind(0); {
		case kind == kindSurprise && !placed:
			placed, err = d.surprise(gapEnd)
		case kind == kindSurprise || d.pos == lastJump:
			err = errStuck
		case kind == kindEnd:
			return d.jump(kind)
		default:
			lastJump, placed = d.pos, false
			err = d.jump(kind)
		}
		if err != nil {
			return err
		}
	}
}

// nextEvent decodes up to the next event, and returns the end of its gap.
func (d *decoder) nextEvent(placed bool) (gapEnd int, err error) {
	if placed {
		d.place = placeRun
		return d.gapEnd(), nil
	}
	ahead, i := d.ahead, 0
	for ; i < len(ahead); i++ {
		pos := int(ahead[i].pos) + d.distance
		v, symbol := d.change(pos, ahead[i].state, spacing(ahead, i), false)
		if symbol == symEscape {
			break
		}
		if pos >= d.copied {
			if err := d.copyUntil(pos + 1); err != nil {
				return 0, err
			}
		}
		d.window[pos] = v
	}
	d.ahead = ahead[i:]
	gapEnd = d.gapEnd()
	offset, err := d.offset(gapEnd)
	if err != nil {
		return 0, err
	}
	if offset > d.limit-d.pos {
		return 0, errTooLarge
	}
	d.pos += offset
	return gapEnd, d.copyUntil(d.pos)
}

// offset decodes how far from d.pos the next event is.
func (d *decoder) offset(gapEnd int) (int, error) {
	gap, source := gapEnd-d.pos, d.pos-d.distance
	if gapEnd == unbounded {
		d.place = placeInTarget
		return int(d.number(topicSkip, 0)), nil
	}
	if d.place = placeEnd; gap > 0 {
		d.place = d.symbol(d.placeContexts(gap), 0)
	}
	var offset int
	switch d.place {
	case placeEnd:
		return gap, nil
	case placeStart:
	case placeLast:
		offset = gap - 1
	case placeAny:
		offset = int(d.raw(0, bits.Len(uint(gap-1))))
	default:
		r := placeRanges[d.place]
		offset = r.least + int(d.raw(0, r.bits))
		if d.place < placeCold {
			offset = d.oldWarm.find(source+1, source+gap, offset) - source
		}
	}
	if offset >= gap {
		return 0, errPlace
	}
	return offset, nil
}

// reserve makes room for the target up to end, which is within the limit.
func (d *decoder) reserve(end int) {
	if end > len(d.window) {
		d.window = slices.Grow(d.window, end-len(d.window))[:end]
		d.warm.grow(end - d.baseLen)
	}
}

// copyUntil makes the current copy up to end at least.
func (d *decoder) copyUntil(end int) error {
	switch {
	case end <= d.copied:
		return nil
	case end > d.limit:
		return errTooLarge
	case d.distance == 0:
		return errSource
	}
	// Bytes of the target may yet change, so only the baseline is copied ahead.
	end = max(end, min(end+copyAhead, d.baseLen+d.distance, d.limit))
	d.reserve(end)
	// Each round doubles the stretch that an overlapping copy can take.
	for source := d.copied - d.distance; d.copied < end; {
		d.copied += copy(d.window[d.copied:end], d.window[source:d.copied])
	}
	return nil
}

// surprise decodes a run of changes to bytes without tracks, and reports whether it escaped.
func (d *decoder) surprise(gapEnd int) (escaped bool, err error) {
	if d.pos == gapEnd {
		return false, errPlace
	}
	if d.distance == 0 {
		return false, errSource
	}
	for pos := d.pos; pos < gapEnd; pos++ {
		v, symbol := d.change(pos, freshState, freshSpacing, false)
		if symbol == symEscape {
			return true, nil
		}
		if err := d.copyUntil(pos + 1); err != nil {
			return false, err
		}
		if symbol == symSame {
			break
		}
		d.window[pos] = v
		d.warm.set(pos - d.baseLen)
	}
	return false, nil
}

// jump decodes the rest of a jump or of the end.
func (d *decoder) jump(kind uint32) error {
	if kind > kindFar {
		return errKind
	}
	d.endCopy()
	pos, literals := d.pos, int(d.number(topicLiterals, 0))
	if literals > d.limit-pos {
		return errTooLarge
	}
	source := d.source(kind, pos+literals)
	if kind != kindEnd && (source < 0 || source >= int64(pos+literals)) {
		return errSource
	}
	d.reserve(pos + literals)
	d.literals(literals)
	if kind != kindEnd {
		d.warm.set(pos - d.baseLen)
		d.startCopy(int(source), pos-d.distance)
		d.copied = d.pos
	}
	return nil
}

// source decodes the source of the copy that starts at start.
func (d *decoder) source(kind uint32, start int) int64 {
	if kind == kindFar {
		return int64(d.raw(0, bits.Len(uint(start))))
	}
	var operand int64
	if kind >= kindSkip {
		operand = int64(d.number(topicOperand, 0))
	}
	switch kind {
	case kindStay:
		return int64(start - d.distance)
	case kindFormer:
		return int64(start - d.former)
	case kindHome, kindPastHome:
		return int64(d.home) + operand
	case kindBeforeHome:
		return int64(d.home) - operand
	case kindRepeat:
		return int64(d.pos-d.distance) - operand
	case kindRecent:
		return int64(start) - operand
	}
	return int64(d.pos-d.distance) + operand
}
