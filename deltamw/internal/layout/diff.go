package layout

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Parts counts the type's lanes and blobs. Blob i is part len(Lanes)+i.
func (t *Type) Parts() int { return len(t.Lanes) + len(t.Blobs) }

// Words counts the words of a mask with a bit for each part.
func (t *Type) Words() int { return (t.Parts() + 63) >> 6 }

// Diff sets a bit of changed for each part that differs between two bodies,
// and clears the others. Part i is bit i%64 of changed[i/64].
func (t *Type) Diff(changed []uint64, old, now []byte) {
	for i := range changed {
		changed[i] = 0
	}
	if t.words {
		diffWords(changed, old[:t.Fixed], now[:t.Fixed])
	} else {
		t.diffLanes(changed, old[:t.Fixed], now[:t.Fixed])
	}
	oldAt, nowAt := t.Fixed, t.Fixed
	for part := len(t.Lanes); part < t.Parts(); part++ {
		var a, b []byte
		a, oldAt = Blob(old, oldAt)
		b, nowAt = Blob(now, nowAt)
		if !bytes.Equal(a, b) {
			changed[part/64] |= 1 << (part % 64)
		}
	}
}

// diffWordsPortable sets a bit for each four bytes that differ. It has no
// branch that depends on the data.
func diffWordsPortable(changed []uint64, old, now []byte) {
	differs := func(a, b []byte) uint64 {
		x := binary.LittleEndian.Uint64(a) ^ binary.LittleEndian.Uint64(b)
		return (x&0xffffffff+0xffffffff)>>32 | (x>>32+0xffffffff)>>32<<1
	}
	var lane uint
	for ; len(old) >= 16 && len(now) >= 16; lane += 4 {
		changed[lane/64] |= (differs(old, now) | differs(old[8:], now[8:])<<2) << (lane % 64)
		old, now = old[16:], now[16:]
	}
	for ; len(old) >= 4 && len(now) >= 4; lane++ {
		x := binary.LittleEndian.Uint32(old) ^ binary.LittleEndian.Uint32(now)
		changed[lane/64] |= (uint64(x) + 0xffffffff) >> 32 << (lane % 64)
		old, now = old[4:], now[4:]
	}
}

func (t *Type) diffLanes(changed []uint64, old, now []byte) {
	for at := 0; ; {
		at += CommonPrefix(old[at:], now[at:])
		if at == len(old) {
			return
		}
		lane := t.laneAt[at]
		changed[lane/64] |= 1 << (lane % 64)
		at = t.Lanes[lane].Offset + int(t.Lanes[lane].Width)
	}
}

// CommonPrefix returns how many bytes a and b share at their start.
func CommonPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i+8 <= n; i += 8 {
		if x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); x != 0 {
			return i + bits.TrailingZeros64(x)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// CommonEnds returns how many bytes a and b share at their start, and how many
// of the rest at their end.
func CommonEnds(a, b []byte) (prefix, suffix int) {
	prefix = CommonPrefix(a, b)
	for n := min(len(a), len(b)) - prefix; suffix < n && a[len(a)-1-suffix] == b[len(b)-1-suffix]; {
		suffix++
	}
	return prefix, suffix
}

// SkipWith moves two cursors of one schema past the records that they have in
// common, and returns how many. Only other is parsed: c just compares.
func (c *Cursor) SkipWith(other *Cursor) int {
	n, at := 0, c.Start
	for ; !other.Done(); n++ {
		end := at + other.End - other.Start
		if end > len(c.State) || string(c.State[at:end]) != string(other.Record()) {
			break
		}
		at, c.Key = end, other.Key
		other.Next()
	}
	if n > 0 {
		c.End = at
		c.Next()
	}
	return n
}
