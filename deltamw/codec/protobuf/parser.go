package protobuf

import (
	"encoding/binary"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// cell is one value that the encoder has parsed, with the column that it belongs to. Cells are
// in the order in which the coder will need them, and a record starts with a cell for its
// kind.
type cell struct {
	value uint64
	// span is, for a kind or a list, how many of the following cells belong to it. For a text,
	// it is the text's position in the source.
	span   uint32
	column uint16
	size   uint16 // of a text
}

// parser turns bytes into cells, and adds the columns that they need to a table.
type parser struct {
	table  *table
	texts  *textIndex
	source []byte
	cells  []cell
	loose  []looseValue
	stream uint16 // of the message being parsed
	// effort bounds the search for columns, as credit bounds the walk over them.
	effort int
	// full is set once the input has outgrown a table. The cells are then of no use.
	full bool
}

// looseValue is a part of the source that the default codec will carry.
type looseValue struct {
	start, end int
	stream     uint16
}

// maxSource keeps positions within a cell's span.
const maxSource = 1 << 29

func (p *parser) begin(t *table, texts *textIndex, source []byte) {
	*p = parser{table: t, texts: texts, source: source, cells: p.cells[:0], loose: p.loose[:0]}
	p.effort = startingCredit + creditPerField*min(len(source), maxWeight)
	p.full = len(source) > maxSource
}

// checkpoint is a state of the parser that it can go back to.
type checkpoint struct{ cells, loose, columns int }

func (p *parser) checkpoint() checkpoint {
	return checkpoint{cells: len(p.cells), loose: len(p.loose), columns: len(p.table.columns)}
}

func (p *parser) rollBack(to checkpoint) {
	p.cells = p.cells[:to.cells]
	p.loose = p.loose[:to.loose]
	p.table.dropColumns(to.columns)
}

func (p *parser) add(parent, anchor uint16, s shape) uint16 {
	if p.full {
		return 0
	}
	id := p.table.addColumn(parent, anchor, s)
	p.full = id == 0
	return id
}

func (p *parser) emit(column uint16, value uint64) {
	p.cells = append(p.cells, cell{column: column, value: value})
}

// open emits a kind or a list, and returns what close needs once its cells have followed.
func (p *parser) open(column uint16) int {
	p.emit(column, 0)
	return len(p.cells)
}

func (p *parser) close(opened int) { p.cells[opened-1].span = uint32(len(p.cells) - opened) }

func (p *parser) emitLoose(column uint16, start, end int) {
	p.emit(column, 0)
	p.loose = append(p.loose, looseValue{start: start, end: end, stream: p.stream})
}

// cursor is a place among the children of a column: after last, or at the start if last is parent.
type cursor struct{ parent, last uint16 }

func inside(parent uint16) cursor { return cursor{parent: parent, last: parent} }

func (p *parser) after(at cursor) uint16 {
	if at.last == at.parent {
		return p.table.columns[at.parent].first
	}
	return p.table.columns[at.last].next
}

// find returns the first column after the cursor that has a shape, or 0.
func (p *parser) find(at cursor, s shape) uint16 {
	id := p.after(at)
	for ; id != 0 && p.table.columns[id].shape != s; id = p.table.columns[id].next {
		p.effort--
	}
	return id
}

// need moves the cursor to the next column that has a shape, which it adds if there is none.
func (p *parser) need(at *cursor, s shape) uint16 {
	id := p.find(*at, s)
	if id == 0 {
		id = p.add(at.parent, p.placeFor(*at, s), s)
	}
	at.last = id
	return id
}

// placeFor returns the sibling that a new column goes after. It keeps field numbers in
// ascending order wherever they were in that order, and puts a new kind after all others.
func (p *parser) placeFor(at cursor, s shape) uint16 {
	columns := p.table.columns
	var floor uint32
	if at.last != at.parent {
		floor = columns[at.last].field
	}
	for next := p.after(at); next != 0; next = columns[next].next {
		number := columns[next].field
		passes := s.field > 0 && number >= floor && (number <= s.field || s.field < floor)
		if s.form != formKind && !passes {
			break
		}
		at.last = next
	}
	return at.last
}

func (p *parser) kind(list uint16, signature uint32) uint16 {
	at := inside(list)
	return p.need(&at, shape{form: formKind, field: signature})
}

func (p *parser) exhausted() bool {
	p.full = p.full || p.effort < 0 || len(p.cells) > maxWeight
	return p.full
}

var scalarForms = [8]form{wireVarint: formVarint, wireFixed32: formFixed32, wireFixed64: formFixed64}

// fields parses source[start:end] into the columns after the cursor. If that is
// no message it reports false, and the caller rolls back.
func (p *parser) fields(at cursor, start, end int) bool {
	b := p.source[:end]
	f := field{end: start}
	for {
		f.end = p.scalars(&at, b, f.end)
		if f.end == end {
			return true
		}
		from := f.end
		if !f.read(b, from) || p.exhausted() {
			return false
		}
		var before uint32
		if at.last != at.parent {
			before = p.table.columns[at.last].field
		}
		if f.number < before && p.interleaved(at, f.number) {
			return p.list(&at, 0, from, end) == end
		}
		if f.repeats(b) || p.alternatives(at, f.number).list != 0 {
			f.end = p.list(&at, f.number, from, end)
			if f.end == 0 {
				return false
			}
			continue
		}
		p.value(&at, &f)
	}
}

// scalars is the fast way through lone numbers whose columns are known and have
// no alternative. It returns the position of the first field that is anything else.
func (p *parser) scalars(at *cursor, b []byte, from int) int {
	columns := p.table.columns
	cells := p.cells
	id := p.after(*at)
	key, start := shortKey(b, from)
	for key >= 8 && key&7 != wireBytes && len(cells) <= maxWeight {
		for id != 0 && columns[id].field != key>>3 {
			id = columns[id].next
			p.effort--
		}
		col := &columns[id]
		if id == 0 || col.key() != key || columns[col.next].field == col.field {
			break
		}
		var value uint64
		var end int
		switch rest := b[start:]; {
		case col.form == formVarint:
			value, end = varint(b, start)
		case col.form == formFixed32 && len(rest) >= 4:
			value, end = uint64(binary.LittleEndian.Uint32(rest)), start+4
		case col.form == formFixed64 && len(rest) >= 8:
			value, end = binary.LittleEndian.Uint64(rest), start+8
		}
		before := key
		key, start = shortKey(b, end)
		if end == 0 || key == before {
			break
		}
		cells = append(cells, cell{column: id, value: value})
		at.last = id
		id = col.next
		from = end
	}
	p.cells = cells
	return from
}

// interleaved reports whether a field number has already come twice in this message, with
// other fields in between. Adding a column for each further time would soon fill the table.
func (p *parser) interleaved(at cursor, number uint32) bool {
	columns := p.table.columns
	runs := 0
	for id := columns[at.parent].first; id != at.last; id = columns[id].next {
		runs += int(bit(columns[id].field == number && columns[columns[id].next].field != number))
		p.effort--
	}
	return runs >= 2
}

// list parses a run of one field as records, or all the remaining fields if
// number is 0. It returns where they end, or 0 if one is broken.
func (p *parser) list(at *cursor, number uint32, start, end int) int {
	if number == 0 {
		for next := p.after(*at); next != 0 && p.table.columns[next].field != 0; next = p.after(*at) {
			at.last = next
		}
	}
	id := p.need(at, shape{form: formList, field: number})
	list := p.open(id)
	b := p.source[:end]
	for f := (field{}); start < end; start = f.end {
		if !f.read(b, start) || p.exhausted() {
			return 0
		}
		if number != 0 && f.number != number {
			break
		}
		signature := f.number - number
		if f.wire == wireBytes && number != 0 {
			signature = p.elementSignature(id, b[f.value:f.end])
		}
		kind := p.kind(id, signature)
		record := p.open(kind)
		element := inside(kind)
		p.value(&element, &f)
		p.close(record)
	}
	p.close(list)
	return start
}

// elementSignature returns the signature of the kind for an element of a list. Each type in a
// list of Any gets a kind of its own. The cases of a oneof share the list's first kind until
// they have made it wide, and only then get their own.
func (p *parser) elementSignature(list uint16, b []byte) uint32 {
	const wide = 96
	if url := typeOfAny(b); url != 0 {
		return url
	}
	if first := p.table.columns[list].first; first == 0 || p.table.columns[first].slot < wide {
		return 0
	}
	return uint32(variantOf(b) & 0xFFFF)
}

// value parses one field into a column after the cursor.
func (p *parser) value(at *cursor, f *field) {
	if f.wire == wireBytes {
		p.delimited(at, f.number, int(f.value), f.end)
		return
	}
	p.emit(p.need(at, shape{form: scalarForms[f.wire], field: f.number}), f.value)
}

// label emits the stream and the tick that start a message of a block.
func (p *parser) label(at *cursor, entry *codec.Entry) {
	p.emit(p.need(at, shape{form: formStream}), uint64(entry.Stream))
	if entry.Tick != 0 {
		p.emit(p.need(at, shape{form: formTick}), uint64(entry.Tick))
	}
}
