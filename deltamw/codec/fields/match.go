package fields

import (
	"encoding/binary"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// matcher finds the runs of items that a new blob shares with an old one. Only
// the encoder has one, so none of this is part of the format.
type matcher struct {
	was, is []byte
	search
	matches []match
	// short and long give one more than the index of an old item, by a hash of
	// the 8 or the 32 bytes from there on. Lists of few distinct values need long.
	short, long []int32
	indexed     bool

	// Scratch space for planning rows.
	oldTokens, newTokens []byte
	patched              []bool
}

// search says what is worth finding.
type search struct {
	// size is that of an item, in bytes.
	size int
	// leastRun is the number of unchanged items that are worth interrupting a patch for.
	leastRun int
	// leastGain is the number of bits that a run must save to be worth a jump.
	leastGain int
	// patience is the number of changed items up to which no index is built.
	patience int
}

// match says that n new items, from index to on, equal the old ones at from.
type match struct{ to, from, n int }

// nearby is how far an insertion or a removal may reach and be found without the index.
const nearby = 16

// find returns the matches in ascending order, and then an empty one at the end
// of both blobs. They are valid until the next call.
func (m *matcher) find(was, is []byte, s search) []match {
	m.was, m.is = was, is
	m.search = s
	m.indexed = false
	m.matches = m.matches[:0]
	had, count := len(was)/s.size, len(is)/s.size
	// Items from gap on are unmatched. shift leads from a new index to the old one
	// that the last match suggests, and earlier is the shift before that.
	gap, shift, earlier := 0, 0, 0
	for i := 0; i < count && had > 0; {
		found := match{i, i + shift, m.run(i, i+shift)}
		if found.n > 0 && found.n < s.leastRun && i > 0 && i+found.n < count {
			i += found.n
			continue
		}
		if found.n == 0 {
			found = m.elsewhere(i, gap, shift, earlier)
		}
		if found.n == 0 {
			i++
			continue
		}
		if found.from-found.to != shift {
			earlier, shift = shift, found.from-found.to
		}
		m.matches = append(m.matches, found)
		i = found.to + found.n
		gap = i
	}
	m.was, m.is = nil, nil
	m.matches = append(m.matches, match{to: count, from: had})
	return m.matches
}

// run returns how many items agree from new index to and old index from on.
func (m *matcher) run(to, from int) int {
	at := from * m.size
	if from < 0 || at >= len(m.was) || m.was[at] != m.is[to*m.size] {
		return 0
	}
	return layout.CommonPrefix(m.was[at:], m.is[to*m.size:]) / m.size
}

// elsewhere returns a match that covers new item i and is worth a jump, or an empty one.
func (m *matcher) elsewhere(i, gap, shift, earlier int) match {
	best := match{to: i}
	try := func(from int) {
		if n := m.run(i, from); n > best.n {
			best.from, best.n = from, n
		}
	}
	try(gap + shift) // All of the gap was inserted.
	try(i + earlier)
	try(i + (len(m.was)-len(m.is))/m.size)
	if unmatched := i - gap; unmatched < nearby || unmatched%nearby == 0 {
		for distance := 1; distance <= nearby; distance++ {
			try(i + shift + distance)
			try(i + shift - distance)
		}
	}
	m.patience--
	if m.patience < 0 && best.n < 4*nearby {
		m.index()
		try(int(m.long[hashLong(m.is[i*m.size:], len(m.long))]) - 1)
		try(int(m.short[hashShort(m.is[i*m.size:], len(m.short))]) - 1)
	}
	if best.n == 0 {
		return best
	}
	for best.to > gap && best.from > 0 && string(m.item(m.is, best.to-1)) == string(m.item(m.was, best.from-1)) {
		best = match{best.to - 1, best.from - 1, best.n + 1}
	}
	if !m.gains(best, shift) {
		return match{}
	}
	return best
}

func (m *matcher) item(blob []byte, i int) []byte { return blob[i*m.size:][:m.size] }

// gains reports whether a match saves enough over patching its items where
// shift puts them. Chance matches among small values do not.
func (m *matcher) gains(found match, shift int) bool {
	gain, last := 0, found.to
	for i := found.to; i < found.to+found.n && gain < m.leastGain; i++ {
		var old []byte
		if (i+shift)*m.size < len(m.was) {
			old = m.item(m.was, i+shift)
		}
		if cost := distanceInBits(old, m.item(m.is, i)); cost > 0 {
			// A lone change also pays for saying where it is.
			gain += cost + 2*bits.Len(uint(i-last)/2)
			last = i
		}
	}
	return gain >= m.leastGain
}

// distanceInBits guesses the cost of coding is against was, which is taken to go on with zeros.
func distanceInBits(was, is []byte) (cost int) {
	for i, b := range is {
		if i < len(was) {
			b ^= was[i]
		}
		if b != 0 {
			cost += 2 + bits.Len8(b)
		}
	}
	return cost
}

// maxIndexBits keeps the two tables of a pooled coder to 2 MiB.
const maxIndexBits = 18

func (m *matcher) index() {
	if m.indexed {
		return
	}
	m.indexed = true
	had := len(m.was) / m.size
	slots := 1 << min(bits.Len(uint(had))+1, maxIndexBits)
	m.short = append(m.short[:0], make([]int32, slots)...)
	m.long = append(m.long[:0], make([]int32, slots)...)
	// Backwards, so that the start of a repetition wins, where the run is longest.
	for i := had - 1; i >= 0; i-- {
		from := m.was[i*m.size:]
		m.short[hashShort(from, slots)] = int32(i + 1)
		m.long[hashLong(from, slots)] = int32(i + 1)
	}
}

const goldenRatio = 0x9e3779b97f4a7c15

// hashShort and hashLong return a slot of a table, whose size is a power of two.
func hashShort(b []byte, slots int) int {
	if len(b) < 8 {
		return 0
	}
	return int(binary.LittleEndian.Uint64(b)*goldenRatio>>(64-maxIndexBits)) & (slots - 1)
}

func hashLong(b []byte, slots int) int {
	if len(b) < 32 {
		return 0
	}
	var h uint64
	for at := 0; at < 32; at += 8 {
		h = (bits.RotateLeft64(h, 29) ^ binary.LittleEndian.Uint64(b[at:])) * goldenRatio
	}
	return int(h>>(64-maxIndexBits)) & (slots - 1)
}
