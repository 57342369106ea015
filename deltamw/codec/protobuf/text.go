package protobuf

import "bytes"

// maxText is the longest value that a table keeps. Longer ones are loose.
const maxText = 127

// textMode is the encoder's choice of a mode for a text that differs from the slot's.
func (c *coder) textMode(col *column, s *slot, want *cell) uint32 {
	b := c.matcher.bytesOf(want)
	if want.value >= unknownText {
		// An earlier record of this payload may have brought it.
		want.value = c.matcher.lookUp(b)
	}
	for i, recent := range col.recent {
		if recent == want.value {
			return modeRecent + uint32(i)
		}
	}
	old := c.table.text(s.value)
	differing := len(b)
	if len(old) == len(b) {
		for i := range b {
			differing -= int(bit(b[i] == old[i]))
		}
	}
	switch {
	case want.value < unknownText:
		return modeKnown
	case len(old) == len(b) && (differing*2 <= len(b) || !printable(b)):
		return modeResidual
	}
	return modeFresh
}

// text codes what follows the mode of a text.
func (c *coder) text(id uint16, s *slot, mode uint32, want *cell) {
	t := c.table
	col := &t.columns[id]
	var known uint64
	var b []byte
	if want != nil {
		known, b = want.value, c.matcher.bytesOf(want)
	}
	switch {
	case mode == modeKnown:
		s.value = uint64(c.uniform(int(known), len(t.texts)))
	case mode == modeResidual:
		s.value = c.keep(c.edit(id, t.text(s.value), b))
	case mode == modeFresh:
		like := s.value
		if like == 0 {
			like = col.recent[0]
		}
		s.value = c.keep(c.spell(id, t.text(like), b))
	case mode >= modeRecent && mode < modeResidual:
		s.value = col.recent[mode-modeRecent]
	default:
		c.fail(errMalformed)
	}
	col.remember(s.value)
	s.note(mode, true)
}

func (c *coder) keep(b []byte) uint64 {
	id := c.table.addText(b)
	if !c.decoding {
		c.matcher.enter(id)
	}
	c.spend(0)
	return id
}

// edit codes a text as long as the old one, by the difference of each byte.
func (c *coder) edit(id uint16, old, want []byte) []byte {
	c.spelling = append(c.spelling[:0], old...)
	copy(c.spelling, want)
	var past uint32
	for i, was := range old {
		rate := pace(&c.table.letterUses)
		// With 8 added, a small difference of either sign has a high half of 0.
		d := uint32(c.spelling[i] - was + 8)
		contexts := rows(topicEdit, uint32(id), uint32(i), past&0xFF, uint32(i)<<2|bit(past&0xFF == 0)|bit(past>>8&0xFF == 0)<<1, bit(past&0xFF == 0))
		low := c.symbol(contexts, rate, d&15)
		unmoved := bit(low == 8)
		contexts = rows(topicEdit, uint32(id)|1<<12, uint32(i)<<1|unmoved, low, past&0xF0<<1|unmoved, 2+unmoved)
		d = c.symbol(contexts, rate, d>>4)<<4 | low
		c.spelling[i] = was + byte(d) - 8
		past = past<<8 | (d-8)&0xFF
	}
	return c.spelling
}

// spell codes a text as a beginning that it shares with like, and then its other bytes.
func (c *coder) spell(id uint16, like, want []byte) []byte {
	shared := 0
	for shared < min(len(like), len(want)) && like[shared] == want[shared] {
		shared++
	}
	if shared < 2 {
		shared = 0
	}
	size := c.count(topicTextSize, uint32(id), uint64(len(want)))
	start := c.count(topicShared, uint32(id), uint64(shared))
	if size > maxText || start > min(size, uint64(len(like))) {
		c.fail(errMalformed)
		return nil
	}
	c.spelling = zeroed(c.spelling, int(size))
	copy(c.spelling, like[:start])
	copy(c.spelling, want)
	var past uint32
	for i := range c.spelling {
		if i >= int(start) {
			letter := uint32(c.spelling[i])
			rate := pace(&c.table.letterUses)
			before := past & 0xFF
			high := c.symbol(rows(topicLetter, uint32(id), 0, before>>4, uint32(i), before), rate, letter>>4)
			low := c.symbol(rows(topicLetter, 1<<12|high, 0, uint32(id), before, high+256), rate/2, letter&15)
			c.spelling[i] = byte(high<<4 | low)
		}
		past = uint32(c.spelling[i])
	}
	return c.spelling
}

// unknownText and above stand in a cell for a text that the table lacks.
const unknownText = 1 << 32

// textIndex lets the encoder find a text in the table by its bytes.
type textIndex struct {
	table *table
	ready bool
	cells []uint32
}

// maxProbes bounds a search of a hash table, whatever collides.
const maxProbes = 8

func (x *textIndex) lookUp(b []byte) uint64 {
	if len(b) == 0 {
		return 0
	}
	if !x.ready {
		x.build()
	}
	hash := hashBytes(b)
	for i := range maxProbes {
		id := x.cells[(int(uint16(hash))+i)&(len(x.cells)-1)]
		if id == 0 {
			break
		}
		if x.table.texts[id].hash == uint16(hash) && bytes.Equal(x.table.text(uint64(id)), b) {
			return uint64(id)
		}
	}
	return hash | unknownText
}

func (x *textIndex) build() {
	x.cells = zeroed(x.cells, 4<<length(int64(len(x.table.texts))))
	x.ready = true
	for id := 1; id < len(x.table.texts); id++ {
		x.enter(uint64(id))
	}
}

func (x *textIndex) enter(id uint64) {
	if !x.ready || int(id)*2 > len(x.cells) {
		x.ready = false
		return
	}
	for i := range maxProbes {
		cell := &x.cells[(int(x.table.texts[id].hash)+i)&(len(x.cells)-1)]
		if *cell == 0 {
			*cell = uint32(id)
			return
		}
	}
}
