package protobuf

import "math"

// search compares one parsed record with records of its family.
type search struct {
	*matcher
	family *family
	probe  *probe
	latest uint32 // the record of the kind that was coded last, in any list

	// best is the closest record that the parsed one could be the next state of. template is
	// the closest record that a new one could be copied from.
	best, template         uint32
	bestCost, templateCost int
}

const (
	// searchReach is how many records of a ring are compared with the parsed record. twinReach
	// is how many records with the same key are compared.
	searchReach = 48
	twinReach   = 16
	// indexCost is about the bits that it takes to name a record that is not the expected one.
	indexCost = 6
)

// match looks in a family for the earlier state of the parsed record at the start of cells. If
// it finds none, it returns false, and id is the template for a new record, or 0.
func (m *matcher) match(family uint32, cells []cell) (id uint32, continues bool) {
	t := m.table
	f := &t.families[family]
	cells = cells[1 : 1+cells[0].span]
	if m.areMessages(f) {
		return m.matchMessage(family, cells)
	}
	kind := &t.columns[f.kind]
	latest := uint32(kind.recent[kindLatest])
	switch population := f.awake.count + f.asleep.count; {
	case population == 0:
		return latest, false
	case population == 1 && f.ahead == 1:
		return f.awake.front, true
	}

	s := search{matcher: m, family: f, probe: m.probe(f), latest: latest, bestCost: math.MaxInt, templateCost: math.MaxInt}
	m.sample.take(t, cells, m.places, s.probe.count)
	index := m.index.of(t, family, s.probe)
	if index.keys > 0 {
		twin := m.index.first(index, uint32(s.probe.hashOfSample(&m.sample, int(index.keys))))
		if index.telling && twin != 0 && m.index.next(twin) == 0 && s.available(twin) && s.expected(twin) {
			return twin, true
		}
		for n := 0; twin != 0 && n < twinReach && m.effort > 0; n++ {
			s.consider(twin, true)
			twin = m.index.next(twin)
		}
	}
	if index.telling {
		return s.byKey()
	}
	s.scan(true)
	if s.best != 0 {
		return s.best, true
	}
	return s.template, false
}

// byKey finishes a search in a family whose keys tell its records apart. There, a new key
// nearly always means a new entity.
func (s *search) byKey() (id uint32, continues bool) {
	if s.best != 0 && s.expected(s.best) {
		return s.best, true
	}
	s.scan(false)
	// The key matches a record that was missing last time. The game may have reused the id for
	// another entity, so the values decide.
	if s.best != 0 && s.bestCost <= s.templateCost+indexCost {
		return s.best, true
	}
	if s.onlyKeyChanged() {
		return s.template, true
	}
	return s.template, false
}

// onlyKeyChanged reports whether the template is the record that is expected next, and is far
// closer to the parsed record than the record after it is. Then the supposed key is probably a
// counter or a position. The encoder would never find that out if each change of the key made
// a new record.
func (s *search) onlyKeyChanged() bool {
	front := s.family.awake.front
	if s.template != front || front == 0 || !s.available(front) || !s.expected(front) {
		return false
	}
	limit := 6 * s.distance(front, math.MaxInt)
	return s.distance(s.table.records[front].next, limit) >= limit
}

func (s *search) available(id uint32) bool { return s.table.records[id].used != s.table.now }

// expected reports whether a record was there when it was last due.
func (s *search) expected(id uint32) bool { return s.table.records[id].history&3 != outcomeSkipped }

func (s *search) distance(id uint32, limit int) int {
	s.effort -= 1 + s.probe.count/2
	return s.probe.distance(s.table.slotsOf(id), &s.sample, limit)
}

// scan considers the record that was coded last, and the first ones of both rings.
func (s *search) scan(mayContinue bool) {
	if s.latest != 0 {
		s.consider(s.latest, false)
	}
	s.scanRing(s.family.awake, searchReach, mayContinue)
	s.scanRing(s.family.asleep, searchReach/4, mayContinue)
}

func (s *search) scanRing(r ring, reach int, mayContinue bool) {
	id := r.front
	for n := 0; n < min(int(r.count), reach) && (n == 0 || s.effort > 0); n++ {
		s.consider(id, mayContinue)
		id = s.table.records[id].next
	}
}

func (s *search) consider(id uint32, mayContinue bool) {
	toCopy := indexCost * int(bit(id != s.latest))
	toContinue := indexCost * int(bit(id != s.family.awake.front))
	mayContinue = mayContinue && s.available(id)
	limit := s.templateCost - toCopy
	if mayContinue {
		limit = max(limit, s.bestCost-toContinue)
	}
	distance := s.distance(id, limit)
	if distance+toCopy < s.templateCost {
		s.template = id
		s.templateCost = distance + toCopy
	}
	if mayContinue && distance+toContinue < s.bestCost {
		s.best = id
		s.bestCost = distance + toContinue
	}
}
