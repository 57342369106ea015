package protobuf

import (
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// table holds all that both ends know about the messages so far. Its elements refer to each
// other by index and not by pointer, so copying a table takes a few block moves. In records,
// families and texts, index 0 stands for none.
type table struct {
	columns  []column
	motions  []motion
	records  []record
	families []family
	slots    []slot
	texts    []text
	letters  []byte // the bytes of the texts
	mixer    *rc.HashedMixer

	tableState
}

type tableState struct {
	root uint32 // the first family of the root list
	now  uint32 // counts the payloads
	// announced is the number of columns that the decoder has. Only an encoder's table has more.
	announced int
	// framing is only a hint to the encoder. It travels so that both ends' memos are equal.
	framing    framing
	plainUses  uint16
	letterUses uint16
	peaks      peaks
}

// record is the last known state of one entity, or of one kind of message.
type record struct {
	slots      uint32 // where its slots start
	next, prev uint32 // in its ring
	used       uint32 // table.now of the last payload in which it appeared
	width      uint16 // how many slots it has; its kind may have gained more since
	present    uint16 // how many columns it had last time
	calm       uint16 // how many of the present columns were calm
	history    uint16 // its last outcomes, two bits each, the latest lowest
	stirs      uint8  // whether it was stirred, a bit for each of the last times it changed
	simple     bool   // whether it had neither lists nor texts
	leader     bool   // whether it opened its run last time
}

// asleep reports whether the record was passed over the last eight times.
func (r *record) asleep() bool { return r.history == 0 }

// family holds the records of one kind in one list of one record.
type family struct {
	// awake is a queue of the records, in the order in which they are expected. A record that
	// is skipped eight times in a row moves to the front of asleep.
	awake, asleep ring
	sibling       uint32 // the list's next family
	used          uint32 // the payload that ahead refers to
	ahead         int32  // the records of awake that this payload has yet to reach
	kind          uint16
}

// ring is a circular list of records.
type ring struct {
	front uint32
	count int32
}

// text locates, in table.letters, a string that some slot holds or once held.
type text struct {
	start uint32
	size  uint16
	hash  uint16
}

func (t *table) text(id uint64) []byte {
	e := t.texts[id]
	return t.letters[e.start:][:e.size]
}

func (t *table) addText(b []byte) uint64 {
	t.texts = append(t.texts, text{start: uint32(len(t.letters)), size: uint16(len(b)), hash: uint16(hashBytes(b))})
	t.letters = append(t.letters, b...)
	return uint64(len(t.texts) - 1)
}

func newTable() *table { return &table{mixer: new(rc.HashedMixer)} }

// reset makes t the initial table, and keeps its memory.
func (t *table) reset() {
	t.columns = append(t.columns[:0], column{shape: shape{form: formList}})
	t.motions = t.motions[:0]
	t.clearRecords()
	*t.mixer = rc.HashedMixer{}
	t.tableState = tableState{announced: 1}
}

func (t *table) clearRecords() {
	t.records = append(t.records[:0], record{})
	t.families = append(t.families[:0], family{})
	t.texts = append(t.texts[:0], text{})
	t.slots = t.slots[:0]
	t.letters = t.letters[:0]
}

func (t *table) copyFrom(from *table) {
	t.columns = refill(t.columns, from.columns, from.peaks.columns)
	t.motions = refill(t.motions, from.motions, from.peaks.motions)
	t.copyRecords(from)
	*t.mixer = *from.mixer
	t.tableState = from.tableState
}

func (t *table) copyRecords(from *table) {
	t.records = refill(t.records, from.records, from.peaks.records)
	t.families = refill(t.families, from.families, from.peaks.families)
	t.slots = refill(t.slots, from.slots, from.peaks.slots)
	t.texts = refill(t.texts, from.texts, from.peaks.texts)
	t.letters = refill(t.letters, from.letters, from.peaks.letters)
}

// A table's weight measures its memory, in units of about 16 bytes. The weight is part of the
// format, because it decides when both ends forget records.
const (
	columnWeight = 4
	motionWeight = 6
	recordWeight = 2 // also that of a family
	weightBytes  = 16
)

func (t *table) weight() int {
	return t.schemaWeight() + recordWeight*(len(t.records)+len(t.families)) + len(t.slots) + len(t.texts)/2 + len(t.letters)/weightBytes
}

func (t *table) schemaWeight() int { return columnWeight*t.announced + motionWeight*len(t.motions) }

func (t *table) slotsOf(id uint32) []slot {
	r := &t.records[id]
	return t.slots[r.slots:][:r.width]
}

// pushBack adds a record that is in no ring to the back of r.
func (t *table) pushBack(r *ring, id uint32) {
	rec := &t.records[id]
	r.count++
	if r.count == 1 {
		r.front = id
		rec.next, rec.prev = id, id
		return
	}
	rec.next, rec.prev = r.front, t.records[r.front].prev
	t.records[rec.prev].next = id
	t.records[rec.next].prev = id
}

func (t *table) remove(r *ring, id uint32) {
	rec := &t.records[id]
	t.records[rec.prev].next = rec.next
	t.records[rec.next].prev = rec.prev
	r.count--
	switch {
	case r.count == 0:
		r.front = 0
	case r.front == id:
		r.front = rec.next
	}
}

// at returns the record at an index of r, from whichever end is nearer.
func (t *table) at(r ring, index int) uint32 {
	id := r.front
	if index <= int(r.count)/2 {
		for range index {
			id = t.records[id].next
		}
		return id
	}
	for range int(r.count) - index {
		id = t.records[id].prev
	}
	return id
}

// indexOf returns the index of a record that is in r.
func (t *table) indexOf(r ring, id uint32) int {
	forward, backward := r.front, r.front
	for i := 0; ; i++ {
		backward = t.records[backward].prev
		switch id {
		case forward:
			return i
		case backward:
			return int(r.count) - 1 - i
		}
		forward = t.records[forward].next
	}
}
