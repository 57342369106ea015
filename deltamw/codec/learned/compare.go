package learned

import (
	"encoding/binary"
	"math/bits"
)

// The encoder's comparisons, in portable form. All read whole blocks, so the
// window is followed by padding, and the bitmap of tracks covers all of it.
const (
	block   = 64
	padding = 3 * block
)

// differPortable returns a mask with bit i set where a[i] != b[i].
func differPortable(a, b *[block]byte) uint64 {
	const low7, gather = 0x7F7F7F7F7F7F7F7F, 0x0002040810204081
	if *a == *b {
		return 0
	}
	var mask uint64
	for i := 0; i < block; i += 8 {
		x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:])
		nonzero := (x&low7 + low7 | x) &^ low7
		mask |= nonzero * gather >> 56 << i
	}
	return mask
}

// scanPortable compares the window from source on with the window distance
// bytes further, a block at a time. It stops at end, or at the first block with
// a difference that has no track or with at least dense differences. It returns
// where that block's source is, and its differences. source is a multiple of 8,
// and only the bits of first count in the first block.
func scanPortable(window, tracked []byte, source, distance, end, dense int, first uint64) (at int, wrong uint64) {
	for ; source < end; source, first = source+block, ^uint64(0) {
		wrong = differPortable((*[block]byte)(window[source:]), (*[block]byte)(window[source+distance:])) & first
		if wrong&^binary.LittleEndian.Uint64(tracked[source/8:]) != 0 || bits.OnesCount64(wrong) >= dense {
			return source, wrong
		}
	}
	return source, 0
}

// candidate is a source to try, counted from an origin, and the cost of jumping there.
type candidate struct{ offset, price int32 }

// cheapestPortable returns the source from which the bytes at pos cost least to
// copy, and that cost. Only the bytes in the mask inside count. The source is
// -1 if none that lies before pos costs less than bound.
func cheapestPortable(window, tracked []byte, candidates []candidate, origin, pos, bound int, inside uint64) (source, cost int) {
	source, cost = -1, bound
	for _, c := range candidates {
		if from := origin + int(c.offset); from >= 0 && from < pos && int(c.price) < cost {
			wrong := differPortable((*[block]byte)(window[from:]), (*[block]byte)(window[pos:])) & inside
			if total := int(c.price) + copyCost(wrong, bitmap(tracked).from(from)); total < cost {
				source, cost = from, total
			}
		}
	}
	return source, cost
}

// copyCost estimates what some differences cost. One without a track costs
// more, and most of all if it starts a run.
func copyCost(wrong, tracked uint64) int {
	cold := wrong &^ tracked
	return 5*weigh(wrong) + 3*weigh(cold) + 8*weigh(cold&^(wrong<<1))
}

// weigh counts bits, near ones more: another jump may come before the far ones.
func weigh(m uint64) int {
	return bits.OnesCount64(m) + bits.OnesCount32(uint32(m)) + 2*bits.OnesCount32(uint32(m)&0xFFFF)
}
