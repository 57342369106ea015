package learned

// frame is what the encoder and the decoder keep in step while they code one
// payload. Positions count from the start of window.
type frame struct {
	window  []byte // the baseline, then the target, then at least a block to spare
	baseLen int
	pos     int // how far the target has been coded

	oldTracked bitmap
	oldRanks   ranks
	oldTracks  []track

	next    *memo
	model   *model
	tracked bitmap // by position in the target
	tracks  []track

	cursor
	last   visit
	echoes [echoSlots]uint32
}

func (f *frame) begin(base []byte, known *memo) {
	f.window = append(f.window[:0], base...)
	f.baseLen, f.pos = len(base), len(base)
	f.oldTracked = append(f.oldTracked[:0], known.tracked...)
	f.oldTracked.grow(len(base))
	f.oldRanks.build(f.oldTracked)
	f.oldTracks = known.tracks
	f.next = memos.Get().(*memo)
	f.next.model = known.model
	f.model = &f.next.model
	f.tracked, f.tracks = f.tracked[:0], f.tracks[:0]
	f.cursor = cursor{distance: len(base)}
	f.last = visit{}
	clear(f.echoes[:])
}

// end returns the target's memo, and lets go of the baseline's.
func (f *frame) end() *memo {
	m := f.next
	f.tracked.grow(f.pos - f.baseLen)
	m.tracked = store(m.tracked, f.tracked[:(f.pos-f.baseLen+7)/8])
	m.tracks = store(m.tracks, f.tracks)
	f.next, f.model, f.oldTracks = nil, nil, nil
	return m
}

// trackedFrom returns which of the 64 bytes from source on have a track.
func (f *frame) trackedFrom(source int) uint64 {
	if source >= f.baseLen {
		return 0
	}
	return f.oldTracked.from(source)
}

// tracksFrom returns the tracks of the bytes from source on.
func (f *frame) tracksFrom(source int) []track {
	return f.oldTracks[f.oldRanks.before(f.oldTracked, min(source, f.baseLen)):]
}

// keep gives the target's byte at pos a track.
func (f *frame) keep(pos int, t track) {
	i := pos - f.baseLen
	f.tracked[i>>3] |= 1 << (i & 7)
	f.tracks = append(f.tracks, t)
}

// keepLiterals tracks the n bytes at f.pos if they are few: they are then
// likely to be part of a number that grew.
func (f *frame) keepLiterals(n int) {
	if n <= 4 && f.baseLen > 0 {
		for i := range n {
			f.keep(f.pos+i, track{history: 1, symbol: 15})
		}
	}
}
