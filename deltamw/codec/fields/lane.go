package fields

import (
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// A predictor guesses the step that a lane takes.
const (
	predictHold   = iota // none
	predictLinear        // the entity's last step, or failing that any entity's
	predictLink          // from another lane
	predictLatest        // to the value last coded for any entity
	predictHalf
	predictors
)

// A mode says how a changed value is sent. The first three send its distance
// from the prediction, in different units; the others name it outright.
const (
	modeWhole    = iota // whole numbers
	modeGrid            // floats only: multiples of the lane's grid
	modeBits            // floats only: bit patterns
	modeZero            // zero
	modeRepeat          // the entity's last step again
	modeBack            // the value before that step
	modeTogether        // the step last coded for any entity
	modeRecent          // and up: a value lately coded for any entity

	recentValues = rc.SymbolCount - modeRecent
)

// laneState is what both ends know of a lane before its value is coded.
type laneState struct {
	*layout.Lane
	m   *partModel
	h   *partHistory
	old uint64
	// was is old as a number, and step the predicted change.
	was, step int64
}

// lane codes the new value of a changed lane, and stores it in c.lanes.
func (c *coder) lane(t *layout.Type, ch *change, old, body []byte) {
	if ch.done {
		return
	}
	m, h, lane := ch.model, &c.next.history[ch.history], &t.Lanes[ch.part]
	s := laneState{Lane: lane, m: m, h: h, old: lane.Load(old)}
	s.was = toNumber(lane, s.old)

	var steps [predictors]int64
	if steps[predictLinear] = h.step; h.best == predictors {
		steps[predictLinear] = m.step
	}
	steps[predictHalf] = steps[predictLinear] >> 1
	steps[predictLink] = m.links.held.predict(m.links.held.input(t, s.was, old, c.lanes))
	steps[predictLatest] = distance(lane, s.was, m.latest)
	errors, chosen := &m.errors[h.best], 0
	for i := 1; i < predictors; i++ {
		if errors[i] < errors[chosen] {
			chosen = i
		}
	}
	s.step = steps[chosen]

	var v uint64
	var mode int
	modes := &m.mode[h.kind]
	if !c.decoding {
		v = lane.Load(body)
		mode = s.chooseMode(v, modes)
	}
	if mode = c.symbol(modes, mode); mode <= modeBits {
		v = c.residual(&s, mode, v)
	} else {
		v = s.named(mode)
	}
	lane.Store(c.lanes, v)

	is := toNumber(lane, v)
	step := distance(lane, s.was, is)
	ch.was, ch.step, ch.done = s.was, step, true
	rate := min(bits.Len8(m.uses), 4)
	least := 64 + 1
	for i := range steps {
		size := bitLength(step - steps[i])
		if lane.Class == layout.Float {
			size = max(size, 0)
		}
		errors[i] += uint16((size<<8 - int(errors[i])) >> rate)
		if size < least {
			h.best, least = uint8(i), size
		}
	}
	h.size = uint8(bitLength(step - s.step))
	h.step, h.kind = step, modeKinds[mode]
	if mode <= modeBits && h.size > 0 {
		m.size += uint16((int(h.size)<<8 - int(m.size)) >> min(rate, 4))
	}
	m.latest, m.step, m.uses = is, step, m.uses+uint8(bitOf(m.uses < 255))
	if mode == modeGrid || mode == modeBits {
		m.grid.learn(abs(is))
	}
	if v != 0 && v>>32 == 0 {
		m.recall(uint32(v))
	}
}

// modeKinds sorts modes into the contexts of the entity's next one. Zero is for none.
var modeKinds = [rc.SymbolCount]uint8{modeWhole: 1, modeGrid: 1, modeBits: 1, modeRepeat: 2, modeTogether: 2}

// recall moves v to the front of the recent values.
func (m *partModel) recall(v uint32) {
	carried := v
	for i := range m.recent {
		if carried, m.recent[i] = m.recent[i], carried; carried == v {
			return
		}
	}
}

// after returns the value that lies step from the old one.
func (s *laneState) after(step int64) uint64 {
	if s.Class == layout.Float && step != 0 {
		return fromFixed(s.Lane, s.was+step)
	}
	return (s.old + uint64(step)) & s.Mask()
}

// named returns the value that a mode without a residual stands for.
func (s *laneState) named(mode int) uint64 {
	switch mode {
	case modeZero:
		return 0
	case modeRepeat:
		return s.after(s.h.step)
	case modeBack:
		return s.after(-s.h.step)
	case modeTogether:
		return s.after(s.m.step)
	}
	return uint64(s.m.recent[mode-modeRecent]) & s.Mask()
}

// chooseMode picks the mode that it expects to be cheapest. Only the encoder does.
func (s *laneState) chooseMode(v uint64, modes *rc.Symbols) int {
	is := toNumber(s.Lane, v)
	step := distance(s.Lane, s.was, is)
	mode, size := modeWhole, bitLength(step-s.step)
	if s.Class == layout.Float {
		exact, unit := fromFixed(s.Lane, is) == v, s.m.grid.unit
		switch ulp := ulpShift(s.Lane, v); {
		case exact && is%fixedOne == 0:
			size -= fractionBits
		case exact && bitLength(unit) > max(ulp, 0)+1 && is%unit == 0:
			mode, size = modeGrid, size-bitLength(unit)
		default:
			mode, size = modeBits, size-ulp
		}
	}
	// A residual halves its mode's share for each of its bits.
	best := uint64(share(modes, mode)) << 16 >> min(max(size, 0)+2, 10)
	consider := func(other int) {
		if share := uint64(share(modes, other)) << 16; share > best && s.named(other) == v {
			mode, best = other, share
		}
	}
	if v == 0 {
		consider(modeZero)
	}
	if step == s.h.step {
		consider(modeRepeat)
	}
	if step == -s.h.step {
		consider(modeBack)
	}
	if step == s.m.step {
		consider(modeTogether)
	}
	for i, recent := range &s.m.recent {
		if uint64(recent) == v {
			consider(modeRecent + i)
			break
		}
	}
	return mode
}

// residual codes v as its distance from the prediction.
func (c *coder) residual(s *laneState, mode int, v uint64) uint64 {
	switch {
	case s.Class != layout.Float:
		predicted := s.after(s.step)
		return (predicted + uint64(c.signed(s, 0, s.Extend(v-predicted)))) & s.Mask()
	case mode == modeBits:
		predicted := s.after(s.step)
		from := ordered(s.Lane, predicted)
		ulp := ulpShift(s.Lane, predicted)
		ulp = max(ulp, int(s.m.size>>8)-int(s.Bits)+6)
		r := c.signed(s, ulp, s.Extend(ordered(s.Lane, v)-from))
		return ordered(s.Lane, (from+uint64(r))&s.Mask())
	case mode == modeGrid:
		unit := max(s.m.grid.unit, 1)
		from := (s.was + s.step) / unit
		return fromFixed(s.Lane, (from+c.signed(s, bitLength(unit)-1, toFixed(s.Lane, v)/unit-from))*unit)
	}
	from := (s.was + s.step + fixedOne/2) >> fractionBits
	return fromFixed(s.Lane, (from+c.signed(s, fractionBits, toFixed(s.Lane, v)>>fractionBits-from))<<fractionBits)
}

// signed codes a residual whose unit is about 1<<unitBits.
func (c *coder) signed(s *laneState, unitBits int, r int64) int64 {
	m, usual := s.m, int(s.m.size+128)>>8
	context := 1
	if s.h.best != predictors {
		if last := int(s.h.size); last < usual-1 {
			context = 0
		} else if last > usual+0 {
			context = 2
		}
	} else {
		context = 2
	}
	size := c.magnitude(&m.length[context], &m.top, max(usual-unitBits-8, 0), abs(r))
	if size == 0 {
		return 0
	}
	direction := s.step
	if c.flag(&m.sign[bitOf(direction > 0)+bitOf(direction >= 0)], r < 0) {
		return -int64(size)
	}
	return int64(size)
}

// grid finds the unit of floats that were once integers, such as angles in
// 65,536ths of a turn: the greatest common divisor of the latest values.
type grid struct {
	unit, next int64
	count      uint8
}

const gridWindow = 16

func (g *grid) learn(size uint64) {
	g.unit, g.next = gcd(size, uint64(g.unit)), gcd(size, uint64(g.next))
	if g.count++; g.count == gridWindow {
		*g = grid{unit: g.next}
	}
}

func gcd(a, b uint64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return int64(a)
}

// share returns about how likely m finds a symbol, out of 1<<15.
func share(m *rc.Symbols, symbol int) uint32 {
	start, end := uint32(0), uint32(1<<15-rc.SymbolCount)
	if symbol > 0 {
		start = uint32(m[2*symbol]) | uint32(m[2*symbol+1])<<8
	}
	if symbol < rc.SymbolCount-1 {
		end = uint32(m[2*symbol+2]) | uint32(m[2*symbol+3])<<8
	}
	return end - start + 1
}
