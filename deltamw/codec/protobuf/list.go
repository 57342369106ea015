package protobuf

// An action is one step through a run of records of one family.
const (
	actionKeep      = iota // the front record, unchanged
	actionChange           // the front record, changed
	actionSkip             // the front record is not here
	actionEnd              // of the run
	actionAhead            // any of the records that the payload has yet to reach
	actionNear             // a record counted from the front
	actionBehind           // a record counted from the back
	actionWake             // a sleeping record
	actionBlank            // a new record, from nothing
	actionLikeLast         // a new record, from the last one of its kind
	actionLikeAwake        // a new record, from any that is awake
	actionLikeSleep        // a new record, from a sleeping one
	actionCount
)

// The outcomes in a record's history.
const (
	outcomeSkipped = iota
	outcomeKept
	outcomeChanged
	outcomeBorn
)

// step is an action with what it applies to.
type step struct {
	action uint32
	index  int
}

// list codes the records of a list whose first family is first, and returns
// its first family afterwards. An encoder codes so many cells.
func (c *coder) list(id uint16, first uint32, cells int) uint32 {
	end := c.cursor + cells
	for c.spend(1) {
		var kind uint16
		if c.cursor < end {
			kind = c.cells[c.cursor].column
		}
		kind = c.kind(id, kind)
		if kind == 0 {
			break
		}
		f, hops := c.table.familyOf(first, kind)
		c.spend(hops / hopsPerCredit)
		if f == 0 {
			f = uint32(len(c.table.families))
			c.table.families = append(c.table.families, family{kind: kind, sibling: first})
			first = f
		}
		c.run(f, end)
	}
	return first
}

func (t *table) familyOf(first uint32, kind uint16) (id uint32, hops int) {
	for id = first; id != 0 && t.families[id].kind != kind; id = t.families[id].sibling {
		hops++
	}
	return id, hops
}

// kind codes which child of a list the next run has, or 0 at its end.
func (c *coder) kind(id, kind uint16) uint16 {
	columns := c.table.columns
	list := &columns[id]
	var wanted uint32
	if kind != 0 {
		wanted = 1
		for k := list.first; k != kind; k = columns[k].next {
			wanted++
		}
	}
	past := uint32(list.recent[0])
	var place uint32
	for part := uint32(15); part == 15 && c.spend(1); place += part {
		contexts := rows(topicKind, uint32(id)|place<<12, past&0xFF, past&0xFFFF, past^past>>29, bit(past&0xFF == 0))
		part = c.symbol(contexts, pace(&list.uses), min(wanted-place, 15))
	}
	list.recent[0] = uint64(past<<8 | place&0xFF)
	if place == 0 || c.err != nil {
		return 0
	}
	for kind = list.first; place > 1 && kind != 0; place-- {
		kind = columns[kind].next
	}
	if kind == 0 {
		c.fail(errMalformed)
	}
	return kind
}

// run codes records of one family until the kind changes or the list ends.
func (c *coder) run(id uint32, end int) {
	t := c.table
	kind := t.families[id].kind
	if f := &t.families[id]; f.used != t.now {
		f.used, f.ahead = t.now, f.awake.count
	}
	for opening := true; c.spend(1); {
		next := step{action: actionEnd}
		if c.cursor < end && c.cells[c.cursor].column == kind {
			next = c.matcher.plan(id, c.cells[c.cursor:end])
		}
		f := &t.families[id]
		next.action = c.action(f, opening, next.action)
		switch next.action {
		case actionEnd:
			return
		case actionSkip:
			c.skip(f)
			continue
		}
		r, outcome := c.take(f, next)
		if c.err != nil {
			return
		}
		t.records[r].leader = opening
		opening = false
		c.record(kind, r, outcome)
	}
}

func (c *coder) action(f *family, opening bool, action uint32) uint32 {
	kind := &c.table.columns[f.kind]
	front := &c.table.records[f.awake.front]
	past := uint32(kind.recent[kindActions])
	history := uint32(front.history)
	stage := bit(opening) | bit(f.ahead == 0)<<1
	place := stage | bit(front.leader)<<2
	contexts := rows(topicAction, uint32(f.kind), history&0xFF<<2|stage, past&0xFF<<3|place, (history&3<<4|past&15)<<5|place<<2|uint32(min(f.ahead, 3)), history&15<<3|place)
	action = c.symbol(contexts, pace(&kind.uses), action)
	kind.recent[kindActions] = uint64(past<<4|action) & 0xFF
	return action
}

// skip passes over the front record, which falls asleep the eighth time in a row.
func (c *coder) skip(f *family) {
	t := c.table
	id := f.awake.front
	if id == 0 {
		c.fail(errMalformed)
		return
	}
	r := &t.records[id]
	r.history <<= 2
	f.ahead = max(f.ahead-1, 0)
	if r.history != 0 {
		f.awake.front = r.next
		return
	}
	t.remove(&f.awake, id)
	t.pushBack(&f.asleep, id)
	f.asleep.front = id
}

// take finds or makes the record of a step, and moves it to the back of the queue.
func (c *coder) take(f *family, next step) (id, outcome uint32) {
	t := c.table
	id, index := c.locate(f, next)
	switch {
	case c.err != nil:
		return 0, 0
	case next.action >= actionBlank:
		id = c.create(f.kind, id)
		t.pushBack(&f.awake, id)
		return id, outcomeBorn
	case next.action == actionWake:
		t.remove(&f.asleep, id)
	default:
		t.remove(&f.awake, id)
		f.ahead -= int32(bit(index < int(f.ahead)))
	}
	t.pushBack(&f.awake, id)
	if next.action <= actionChange {
		return id, outcomeKept + next.action
	}
	changed := !c.decoding && !c.matcher.unchanged(id, c.cells[c.cursor:])
	history := uint32(t.records[id].history)
	contexts := rows(topicChanged, uint32(f.kind), history&0xFF, history&15, next.action, history&15)
	if c.symbol(contexts, pace(&t.columns[f.kind].uses), bit(changed)) != 0 {
		return id, outcomeChanged
	}
	return id, outcomeKept
}

// locate returns the record that a step names, and its index in its ring. For
// a new record it returns the template, which may be none.
func (c *coder) locate(f *family, next step) (id uint32, index int) {
	from := f.awake
	count := int(from.count)
	switch next.action {
	case actionKeep, actionChange:
	case actionBlank:
		return 0, 0
	case actionLikeLast:
		return uint32(c.table.columns[f.kind].recent[kindLatest]), 0
	case actionAhead:
		index = c.uniform(next.index, max(int(f.ahead), 1))
	case actionLikeAwake:
		index = c.uniform(next.index, max(count, 1))
	case actionNear:
		index = c.index(next.action, next.index)
	case actionBehind:
		index = count - 1 - c.index(next.action, count-1-next.index)
	case actionWake, actionLikeSleep:
		from = f.asleep
		count = int(from.count)
		index = c.index(next.action, next.index)
	default:
		index = -1
	}
	if index < 0 || index >= count {
		c.fail(errMalformed)
		return 0, 0
	}
	c.spend(min(index, count-index) / hopsPerCredit)
	return c.table.at(from, index), index
}

func (c *coder) index(action uint32, index int) int {
	return int(min(c.count(topicIndex, action, uint64(index)), maxWeight))
}

// create adds a record with the values of a template, but none of its past or its lists.
func (c *coder) create(kind uint16, template uint32) uint32 {
	t := c.table
	id := uint32(len(t.records))
	t.records = append(t.records, record{slots: t.records[template].slots, width: t.records[template].width})
	c.widen(id, t.columns[kind].slot)
	slots := t.slotsOf(id)
	for i := range slots {
		slots[i].past &= pastPresent | pastIdle
	}
	t.dropLists(kind, slots)
	return id
}

func (t *table) dropLists(parent uint16, slots []slot) {
	for id := t.columns[parent].first; id != 0; id = t.columns[id].next {
		switch col := &t.columns[id]; col.form {
		case formGroup:
			t.dropLists(id, slots)
		case formList:
			slots[col.slot].value = 0
		}
	}
}

// widen gives a record new slots, which begin as a copy of its old ones.
func (c *coder) widen(id uint32, width uint16) {
	t := c.table
	start := len(t.slots)
	t.slots = append(t.slots, t.slotsOf(id)...)
	for range width - t.records[id].width {
		t.slots = append(t.slots, slot{})
	}
	t.records[id].slots, t.records[id].width = uint32(start), width
	c.spend(int(width) / 2)
}
