package protobuf

// A form says what a column holds and how it is written out.
type form uint8

const (
	formVarint  form = iota
	formFixed32      // a float or an integer
	formFixed64      // a double or an integer
	formByte         // one byte of a header
	formStream       // starts a message of a block, and holds its stream
	formTick         // the tick of that message
	formText         // a string or bytes, short enough to keep in the table
	formLoose        // bytes that the default codec carries
	formGroup        // a submessage or a frame, whose columns are part of the same record
	formList         // a run of records, whose kinds are its children
	formKind         // a type of record
	formCount
)

// slots returns how many slots a column takes. A slot's past keeps only the top bits of a
// step, which is too coarse for a double. So a 64-bit column has a second slot, whose value is
// the last difference between its bit patterns.
func (f form) slots() uint16 { return 1 + uint16(bit(f == formFixed64)) }

// A style says how a group's length is written. The first four are all
// varints, and differ only in what the encoder expects inside.
type style uint8

const (
	styleMessage style = iota
	stylePackedVarint
	stylePacked32
	stylePacked64
	styleLength8
	styleLength16Little
	styleLength16Big
	styleLength24Little
	styleLength24Big
	styleLength32Little
	styleLength32Big
	styleCount
)

// width returns the bytes of a fixed length, or 0 for a varint.
func (s style) width() int {
	if s < styleLength8 {
		return 0
	}
	return int(s-styleLength8+3) / 2
}

func (s style) bigEndian() bool { return s%2 == 0 }

const (
	maxColumns = 4096
	maxDepth   = 48
	maxField   = 1<<29 - 1
)

// shape is the part of a column that the encoder announces.
type shape struct {
	// field is the protobuf field number, or 0 if no key is written before the value. For a
	// kind, it holds the signature by which the encoder recognises the kind.
	field uint32
	form  form
	style style
	// bias is what a group's length counts beyond its content. For a header byte, it is 1 if
	// the byte is volatile: a counter or an id, and not part of the message's type.
	bias int8
	// mark is for the encoder alone: the value of a byte that names a type, or a hash of an Any's type.
	mark uint8
}

var wireTypes = [16]uint8{formFixed32: wireFixed32, formFixed64: wireFixed64, formText: wireBytes, formLoose: wireBytes, formGroup: wireBytes}

// key returns what stands before the column's value in a message.
func (s *shape) key() uint32 { return s.field<<3 | uint32(wireTypes[s.form%16]) }

// column is a node of the schema, a tree that grows as the encoder meets new
// fields. Column 0 is the root, a list, and so 0 also stands for no column.
type column struct {
	shape
	parent, first, next uint16
	kind                uint16 // the nearest kind above
	// slot is the column's place in the records of its kind. A kind has the number of its slots here.
	slot uint16
	// anchor is the sibling that it was put after, or its parent if it was put first.
	anchor uint16
	depth  uint8

	// lean is positive if varints seem to be zigzag, or fixed values integers.
	lean int8
	// churn is how often the value changes in a record that lives on, out of 1<<16.
	churn uint16
	// scale is that of the latest float.
	scale  scale
	uses   uint16 // the symbols coded, which slow learning down
	motion uint16 // 1 + an index into the table's motions, or 0
	echo   uint16 // a column of the same kind that once took the same new value
	// recent holds the latest distinct values, newest first. A list keeps the
	// history of its kinds in recent[0]. A kind uses the entries named below.
	recent [4]uint64
	// birthStep is how far the latest new record's value was from its template's.
	birthStep int64
}

// The entries of a kind's recent.
const (
	kindActions = iota // the latest actions, four bits each
	kindLatest         // the record that was coded last
	kindStirs          // whether the latest changed records were stirred, a bit each
)

// addColumn puts a column after its sibling anchor, or first if anchor is
// parent. It returns 0 if the schema is full or has no place for such a column.
func (t *table) addColumn(parent, anchor uint16, s shape) uint16 {
	above := t.columns[parent]
	fits := above.form >= formGroup && (above.form == formList) == (s.form == formKind)
	if !fits || len(t.columns) == maxColumns || above.depth == maxDepth {
		return 0
	}
	id := uint16(len(t.columns))
	col := column{shape: s, parent: parent, anchor: anchor, kind: above.kind, depth: above.depth + 1}
	if s.form == formKind {
		col.kind = id
	} else {
		col.slot = t.columns[col.kind].slot
		t.columns[col.kind].slot += s.form.slots()
	}
	link := t.linkAfter(parent, anchor)
	col.next = *link
	*link = id
	t.columns = append(t.columns, col)
	return id
}

// dropColumns takes back the latest columns, which no record has, until n are left.
func (t *table) dropColumns(n int) {
	for id := len(t.columns) - 1; id >= n; id-- {
		col := &t.columns[id]
		*t.linkAfter(col.parent, col.anchor) = col.next
		if col.form != formKind {
			t.columns[col.kind].slot -= col.form.slots()
		}
	}
	t.columns = t.columns[:n]
}

func (t *table) linkAfter(parent, anchor uint16) *uint16 {
	if anchor == parent {
		return &t.columns[parent].first
	}
	return &t.columns[anchor].next
}

// What can come next among the announcements that open a payload.
const (
	announceEnd       = iota
	announceSibling   // a column after the newest one
	announceChild     // a column first in the newest one
	announceAfterUp   // a column after the newest one's parent
	announceAfterAny  // a column after the one that is named
	announceInsideAny // a column first in the one that is named
	announceFraming
)

// announce tells the decoder of the columns and the framing that it lacks.
func (c *coder) announce(hint framing) {
	t := c.table
	previous := uint32(announceEnd)
	for c.spend(2) {
		newest := uint16(t.announced - 1)
		var col column
		what := uint32(announceEnd)
		switch {
		case c.decoding:
		case t.announced < len(t.columns):
			col = t.columns[t.announced]
			what = t.placement(&col, newest)
		case hint != t.framing:
			what = announceFraming
		}
		what = c.plain(topicAnnounce, previous<<4|uint32(t.columns[newest].form), what)
		previous = what
		switch {
		case what == announceEnd:
			return
		case what == announceFraming:
			t.framing = unpackFraming(uint32(c.raw(uint64(hint.pack()), framingBits)))
		case what > announceFraming:
			c.fail(errMalformed)
		default:
			c.announceColumn(what, &col)
		}
	}
}

func (t *table) placement(col *column, newest uint16) uint32 {
	inside := col.anchor == col.parent
	switch {
	case inside && col.anchor == newest:
		return announceChild
	case inside:
		return announceInsideAny
	case col.anchor == newest:
		return announceSibling
	case col.anchor == t.columns[newest].parent:
		return announceAfterUp
	}
	return announceAfterAny
}

func (c *coder) announceColumn(placement uint32, col *column) {
	t := c.table
	anchor := uint16(t.announced - 1)
	switch placement {
	case announceAfterUp:
		anchor = t.columns[anchor].parent
	case announceAfterAny, announceInsideAny:
		anchor = uint16(c.uniform(int(col.anchor), t.announced))
	}
	parent := anchor
	var before uint32
	if placement != announceChild && placement != announceInsideAny {
		parent = t.columns[anchor].parent
		before = t.columns[anchor].field
	}

	var s shape
	s.form = form(c.plain(topicForm, uint32(t.columns[anchor].form)<<1|bit(parent == anchor), uint32(col.form)))
	if s.form == formKind {
		before = 0
	}
	gap := c.count(topicField, uint32(s.form), zigzag(int64(col.field)-int64(before)))
	s.field = (before + uint32(unzigzag(gap))) & maxField
	if s.form == formGroup {
		s.style = style(c.plain(topicStyle, bit(s.field == 0), uint32(col.style)))
	}
	if s.form == formGroup || s.form == formByte {
		s.bias = int8(unzigzag(c.count(topicBias, uint32(s.form), zigzag(int64(col.bias)))))
		s.mark = uint8(c.count(topicMark, uint32(s.form), uint64(col.mark)))
	}
	if c.decoding && (s.form >= formCount || s.style >= styleCount || t.addColumn(parent, anchor, s) == 0) {
		c.fail(errMalformed)
		return
	}
	t.announced++
}
