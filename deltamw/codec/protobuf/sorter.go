package protobuf

import (
	"math/bits"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// sorter is the part of a stream's encoder that decides which messages are protobuf, and how
// they are framed. One small message is weak evidence, so the sorter adds up the evidence from
// the messages of each stream.
type sorter struct {
	habits [16]habit // by stream
	// met holds a hash of the first byte and the rough size of each of the latest doubtful
	// messages.
	met     [32]uint16
	nextMet uint8
}

// habit is what is known of one stream's messages.
type habit struct {
	// framings holds the trusted framings, the most recently used first, and trusted is their
	// number.
	framings [3]framing
	trusted  int
	// candidate is a framing that is not trusted yet, and evidence is what the latest messages
	// have said for it.
	candidate framing
	evidence  int
	// misses counts the messages that fitted no trusted framing, and streak counts how many of
	// them came in a row.
	misses, streak uint32
}

const (
	// trustEvidence is the evidence over several messages that makes a framing trusted.
	trustEvidence = 2 * strongEvidence
	// patience is how many messages in a row may be something else before trust is lost.
	patience = 256
)

func (s *sorter) habitOf(stream uint16) *habit { return &s.habits[int(stream)%len(s.habits)] }

func (s *sorter) distrust() {
	for i := range s.habits {
		s.habits[i] = habit{misses: patience}
	}
}

// expects reports whether a block is on any stream that has been found to carry protobuf.
func (s *sorter) expects(block *codec.Block) bool {
	expected := false
	rest := block.Bytes
	for _, entry := range block.Entries {
		h := s.habitOf(entry.Stream)
		if h.trusted == 0 {
			h.study(rest[:entry.Size])
		}
		expected = expected || h.trusted > 0
		rest = rest[entry.Size:]
	}
	return expected
}

// study weighs a message that no trusted framing fits. It reports whether that has made the
// candidate trusted, in which case the candidate is now framings[0].
func (h *habit) study(b []byte) bool {
	if len(b) <= maxScrap && h.trusted > 0 || len(b) < 2 {
		return false
	}
	score := -1
	if h.evidence > 0 {
		score = h.candidate.weigh(b)
	}
	if score < 0 && len(b) <= maxScrap && h.evidence > 0 {
		return false
	}
	if score < 0 && worthLooking(h.misses) {
		h.evidence = 0
		h.candidate, score = detect(b)
	}
	h.misses++
	h.streak++
	if score <= 0 {
		h.evidence /= 2
		if h.streak > patience {
			h.trusted = 0
		}
		return false
	}
	h.evidence += score
	if h.evidence < trustEvidence {
		return false
	}
	h.evidence = 0
	if slices.ContainsFunc(h.framings[:h.trusted], h.candidate.cutsLike) {
		return false
	}
	h.misses = 0
	h.streak = 0
	h.trusted = min(h.trusted+1, len(h.framings))
	h.framings[h.trusted-1] = h.candidate
	h.promote(h.trusted - 1)
	return true
}

func (h *habit) promote(i int) {
	f := h.framings[i]
	copy(h.framings[1:i+1], h.framings[:i])
	h.framings[0] = f
}

// parse parses a block, and reports whether it is worth coding as records.
func (s *sorter) parse(p *parser, block *codec.Block) bool {
	var start, parsed, opaque int
	for i := range block.Entries {
		entry := &block.Entries[i]
		end := start + entry.Size
		p.stream = entry.Stream
		switch {
		case s.message(p, entry, start, end, len(block.Entries) == 1):
			parsed += entry.Size
		case p.exhausted():
			return false
		case entry.Size <= maxScrap:
			p.scrap(entry, start, end)
			parsed += int(bit(s.meet(p.source[start:end])))
		default:
			p.opaqueMessage(entry, start, end)
			opaque++
		}
		start = end
	}
	// A message that goes loose is paid for twice: as a record, and as an entry of the default codec.
	const recordBytes = 4
	return parsed > recordBytes*opaque && !p.exhausted() && len(p.loose) <= codec.MaxEntries
}

// message parses one message by a trusted framing, and reports whether any fits.
func (s *sorter) message(p *parser, entry *codec.Entry, start, end int, lone bool) bool {
	h := s.habitOf(entry.Stream)
	b := p.source[start:end]
	before := p.checkpoint()
	for i := range h.trusted {
		if !p.frames(&h.framings[i], entry, start, end) {
			continue
		}
		// Noise may parse by chance, and new columns would cost more than it does.
		doubtful := lone && len(p.table.columns) > before.columns && h.framings[i].weigh(b) < strongEvidence
		if doubtful && !s.meet(b) {
			p.rollBack(before)
			return false
		}
		h.promote(i)
		h.streak = 0
		return true
	}
	return h.trusted > 0 && h.study(b) && p.frames(&h.framings[0], entry, start, end)
}

// meet reports whether a recent message had the same first byte as b and about its size. If
// none had, it remembers b.
func (s *sorter) meet(b []byte) bool {
	hash := uint16(mix(hashBytes(b[:min(len(b), 1)]), uint64(len(b)/4))) | 1
	if slices.Contains(s.met[:], hash) {
		return true
	}
	s.met[int(s.nextMet)%len(s.met)] = hash
	s.nextMet++
	return false
}

// seemsNoise reports whether b hardly repeats a byte, and begins like no recent message.
func (s *sorter) seemsNoise(b []byte) bool {
	looked := min(len(b), 64)
	var seen [256 / 64]uint64
	for i := range looked {
		v := b[i*(len(b)/looked)]
		seen[v/64] |= 1 << (v % 64)
	}
	distinct := 0
	for _, word := range seen {
		distinct += bits.OnesCount64(word)
	}
	return len(b) <= maxScrap || 3*distinct >= 2*looked && !s.meet(b[1:])
}
