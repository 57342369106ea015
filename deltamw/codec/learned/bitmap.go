package learned

import (
	"encoding/binary"
	"math/bits"
)

// stretch is the number of bits that one load from any position of a bitmap gives.
const stretch = 56

// bitmap has a bit for each position, lowest first, and spare zeros after them.
type bitmap []byte

// grow makes room for n positions. New ones are clear.
func (b *bitmap) grow(n int) {
	if missing := n/8 + 32 - len(*b); missing > 0 {
		*b = append(*b, make([]byte, missing)...)
	}
}

func (b bitmap) set(i int) { b[i>>3] |= 1 << (i & 7) }

// from returns the stretch of bits that starts at i.
func (b bitmap) from(i int) uint64 {
	return binary.LittleEndian.Uint64(b[i>>3:i>>3+8]) >> (i & 7) & (1<<stretch - 1)
}

// below returns a mask of the lowest n bits, or of a whole stretch. n is not negative.
func below(n int) uint64 { return 1<<(min(n, stretch)&63) - 1 }

// count returns how many of the n bits from i on are set.
func (b bitmap) count(i, n int) (set int) {
	for ; n > 0; i, n = i+stretch, n-stretch {
		set += bits.OnesCount64(b.from(i) & below(n))
	}
	return set
}

// find returns the position of the set bit that has rank others between i and
// itself. The result is at least end if there is none before end.
func (b bitmap) find(i, end, rank int) int {
	for ; i < end; i += stretch {
		for w := b.from(i); w != 0; w &= w - 1 {
			if rank == 0 {
				return i + bits.TrailingZeros64(w)
			}
			rank--
		}
	}
	return end
}

// merge sets the n bits from i on wherever src has them from j on.
func (b bitmap) merge(i int, src bitmap, j, n int) {
	if n <= 0 {
		return
	}
	// After the bits up to a byte of b, whole words can go without overlapping.
	head := min(-i&7, n)
	b[i>>3] |= byte(src.from(j) & below(head) << (i & 7))
	i, j, n = i+head, j+head, n-head
	to, from, shift := b[i>>3:], src[j>>3:], j&7
	for at := 0; n > 0; at, n = at+8, n-64 {
		in, out := from[at:at+9], to[at:at+8]
		w := binary.LittleEndian.Uint64(in)>>shift | uint64(in[8])<<56<<(8-shift)
		if n < 64 {
			w &= 1<<n - 1
		}
		binary.LittleEndian.PutUint64(out, binary.LittleEndian.Uint64(out)|w)
	}
}
