package learned

import (
	"math/bits"

	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

const (
	symSame = iota
	symStep
	symEcho
	symZero
	symEscape
	symFlip
	symResidual
)

const echoSlots = 1024

type track struct {
	step    byte
	history byte
	symbol  byte
	linear  byte
}

type visit struct {
	end    int
	symbol byte
	value  byte
	old    byte
}

type residualCode struct{ symbol, extra byte }

var extraBits = [16]uint8{symResidual: 0, 0, 1, 1, 2, 2, 4, 5, 6, 7}
var residualCodes [256]residualCode
var residuals [16][128]byte

func init() {
	for r := 1; r < 256; r++ {
		v := int(int8(r))
		neg := 0
		if v < 0 {
			v, neg = -v, 1
		}
		n := bits.Len(uint(v)) - 1
		c := residualCode{byte(symResidual + 2*n + neg), byte(v - 1<<n)}
		if n >= 3 {
			c = residualCode{byte(symResidual + 3 + n), byte((v-1<<n)<<1 | neg)}
		}
		if n == 7 {
			c = residualCode{symFlip, 0}
		}
		residualCodes[r] = c
		residuals[c.symbol][c.extra] = byte(r)
	}
}

type forecast struct {
	odds                       *rc.Symbols
	old, stepped, echo, centre byte
	key                        uint32
}

var coarse = [16]byte{0, 1, 1, 2, 0, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3}

func b2i(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func (f *frame) forecast(pos int, t track) (c forecast) {
	old := f.window[pos-f.distance]
	c.old, c.stepped, c.centre = old, old+t.step, old+t.step&t.linear
	c.key = uint32(old)<<8 | uint32(t.step) | 1<<16
	e := f.echoes[c.key*0x9E3779B1>>22]
	hit := b2i(e>>8 == c.key)
	c.echo = byte(e)
	adj := b2i(f.last.end == pos)
	if t.history == 0 {
		c.odds = &f.model.fresh[uint32(coarse[f.last.symbol])*adj|b2i(old == 0)<<2|hit<<3]
		return c
	}
	c.odds = &f.model.tracked[uint32(t.symbol)|uint32(coarse[f.last.symbol])<<4|adj<<6|hit<<7]
	return c
}

func (c *forecast) symbol(v byte) (symbol, extra byte) {
	switch v {
	case c.old:
		return symSame, 0
	case c.stepped:
		return symStep, 0
	case c.echo:
		return symEcho, 0
	case 0:
		return symZero, 0
	}
	r := residualCodes[v-c.centre]
	return r.symbol, r.extra
}

func (c *forecast) value(symbol, extra byte) byte {
	switch symbol {
	case symSame:
		return c.old
	case symStep:
		return c.stepped
	case symEcho:
		return c.echo
	case symZero:
		return 0
	}
	return c.centre + residuals[symbol][extra]
}

func abs8(v byte) int { return max(int(int8(v)), -int(int8(v))) }

func (f *frame) observe(pos int, t track, c *forecast, symbol, v byte) {
	f.last = visit{pos + 1, symbol, v, c.old}
	step := v - c.old
	if step != 0 {
		f.echoes[c.key*0x9E3779B1>>22] = c.key<<8 | uint32(v)
	}
	n := track{step: step, history: t.history<<1 | byte(b2i(step != 0)), symbol: symbol}
	if abs8(step-t.step) < abs8(step) {
		n.linear = 255
	}
	if n.history&byte(7) != 0 {
		f.keep(pos, n)
	}
}

func (f *frame) gapOdds(n int) *rc.Symbols { return &f.model.gap[min(bits.Len(uint(n)), 15)] }
func (f *frame) moreOdds(n int) *rc.Prob   { return &f.model.more[min(bits.Len(uint(n)), 15)] }
