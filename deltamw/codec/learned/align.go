package learned

import (
	"encoding/binary"
	"math/bits"
)

// piece is a stretch of the target: literal bytes, then a copy from earlier in
// the window, in which single bytes may change.
type piece struct {
	literals int
	distance int // from the copy back to its source
	length   int // of the copy
}

// aligner is the part of the encoder that cuts a target into pieces. It copies from the
// baseline until it meets differences that no track explains, and then looks for a better
// source. The open copy is the one that it is still extending. Nothing here is part of the
// format.
type aligner struct {
	window       []byte
	baseLen, end int
	tracked      bitmap // covers the whole window
	pieces       []piece

	start    int // of the open copy
	literals int // how many literal bytes come before the open copy
	distance int // of the open copy
	former   int // the distance before
	home     int // the source at which the last long jump left

	retry, failures int // where the last failed search moved on to, and how many failed in a row
	misses          int // searches that failed since the last jump
	settled         bool
	searches        int
	index           index
	candidates      []candidate
}

// align returns the pieces of window[baseLen:end]. The last piece has no copy. settled says
// that the layout of the state has not moved lately, and then only strong evidence starts a
// search.
func (a *aligner) align(window []byte, baseLen, end int, tracks []track, settled bool) []piece {
	a.reset(window, baseLen, end, tracks)
	a.settled = settled
	for pos, wrong := a.nextTrouble(a.start); pos < end; pos, wrong = a.nextTrouble(pos) {
		pos = a.mend(pos, wrong)
	}
	a.closeCopy(a.trimmed(end))
	a.pieces = append(a.pieces, piece{literals: a.literals + end - a.start})
	return a.pieces
}

func (a *aligner) reset(window []byte, baseLen, end int, tracks []track) {
	a.window, a.baseLen, a.end, a.pieces = window, baseLen, end, a.pieces[:0]
	a.start, a.literals, a.distance, a.former, a.home = baseLen, 0, baseLen, 0, 0
	if baseLen == 0 && end > 0 {
		a.start, a.literals, a.distance = 1, 1, 1
	}
	a.retry, a.failures, a.misses, a.searches = 0, 0, 0, 0
	a.index.reset()
	a.tracked = a.tracked[:0]
	a.tracked.grow(len(window))
	for _, t := range tracks {
		a.tracked.set(int(t.pos))
	}
}

// mend deals with the differences at pos, and returns where to look for trouble next.
func (a *aligner) mend(pos int, wrong uint64) int {
	tracked := a.tracked.from(pos - a.distance)
	cost := copyCost(wrong, tracked)
	if cost < min(searchAbove+missPenalty*max(a.misses-freeMisses, 0), widelyAbove) || a.settled && cost < widelyAbove || cost < searchAboveIfCalm && a.calmAfter(pos) {
		return pos + max(bits.TrailingZeros64(^wrong), 1)
	}
	if source := a.search(pos, cost); source >= 0 {
		a.settled, a.misses = false, 0
		return a.switchTo(pos, pos-source)
	}
	a.misses++
	if bits.OnesCount64(wrong&^tracked) >= stretch-4 && !a.drifts(pos) {
		return a.crossNoise(pos)
	}
	if pos > a.retry+stretch/2 {
		a.failures = 0
	}
	a.failures++
	a.retry = pos + 16 + a.failures
	return a.retry
}

// calmAfter reports whether the open copy is right again soon after pos.
func (a *aligner) calmAfter(pos int) bool {
	from := min(pos+32, a.end)
	until := min(from+calmReach, a.end)
	return a.nextSurprise(from, a.distance, until) == until && (until < a.end || a.distance == a.end-a.baseLen)
}

// differences returns which of a stretch of bytes at pos differ from those distance before.
func (a *aligner) differences(pos, distance int) uint64 {
	return differ((*[block]byte)(a.window[pos:]), (*[block]byte)(a.window[pos-distance:])) & below(a.end-pos)
}

// nextSurprise returns the first position from pos on that differs from its
// source and has no track there, or end.
func (a *aligner) nextSurprise(pos, distance, end int) int {
	source := pos - distance
	at, wrong := scan(a.window, a.tracked, source&^7, distance, end-distance, block+1, ^uint64(0)<<(source&7))
	return min(at+distance+bits.TrailingZeros64(wrong&^binary.LittleEndian.Uint64(a.tracked[at/8:])), end)
}

// nextTrouble returns the first position from pos on at which the open copy may have the wrong
// source, and the differences there. Many differences close together count even if the bytes
// have tracks. Otherwise a bad alignment would give all its bytes tracks, and so last for
// ever.
func (a *aligner) nextTrouble(pos int) (int, uint64) {
	if pos >= a.end {
		return pos, 0
	}
	source := pos - a.distance
	at, wrong := scan(a.window, a.tracked, source&^7, a.distance, a.end-a.distance, 32, ^uint64(0)<<(source&7))
	first := wrong &^ binary.LittleEndian.Uint64(a.tracked[at/8:])
	if first == 0 {
		first = wrong&(wrong>>1)&(wrong>>2) | 1<<32
	}
	if pos = at + a.distance + bits.TrailingZeros64(first); pos >= a.end {
		return pos, 0
	}
	return pos, a.differences(pos, a.distance)
}

// switchTo ends the open copy near pos and opens one at distance. It returns
// where to look for trouble next.
func (a *aligner) switchTo(pos, distance int) int {
	from := max(pos-24, a.start, distance)
	inserted := distance - a.distance
	if inserted < 0 || inserted > longJump || from+inserted >= a.end {
		inserted = 0
	}
	// Cut where the old copy's lead over the new one is greatest.
	old, next := a.differences(from, a.distance), a.differences(from+inserted, distance)
	at, lead, bestLead := 0, 0, -block
	reach := min(pos-from+31, a.end-from-inserted-1, stretch-1)
	for m := (old^next)&below(reach) | 1<<reach; m != 0; m &= m - 1 {
		i := bits.TrailingZeros64(m)
		if lead > bestLead {
			at, bestLead = i, lead
		}
		lead += int(next>>i&1)*2 - 1
	}
	cut := from + at
	resume := cut + inserted
	if inserted == 0 {
		cut = a.trimmed(cut)
	}
	if abs(distance-a.distance) > longJump {
		a.home = cut - a.distance
	}
	a.closeCopy(cut)
	a.literals += resume - cut
	a.start, a.former, a.distance = resume, a.distance, distance
	return max(resume, pos) + 1
}

// trimmed returns where the open copy should end if literals follow up to pos.
func (a *aligner) trimmed(pos int) int {
	cut, gain := pos, 0
	for p := pos - 1; p >= a.start && gain > -8; p-- {
		source := p - a.distance
		switch {
		case source == a.baseLen && gain >= -2:
			return p
		case a.window[p] == a.window[source]:
			gain -= 2
		case a.tracked.from(source)&1 == 0 && !a.near(p):
			gain++
		}
		if gain > 0 {
			cut, gain = p, 0
		}
	}
	return cut
}

func (a *aligner) closeCopy(cut int) {
	if cut > a.start {
		a.pieces = append(a.pieces, piece{a.literals, a.distance, cut - a.start})
		a.literals = 0
	}
	a.start = cut
}
