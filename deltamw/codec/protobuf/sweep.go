package protobuf

import "math/bits"

// sweeper copies the records that are still wanted to a spare table, and back.
type sweeper struct {
	from    *table
	spare   table
	age     uint32   // records unused for this many payloads are dropped
	records []uint32 // the new index of each record, or 0
	texts   []uint32 // the new index of each text, or 0
}

// After a payload, a table may keep the weight of what that payload wrote, a quarter more, and
// one of these weights on top. A stream has a single table, while every state has its own, so
// a stream can afford more.
const (
	stateRoom  = 1 << 11
	streamRoom = 1 << 13
)

// capacity returns the weight that t may keep after a payload whose records weigh live.
func capacity(t *table, live int, block bool) int {
	room := stateRoom
	if block {
		room = streamRoom
	}
	needed := t.schemaWeight() + live
	return min(needed+needed/4+room, maxWeight-maxWeight/4)
}

// shrink forgets the oldest records if t weighs more than capacity. It stops
// at seven eighths of it, or when only the last payload's records are left.
func (s *sweeper) shrink(t *table, capacity int) {
	if t.weight() <= capacity {
		return
	}
	var oldest uint32
	for _, r := range t.records[1:] {
		oldest = max(oldest, t.now-r.used)
	}
	for age := uint32(1) << min(bits.Len32(oldest), 16); age > 0 && t.weight() > capacity-capacity/8; age /= 2 {
		s.sweep(t, age)
	}
}

func (s *sweeper) sweep(t *table, age uint32) {
	s.from, s.age = t, age
	s.records = zeroed(s.records, len(t.records))
	s.texts = zeroed(s.texts, len(t.texts))
	s.spare.clearRecords()
	t.root = s.list(t.root)
	for i := range t.columns {
		switch col := &t.columns[i]; col.form {
		case formKind:
			col.recent[kindLatest] = uint64(s.records[col.recent[kindLatest]])
		case formText:
			for j, id := range col.recent {
				col.recent[j] = uint64(s.texts[id])
			}
		}
	}
	s.spare.peaks = t.peaks
	t.copyRecords(&s.spare)
	s.from = nil
}

// list copies a chain of families, less the empty ones, and returns its new start.
func (s *sweeper) list(id uint32) (first uint32) {
	var last uint32
	for ; id != 0; id = s.from.families[id].sibling {
		f := s.from.families[id]
		f.awake = s.ring(f.awake, f.kind)
		f.asleep = s.ring(f.asleep, f.kind)
		if f.awake.count+f.asleep.count == 0 {
			continue
		}
		f.sibling = 0
		copied := uint32(len(s.spare.families))
		s.spare.families = append(s.spare.families, f)
		if last == 0 {
			first = copied
		} else {
			s.spare.families[last].sibling = copied
		}
		last = copied
	}
	return first
}

func (s *sweeper) ring(old ring, kind uint16) (kept ring) {
	id := old.front
	for range old.count {
		r := s.from.records[id]
		if s.from.now-r.used < s.age {
			s.records[id] = uint32(len(s.spare.records))
			r.slots = uint32(len(s.spare.slots))
			s.spare.records = append(s.spare.records, r)
			s.spare.slots = append(s.spare.slots, s.from.slotsOf(id)...)
			s.spare.pushBack(&kept, s.records[id])
			s.columns(kind, &r)
		}
		id = r.next
	}
	return kept
}

// columns follows a copied record's references to texts and lists.
func (s *sweeper) columns(parent uint16, r *record) {
	for id := s.from.columns[parent].first; id != 0; id = s.from.columns[id].next {
		col := &s.from.columns[id]
		if col.slot >= r.width {
			continue
		}
		at := r.slots + uint32(col.slot)
		switch value := s.spare.slots[at].value; col.form {
		case formGroup:
			s.columns(id, r)
		case formList:
			first := s.list(uint32(value))
			s.spare.slots[at].value = uint64(first)
		case formText:
			s.spare.slots[at].value = uint64(s.keepText(value))
		}
	}
}

// keepText copies a text when it is first met, and returns its new index.
func (s *sweeper) keepText(id uint64) uint32 {
	if id != 0 && s.texts[id] == 0 {
		s.texts[id] = uint32(s.spare.addText(s.from.text(id)))
	}
	return s.texts[id]
}
