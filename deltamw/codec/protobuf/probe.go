package protobuf

import "slices"

// probe lists the columns by which the encoder compares the records of a kind. Those columns
// are called its leaves.
type probe struct {
	leaves [maxLeaves]leaf
	count  int
	// keys are the leaves that could be an id: whole numbers and texts that seldom change.
	keys     [maxKeys]uint8
	keyCount int
	// settled is set once the key of a stream's messages has been chosen. There is then at
	// most one key, and it is trusted even if several records share a value.
	settled bool
}

const (
	maxLeaves = 24
	maxKeys   = 8
	// steadyChurn is the churn of a column that changes one time in five. A column with less
	// may be a key.
	steadyChurn = 1 << 16 / 5
)

type leaf struct {
	column, slot uint16
	reading      reading
	text         bool
	// surprise is what any change of the column is taken to cost, in bits.
	surprise uint8
}

// sample holds a record's values at a probe's leaves.
type sample [maxLeaves]uint64

// gather adds the first columns below parent as leaves. For each one, it sets places[column]
// to 1 plus the leaf's index.
func (p *probe) gather(t *table, parent uint16, places []uint8, effort *int) {
	for id := t.columns[parent].first; id != 0 && p.count < maxLeaves; id = t.columns[id].next {
		*effort--
		col := &t.columns[id]
		namesType := col.form == formByte && col.bias == 0
		if col.form == formGroup {
			p.gather(t, id, places, effort)
		}
		if col.form > formText || col.form == formStream || col.form == formTick || namesType {
			continue
		}
		l := leaf{column: id, slot: col.slot, reading: col.reading(), text: col.form == formText, surprise: 2}
		if col.churn < steadyChurn {
			l.surprise = 6
			if l.reading < readFloat && p.keyCount < maxKeys {
				p.keys[p.keyCount] = uint8(p.count)
				p.keyCount++
			}
		}
		p.leaves[p.count] = l
		p.count++
		places[id] = uint8(p.count)
	}
}

// telling looks at the first few records of a ring, and returns the key that changes least
// among those that tell the records apart on their own. It returns -1 if there is none.
func (p *probe) telling(t *table, r ring) int {
	const looked = 8
	n := min(int(r.count), looked)
	best, least := -1, uint16(steadyChurn)
	for _, leaf := range p.keys[:p.keyCount] {
		churn := t.columns[p.leaves[leaf].column].churn
		var values [looked]uint64
		twins := 0
		for i, id := 0, r.front; i < n && twins <= n/looked && churn < least; i, id = i+1, t.records[id].next {
			values[i] = p.leaves[leaf].of(t.slotsOf(id))
			twins += int(bit(slices.Contains(values[:i], values[i])))
		}
		if twins <= n/looked && churn < least {
			best = int(leaf)
			least = churn / 2
		}
	}
	return best
}

// column returns the column of a leaf, or 0 for -1.
func (p *probe) column(leaf int) uint16 {
	if leaf < 0 {
		return 0
	}
	return p.leaves[leaf].column
}

// prefer makes a leaf the first key. The leaf must be among the keys already, unless there are
// no keys.
func (p *probe) prefer(leaf uint8) {
	if i := slices.Index(p.keys[:p.keyCount], leaf); i >= 0 {
		copy(p.keys[1:i+1], p.keys[:i])
	}
	p.keys[0] = leaf
	p.keyCount = max(p.keyCount, 1)
}

// take fills the first n leaves of s from the cells of a record.
func (s *sample) take(t *table, cells []cell, places []uint8, n int) {
	clear(s[:n])
	for i, looked := 0, 0; i < len(cells) && looked < 2*maxLeaves; i, looked = i+1, looked+1 {
		c := &cells[i]
		switch place := int(places[c.column]); {
		case place > n:
			return
		case place > 0:
			s[place-1] = c.value
		case t.columns[c.column].form == formList:
			i += int(c.span)
		}
	}
}

func (l *leaf) of(slots []slot) uint64 {
	if int(l.slot) >= len(slots) {
		return 0
	}
	return slots[l.slot].current()
}

// coarse drops the bits of a float that change with any movement.
func (l *leaf) coarse(value uint64) int32 {
	switch {
	case l.text:
		return int32(mix(0, value))
	case l.reading == readFloat:
		return int32(value >> 12)
	case l.reading == readDouble:
		return int32(value >> (12 + singleShift))
	}
	return int32(l.reading.number(value))
}

// hashOfSample and hashOfSlots hash the first n keys.
func (p *probe) hashOfSample(s *sample, n int) (h uint64) {
	for _, i := range p.keys[:n] {
		h = mix(h, s[i])
	}
	return h
}

func (p *probe) hashOfSlots(slots []slot, n int) (h uint64) {
	for _, i := range p.keys[:n] {
		h = mix(h, p.leaves[i].of(slots))
	}
	return h
}

// distance estimates the bits that it takes to turn a record into the sample. It gives up at limit.
func (p *probe) distance(slots []slot, s *sample, limit int) (bits int) {
	for i := 0; i < p.count && bits < limit; i++ {
		l := &p.leaves[i]
		has, want := l.of(slots), s[i]
		if has == want {
			continue
		}
		bits += int(l.surprise)
		switch {
		case l.text:
			bits += 10
		case l.reading == readFloat:
			bits += min(max(length(int64(has-want))-14, 1), 12)
		case l.reading == readDouble:
			bits += min(max(length(int64(has-want))-14-singleShift, 1), 12)
		default:
			bits += min(length(l.reading.number(has)-l.reading.number(want)), 16)
		}
	}
	return bits
}
