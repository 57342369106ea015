package learned

import "math/bits"

// The kinds of event. All but the first two are jumps: literal bytes, then a
// copy from the source that is named here.
const (
	kindEnd        = iota // literal bytes, then the target ends
	kindSurprise          // bytes without a track change
	kindResume            // where the last copy stopped
	kindStay              // at the same distance
	kindHome              // where the last long jump left off
	kindFormer            // at the distance before this one
	kindSkip              // a number of bytes after where the last copy stopped
	kindRepeat            // a number of bytes before that
	kindPastHome          // a number of bytes after home
	kindBeforeHome        // a number of bytes before home
	kindRecent            // at a distance given as a number
	kindFar               // at a position given in full
)

// The symbols that place an event in its gap.
const (
	placeEnd   = 0  // at the end of the gap
	placeStart = 1  // at its first byte
	placeLast  = 2  // at its last byte
	placeWarm  = 3  // eight symbols: at a warm byte, by rank
	placeCold  = 11 // four symbols: by offset
	placeAny   = 15 // by offset, in full

	// These two are never coded, but serve as contexts.
	placeRun      = 16 // where a run of surprises escaped
	placeInTarget = 17 // in a copy from the target
)

// placeRanges holds the least rank or offset of a symbol, and the raw bits that add to it.
var placeRanges = [16]struct{ least, bits int }{
	placeWarm: {0, 0}, {1, 0}, {2, 0}, {3, 0}, {4, 1}, {6, 2}, {10, 3}, {18, 5},
	placeCold: {1, 0}, {2, 2}, {6, 4}, {22, 6},
}

// warmReach is how much of a gap has its warm bytes counted.
const warmReach = 2 * stretch

// longJump is how far a jump must move the source to set cursor.home, the place to which a
// later jump can cheaply return.
const longJump = 24

// cursor remembers the copies so far, for events to refer to.
type cursor struct {
	distance int // from the current copy back to its source
	start    int // of the current copy
	former   int // the distance before it last changed
	home     int
	away     bool   // the last jump was kindRecent or kindFar
	kind     uint32 // of the last event
	place    uint32 // the symbol that placed it
}

// placeContexts describes the gap of n bytes that starts at f.pos.
func (f *frame) placeContexts(n int) uint32 {
	source := f.pos - f.distance
	size, warm := uint32(n), uint32(f.oldWarm.count(source, min(n, warmReach)))
	if size > 8 {
		size = uint32(min(bits.Len32(size), 12)) + 5
	}
	if warm > 4 {
		warm = uint32(bits.Len32(warm)) + 2
	}
	edges := uint32(f.oldWarm.from(source)&15 | f.oldWarm.from(source+n-1)&1<<4)
	return about(topicPlace, size, warm<<1|bit(len(f.ahead) > 0), edges, f.kind|bit(f.lastEnd == f.pos)*(1+uint32(f.last>>atClasses)&3)<<4)
}

// upcoming returns the byte that the copy would take next, or 0 if there is none.
func (f *frame) upcoming() uint32 {
	if f.distance == 0 {
		return 0
	}
	return uint32(f.window[f.pos-f.distance])
}

// eventKind codes the kind of the event at f.pos.
func (f *frame) eventKind(kind uint32) uint32 {
	situation := f.kind | bit(f.pos-f.distance == f.baseLen)<<4
	f.kind = f.symbol(about(topicKind, f.place, situation, f.upcoming(), f.preceding(1)), kind)
	f.next.eventsSeen = min(f.next.eventsSeen+1, maxSeen)
	f.eventRate = eventRate(f.next.eventsSeen)
	return f.kind
}

// A number's first symbol is the number itself, or says how many digits follow.
const (
	numberDigits = 12 // this and the next two: one, two and three digits
	numberLong   = 15
)

var leastWithDigits = [...]uint32{12, 28, 284, 4380}

// number codes a number below 1<<31 that belongs to the last event.
func (f *frame) number(topic, v uint32) uint32 {
	first := min(v, numberDigits-1)
	for _, least := range leastWithDigits {
		first += bit(v >= least)
	}
	skips := bit(f.kind == kindSkip)
	first = f.symbol(about(topic, 0, f.kind, f.upcoming()<<1|skips, f.preceding(1)<<1|skips), first)
	switch {
	case first < numberDigits:
		return first
	case first == numberLong:
		return f.raw(v, int(f.raw(uint32(bits.Len32(v)), 5)))
	}
	digits, least := int(first-numberDigits+1), leastWithDigits[first-numberDigits]
	prefix := first
	for i := digits - 1; i >= 0; i-- {
		contexts := about(topicDigit, prefix, prefix, prefix<<3|topic, prefix<<4|f.kind)
		prefix = prefix<<4 | f.symbol(contexts, (v-least)>>(4*i)&15)
	}
	return least + prefix&(1<<(4*digits)-1)
}

// endCopy hands the warm bits of the current copy's source on to the target.
func (f *frame) endCopy() {
	source := f.start - f.distance
	f.warm.merge(f.start-f.baseLen, f.oldWarm, source, min(f.pos-f.distance, f.baseLen)-source)
}

// startCopy starts a copy from source at f.pos. stop is where the source of the last one ended.
func (f *frame) startCopy(source, stop int) {
	away := f.kind >= kindRecent
	if abs(source-stop) > longJump && (!away || !f.away) {
		f.home = stop
	}
	if f.pos-source != f.distance {
		f.former = f.distance
	}
	f.distance, f.start, f.away = f.pos-source, f.pos, away
	f.next.jumpless = 0
	f.ahead = tracksFrom(f.oldTracks, source)
}

// tracksFrom returns the tracks from pos on. Unlike slices.BinarySearchFunc it
// has no branch to mispredict.
func tracksFrom(tracks []track, pos int) []track {
	first := 0
	for n := len(tracks); n > 0; n /= 2 {
		first += (n + 1) / 2 & -int(bit(int(tracks[first+(n-1)/2].pos) < pos))
	}
	return tracks[first:]
}
