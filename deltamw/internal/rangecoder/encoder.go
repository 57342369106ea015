package rangecoder

import (
	"encoding/binary"
	"math/bits"
)

// minWidth is the width below which the interval is widened by 32 bits.
const minWidth = 1 << 32

// Encoder writes one payload at a time. Call Reset first. It keeps a buffer
// between payloads, so pool it to avoid allocation.
//
// Modelled data grows from the front of the payload and raw bits from its
// back, which spares the decoder a division for them.
type Encoder struct {
	low, width uint64
	floor      uint64 // low when it was last shifted: a smaller low has carried
	out        []byte
	start      int // where the payload begins in out

	pending     uint64 // raw bits not yet in raw
	pendingBits uint
	raw         []byte

	mixing
}

// Reset starts a payload that Finish appends to dst.
func (e *Encoder) Reset(dst []byte) {
	*e = Encoder{width: 1<<64 - 1, out: dst, start: len(dst), raw: e.raw[:0]}
}

// Bit codes bit, which is 0 or 1, and adapts p.
func (e *Encoder) Bit(p *Prob, bit uint32) {
	zero := (e.width >> probBits) * uint64(probOne-p.Chance())
	ones := -uint64(bit)
	e.low += zero & ones
	e.width = zero + (e.width-2*zero)&ones
	*p = p.after(bit)
	if e.width < minWidth {
		e.shift()
	}
}

// Symbol codes symbol, which is below [SymbolCount], and adapts m.
func (e *Encoder) Symbol(m *Symbols, symbol uint32) {
	start, size := m.span(symbol)
	unit := e.width >> symbolBits
	e.low += unit * start
	e.width = unit * size
	m.learn(symbol)
	if e.width < minWidth {
		e.shift()
	}
}

// Raw sends the low n bits of v as they are. n is at most 32.
func (e *Encoder) Raw(v uint32, n uint) {
	e.pending |= uint64(v) & (1<<(n&63) - 1) << (e.pendingBits & 63)
	e.pendingBits += n
	if e.pendingBits >= 32 {
		e.raw = binary.LittleEndian.AppendUint32(e.raw, uint32(e.pending))
		e.pending >>= 32
		e.pendingBits -= 32
	}
}

// RawBytes is Raw of 8 bits for each byte of b.
func (e *Encoder) RawBytes(b []byte) {
	raw, pending, n := e.raw, e.pending, e.pendingBits
	for ; len(b) >= 8; b = b[8:] {
		word := binary.LittleEndian.Uint64(b)
		raw = binary.LittleEndian.AppendUint64(raw, pending|word<<n)
		pending = word >> (64 - n)
	}
	e.raw, e.pending = raw, pending
	for _, v := range b {
		e.Raw(uint32(v), 8)
	}
}

func (e *Encoder) shift() {
	if e.low < e.floor {
		e.carry()
	}
	e.out = binary.BigEndian.AppendUint32(e.out, uint32(e.low>>32))
	e.low <<= 32
	e.width <<= 32
	e.floor = e.low
}

func (e *Encoder) carry() {
	for i := len(e.out) - 1; i >= e.start; i-- {
		e.out[i]++
		if e.out[i] != 0 {
			return
		}
	}
}

// Finish returns dst with the payload appended, and lets go of it. The payload
// is empty if every bit and symbol was 0 and nothing was sent raw.
func (e *Encoder) Finish() []byte {
	spare := -e.pendingBits & 7
	for n := uint(0); n < e.pendingBits; n += 8 {
		e.raw = append(e.raw, byte(e.pending>>n))
	}
	// The decoder reads on into the raw bytes, and zeros after those. Write the
	// fewest bytes that, followed by them, name a point of the interval. The
	// spare bits of the last raw byte come first, so they can help.
	var follow uint64
	for i := range min(len(e.raw), 8) {
		follow |= uint64(e.raw[len(e.raw)-1-i]) << (56 - 8*i)
	}
	var chosen uint
	for ; ; chosen += 8 {
		if gap := (follow>>chosen - e.low) & (^uint64(0) >> (chosen + spare)); gap < e.width {
			e.low += gap
			break
		}
	}
	if e.low < e.floor {
		e.carry()
	}
	out := e.out
	for ; chosen > 0; chosen -= 8 {
		e.low = bits.RotateLeft64(e.low, 8)
		out = append(out, byte(e.low))
	}
	if len(e.raw) > 0 {
		e.raw[len(e.raw)-1] = byte(e.low >> 56)
	}
	raw := e.raw
	for ; len(raw) >= 8; raw = raw[:len(raw)-8] {
		out = binary.BigEndian.AppendUint64(out, binary.LittleEndian.Uint64(raw[len(raw)-8:]))
	}
	for i := len(raw) - 1; i >= 0; i-- {
		out = append(out, raw[i])
	}
	for len(e.raw) == 0 && len(out) > e.start && out[len(out)-1] == 0 {
		out = out[:len(out)-1]
	}
	e.out = nil
	return out
}
