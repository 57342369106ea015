package stream

import (
	"encoding/binary"
	"math/bits"
)

// span is how many bytes the encoder compares at once.
const span = 32

// comparison has a bit for each byte of a span, lowest first.
type comparison struct {
	wrong      uint32 // the byte differs from its source
	hot        uint32 // its source is hot, or a separator
	separators uint32
}

func comparePortable(values, sources, marks *[span]byte) (wrong, hot, separators uint32) {
	const low7 = 0x7F * eachByte
	tops := func(word uint64) uint32 { return uint32(word & byteTops * 0x0002040810204081 >> 56) }
	for i := 0; i < span; i += 8 {
		x := binary.LittleEndian.Uint64(values[i:]) ^ binary.LittleEndian.Uint64(sources[i:])
		m := binary.LittleEndian.Uint64(marks[i:])
		wrong |= tops(x&low7+low7|x) << i
		hot |= tops(m) << i
		separators |= tops((m&low7+eachByte)&m) << i
	}
	return wrong, hot, separators
}

// compare compares the bytes at pos with those at a distance. Bytes from a
// separator on count as wrong and cold, and bytes after the end as right.
func (e *Encoder) compare(pos, distance int) comparison {
	source := pos - distance
	wrong, hot, separators := compareSpans((*[span]byte)(e.values[pos:]), (*[span]byte)(e.values[source:]), (*[span]byte)(e.marks[source:]))
	inside := below(e.end - pos)
	beyond := separators | -separators
	return comparison{wrong: (wrong | beyond) & inside, hot: hot &^ beyond, separators: beyond & inside}
}

// below returns a mask of the first n bytes of a span.
func below(n int) uint32 { return uint32(uint64(1)<<(uint(min(n, span))&63) - 1) }

// cold returns the wrong bytes that a copy would not stop at.
func (c comparison) cold() uint32 { return c.wrong &^ c.hot }

// cost estimates what the differences cost, at about four to a bit. A cold one
// costs more, and most of all if it starts a run.
func (c comparison) cost() int {
	cold := c.cold()
	return wrongCost*weigh(c.wrong) + coldCost*weigh(cold) + runCost*weigh(cold&^(c.wrong<<1))
}

// weigh counts bits, near ones more: another jump may come before the far ones.
func weigh(m uint32) int {
	return bits.OnesCount64(uint64(m)<<32|uint64(m&0xFFFF)*0x10001) + bits.OnesCount32(m&0xFF)
}

// saving estimates how many bits a copy saves over literals, if it ends at the
// best place among the first n bytes.
func (c comparison) saving(n int) int {
	best := 0
	cold := uint64(c.cold()) | 1<<(uint(min(n, span))&63)
	loss := 0
	for starts := cold &^ (cold << 1); starts != 0; starts &= starts - 1 {
		end := min(bits.TrailingZeros64(starts), n)
		sum := matchGain*bits.OnesCount32(^c.wrong&below(end)) - loss
		best = max(best, sum)
		loss += coldLoss
	}
	return best
}

// compareAcross is like compare, but looks past separators, and reports each.
func (e *Encoder) compareAcross(pos, distance int) comparison {
	source := pos - distance
	wrong, hot, separators := compareSpans((*[span]byte)(e.values[pos:]), (*[span]byte)(e.values[source:]), (*[span]byte)(e.marks[source:]))
	return comparison{wrong: (wrong | separators) & below(e.end-pos), hot: hot, separators: separators}
}
