package rangecoder

import "math/bits"

// Tree codes the low n bits of v, highest first, each given those above it.
// probs has at least 1<<n elements, of which the first is not used.
func (e *Encoder) Tree(probs []Prob, v uint32, n uint) {
	node := uint32(1)
	for ; n > 0; n-- {
		bit := v >> (n - 1) & 1
		e.Bit(&probs[node], bit)
		node = node<<1 | bit
	}
}

// Tree decodes n bits written by [Encoder.Tree].
func (d *Decoder) Tree(probs []Prob, n uint) uint32 {
	node := uint32(1)
	for range n {
		node = node<<1 | d.Bit(&probs[node])
	}
	return node - 1<<n
}

// longNumber is the bit length from which a [Number] spells its length out.
const longNumber = SymbolCount - 1

// Number is an adaptive model of 32-bit numbers that are mostly below 1<<14.
// It learns their bit length and the two bits after the leading one. Make one
// with [NewNumber].
type Number struct {
	length Symbols
	top    [SymbolCount][4]Prob
}

// NewNumber returns a model that finds all bit lengths up to 15 equally likely.
func NewNumber() Number {
	var even [SymbolCount]uint16
	for i := range even {
		even[i] = 1
	}
	m := Number{length: NewSymbols(even, 4)}
	for i := range m.top {
		for j := range m.top[i] {
			m.top[i][j] = NewProb(probOne/2, 3)
		}
	}
	return m
}

// Number codes v and adapts m.
func (e *Encoder) Number(m *Number, v uint32) {
	length := uint(bits.Len32(v))
	class := min(length, longNumber)
	e.Symbol(&m.length, uint32(class))
	if class == longNumber {
		e.Raw(uint32(length-longNumber), 5)
	}
	if length > 1 {
		modelled := min(length-1, 2)
		rest := length - 1 - modelled
		e.Tree(m.top[class][:], v>>rest, modelled)
		e.Raw(v, rest)
	}
}

// Number decodes a number and adapts m.
func (d *Decoder) Number(m *Number) uint32 {
	class := uint(d.Symbol(&m.length))
	length := class
	if class == longNumber {
		length = min(longNumber+uint(d.Raw(5)), 32)
	}
	if length <= 1 {
		return uint32(length)
	}
	modelled := min(length-1, 2)
	rest := length - 1 - modelled
	top := 1<<modelled | d.Tree(m.top[class][:], modelled)
	return top<<rest | d.Raw(rest)
}

// Zigzag maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ...
func Zigzag(v int32) uint32 { return uint32(v<<1 ^ v>>31) }

// Unzigzag undoes [Zigzag].
func Unzigzag(v uint32) int32 { return int32(v>>1) ^ -int32(v&1) }
