package vcdiff

import "math/bits"

const (
	minMatch = minTableCopy
	// runAddress marks a match that is a RUN.
	runAddress = -1

	// goodMatch is long enough to be taken without looking for a better one.
	goodMatch = 32
	// anchorMatch is long enough to show how the target lies on the source.
	anchorMatch = 12
	// maxReachBack bounds the work of replacing earlier matches, which keeps the
	// parse linear.
	maxReachBack = 256

	// Indexing the source is most of the encoder's time, so only every second or
	// fourth position is indexed; a match is then extended back to its start.
	// That costs under 1% in size.
	maxDenseSource = 4 << 10
	maxIndexed     = 1<<20 - 1
	maxSelfIndexed = 1<<16 - 1
)

// match covers size bytes of the target, from at. Its address counts through
// the source and then the target, as in the format.
type match struct{ at, size, address int }

func (m match) end() int { return m.at + m.size }

// candidate is a match with the bytes that it would save.
type candidate struct {
	match
	gain int
}

// matcher chooses a window's copies and runs. It follows the source at the shift
// that held last, and turns to its indexes only where that breaks.
type matcher struct {
	source, target []byte
	matches        []match
	// shifts are source position less target position, the newest first.
	shifts [2]int
	// short and long index the source by 4 and by 8 bytes, once it is searched.
	short, long index
	indexed     bool
	// self indexes the target by 4 bytes, at the places where it was searched.
	self index
}

func (m *matcher) setSource(source []byte) {
	m.source = source
	m.indexed = false
}

func (m *matcher) forgetInputs() {
	m.source = nil
	m.target = nil
}

func (m *matcher) indexSource() {
	source, stride := m.source, 2
	if len(source) > maxDenseSource {
		stride = max(4, 1<<bits.Len(uint(len(source)/maxIndexed)))
	}
	m.short.reset(len(source) / stride)
	m.long.reset(len(source) / stride)
	short, long := m.short, m.long
	for at := 0; at+8 <= len(source); at += stride {
		key := load64(source, at)
		*short.slot(key << 32) = uint32(at)
		*long.slot(key) = uint32(at)
	}
	m.indexed = true
}

// parse returns the matches of a window that begins at offset in the whole
// target. They are in order, do not overlap, and last until the next call.
func (m *matcher) parse(target []byte, offset int) []match {
	m.target = target
	m.matches = m.matches[:0]
	// Until a match says otherwise, try the two with their starts or their ends aligned.
	m.shifts = [2]int{offset, len(m.source) - len(target)}
	m.self.reset(min(len(target)/2, maxSelfIndexed))
	done := 0
	for at := 0; at+minMatch <= len(target); {
		best := m.search(at, done)
		if best.gain == 0 {
			at += step(at - done)
			continue
		}
		for at++; best.size < goodMatch && at+minMatch <= len(target); at++ {
			later := m.search(at, done)
			if later.gain <= best.gain {
				break
			}
			best = later
		}
		m.accept(best.match)
		at = best.end()
		done = best.end()
	}
	return m.matches
}

// step speeds up through bytes that match nothing: soon to 7, and after half a
// MiB to 127, because a search in a large source misses the processor's cache.
// An odd step still meets the source's even stride.
func step(unmatched int) int {
	return 1 + 2*(min(unmatched>>7, 3)+min(unmatched>>13, 60))
}

// search returns the best match that covers at and begins no earlier than done,
// or a gain of zero.
func (m *matcher) search(at, done int) candidate {
	var best candidate
	source, target := m.source, m.target
	word := load32(target, at)
	holdsWord := func(from int) bool { return from >= 0 && from <= len(source)-minMatch && load32(source, from) == word }

	followed := at + m.shifts[0]
	if holdsWord(followed) {
		m.consider(&best, source, followed, 0, at, done)
		if best.size >= goodMatch {
			return best
		}
	}
	if !m.indexed {
		m.indexSource()
	}
	others := [3]int{at + m.shifts[1], int(*m.short.slot(uint64(word) << 32)), -1}
	if at+8 <= len(target) {
		others[2] = int(*m.long.slot(load64(target, at)))
	}
	for _, from := range others {
		if from != followed && holdsWord(from) {
			m.consider(&best, source, from, 0, at, done)
		}
	}

	slot := m.self.slot(uint64(word) << 32)
	if from := int(*slot); from < at && load32(target, from) == word {
		m.consider(&best, target, from, len(source), at, done)
	}
	*slot = uint32(at)

	if word == bits.RotateLeft32(word, 8) {
		run := match{at, 1 + commonPrefix(target[at:], target[at+1:]), runAddress}
		if gain := run.size - m.cost(run, nil); gain > best.gain {
			best = candidate{run, gain}
		}
	}
	return best
}

// consider weighs a copy from in[from:], where in has the address origin. The
// copy stays within in, since xdelta3 refuses one that runs on into the target.
func (m *matcher) consider(best *candidate, in []byte, from, origin, at, done int) {
	const leastCost = 2
	back := commonSuffix(in[:from], m.target[done:at])
	found := match{at - back, back + commonPrefix(in[from:], m.target[at:]), origin + from - back}
	if found.size-leastCost <= best.gain {
		return
	}
	if gain := found.size - m.cost(found, m.matches); gain > best.gain {
		*best = candidate{found, gain}
	}
}

// cost estimates the bytes that c takes after the matches before it.
func (m *matcher) cost(c match, before []match) int {
	if c.address == runAddress {
		return 2 + intSize(c.size)
	}
	value := uint(min(c.address, len(m.source)+c.at-c.address))
	for _, near := range before[max(len(before)-nearSlots, 0):] {
		value = min(value, uint(c.address-near.address))
	}
	cost := 1 + intSize(int(value))
	if c.size > maxTableCopy {
		cost += intSize(c.size)
	}
	return cost
}

// accept appends next. A copy first grows backwards over the matches that it
// makes needless, which were the best guesses before the new shift was found.
func (m *matcher) accept(next match) {
	if next.address == runAddress {
		m.matches = append(m.matches, next)
		return
	}
	in, from := m.source, next.address
	if from >= len(m.source) {
		in = m.target
		from -= len(m.source)
	} else if shift := from - next.at; shift != m.shifts[0] && (next.size >= anchorMatch || shift == m.shifts[1]) {
		m.shifts = [2]int{shift, m.shifts[0]}
	}
	start := next.at - commonSuffix(in[max(from-maxReachBack, 0):from], m.target[:next.at])
	for len(m.matches) > 0 {
		last, before := m.matches[len(m.matches)-1], m.matches[:len(m.matches)-1]
		if start >= last.end() || start-last.at > m.cost(last, before) {
			start = max(start, last.end())
			break
		}
		m.matches = before
	}
	back := next.at - start
	m.matches = append(m.matches, match{start, next.size + back, next.address - back})
}
