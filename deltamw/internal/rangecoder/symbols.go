package rangecoder

import "encoding/binary"

const (
	// SymbolCount is the size of the alphabet of [Symbols].
	SymbolCount = 16

	symbolBits = 15
	// symbolMass is the part of 1<<symbolBits that is learned. The rest gives
	// each symbol one unit, so that none is ever impossible.
	symbolMass = 1<<symbolBits - SymbolCount

	lanes    = 0x0001_0001_0001_0001
	laneTops = 0x8000 * lanes
)

// Symbols is an adaptive distribution over sixteen symbols. Coding one costs
// about as much time as two bits. Make one with [NewSymbols]: the zero value
// is safe but expects only the last symbol.
//
// It holds sixteen little-endian 16-bit lanes, updated four to a word. Lane
// i > 0 is the mass of the symbols below i. Lane 0 counts the symbols seen.
type Symbols [2 * SymbolCount]byte

// NewSymbols returns a distribution in proportion to weights, held as firmly
// as if it came from seen symbols. The weights must not all be zero.
func NewSymbols(weights [SymbolCount]uint16, seen uint8) Symbols {
	var total, below uint64
	for _, w := range weights {
		total += uint64(w)
	}
	var m Symbols
	for i, w := range weights {
		binary.LittleEndian.PutUint16(m[2*i:], uint16(below*symbolMass/total))
		below += uint64(w)
	}
	m[0] = seen
	return m
}

// span returns where a symbol's share of 1<<symbolBits starts, and its size.
func (m *Symbols) span(symbol uint32) (start, size uint64) {
	start = uint64(binary.LittleEndian.Uint16(m[symbol*2&30:]))
	end := uint64(binary.LittleEndian.Uint16(m[(symbol*2+2)&30:]))
	if symbol == 0 {
		start = 0
	}
	if symbol == SymbolCount-1 {
		end = symbolMass
	}
	return start + uint64(symbol), end - start + 1
}

func (m *Symbols) word(i int) uint64 { return binary.LittleEndian.Uint64(m[8*i:]) }

// find returns the symbol whose span holds point, which is below 1<<symbolBits.
func (m *Symbols) find(point uint64) uint32 {
	// A lane keeps its top bit if its symbol starts at or below point.
	p := point*lanes + (laneTops - 0x0003_0002_0001_0000)
	n := (p-m.word(0))&(laneTops-0x8000)>>15 +
		(p-4*lanes-m.word(1))&laneTops>>15 +
		(p-8*lanes-m.word(2))&laneTops>>15 +
		(p-12*lanes-m.word(3))&laneTops>>15
	return uint32(n * lanes >> 48)
}

// symbolRate is one speed of adaptation, spread over the lanes of a word.
type symbolRate struct {
	keep  uint64 // the bits of a shifted word that stayed in their lane
	gain  uint64 // what the lanes above the symbol receive
	shift uint8
	next  uint8 // the count afterwards
}

var symbolRates = func() (rates [256]symbolRate) {
	for seen := range rates {
		shift := uint8(2)
		for shift < 7 && seen+4 >= 3<<shift>>1 {
			shift++
		}
		rates[seen] = symbolRate{0xFFFF >> shift * lanes, symbolMass >> shift * lanes, shift, uint8(min(seen+1, 255))}
	}
	return rates
}()

// lanesAbove has, for each symbol, all bits set in the lanes above it.
var lanesAbove = func() (masks [SymbolCount]Symbols) {
	for symbol := range masks {
		for i := 2 * (symbol + 1); i < len(masks[symbol]); i++ {
			masks[symbol][i] = 0xFF
		}
	}
	return masks
}()

// learn takes the same share from every symbol and gives it to this one.
func (m *Symbols) learn(symbol uint32) {
	rate, above := &symbolRates[m[0]], &lanesAbove[symbol%SymbolCount]
	shift, keep, gain := rate.shift&63, rate.keep, rate.gain
	w0, w1, w2, w3 := m.word(0)&^0xFFFF, m.word(1), m.word(2), m.word(3)
	binary.LittleEndian.PutUint64(m[0:], w0-w0>>shift&(keep&^0xFFFF)+gain&above.word(0)+uint64(rate.next))
	binary.LittleEndian.PutUint64(m[8:], w1-w1>>shift&keep+gain&above.word(1))
	binary.LittleEndian.PutUint64(m[16:], w2-w2>>shift&keep+gain&above.word(2))
	binary.LittleEndian.PutUint64(m[24:], w3-w3>>shift&keep+gain&above.word(3))
}
