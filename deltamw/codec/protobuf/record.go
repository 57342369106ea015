package protobuf

// A mode says how a column's value follows from what is known.
const (
	modeSame       = iota     // as last time: the same value, or still absent
	modeAbsent                // no longer there
	modeBack                  // there again, with the value that it last had
	modePredicted             // just where its motion leads
	modeOwnStep               // moved by its own last step
	modeColumnStep            // moved as far as the column last did, in any record
	modeUndo                  // moved back by its own last step
	modeEcho                  // equal to another column of the record
	modeRecent                // and the next three: a recent value of the column
	modeResidual   = iota + 3 // near the prediction; for a text, an edit of the old one
	modeFresh                 // spelled out
	modeKnown                 // a text that the table has
	modeNearLatest            // near the column's latest value
)

// visit is the state of the walk through one record.
type visit struct {
	slots        uint32 // where the record's slots start
	outcome      uint32
	history      uint32 // the record's, before this payload
	present      uint16 // the columns so far that are present
	calm         uint16 // those of them that are calm
	lists, texts uint16 // and those that are lists or texts
	stir         uint32
	doubt        int64  // of the number being coded: its second best guess less the best
	trail        uint32 // the modes so far, four bits each, the latest lowest
	// surprises has a bit for each of the latest columns, which is set if the column's mode
	// differed from its mode last time.
	surprises uint32
	changes   uint32 // a hash of which columns have changed, and how
	moves     int    // where the record's moves start in the coder's
	end       int    // where an encoder's cells of the record end
}

// A slot turns calm when it has stayed the same this often, in a column that changes this seldom.
const (
	calmAfter = 4
	calmChurn = 768
)

// The values of visit.stir, which say whether the record's calm slots are coded.
const (
	stirNone   = iota
	stirSought // they are coded, and none has changed so far
	stirFound
)

// move is a number that has changed in the record being coded.
type move struct {
	column     uint16
	value      uint64
	step, miss int64 // miss is the step less its prediction
}

func (c *coder) record(kind uint16, id, outcome uint32) {
	t := c.table
	col := &t.columns[kind]
	if t.records[id].width < col.slot {
		c.widen(id, col.slot)
	}
	col.recent[kindLatest] = uint64(id)
	r := &t.records[id]
	v := visit{slots: r.slots, outcome: outcome, history: uint32(r.history), moves: len(c.moves)}
	r.history = r.history<<2 | uint16(outcome)
	if r.used != t.now {
		c.live += recordWeight + int(r.width)
	}
	r.used = t.now
	switch outcome {
	case outcomeBorn:
		v.stir = stirFound
	case outcomeChanged:
		v.stir = c.stir(kind, id)
	}
	if !c.decoding {
		v.end = c.cursor + 1 + int(c.cells[c.cursor].span)
		c.cursor++
	}
	if outcome == outcomeKept && r.simple && !c.decoding {
		// There is nothing to code, to write or to count.
		c.cursor = v.end
	} else {
		c.children(kind, &v)
		c.moves = c.moves[:v.moves]
		r = &t.records[id]
		r.present = v.present
		r.calm = v.calm
		r.simple = v.lists+v.texts == 0
	}
	c.credit += creditPerField*int(r.present-v.lists) - int(r.width)
}

// stir codes whether any of a changed record's calm slots changes. Most fields of most records
// hardly ever change, and this one symbol saves a symbol for each of them.
func (c *coder) stir(kind uint16, id uint32) uint32 {
	r := &c.table.records[id]
	stirred := !c.decoding && c.matcher.stirred(id, c.cells[c.cursor:])
	past := uint32(r.stirs)
	others := uint32(c.table.columns[kind].recent[kindStirs])
	contexts := rows(topicStir, uint32(kind), past&7, uint32(r.history)&0xFF, others&7, past&3)
	stir := bit(c.symbol(contexts, pace(&c.table.columns[kind].uses), bit(stirred)) != 0)
	r.stirs = uint8(past<<1 | stir)
	c.table.columns[kind].recent[kindStirs] = uint64(others<<1|stir) & 7
	return stir
}

// children codes the columns of a kind or a group.
func (c *coder) children(parent uint16, v *visit) {
	t := c.table
	columns := t.columns
	for id := columns[parent].first; id != 0 && c.err == nil; id = columns[id].next {
		col := &columns[id]
		s := &t.slots[v.slots+uint32(col.slot)]
		if v.outcome != outcomeKept && (v.stir != stirNone || !s.calm()) {
			c.column(id, s, v)
		}
		if !s.present() {
			continue
		}
		v.present++
		v.calm += uint16(bit(s.calm()))
		c.cursor++
		if c.decoding || col.form >= formText {
			c.content(id, s, v)
		}
	}
}

// content writes out a column that is present, and goes into it if it has children.
func (c *coder) content(id uint16, s *slot, v *visit) {
	col := &c.table.columns[id]
	switch col.form {
	case formGroup:
		c.group(id, v)
	case formList:
		v.lists++
		c.nestedList(id, v)
	case formText:
		v.texts++
		c.live += 1 + int(c.table.texts[s.value].size)/weightBytes
		c.write(col, s.value)
	default:
		c.write(col, s.value)
	}
}

func (c *coder) write(col *column, value uint64) {
	if !c.decoding {
		return
	}
	if err := c.output.write(c.table, col, value); err != nil {
		c.fail(err)
	}
}

func (c *coder) group(id uint16, v *visit) {
	if !c.decoding {
		c.children(id, v)
		return
	}
	col := &c.table.columns[id]
	start := c.output.open(col)
	c.children(id, v)
	if err := c.output.close(col, start); err != nil {
		c.fail(err)
	}
}

// nestedList codes a list, even in an unchanged record. It may move the table's slots.
func (c *coder) nestedList(id uint16, v *visit) {
	t := c.table
	at := v.slots + uint32(t.columns[id].slot)
	cells := 0
	if !c.decoding {
		cells = int(c.cells[c.cursor-1].span)
	}
	first := c.list(id, uint32(t.slots[at].value), cells)
	t.slots[at].value = uint64(first)
}

// column codes one slot of a changed or new record.
func (c *coder) column(id uint16, s *slot, v *visit) {
	var want *cell // nil in a decoder, or if the column is absent
	if c.cursor < v.end && c.cells[c.cursor].column == id {
		want = &c.cells[c.cursor]
	}
	col := &c.table.columns[id]
	var n number
	var mode uint32
	switch {
	case want == nil:
		mode = modeAbsent * bit(s.present())
	case col.form > formText || want.value == s.value:
		mode = modeBack * bit(!s.present())
	case col.form == formText:
		mode = c.textMode(col, s, want)
	default:
		c.predict(&n, col, s, v)
		mode = c.numberMode(&n, col, s, v, want.value)
	}

	mode = c.mode(id, s, v, mode)
	if v.outcome == outcomeChanged {
		col.churn = uint16(uint32(col.churn)*63/64 + 1023*bit(mode != modeSame))
	}
	if mode != modeSame && s.calm() {
		v.stir = stirFound
	}
	switch {
	case mode == modeSame:
		idle := min(s.idle()+1, 14)
		if s.calm() || idle >= calmAfter && col.churn < calmChurn {
			idle = 15
		}
		s.stay(idle)
		return
	case mode <= modeBack:
		s.note(mode, mode == modeBack)
	case col.form > formText:
		c.fail(errMalformed)
	case col.form == formText:
		c.text(id, s, mode, want)
	case c.decoding:
		c.predict(&n, col, s, v)
		c.number(&n, id, s, v, mode, 0)
	default:
		c.number(&n, id, s, v, mode, want.value)
	}
	v.changes = v.changes<<8 | (uint32(id)<<4|mode)*golden>>24
}

func (c *coder) mode(id uint16, s *slot, v *visit, mode uint32) uint32 {
	col := &c.table.columns[id]
	born := bit(v.outcome == outcomeBorn)
	present := bit(s.present())
	last := s.modes() & 15
	calm := bit(s.calm()) * v.stir
	state := present | born<<1
	contexts := rows(topicMode, uint32(id),
		(s.modes()|calm<<8)<<2|state,
		v.trail&0xFF<<2|state,
		(v.changes&0xFF<<1|bit(last == modeSame))<<2|state,
		((last|calm<<4)<<2|v.surprises&3)<<2|state)
	mode = c.symbol(contexts, pace(&col.uses), mode)
	v.trail = v.trail<<4 | mode
	v.surprises = v.surprises<<1 | bit(mode != last)
	return mode
}

// remember makes value the column's latest.
func (col *column) remember(value uint64) {
	carried := value
	for i := range col.recent {
		col.recent[i], carried = carried, col.recent[i]
		if carried == value {
			return
		}
	}
}
