package protobuf

import "slices"

// matcher is the part of the encoder that pairs each parsed record with its earlier state in
// the table. For a record that has none, it chooses a template to copy. None of this is part
// of the format.
type matcher struct {
	textIndex
	source []byte
	// identities is nil for a state. In a stream, the top-level records come a few at a time,
	// so they are matched in another way: a record that is missing from this payload has not
	// gone, and may well be in the next.
	identities *identities
	// effort bounds the comparisons of one payload.
	effort int

	index   recordIndex
	probes  []probe
	probeOf []uint16 // 1 + an index into probes, by kind
	places  []uint8
	sample  sample

	// target is the record that has been matched, while the records before it are being
	// skipped. targetIndex is its current place in the queue.
	target      uint32
	targetIndex int
}

func (m *matcher) begin(cells int, identities *identities) {
	m.identities = identities
	m.effort = 1<<12 + 8*cells
	m.index.reset(m.table)
	m.probes = m.probes[:0]
	m.probeOf = zeroed(m.probeOf, len(m.table.columns))
	m.places = zeroed(m.places, len(m.table.columns))
	m.target = 0
}

func (m *matcher) bytesOf(c *cell) []byte { return m.source[c.span:][:c.size] }

// unchanged reports whether a record of the table has exactly the values of the parsed record
// at the start of cells. It ignores the contents of lists.
func (m *matcher) unchanged(id uint32, cells []cell) bool {
	t := m.table
	slots := t.slotsOf(id)
	cells = cells[1 : 1+cells[0].span]
	present := 0
	for i := 0; i < len(cells); i++ {
		c := &cells[i]
		col := &t.columns[c.column]
		if int(col.slot) >= len(slots) {
			return false
		}
		if s := &slots[col.slot]; !s.present() || col.form <= formText && s.value != c.value {
			return false
		}
		if col.form == formList {
			i += int(c.span)
		}
		present++
	}
	return present == int(t.records[id].present)
}

// stirred reports whether a calm slot of a record differs from the record that starts cells.
func (m *matcher) stirred(id uint32, cells []cell) bool {
	t := m.table
	slots := t.slotsOf(id)
	cells = cells[1 : 1+cells[0].span]
	calm := 0
	for i := 0; i < len(cells); i++ {
		c := &cells[i]
		col := &t.columns[c.column]
		s := &slots[col.slot]
		// record.calm does not count the slots inside an absent group, so a group that comes
		// back always stirs the record.
		if !s.present() && (s.calm() || col.form == formGroup) || s.calm() && col.form <= formText && s.value != c.value {
			return true
		}
		if col.form == formList {
			i += int(c.span)
		}
		calm += int(bit(s.calm()))
	}
	return calm != int(t.records[id].calm)
}

// plan returns the next action on the way to the parsed record at the start of cells. The
// cells go on to the end of that record's list.
func (m *matcher) plan(family uint32, cells []cell) step {
	t := m.table
	f := &t.families[family]
	if m.target == 0 {
		if f.ahead > 0 && m.unchanged(f.awake.front, cells) {
			return step{action: actionKeep}
		}
		id, continues := m.match(family, cells)
		if !continues {
			return m.birth(f, id)
		}
		if t.records[id].asleep() {
			return step{action: actionWake, index: t.indexOf(f.asleep, id)}
		}
		m.target = id
		m.targetIndex = t.indexOf(f.awake, id)
	}
	if m.shouldSkip(family, cells) {
		m.targetIndex--
		return step{action: actionSkip}
	}
	id, index := m.target, m.targetIndex
	m.target = 0
	return step{action: m.reach(f, id, index, cells), index: index}
}

// shouldSkip reports whether to pass over the front record on the way to the target.
func (m *matcher) shouldSkip(family uint32, cells []cell) bool {
	f := &m.table.families[family]
	if m.targetIndex == 0 || m.targetIndex >= int(f.ahead) {
		return false
	}
	wanted := m.markWanted(family, cells)
	return !m.index.isWanted(f.awake.front) && (m.targetIndex <= 4*wanted || !m.scattered(f))
}

// scattered reports whether the family's records seem to come in no order.
func (m *matcher) scattered(f *family) bool {
	return m.targetIndex > 8 && m.areMessages(f)
}

// markWanted marks the records whose keys appear later in the parsed list, so that they are
// not skipped. It returns how many records of the kind the list still holds, the current one
// included.
func (m *matcher) markWanted(family uint32, cells []cell) int {
	kind := cells[0].column
	p := m.probe(&m.table.families[family])
	index := m.index.of(m.table, family, p)
	if index.wanted > 0 {
		return int(index.wanted)
	}
	index.wanted = 1
	var s sample
	for cells = cells[1+cells[0].span:]; len(cells) > 0 && m.effort > 0; cells = cells[1+cells[0].span:] {
		m.effort--
		if cells[0].column != kind {
			continue
		}
		index.wanted++
		if index.telling {
			s.take(m.table, cells[1:1+cells[0].span], m.places, int(slices.Max(p.keys[:index.keys]))+1)
			m.index.entries[m.index.first(index, uint32(p.hashOfSample(&s, int(index.keys))))].wanted = true
		}
	}
	return int(index.wanted)
}

// reach returns the action that names an awake record most cheaply.
func (m *matcher) reach(f *family, id uint32, index int, cells []cell) uint32 {
	past := m.table.columns[f.kind].recent[kindActions]
	shuffled := past&15 == actionAhead || past>>4&15 == actionAhead
	switch {
	case index == 0 && m.unchanged(id, cells):
		return actionKeep
	case index == 0:
		return actionChange
	case index >= int(f.ahead) || index >= int(f.awake.count)-2 && m.areMessages(f):
		return actionBehind
	case shuffled || index > 4:
		return actionAhead
	}
	return actionNear
}

func (m *matcher) birth(f *family, template uint32) step {
	t := m.table
	switch {
	case template == 0:
		return step{action: actionBlank}
	case uint64(template) == t.columns[f.kind].recent[kindLatest]:
		return step{action: actionLikeLast}
	case t.records[template].asleep():
		return step{action: actionLikeSleep, index: t.indexOf(f.asleep, template)}
	}
	return step{action: actionLikeAwake, index: t.indexOf(f.awake, template)}
}

// probe returns the probe of a family's kind, which it makes once for each payload.
func (m *matcher) probe(f *family) *probe {
	if known := m.probeOf[f.kind]; known != 0 {
		return &m.probes[known-1]
	}
	m.probes = append(m.probes, probe{})
	m.probeOf[f.kind] = uint16(len(m.probes))
	p := &m.probes[len(m.probes)-1]
	p.gather(m.table, f.kind, m.places, &m.effort)
	if m.areMessages(f) {
		m.settleKey(f.kind, p)
	} else if leaf := p.telling(m.table, f.awake); leaf >= 0 {
		p.prefer(uint8(leaf))
	}
	return p
}

func (m *matcher) areMessages(f *family) bool {
	return m.identities != nil && m.table.columns[f.kind].parent == 0
}
