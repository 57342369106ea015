package vcdiff

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// index maps a hash of some bytes to the last position that had it. An empty
// slot reads as position 0, which is harmless, since each hit is compared.
type index struct {
	positions []uint32
	shift     uint
}

// reset empties the index and sizes it for about that many positions.
func (x *index) reset(entries int) {
	width := max(bits.Len(uint(entries)), 6)
	x.positions = slices.Grow(x.positions[:0], 1<<width)[:1<<width]
	clear(x.positions)
	x.shift = uint(64 - width)
}

func (x *index) slot(key uint64) *uint32 {
	const golden = 0x9e3779b97f4a7c15
	return &x.positions[key*golden>>(x.shift&63)]
}

func load32(b []byte, at int) uint32 { return binary.LittleEndian.Uint32(b[at : at+4]) }
func load64(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at : at+8]) }

// commonPrefix returns how many bytes a and b share at their start.
func commonPrefix(a, b []byte) int {
	size := min(len(a), len(b))
	n := 0
	for ; n+8 <= size; n += 8 {
		if diff := load64(a, n) ^ load64(b, n); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}

// commonSuffix returns how many bytes a and b share at their end.
func commonSuffix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
