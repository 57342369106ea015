package protobuf

import (
	"math"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// frames parses source[start:end] as records of the root list, one for each
// frame. entry is nil for a state. It may mark bytes of the framing as volatile.
// If the bytes do not fit the framing, it leaves the parser as it was.
func (p *parser) frames(f *framing, entry *codec.Entry, start, end int) bool {
	before := p.checkpoint()
	b := p.source[:end]
	var opaque int
	for at, first := start, true; first || at < end; first = false {
		fr, whole := f.cut(b, at)
		if !whole || p.exhausted() {
			p.rollBack(before)
			return false
		}
		if !p.frame(f, fr, entry, first) {
			opaque += fr.end - fr.start
		}
		at = fr.end
	}
	if p.exhausted() || 2*opaque > end-start || p.mostlyLoose(before, end-start) {
		p.rollBack(before)
		return false
	}
	return true
}

// mostlyLoose reports whether the bytes parsed since a checkpoint are only a thin wrapper
// around loose values. The default codec does better with such a message whole.
func (p *parser) mostlyLoose(since checkpoint, size int) bool {
	const fewCells = 12
	loose := 0
	for _, v := range p.loose[since.loose:] {
		loose += v.end - v.start
	}
	return 2*loose > size && len(p.cells)-since.cells <= fewCells*(len(p.loose)-since.loose)
}

// frame parses one frame, and reports whether its body was protobuf. Any other body becomes a
// loose value.
func (p *parser) frame(f *framing, fr frame, entry *codec.Entry, first bool) bool {
	kind := p.frameKind(f, fr, entry != nil || f.counted)
	record := p.open(kind)
	at := inside(kind)
	if entry != nil && first {
		p.label(&at, entry)
	}
	p.header(&at, f, fr, 0, int(f.lead))
	if f.counted {
		group := p.need(&at, shape{form: formGroup, style: f.style, bias: f.bias})
		p.emit(group, 0)
		at = inside(group)
	}
	p.header(&at, f, fr, int(f.lead), f.headerSize())
	before := p.checkpoint()
	parsed := p.fields(at, fr.body, fr.end)
	if !parsed {
		p.rollBack(before)
		p.emitLoose(p.need(&at, shape{form: formLoose}), fr.body, fr.end)
	}
	p.close(record)
	return parsed
}

// header emits the header bytes of a frame. A byte that is part of the message's type gets a
// column that is marked with its value.
func (p *parser) header(at *cursor, f *framing, fr frame, from, to int) {
	for i := from; i < to; i++ {
		value := f.header(p.source, fr, i)
		s := shape{form: formByte, mark: value}
		if f.volatile>>i&1 != 0 {
			s = shape{form: formByte, bias: 1}
		}
		p.emit(p.need(at, s), uint64(value))
	}
}

// maxScrap is the longest message that is not protobuf and still goes as a
// record: a ping, or a header that was written apart from its body.
const maxScrap = 8

func (p *parser) scrap(entry *codec.Entry, start, end int) {
	kind := p.kind(0, uint32(1<<16+1+end-start))
	record := p.open(kind)
	at := inside(kind)
	p.label(&at, entry)
	for _, v := range p.source[start:end] {
		p.emit(p.need(&at, shape{form: formByte, bias: 1}), uint64(v))
	}
	p.close(record)
}

// opaqueMessage emits a message of a block that is not protobuf.
func (p *parser) opaqueMessage(entry *codec.Entry, start, end int) {
	kind := p.kind(0, 0)
	record := p.open(kind)
	at := inside(kind)
	p.label(&at, entry)
	p.emitLoose(p.need(&at, shape{form: formLoose}), start, end)
	p.close(record)
}

// frameKind returns the kind for a frame. The kind depends on the frame's stream and on the
// header bytes that name its type. If the frame is one of many, it also depends on the variant
// of the frame's body.
func (p *parser) frameKind(f *framing, fr frame, oneOfMany bool) uint16 {
	var variant uint64
	if oneOfMany {
		variant = variantOf(p.source[fr.body:fr.end])
	}
	known := p.find(inside(0), shape{form: formKind, field: p.signature(f, fr, variant)})
	if known != 0 {
		return known
	}
	f.volatile |= p.volatileByte(f, fr)
	return p.kind(0, p.signature(f, fr, variant))
}

// signature returns the hash that identifies a frame's kind. It has only 16 bits, because it
// is sent in the kind's announcement. Two types whose signatures collide merely share their
// columns.
func (p *parser) signature(f *framing, fr frame, variant uint64) uint32 {
	h := mix(variant, uint64(f.pack())<<16|uint64(p.stream))
	for i := range f.headerSize() {
		if f.volatile>>i&1 == 0 {
			h = mix(h, uint64(f.header(p.source, fr, i)))
		}
	}
	return 1 + uint32(h&0xFFFF)
}

// largeFrame is the size from which a needless kind costs more than a shared one would.
const largeFrame = 256

// volatileByte looks for a header byte that is a counter or an id, and was mistaken for part
// of the type. Such a byte gives itself away by leaving many kinds that were hardly used,
// which have this frame's fields but other values of that byte. It returns the byte's bit in
// framing.volatile, or 0 if there is none.
func (p *parser) volatileByte(f *framing, fr frame) uint16 {
	enough, hardlyUsed := 12, uint16(8)
	if fr.end-fr.body >= largeFrame {
		enough, hardlyUsed = 1, math.MaxUint16
	}
	var seen [maxLead + maxInner][256 / 64]uint64
	var distinct [maxLead + maxInner]int
	columns := p.table.columns
	for kind := columns[0].first; kind != 0 && f.headerSize() > 0 && !p.exhausted(); kind = columns[kind].next {
		if columns[kind].uses > hardlyUsed {
			continue
		}
		marks, at := p.headerMarks(kind, f)
		if !p.hasColumnsFor(at, p.source[fr.body:fr.end]) {
			continue
		}
		for i, mark := range marks[:f.headerSize()] {
			if f.volatile>>i&1 != 0 || mark == f.header(p.source, fr, i) {
				continue
			}
			distinct[i] += int(^seen[i][mark/64] >> (mark % 64) & 1)
			seen[i][mark/64] |= 1 << (mark % 64)
			if distinct[i] == enough {
				return 1 << i
			}
		}
	}
	return 0
}

// headerMarks returns the header bytes that a kind stands for, and the place after them.
func (p *parser) headerMarks(kind uint16, f *framing) (marks [maxLead + maxInner]byte, at cursor) {
	at = inside(kind)
	n := 0
	for id := p.after(at); id != 0 && p.table.columns[id].field == 0; id = p.after(at) {
		p.effort--
		at.last = id
		switch col := &p.table.columns[id]; {
		case col.form == formGroup:
			at = inside(id)
		case col.form == formByte && n < f.headerSize():
			marks[n] = col.mark
			n++
		}
	}
	return marks, at
}

// hasColumnsFor reports whether the first fields of a message all have columns after the cursor.
func (p *parser) hasColumnsFor(at cursor, b []byte) bool {
	var f field
	for n := 0; n < 8 && f.end < len(b) && f.read(b, f.end); n++ {
		id := p.after(at)
		for ; id != 0 && p.table.columns[id].field != f.number; id = p.table.columns[id].next {
			p.effort--
		}
		if id == 0 || p.table.columns[id].form != formList && uint32(wireTypes[p.table.columns[id].form]) != f.wire {
			return false
		}
	}
	return len(b) > 0
}
