package protobuf

import "math"

// templateReach is how many of the latest messages a new one is compared with.
const templateReach = 32

// matchMessage is match for a record of a stream's root list.
func (m *matcher) matchMessage(family uint32, cells []cell) (id uint32, continues bool) {
	t := m.table
	f := &t.families[family]
	latest := uint32(t.columns[f.kind].recent[kindLatest])
	if latest != 0 && m.mostlyLists(cells) {
		return latest, true
	}
	p := m.probe(f)
	m.sample.take(t, cells, m.places, p.count)
	if m.identities.observe(f.kind, p, &m.sample) {
		m.settleKey(f.kind, p)
		m.index.forget(family)
	}
	if latest == 0 || p.keyCount == 0 && m.identities.kinds[f.kind].seen >= firstTrial {
		return latest, latest != 0
	}
	if p.keyCount > 0 {
		id = m.lookUpMessage(family, p, latest)
	}
	if id != 0 {
		return id, true
	}
	return m.nearestMessage(f, p, latest), false
}

// settleKey leaves a probe with the one key that was chosen for its kind, or with none.
func (m *matcher) settleKey(kind uint16, p *probe) {
	p.settled = true
	p.keyCount = 0
	if place := m.places[m.identities.kinds[kind].key]; place > 0 {
		p.prefer(place - 1)
	}
}

// lookUpMessage returns the latest record that has the sample's key, or 0.
func (m *matcher) lookUpMessage(family uint32, p *probe, latest uint32) uint32 {
	t := m.table
	key := p.keys[0]
	has := func(id uint32) bool { return id != 0 && p.leaves[key].of(t.slotsOf(id)) == m.sample[key] }
	front := t.families[family].awake.front
	switch {
	case has(latest):
		return latest
	case has(front) && t.records[front].history&3 == outcomeChanged:
		return front
	}
	return m.index.first(m.index.of(t, family, p), uint32(p.hashOfSample(&m.sample, 1)))
}

func (m *matcher) nearestMessage(f *family, p *probe, latest uint32) uint32 {
	t := m.table
	nearest, least := latest, p.distance(t.slotsOf(latest), &m.sample, math.MaxInt)
	id := f.awake.front
	for n := 0; n < min(int(f.awake.count), templateReach) && m.effort > 0; n++ {
		id = t.records[id].prev
		m.effort -= 1 + p.count
		if distance := p.distance(t.slotsOf(id), &m.sample, least-indexCost) + indexCost; distance < least {
			nearest = id
			least = distance
		}
	}
	return nearest
}

// mostlyLists reports whether a message consists mainly of lists, as one that holds a whole
// world does. Such a message should continue the latest record, because a new record would
// start with empty lists.
func (m *matcher) mostlyLists(cells []cell) bool {
	const leastCells = 48
	listed := 0
	for i := 0; i < len(cells) && len(cells) >= leastCells; i++ {
		if m.table.columns[cells[i].column].form == formList {
			listed += int(cells[i].span)
			i += int(cells[i].span)
		}
	}
	return listed >= leastCells && 4*listed >= 3*len(cells)
}
