package learned

import (
	"encoding/binary"
	"math/bits"
)

// Costs and prices are in the units of copyCost, about four to a bit.
const (
	searchAbove       = 120 // a copy must cost more than this to start a search
	searchAboveIfCalm = 300 // or more than this, if it then matches again for calmReach bytes
	calmReach         = 256
	freeMisses        = 6   // searches that may fail in a row
	missPenalty       = 40  // how much each further failure raises the cost that starts a search
	familiarPrice     = 72  // the price of a jump that needs no number
	lookUpAbove       = 100 // a copy must cost more than this to be looked up in the index
	widelyAbove       = 600 // a copy that costs more than this gets a wider search
)

// nearby lists the small shifts, smallest first, as when a number or a string changes length.
var nearby = func() (shifts []candidate) {
	for n := int32(1); n <= 16; n++ {
		price := int32(60 + 8*bits.Len32(uint32(n)))
		shifts = append(shifts, candidate{-n, price}, candidate{n, price})
	}
	return shifts
}()

// search returns a source from which the bytes at pos cost less than cost, or -1.
func (a *aligner) search(pos, cost int) int {
	// The budget keeps input that is made to be slow from searching at every byte.
	if a.searches > 32+(pos-a.baseLen)/8 {
		return -1
	}
	a.searches++
	inside, best := below(a.end-pos), -1
	try := func(candidates []candidate, origin int) {
		if source, c := cheapest(a.window, a.tracked, candidates, origin, pos, cost, inside); source >= 0 {
			best, cost = source, c
		}
	}
	source := pos - a.distance
	a.candidates = append(append(a.candidates[:0], nearby[:8]...),
		candidate{int32(a.distance - (a.end - a.baseLen)), familiarPrice}, // the two states end alike
		candidate{int32(a.distance - a.former), familiarPrice},
		candidate{int32(a.home - source), familiarPrice})
	try(a.candidates, source)
	reach := 20
	if cost > widelyAbove {
		try(nearby[8:], source)
		reach = 36
	}
	if cost > lookUpAbove {
		try(a.lookUp(pos, reach), 0)
	}
	return best
}

// lookUp returns the sources that the index has for the bytes from just before pos up to pos+reach.
func (a *aligner) lookUp(pos, reach int) []candidate {
	x := &a.index
	if x.upTo == 0 {
		x.build(a.window, a.baseLen, a.end)
	}
	// The target is worth indexing once the baseline has run out.
	if pos-a.distance < a.baseLen {
		x.upTo = max(x.upTo, pos)
	}
	x.extend(a.window, pos)

	// Hits and misses alternate at random, so they are sorted out without a branch.
	var sources [64]int32
	n, previous := 0, -1
	window, table, shift := a.window, x.table, x.shift
	for p, end := max(pos-4, 0), min(pos+reach, a.end); p < end; p++ {
		word := binary.LittleEndian.Uint64(window[p : p+8])
		hit := int(table[slot(word, shift)])
		source := hit + pos - p
		sources[n&63] = int32(source)
		good := int(bit(binary.LittleEndian.Uint32(window[hit:hit+4]) == uint32(word)) & bit(source != previous) & bit(uint32(word) != 0))
		n += good
		previous += (source - previous) & -good
	}
	found := a.candidates[:0]
	for _, source := range sources[:n] {
		s := int(source)
		way := min(abs(pos-s-a.distance), abs(s-a.home), abs(pos-s))
		found = append(found, candidate{source, int32(84 + 4*bits.Len(uint(way)))})
	}
	a.candidates = found
	return found
}

// index finds earlier positions by their first five bytes. It is built only
// when a search needs it.
type index struct {
	table []int32
	shift uint
	upTo  int // 0 until it is built
}

func (x *index) reset() { x.upTo = 0 }

func slot(word uint64, shift uint) uint64 {
	const fiveBytes = 0x9E3779B185 << 24
	return word * fiveBytes >> (shift & 63)
}

// build indexes every fourth position of the baseline.
func (x *index) build(window []byte, baseLen, end int) {
	size := min(max(bits.Len(uint(max(baseLen, end-baseLen)/4)), 10), 20)
	shift := uint(64 - size)
	x.table = append(x.table[:0], make([]int32, 1<<size)...)
	table := x.table
	for p := 0; p < baseLen-16; p += 16 {
		w := window[p : p+20]
		table[slot(binary.LittleEndian.Uint64(w), shift)] = int32(p)
		table[slot(binary.LittleEndian.Uint64(w[4:]), shift)] = int32(p + 4)
		table[slot(binary.LittleEndian.Uint64(w[8:]), shift)] = int32(p + 8)
		table[slot(binary.LittleEndian.Uint64(w[12:]), shift)] = int32(p + 12)
	}
	x.shift, x.upTo = shift, max(baseLen-16, 0)
	x.extend(window, max(baseLen, 1))
}

func (x *index) extend(window []byte, pos int) {
	// If the encoder went a long way without a search, those bytes are either unchanged or
	// noise, and so fewer of them are indexed.
	for stride := min(1+(pos-x.upTo)/32, 15); x.upTo < pos; x.upTo += stride {
		x.table[slot(binary.LittleEndian.Uint64(window[x.upTo:x.upTo+8]), x.shift)] = int32(x.upTo)
	}
}
