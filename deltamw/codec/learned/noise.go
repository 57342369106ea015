package learned

import "math/bits"

// near reports whether the byte at pos is within a small step of its source.
func (a *aligner) near(pos int) bool { return a.window[pos]-a.window[pos-a.distance]+4 <= 8 }

// drifts reports whether the bytes at pos have changed, but only a little.
// Unlike noise, they are worth tracking.
func (a *aligner) drifts(pos int) bool {
	var n uint32
	for i := range stretch {
		n += bit(a.near(pos + i))
	}
	return n >= stretch/4
}

// crossNoise sends literals from about pos until some source fits again. It
// probes at growing steps, so that incompressible input costs little.
func (a *aligner) crossNoise(pos int) int {
	a.closeCopy(a.trimmed(pos))
	for step := 6; pos < a.end-8; step = min(step+step/2, 1024) {
		pos = min(pos+step, a.end-8)
		wrong := a.differences(pos, a.distance)
		source := a.search(pos, copyCost(wrong, a.tracked.from(pos-a.distance)))
		if source < 0 && 4*bits.OnesCount64(wrong) <= 3*min(a.end-pos, stretch) {
			source = pos - a.distance
		}
		if source >= 0 {
			return a.resume(pos, pos-source)
		}
	}
	a.literals, a.start = a.literals+a.end-a.start, a.end
	return a.end
}

// resume ends the literals that began at a.start with a copy that fits near pos.
func (a *aligner) resume(pos, distance int) int {
	pos = min(pos+bits.TrailingZeros64(^a.differences(pos, distance)), a.end-1)
	start, gain := pos, 0
	for p := pos - 1; p > a.start && p >= distance && gain > -8; p-- {
		if gain += 3*int(bit(a.window[p] == a.window[p-distance])) - 1; gain > 0 {
			start, gain = p, 0
		}
	}
	a.literals += start - a.start
	a.start, a.former, a.distance = start, a.distance, distance
	return pos + 1
}
