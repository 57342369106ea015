package tunnel

import (
	"encoding/binary"
	"math/bits"
)

const (
	// sketchSpan covers a whole datagram, and enough of a longer message to tell its kind.
	sketchSpan = 1536
	sketchLog  = 12
	sketchBits = 1 << sketchLog
	// Games keep a message's type in its first bytes.
	headSize = 16
	// identical is the likeness of equal messages.
	identical = 1024
)

// sketch is what the sorter remembers of a message.
type sketch struct {
	// label is the channel and the delivery. A kind has only one.
	label uint16
	size  int
	head  [headSize]byte
	// grams has a bit for each run of four bytes, wherever it stands, so that
	// a shift changes nothing and a pattern that repeats counts once.
	grams [sketchBits / 64]uint64
	count int
}

func (s *sketch) take(label uint16, data []byte) {
	*s = sketch{label: label, size: len(data)}
	copy(s.head[:], data)
	for data = data[:min(len(data), sketchSpan)]; len(data) >= 4; data = data[1:] {
		bit := binary.LittleEndian.Uint32(data) * 0x9E3779B1 >> (32 - sketchLog)
		s.grams[bit/64] |= 1 << (bit % 64)
	}
	for _, word := range &s.grams {
		s.count += bits.OnesCount64(word)
	}
}

// likeness estimates how much of the larger message the other one explains, up
// to identical. Measuring against the larger keeps a small message from joining
// a large kind, whose baseline it would spoil.
func (s *sketch) likeness(other *sketch) int {
	small, large := min(s.size, other.size), max(s.size, other.size)
	if s.label != other.label || large > 8*small+headSize {
		return 0
	}
	shared := 0
	for i, word := range &s.grams {
		shared += bits.OnesCount64(word & other.grams[i])
	}
	byChance := s.count * other.count / sketchBits
	shared -= byChance
	for i := range min(small, headSize) {
		if s.head[i] == other.head[i] {
			shared++
		}
	}
	possible := max(s.count, other.count) - byChance + min(large, headSize)
	return identical * shared / max(possible, 1)
}
