package protobuf

// A length-delimited field may be a message, a string, bytes or a packed array,
// and nothing on the wire says which. Each reading gives the same bytes back, so
// a wrong guess only costs size. A field keeps a column for each reading that it needed.

const (
	// maxOpaque is the longest run of bytes, a UUID, that is kept as a text though it is not one.
	maxOpaque = 16
	// maxPacked is the most elements of a packed array. Each has a column of its own, which
	// suits a vector or a matrix. The elements of longer ones come and go, and the default codec follows that.
	maxPacked = 16
	// nestingRoom leaves levels for a list, its kind, a group and that group's values.
	nestingRoom = 4
)

// alternatives are the columns that one field has, or 0 for those that it lacks.
type alternatives struct{ list, message, packed, text, loose uint16 }

func (p *parser) alternatives(at cursor, number uint32) (found alternatives) {
	columns := p.table.columns
	id := p.after(at)
	for id != 0 && columns[id].field != number {
		id = columns[id].next
		p.effort--
	}
	for ; id != 0 && columns[id].field == number; id = columns[id].next {
		p.effort--
		switch col := &columns[id]; {
		case col.form == formList:
			found.list = id
		case col.form == formText:
			found.text = id
		case col.form == formLoose:
			found.loose = id
		case col.form == formGroup && col.style == styleMessage:
			found.message = id
		case col.form == formGroup:
			found.packed = id
		}
	}
	return found
}

func (p *parser) delimited(at *cursor, number uint32, start, end int) {
	b := p.source[start:end]
	known := p.alternatives(*at, number)
	nests := p.table.columns[at.parent].depth < maxDepth-2*nestingRoom
	if nests && p.seemsMessage(known, b) && p.message(at, number, start, end) {
		return
	}
	isText := printable(b)
	if s := p.packing(known, b, isText); s != styleMessage {
		p.packed(at, shape{form: formGroup, field: number, style: s}, start, end)
		return
	}
	if len(b) > maxText || !isText && (len(b) > maxOpaque || known.loose != 0 && known.text == 0) {
		p.emitLoose(p.need(at, shape{form: formLoose, field: number}), start, end)
		return
	}
	id := p.need(at, shape{form: formText, field: number})
	p.cells = append(p.cells, cell{column: id, value: p.texts.lookUp(b), span: uint32(start), size: uint16(len(b))})
}

// seemsMessage asks for more evidence the more the field has been something else.
func (p *parser) seemsMessage(known alternatives, b []byte) bool {
	other := known.packed|known.loose != 0
	if known.text != 0 {
		// An empty message looks like an empty string, which therefore says nothing.
		other = other || p.table.columns[known.text].recent[0] != 0
	}
	switch {
	case known.message != 0 && !other:
		return true
	case printable(b):
		return known.message != 0 && len(b) == 0
	case other:
		return evidence(b) >= min(goodEvidence, 2*len(b))+int(bit(known.message == 0))*4
	}
	return evidence(b) >= min(len(b)/4, 4)
}

func (p *parser) message(at *cursor, number uint32, start, end int) bool {
	before := p.checkpoint()
	moved := *at
	id := p.need(&moved, shape{form: formGroup, field: number, mark: uint8(typeOfAny(p.source[start:end]))})
	p.emit(id, 0)
	if !p.full && p.fields(inside(id), start, end) {
		*at = moved
		return true
	}
	p.rollBack(before)
	return false
}

// packing returns the style of packed array that b is taken for, or styleMessage for none.
func (p *parser) packing(known alternatives, b []byte, isText bool) style {
	if known.packed != 0 {
		if s := p.table.columns[known.packed].style; known.loose == 0 && isPacked(s, b) {
			return s
		}
		return styleMessage
	}
	restless := known.text != 0 && len(b) < maxOpaque && p.changesLikeArray(known.text)
	switch {
	case known.loose != 0 || isText || len(b) <= maxOpaque && !restless && !areFloats(stylePacked32, b):
		return styleMessage
	case areFloats(stylePacked32, b):
		return stylePacked32
	case areFloats(stylePacked64, b):
		return stylePacked64
	case isPacked(stylePackedVarint, b):
		return stylePackedVarint
	}
	return styleMessage
}

// changesLikeArray reports whether a text keeps changing, and could always have been packed varints.
func (p *parser) changesLikeArray(id uint16) bool {
	col := &p.table.columns[id]
	for _, recent := range col.recent {
		if !isPacked(stylePackedVarint, p.table.text(recent)) {
			return false
		}
	}
	return col.churn > 1<<13
}

var packedWires = [...]uint32{stylePackedVarint: wireVarint, stylePacked32: wireFixed32, stylePacked64: wireFixed64}

// readElement is like read, for an element of a packed array.
func (f *field) readElement(s style, b []byte) bool {
	f.wire = packedWires[s]
	if f.wire != wireVarint {
		return f.readFixed(b, f.end)
	}
	f.value, f.end = varint(b, f.end)
	return f.end != 0
}

func isPacked(s style, b []byte) bool {
	var f field
	for n := 0; f.end < len(b); n++ {
		if s >= styleLength8 || n == maxPacked || !f.readElement(s, b) {
			return false
		}
	}
	return true
}

// areFloats reports whether b is an array of two or more floats of the sizes that games have.
func areFloats(s style, b []byte) bool {
	layout := single
	if s == stylePacked64 {
		layout = double
	}
	var f field
	n := 0
	for ; f.end < len(b); n++ {
		if n == maxPacked || !f.readElement(s, b) {
			return false
		}
		if power := layout.power(f.value); f.value<<(64-layout.signBit()) != 0 && (power < -20 || power > 20) {
			return false
		}
	}
	return n >= 2
}

func (p *parser) packed(at *cursor, s shape, start, end int) {
	id := p.need(at, s)
	p.emit(id, 0)
	element := inside(id)
	for f := (field{end: start}); f.end < end && f.readElement(s.style, p.source[:end]); {
		p.emit(p.need(&element, shape{form: scalarForms[f.wire]}), f.value)
	}
}
