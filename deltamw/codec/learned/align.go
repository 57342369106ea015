package learned

import (
	"encoding/binary"
	"math/bits"
)

type aligner struct {
	*frame
	end    int
	pieces []piece

	start    int // of the open copy
	literals int // before it
	current  int // its distance
	left     int // the source position at which the last long jump left
	before   int // the previous distance

	table   []int32
	shift   uint
	indexed int
}

func (a *aligner) align(f *frame, end int) []piece {
	a.frame, a.end, a.pieces = f, end, a.pieces[:0]
	a.start, a.literals, a.current, a.left, a.before, a.indexed = f.baseLen, 0, f.baseLen, 0, 0, 0
	if f.baseLen == 0 && end > 0 {
		a.start, a.literals, a.current = 1, 1, 1
	}
	failures := 0
	for pos := a.start; pos < end; {
		wrong := a.differ(pos, a.current) & below(end-pos)
		cold := wrong &^ a.trackedFrom(pos-a.current)
		if cold == 0 && bits.OnesCount64(wrong) < 32 {
			pos += block
			failures = 0
			continue
		}
		if cold != 0 {
			pos += bits.TrailingZeros64(cold)
		} else {
			pos += bits.TrailingZeros64(wrong&(wrong>>1)&(wrong>>2) | 1<<32)
		}
		if pos >= end {
			break
		}
		wrong = a.differ(pos, a.current) & below(end-pos)
		cost := a.cost(wrong, a.trackedFrom(pos-a.current))
		if cost < 120 {
			pos += max(bits.TrailingZeros64(^wrong), 1)
			continue
		}
		if distance := a.search(pos, cost); distance != a.current {
			pos = a.switchTo(pos, distance)
			failures = 0
		} else {
			failures++
			pos += 4 + failures
		}
	}
	a.closeCopy(a.trimmed(end))
	a.pieces = append(a.pieces, piece{literals: a.literals + end - a.start})
	return a.pieces
}

func (a *aligner) cost(wrong, tracked uint64) int {
	cold := wrong &^ tracked
	return weigh(wrong)*5 + weigh(cold)*3 + weigh(cold&^(wrong<<1))*8
}

func weigh(m uint64) int {
	return bits.OnesCount64(m) + bits.OnesCount32(uint32(m)) + 2*bits.OnesCount32(uint32(m)&0xFFFF)
}

func (a *aligner) search(pos, cost int) int {
	best, inside := a.current, below(a.end-pos)
	try := func(distance, price int) {
		if distance < 1 || distance > pos || distance == best || distance == a.current {
			return
		}
		wrong := a.differ(pos, distance) & inside
		if c := price + a.cost(wrong, a.trackedFrom(pos-distance)); c < cost {
			best, cost = distance, c
		}
	}
	for k := 1; k <= 4; k++ {
		try(a.current+k, 16*4)
		try(a.current-k, 16*4)
	}
	try(a.end-a.baseLen, 18*4)
	try(a.before, 18*4)
	try(pos-a.left, 18*4)
	if cost < 100 {
		return best
	}
	a.index(pos)
	tried := 0
	for p := max(pos-4, 0); p < min(pos+20, a.end); p++ {
		distance := p - int(a.table[a.slot(p)])
		if distance != tried && distance <= pos && distance > 0 && binary.LittleEndian.Uint32(a.window[p:]) == binary.LittleEndian.Uint32(a.window[p-distance:]) {
			tried = distance
			try(distance, 4*(18+bits.Len(uint(min(abs(distance-a.current), abs(pos-distance-a.left), distance)))))
		}
	}
	return best
}

func (a *aligner) slot(pos int) uint32 {
	return uint32(binary.LittleEndian.Uint64(a.window[pos:]) << (uint(24) & 63) * 0x9E3779B185EBCA87 >> (a.shift & 63))
}

func (a *aligner) index(pos int) {
	if a.indexed == 0 {
		size := min(max(bits.Len(uint(max(a.baseLen, a.end-a.baseLen)/3)), 8), 20)
		a.shift = uint(64 - size)
		a.table = append(a.table[:0], make([]int32, 1<<size)...)
		for p := 0; p < a.baseLen; p += 3 {
			a.table[a.slot(p)] = int32(p)
		}
		a.indexed = max(a.baseLen, 1)
	}
	if pos-a.current < a.baseLen {
		a.indexed = max(a.indexed, pos)
	}
	for ; a.indexed < pos; a.indexed++ {
		a.table[a.slot(a.indexed)] = int32(a.indexed)
	}
}

// switchTo ends the open copy near pos and opens one at distance.
func (a *aligner) switchTo(pos, distance int) int {
	from := max(pos-12, a.start, distance)
	inserted := distance - a.current
	if inserted < 0 || inserted > 24 || from+inserted >= a.end {
		inserted = 0
	}
	old, next := a.differ(from, a.current), a.differ(from+inserted, distance)
	at, lead, bestLead := 0, 0, -1<<30
	reach := min(pos-from+32, a.end-from-inserted-1)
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
	if abs(distance-a.current) > 24 {
		a.left = cut - a.current
	}
	a.closeCopy(cut)
	a.literals += resume - cut
	a.start, a.before, a.current = resume, a.current, distance
	return max(resume, pos) + 1
}

// trimmed returns where the open copy should end if literals follow up to pos.
func (a *aligner) trimmed(pos int) int {
	cut, gain := pos, 0
	for p := pos - 1; p >= a.start && gain > -8; p-- {
		source := p - a.current
		switch {
		case source == a.baseLen && gain >= -2:
			return p
		case a.window[p] == a.window[source]:
			gain -= 2
		case a.trackedFrom(source)&1 != 0:

		default:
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
		a.pieces = append(a.pieces, piece{a.literals, a.current, cut - a.start})
		a.literals = 0
	}
	a.start = cut
}
