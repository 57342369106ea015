// Package rangecoder is the adaptive range coder of the learned codecs. It
// codes single bits ([Prob]), one of sixteen symbols given one context
// ([Symbols]) or several ([Mixer]), and raw bits, in integer arithmetic only.
// docs/codecs/range-coder.md specifies the bytes.
//
// Models are plain values without pointers, so a memo copies them by
// assignment. A payload does not record its own end: any bytes decode to
// something, for ever, and the caller bounds the work.
package rangecoder

const (
	probBits  = 12
	probOne   = 1 << probBits
	countBits = 4
	countMax  = 1<<countBits - 1
	evenOdds  = probOne / 2 << countBits
)

// Prob is the adaptive probability that a bit is 1, and a count of the bits it
// has seen: it adapts fast at first, then slower. The zero Prob is even odds
// with nothing seen.
type Prob uint16

// NewProb returns a probability of chance/4096 that a bit is 1, held as firmly
// as if it came from seen bits. It clamps chance to 1..4095 and seen to 0..15.
func NewProb(chance, seen int) Prob {
	return Prob(min(max(chance, 1), probOne-1)<<countBits|min(max(seen, 0), countMax)) ^ evenOdds
}

// Chance returns the probability of a 1, in 1..4095 out of 4096.
func (p Prob) Chance() uint32 { return uint32(p^evenOdds) >> countBits }

// probRates holds, by count, the share of the error that one bit corrects, out of 256.
var probRates = [countMax + 1]uint32{128, 85, 64, 51, 43, 37, 32, 28, 25, 22, 19, 16, 14, 12, 10, 8}

// after returns p once it has seen bit. Steps round up, or a slow rate would
// stall far from certainty.
func (p Prob) after(bit uint32) Prob {
	count := uint32(p) & countMax
	// room is chance-1 for a 0, and 4095-chance for a 1.
	room := (p.Chance() - 1) ^ (-bit & (probOne - 1)) - bit
	step := (room*probRates[count] + 255) >> 8 << countBits
	return p + Prob(step^(bit-1)-(bit-1)+(count-countMax)>>31)
}
