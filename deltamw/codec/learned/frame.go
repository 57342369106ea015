package learned

import (
	"math"

	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// frame is what the encoder and the decoder keep in step while they code one
// payload. Positions count from the start of window. Methods that serve both
// directions take the value to encode, which a decoder ignores, and return
// the value that was coded.
type frame struct {
	decoding bool
	out      rc.Encoder
	in       rc.Decoder

	window  []byte // the baseline, then the target
	baseLen int
	pos     int // how far the target has been coded
	cursor

	oldTracks []track
	ahead     []track // those of oldTracks that the current copy has yet to pass
	oldWarm   bitmap

	next   *memo
	model  *model  // that of next
	tracks []track // of the target
	warm   bitmap  // of the target

	changeRate, eventRate uint8

	last    uint64 // the last change, as its part of the next one's contexts
	lastEnd int    // the position after it
	echoes  [1 << echoBits]uint32
}

// unbounded is the end of a gap whose source is the target itself.
const unbounded = math.MaxInt32

func (f *frame) begin(base []byte, known *memo) {
	f.window = append(f.window[:0], base...)
	f.baseLen, f.pos = len(base), len(base)
	f.cursor = cursor{distance: len(base), start: len(base)}
	f.oldTracks, f.ahead = known.tracks.items, known.tracks.items
	f.oldWarm = append(f.oldWarm[:0], known.warm.items...)
	f.oldWarm.grow(len(base))

	f.next = memos.Get().(*memo)
	f.model = f.next.model
	*f.model = *known.model
	f.next.changesSeen, f.next.eventsSeen = known.changesSeen, known.eventsSeen
	f.next.jumpless = known.jumpless + 1
	f.tracks, f.warm = f.tracks[:0], f.warm[:0]
	f.changeRate = changeRate(known.changesSeen)
	f.eventRate = eventRate(known.eventsSeen)
	f.last, f.lastEnd = noChange, len(base)
	clear(f.echoes[:])
}

// end returns the target's memo, and lets go of the baseline's.
func (f *frame) end() *memo {
	m := f.next
	m.length = f.pos - f.baseLen
	m.changesSeen = min(m.changesSeen+len(f.tracks), maxSeen)
	m.tracks = trackBuffers.copyOf(f.tracks)
	m.warm = warmBuffers.copyOf(f.warm[:(m.length+7)/8])
	f.forget()
	return m
}

// forget keeps a pooled frame from holding on to memos.
func (f *frame) forget() { f.next, f.model, f.oldTracks, f.ahead = nil, nil, nil, nil }

// gapEnd returns the position at which the current copy reaches a track or the
// end of the baseline.
func (f *frame) gapEnd() int {
	switch {
	case len(f.ahead) > 0:
		return int(f.ahead[0].pos) + f.distance
	case f.pos-f.distance < f.baseLen:
		return f.baseLen + f.distance
	}
	return unbounded
}

func (f *frame) symbol(contexts, symbol uint32) uint32 {
	if f.decoding {
		return f.in.Shared(&f.model.topics, contexts, f.eventRate)
	}
	f.out.Shared(&f.model.topics, contexts, f.eventRate, symbol)
	return symbol
}

func (f *frame) raw(v uint32, n int) uint32 {
	if f.decoding {
		return f.in.Raw(uint(n))
	}
	f.out.Raw(v, uint(n))
	return v
}

// preceding returns the target's byte n before f.pos, or 0 if there is none.
func (f *frame) preceding(n int) uint32 {
	if f.pos-n < f.baseLen {
		return 0
	}
	return uint32(f.window[f.pos-n])
}
