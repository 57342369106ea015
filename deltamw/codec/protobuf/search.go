package protobuf

import "math"

// search compares one parsed record with records of its family.
type search struct {
	*matcher
	family *family
	probe  *probe

	// best may continue, and template may be copied.
	best, template         uint32
	bestCost, templateCost int
	count, total           int // of the candidates, and their distances
}

const (
	// searchReach is how many records of a ring are compared, and twinReach how many with one key.
	searchReach = 48
	twinReach   = 16
	// indexCost is about the bits that it takes to name a record that is not the expected one.
	indexCost = 6
)

// match returns the record that the one at the start of cells continues. If
// there is none it returns false, with the record to copy or 0.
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

	s := search{matcher: m, family: f, bestCost: math.MaxInt, templateCost: math.MaxInt}
	s.probe = m.probe(f)
	m.sample.take(t, cells, m.places, s.probe.count)
	index := m.index.of(t, family, s.probe)
	keyed := index.telling
	if index.keys > 0 {
		twin := m.index.first(index, uint32(s.probe.hashOfSample(&m.sample, int(index.keys))))
		if keyed && twin != 0 && m.index.next(twin) == 0 && s.available(twin) && s.expected(twin) {
			return twin, true
		}
		for n := 0; twin != 0 && n < twinReach && m.effort > 0; n++ {
			s.consider(twin)
			twin = m.index.next(twin)
		}
		if keyed && s.best != 0 && s.expected(s.best) {
			return s.best, true
		}
	}
	twin, twinCost := s.best, s.bestCost

	s.scan(f.awake, searchReach)
	s.scan(f.asleep, searchReach/4)
	if kind.parent == 0 && latest != 0 {
		s.consider(latest)
	} else if latest != 0 {
		s.considerTemplate(latest, s.probe.distance(t.slotsOf(latest), &m.sample))
	}
	// A game may give the id of something that has gone to something else.
	if keyed && twin != 0 && twinCost <= s.templateCost+8 {
		return twin, true
	}
	if s.best != 0 && s.convinced(keyed) {
		return s.best, true
	}
	return s.template, false
}

func (s *search) available(id uint32) bool {
	return s.table.records[id].used != s.table.now
}

// expected reports whether a record was there when it was last due.
func (s *search) expected(id uint32) bool { return s.table.records[id].history&3 != outcomeSkipped }

func (s *search) scan(r ring, reach int) {
	id := r.front
	for n := 0; n < min(int(r.count), reach) && (n == 0 || s.effort > 0); n++ {
		s.consider(id)
		id = s.table.records[id].next
	}
}

func (s *search) consider(id uint32) {
	s.effort -= 1 + s.probe.count
	distance := s.probe.distance(s.table.slotsOf(id), &s.sample)
	s.count++
	s.total += distance
	s.considerTemplate(id, distance)
	if id != s.family.awake.front {
		distance += indexCost
	}
	if distance < s.bestCost && s.available(id) {
		s.best = id
		s.bestCost = distance
	}
}

func (s *search) considerTemplate(id uint32, distance int) {
	if !s.isLatest(id) {
		distance += indexCost
	}
	if distance < s.templateCost {
		s.template = id
		s.templateCost = distance
	}
}

func (s *search) isLatest(id uint32) bool {
	return uint64(id) == s.table.columns[s.family.kind].recent[kindLatest]
}

// within reports whether the best record's distance is at most a percentage of the mean.
func (s *search) within(percent int) bool {
	distance := s.probe.distance(s.table.slotsOf(s.best), &s.sample)
	return s.count >= 4 && 100*distance*s.count <= percent*s.total
}

// convinced reports whether the best record is the same thing as the parsed one,
// though no key says so. Where keys work, a new key nearly always means a new
// thing. But a key may be a counter or a position that has not yet been seen to
// change, and it never would be if every change made a new record.
func (s *search) convinced(keyed bool) bool {
	return !keyed || s.best == s.family.awake.front && s.expected(s.best) && s.within(15)
}
