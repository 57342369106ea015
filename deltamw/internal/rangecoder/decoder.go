package rangecoder

import "encoding/binary"

// Decoder reads what an [Encoder] wrote, given the same calls on equal models.
// Call Reset first. It accepts any bytes, and reads zeros beyond either end.
type Decoder struct {
	point, width uint64 // point is measured from the low end of the interval
	in           []byte
	front, back  int // the unread bytes: modelled from in[front], raw from in[back-1] down

	pending     uint64
	pendingBits uint

	mixing
}

// Reset starts on payload, which the decoder refers to until the next Reset.
func (d *Decoder) Reset(payload []byte) {
	*d = Decoder{in: payload, back: len(payload)}
	d.shift()
	d.shift()
	d.width = 1<<64 - 1
}

// Bit decodes a bit and adapts p.
func (d *Decoder) Bit(p *Prob) uint32 {
	zero := (d.width >> probBits) * uint64(probOne-p.Chance())
	var bit uint32
	if d.point >= zero {
		bit = 1
	}
	ones := -uint64(bit)
	d.point -= zero & ones
	d.width = zero + (d.width-2*zero)&ones
	*p = p.after(bit)
	if d.width < minWidth {
		d.shift()
	}
	return bit
}

// Symbol decodes a symbol below [SymbolCount] and adapts m.
func (d *Decoder) Symbol(m *Symbols) uint32 {
	unit := d.width >> symbolBits
	symbol := m.find(min(d.point/unit, 1<<symbolBits-1))
	start, size := m.span(symbol)
	d.point -= unit * start
	d.width = unit * size
	m.learn(symbol)
	if d.width < minWidth {
		d.shift()
	}
	return symbol
}

// Raw reads n raw bits. n is at most 32.
func (d *Decoder) Raw(n uint) uint32 {
	if d.pendingBits < n {
		d.refill()
	}
	v := d.pending & (1<<(n&63) - 1)
	d.pending >>= n & 63
	d.pendingBits -= n
	return uint32(v)
}

// Peek returns the next eight raw bits, and leaves them unread.
func (d *Decoder) Peek() byte {
	if d.pendingBits < 8 {
		d.refill()
	}
	return byte(d.pending)
}

// Skip passes over n of the bits that Peek has just returned.
func (d *Decoder) Skip(n uint) {
	d.pending >>= n & 63
	d.pendingBits -= n
}

// RawBytes fills b with raw bits.
func (d *Decoder) RawBytes(b []byte) {
	for n := d.pendingBits; len(b) >= 8 && d.back >= 8; b = b[8:] {
		d.back -= 8
		word := binary.BigEndian.Uint64(d.in[d.back:])
		binary.LittleEndian.PutUint64(b, d.pending|word<<n)
		d.pending = word >> (64 - n)
	}
	for i := range b {
		b[i] = byte(d.Raw(8))
	}
}

func (d *Decoder) shift() {
	var next uint32
	if rest := d.in[d.front:]; len(rest) >= 4 {
		next = binary.BigEndian.Uint32(rest)
		d.front += 4
	} else {
		for i, b := range rest {
			next |= uint32(b) << (24 - 8*i)
		}
		d.front = len(d.in)
	}
	d.point = d.point<<32 | uint64(next)
	d.width <<= 32
}

func (d *Decoder) refill() {
	var next uint32
	if d.back >= 4 {
		d.back -= 4
		next = binary.BigEndian.Uint32(d.in[d.back:])
	} else {
		for _, b := range d.in[:d.back] {
			next = next<<8 | uint32(b)
		}
		d.back = 0
	}
	d.pending |= uint64(next) << d.pendingBits
	d.pendingBits += 32
}
