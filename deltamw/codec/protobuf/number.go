package protobuf

import "math/bits"

// A reading is how a column's bits are taken as a number.
type reading uint8

const (
	readPlain reading = iota
	readZigzag
	readInt32
	readByte
	readStream
	readFloat
	readDouble
)

func (col *column) reading() reading {
	switch {
	case col.form == formVarint && col.lean > 0:
		return readZigzag
	case col.form == formFixed32 && col.lean <= 0:
		return readFloat
	case col.form == formFixed64 && col.lean <= 0:
		return readDouble
	case col.form == formFixed32 || col.form == formTick:
		return readInt32
	case col.form == formByte:
		return readByte
	case col.form == formStream:
		return readStream
	}
	return readPlain
}

// number returns the value as an integer, which for a float is fixed point.
func (r reading) number(value uint64) int64 {
	switch r {
	case readPlain:
		return int64(value)
	case readZigzag:
		return unzigzag(value)
	case readFloat, readDouble:
		return r.layout().toFixed(value)
	}
	return r.wrap(int64(value))
}

// wrap cuts an integer to the column's width, and keeps it signed.
func (r reading) wrap(x int64) int64 {
	switch r {
	case readInt32:
		return int64(int32(x))
	case readByte:
		return int64(int8(x))
	case readStream:
		return int64(int16(x))
	}
	return x
}

// value is the inverse of number.
func (r reading) value(x int64) uint64 {
	switch r {
	case readPlain:
		return uint64(x)
	case readZigzag:
		return zigzag(x)
	case readInt32:
		return uint64(uint32(x))
	case readByte:
		return uint64(uint8(x))
	case readStream:
		return uint64(uint16(x))
	}
	return r.layout().fromFixed(x)
}

// number is what is expected of a numeric slot that changes.
type number struct {
	reading    reading
	was        int64
	guess      int64  // the predicted step
	predicted  uint64 // the value that guess leads to
	columnStep int64
	guesses    guesses
}

func (c *coder) predict(n *number, col *column, s *slot, v *visit) {
	n.reading = col.reading()
	v.doubt = 0
	n.was = n.reading.number(s.value)
	n.predicted = s.value
	switch {
	case v.outcome == outcomeBorn:
		n.columnStep = col.birthStep
	case col.motion != 0:
		m := &c.table.motions[col.motion-1]
		n.columnStep = m.step
		c.guess(&n.guesses, m, s, v)
		moved := bit(s.moved())
		n.guess = n.guesses[m.best[moved]]
		v.doubt = n.guesses[m.second[moved]] - n.guess
		if n.guess != 0 {
			n.predicted = n.reading.value(n.was + n.guess)
		}
		if n.reading == readDouble && (m.best[moved] == guessInertia || m.best[moved] == guessCurve && s.curve() == 0) {
			if stride := *c.stride(col, v); stride != 0 {
				n.predicted = s.value + stride
			}
		}
	}
}

// stride points to the last step of a 64-bit value's bits. That is 0 if it changed the sign or the exponent.
func (c *coder) stride(col *column, v *visit) *uint64 {
	return &c.table.slots[v.slots+uint32(col.slot)+1].value
}

// exact returns the value that a mode without a residual stands for.
func (c *coder) exact(n *number, col *column, s *slot, v *visit, mode uint32) uint64 {
	switch mode {
	case modePredicted:
		return n.predicted
	case modeOwnStep:
		return n.reading.value(n.was + s.step())
	case modeColumnStep:
		return n.reading.value(n.was + n.columnStep)
	case modeUndo:
		return n.reading.value(n.was - s.step())
	case modeEcho:
		if col.echo == 0 {
			return 0
		}
		return c.table.slots[v.slots+uint32(c.table.columns[col.echo].slot)].value
	}
	return col.recent[mode-modeRecent]
}

// numberMode is the encoder's choice of a mode for a new value.
func (c *coder) numberMode(n *number, col *column, s *slot, v *visit, want uint64) uint32 {
	is := n.reading.number(want)
	step := n.reading.wrap(is - n.was)
	if want == n.predicted && (col.echo == 0 || c.exact(n, col, s, v, modeEcho) != want) {
		return modePredicted
	}
	var fits uint32
	if step == n.columnStep || magnitude(step) == magnitude(s.step()) {
		if n.reading.value(is) == want {
			fits = bit(step == s.step())<<modeOwnStep |
				bit(step == n.columnStep)<<modeColumnStep | bit(step == -s.step())<<modeUndo
		}
	}
	fits |= bit(col.echo != 0 && c.exact(n, col, s, v, modeEcho) == want) << modeEcho
	for i, recent := range col.recent {
		fits |= bit(recent == want) << (modeRecent + i)
	}
	switch last := s.modes() & 15; {
	case fits>>modeEcho&1 != 0:
		return modeEcho
	case fits>>last&1 != 0:
		return last
	case fits>>modeRecent&1 != 0:
		return modeRecent
	case fits != 0:
		return uint32(bits.TrailingZeros32(fits))
	}
	miss := length(n.reading.wrap(step - n.guess))
	margin := 8
	if !s.present() || v.outcome == outcomeBorn {
		margin = 0
	}
	nearLatest := length(n.reading.wrap(is - n.reading.number(col.recent[0])))
	switch {
	case nearLatest+4 < min(miss, length(is)):
		return modeNearLatest
	case length(is)+margin <= miss:
		return modeFresh
	}
	return modeResidual
}

// number codes what follows a numeric slot's mode, and learns from the new value.
func (c *coder) number(n *number, id uint16, s *slot, v *visit, mode uint32, want uint64) {
	col := &c.table.columns[id]
	var value uint64
	switch mode {
	case modeResidual:
		value = c.near(n.reading, id, s, v, mode, n.predicted, want)
	case modeFresh:
		value = c.near(n.reading, id, s, v, mode, 0, want)
	case modeNearLatest:
		value = c.near(n.reading, id, s, v, mode, col.recent[0], want)
	case modeKnown:
		c.fail(errMalformed)
	default:
		value = c.exact(n, col, s, v, mode)
	}

	step := n.reading.wrap(n.reading.number(value) - n.was)
	if mode >= modeResidual {
		c.findEcho(col, v, value)
	}
	switch {
	case v.outcome == outcomeBorn:
		col.birthStep = step
	case v.history&3 == outcomeSkipped:
		// The record was missing last time, and how far it moved meanwhile says nothing about
		// its speed.
		step = 0
	case mode == modeFresh && !s.present():
		step = n.reading.number(value)
	default:
		c.learnMotion(n, id, s, v, step)
	}
	if col.form == formFixed64 {
		steady := (value^s.value)>>double.mantissa == 0 && v.outcome != outcomeBorn
		*c.stride(col, v) = (value - s.value) * uint64(bit(steady))
	}
	col.learnReading(s, v, value)
	col.remember(value)
	s.value = value
	s.note(mode, true)
	if v.outcome != outcomeBorn {
		s.pushStep(step)
	}
	c.moves = append(c.moves, move{column: id, value: value, step: step, miss: step - n.guess})
}

// near codes a value by its distance from origin.
func (c *coder) near(r reading, id uint16, s *slot, v *visit, mode uint32, origin, want uint64) uint64 {
	if r >= readFloat {
		return c.float(r.layout(), id, s, v, mode, origin, want)
	}
	from := r.number(origin)
	return r.value(from + c.residual(id, s, v, mode, 0, r.wrap(r.number(want)-from)))
}

// residual codes a signed number as its bit length, then its sign together with its top bits,
// and then the other bits raw. unit is the log2 of the unit in which the number counts. It is
// added to the bit length, so that a column's lengths stay comparable when the unit changes.
func (c *coder) residual(id uint16, s *slot, v *visit, mode uint32, unit int, r int64) int64 {
	col := &c.table.columns[id]
	uses := &c.table.plainUses
	if col.motion != 0 {
		uses = &c.table.motions[col.motion-1].uses
	}
	rate := pace(uses)
	subject := uint32(id) | (mode&3)<<12 | bit(v.outcome == outcomeBorn)<<14
	wanted := uint32(length(r) + unit)
	stepSize := uint32(length(s.step()))
	var size uint32
	for part := uint32(15); part == 15 && size < 120; size += part {
		contexts := rows(topicLength, subject|size<<15, stepSize/2, uint32(length(v.doubt)), v.trail>>4&0xFF, (s.size()<<7|size)<<2|mode&3)
		part = c.symbol(contexts, rate, min(wanted-size, 15))
	}
	n := int(size) - unit
	if n < 0 || n > 64 {
		c.fail(errMalformed)
		return 0
	}
	s.setSize(int(size))
	if n == 0 {
		return 0
	}

	top := uint(min(n-1, 3))
	rest := uint(n) - 1 - top
	heading := sign(s.step())
	var lastMiss uint32
	if len(c.moves) > v.moves {
		lastMiss = sign(c.moves[len(c.moves)-1].miss)
	}
	class := uint32(min(n, 11))
	shape := uint32(top)
	contexts := rows(topicTop, subject, class, (shape*3+heading)*3+sign(col.reading().number(s.value)), shape*3+lastMiss, class)
	symbol := c.symbol(contexts, rate-rate/4, uint32(magnitude(r)>>rest)&(1<<top-1)<<1|bit(r < 0))
	m := (1<<top|uint64(symbol>>1)&(1<<top-1))<<rest | c.raw(magnitude(r), rest)
	if symbol&1 != 0 {
		return -int64(m)
	}
	return int64(m)
}

func sign(x int64) uint32 { return bit(x > 0) + bit(x >= 0) }

// moveReach is how many of a record's latest moves an echo or a link can find.
const moveReach = 16

func (c *coder) latestMoves(v *visit) []move { return c.moves[max(v.moves, len(c.moves)-moveReach):] }

func (c *coder) findEcho(col *column, v *visit, value uint64) {
	if value < 16 {
		return
	}
	for _, m := range c.latestMoves(v) {
		if m.value == value && c.table.columns[m.column].form == col.form {
			col.echo = m.column
		}
	}
}

// learnReading weighs what a new value says about the column's type. A zigzag
// number keeps its low bit, the sign, while it moves. A float has a moderate exponent.
func (col *column) learnReading(s *slot, v *visit, value uint64) {
	vote := 0
	switch {
	case col.form == formVarint && s.present() && v.outcome != outcomeBorn:
		vote = 1
		if (value^s.value)&1 != 0 {
			vote = -2
			if bits.Len64(value) > length(int64(value-s.value))+5 {
				vote = -8
			}
		}
	case col.form == formFixed32 && value != 0:
		vote = 3 - 4*int(bit(single.moderate(value)))
	case col.form == formFixed64 && value != 0:
		vote = 3 - 4*int(bit(double.moderate(value)))
	}
	col.lean = int8(min(max(int(col.lean)+vote, -64), 64))
}
