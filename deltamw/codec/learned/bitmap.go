package learned

import (
	"encoding/binary"
	"math/bits"
)

// block is the number of bytes that one 64-bit mask describes.
const block = 64

// bitmap has a bit for each position, lowest first, and spare zeros after them.
type bitmap []byte

// grow makes room for n positions. New ones are clear.
func (b *bitmap) grow(n int) {
	if missing := n/8 + 24 - len(*b); missing > 0 {
		*b = append(*b, make([]byte, missing)...)
	}
}

// from returns the 64 bits that start at i.
func (b bitmap) from(i int) uint64 {
	w := b[i>>3:][:9]
	return binary.LittleEndian.Uint64(w)>>(i&7) | uint64(w[8])<<1<<(63-i&7)
}

// below returns a mask of the lowest n bits, or of all 64.
func below(n int) uint64 { return 1<<uint(n) - 1 }

// ranks counts the set bits before any position of a bitmap in constant time.
type ranks []int32

func (r *ranks) build(b bitmap) {
	sums, sum := (*r)[:0], 0
	for ; len(b) >= 8; b = b[8:] {
		sums = append(sums, int32(sum))
		sum += bits.OnesCount64(binary.LittleEndian.Uint64(b))
	}
	*r = sums
}

func (r ranks) before(b bitmap, i int) int {
	return int(r[i/64]) + bits.OnesCount64(binary.LittleEndian.Uint64(b[i/64*8:])&below(i&63))
}
