package rangecoder

import "unsafe"

// words is a Row as four 16-bit lanes to a word. No operation crosses lanes,
// so the byte order does not matter.
type words [SymbolCount / 4]uint64

func (r *Row) words() *words { return (*words)(unsafe.Pointer(r)) }
func (w *words) row() *Row   { return (*Row)(unsafe.Pointer(w)) }

// laneAdd adds each lane of b to that of a, modulo 1<<16.
func laneAdd(a, b uint64) uint64 { return (a&^laneTops + b&^laneTops) ^ (a^b)&laneTops }

func (m *Mixer) selected(contexts uint64) (rows [8]*words) {
	for i := range rows {
		rows[i] = m.Banks[i][contexts&63].words()
		contexts >>= 8
	}
	return rows
}

func (m *SharedMixer) selected(contexts uint64) (rows [4]*words) {
	for i := range rows {
		rows[i] = m.Rows[byte(contexts)].words()
		contexts >>= 8
	}
	return rows
}

func (m *HashedMixer) selected(contexts uint64) (rows [4]*words) {
	for i := range rows {
		rows[i] = m.Rows[contexts%(1<<HashedBits)].words()
		contexts >>= 16
	}
	return rows
}

// prediction holds the running sums of the symbols' shares, from zero. A share is in 1..4095.
type prediction [SymbolCount + 1]uint32

func (p *prediction) make(rows []*words) {
	var a, b, c, d uint64
	for _, w := range rows {
		a, b, c, d = laneAdd(a, w[0]), laneAdd(b, w[1]), laneAdd(c, w[2]), laneAdd(d, w[3])
	}
	var total uint32
	for i, votes := range (&words{a, b, c, d}).row() {
		x := int32(votes - voteBias)
		negative := x >> 31
		size := uint32(x ^ negative - negative)
		// Doubt halves with each whole bit of votes, and falls linearly between.
		doubt := int32(certain-2*(size%VoteBit)) >> (min(size/VoteBit, 31) & 31)
		total += uint32(certain + 1 + ((certain - doubt) ^ negative - negative))
		p[i+1] = total
	}
}

// span returns where a symbol's part of 1<<16 starts, and its size.
func (p *prediction) span(symbol uint32) (start, size uint64) {
	total := p[SymbolCount]
	from, to := (p[symbol]<<16+total-1)/total, (p[symbol+1]<<16+total-1)/total
	return uint64(from), uint64(to - from)
}

func (s *mixing) learn(rows []*words, p *prediction, rate, symbol uint32) {
	s.dither += ditherStep
	rounding := rate + uint32(s.dither&15)<<8
	var update words
	votes := update.row()
	for i := range votes {
		votes[i] = int16((rounding - (p[i+1]-p[i])*rate) >> 12)
	}
	votes[symbol] = int16((rounding + (2*certain-(p[symbol+1]-p[symbol]))*rate) >> 12)
	s.update = *votes
	teach(rows, &update)
}

func unlearn(rows []*words, update *Row) {
	var opposite words
	for i, vote := range update {
		opposite.row()[i] = -vote
	}
	teach(rows, &opposite)
}

func teach(rows []*words, update *words) {
	a, b, c, d := update[0], update[1], update[2], update[3]
	for _, w := range rows {
		w[0], w[1], w[2], w[3] = laneAdd(w[0], a), laneAdd(w[1], b), laneAdd(w[2], c), laneAdd(w[3], d)
	}
}

func (e *Encoder) mix(rows []*words, rate, symbol uint32) {
	var p prediction
	p.make(rows)
	start, size := p.span(symbol)
	unit := e.width >> 16
	e.low, e.width = e.low+unit*start, unit*size
	e.learn(rows, &p, rate, symbol)
}

func (d *Decoder) mix(rows []*words, rate uint32) (symbol uint32) {
	var p prediction
	p.make(rows)
	unit := d.width >> 16
	point := uint32(min(d.point/unit, 0xFFFF)) * p[SymbolCount] >> 16
	for step := uint32(SymbolCount / 2); step > 0; step /= 2 {
		symbol += step & uint32(int32(p[symbol+step]-point-1)>>31)
	}
	start, size := p.span(symbol)
	d.point, d.width = d.point-unit*start, unit*size
	d.learn(rows, &p, rate, symbol)
	return symbol
}

func encodeMixedPortable(e *Encoder, m *Mixer, contexts uint64, rate, symbol uint32) {
	rows := m.selected(contexts)
	e.mix(rows[:], rate, symbol)
}

func encodeSharedPortable(e *Encoder, m *SharedMixer, contexts uint64, rate, symbol uint32) {
	rows := m.selected(contexts)
	e.mix(rows[:], rate, symbol)
}

func decodeMixedPortable(d *Decoder, m *Mixer, contexts uint64, rate uint32) uint32 {
	rows := m.selected(contexts)
	return d.mix(rows[:], rate)
}

func decodeSharedPortable(d *Decoder, m *SharedMixer, contexts uint64, rate uint32) uint32 {
	rows := m.selected(contexts)
	return d.mix(rows[:], rate)
}

func encodeHashedPortable(e *Encoder, m *HashedMixer, contexts uint64, rate, symbol uint32) {
	rows := m.selected(contexts)
	e.mix(rows[:], rate, symbol)
}

func decodeHashedPortable(d *Decoder, m *HashedMixer, contexts uint64, rate uint32) uint32 {
	rows := m.selected(contexts)
	return d.mix(rows[:], rate)
}
