package fields

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// blobs codes the changed blobs of a record. The decoder appends all of them.
func (c *coder) blobs(r *record) {
	oldAt, nowAt := r.Fixed, r.Fixed
	for i := 0; i < len(r.Blobs) && c.err == nil; i++ {
		var was, is []byte
		start, part := oldAt, len(r.Lanes)+i
		if was, oldAt = layout.Blob(r.old, oldAt); !c.decoding {
			is, nowAt = layout.Blob(r.body, nowAt)
		}
		if r.changed[part/64]>>(part%64)&1 == 0 {
			c.emit(r.old[start:oldAt])
		} else {
			c.blob(&r.Blobs[i], &c.next.parts[r.slots[part]], was, is)
		}
	}
}

// phrases are short blobs that were lately spelt out, such as the names of
// states or of items. The first byte of each is its length.
type phrases struct {
	list [rc.SymbolCount][32]byte
	next uint8
}

func (p *phrases) at(i int) []byte { return p.list[i][1:][:p.list[i][0]] }

func (p *phrases) find(blob []byte) int {
	for i := range p.list {
		if bytes.Equal(p.at(i), blob) {
			return i
		}
	}
	return -1
}

// add replaces the oldest phrase but the first, which stays empty.
func (p *phrases) add(blob []byte) {
	if len(blob) < len(p.list[0]) {
		p.next = p.next%(rc.SymbolCount-1) + 1
		p.list[p.next][0] = byte(copy(p.list[p.next][1:], blob))
	}
}

// A blob's model has the form of a lane's. It puts partModel.sign and
// partModel.mode to these uses, and the upper half of partModel.changed too.
const (
	signPhrase, signPatch      = 0, 1
	modelPhrase, modelHighHalf = 0, 1
	changedNumber              = 16
)

func (c *coder) blob(shape *layout.BlobShape, m *partModel, was, is []byte) {
	phrases, phrase := &c.next.shared.phrases, -1
	if !c.decoding {
		phrase = phrases.find(is)
	}
	if c.flag(&m.sign[signPhrase], phrase >= 0) {
		if is = phrases.at(c.symbol(&m.mode[modelPhrase], phrase)); c.decoding && c.room(uint64(len(is))+1) {
			c.out = layout.AppendBlob(c.out, is)
		}
		return
	}
	width := int(shape.Width)
	had := uint64(len(was) / width)
	was = was[:int(had)*width] // The values of a baseline are not checked.
	var e edit
	if !c.decoding {
		e = findEdit(was, is, width)
	}
	if !c.codeEdit(&e, had) {
		return
	}
	was = was[int(e.drop)*width:]
	if c.decoding {
		if !c.room(e.count) || !c.room(e.count*uint64(width)) {
			return
		}
		size := int(e.count) * width
		c.out = append(binary.AppendUvarint(c.out, uint64(size)), make([]byte, size)...)
		is = c.out[len(c.out)-size:]
		copy(is, was[:int(e.head)*width])
		copy(is[size-int(e.tail)*width:], was[len(was)-int(e.tail)*width:])
	}
	tail := int(e.tail) * width
	c.middle(shape, m, was[:len(was)-tail], is[:len(is)-tail], int(e.head)*width)
	if shape.Text {
		phrases.add(is)
	}
}

// edit says, in numbers of a blob's lane, how many of the old ones to drop from
// the front, how many new ones there are, and how many at each end stay.
type edit struct{ drop, count, head, tail uint64 }

func findEdit(was, is []byte, width int) edit {
	head, tail := layout.CommonEnds(was, is)
	drop := 0
	// A queue loses its front and grows at its back.
	if probe := max(width, 4); head < probe && len(is) >= probe {
		if at := bytes.Index(was, is[:probe]); at > 0 && at%width == 0 {
			if h, t := layout.CommonEnds(was[at:], is); h+t > head+tail+probe {
				drop, head, tail = at, h, t
			}
		}
	}
	return edit{uint64(drop / width), uint64(len(is) / width), uint64(head / width), uint64(tail / width)}
}

// codeEdit codes an edit of a blob of had numbers, and reports whether it fits.
func (c *coder) codeEdit(e *edit, had uint64) bool {
	m := &c.next.shared.blob
	e.count = had + uint64(unzigzag(c.number(&m.growth, zigzag(int64(e.count-had)))))
	if had == 0 {
		return true
	}
	e.drop, e.head, e.tail = c.number(&m.drop, e.drop), c.number(&m.head, e.head), c.number(&m.tail, e.tail)
	if both := min(had-e.drop, e.count); e.drop > had || e.head > both || e.tail > both-e.head {
		c.fail(malformed("a string or list keeps more than it had"))
	}
	return c.err == nil
}

// middle codes is[at:], each number against the one in its place in was. Past
// the end of that, text is spelt out and a list goes on from its last item.
func (c *coder) middle(shape *layout.BlobShape, m *partModel, was, is []byte, at int) {
	lane, width := &shape.Lane, int(shape.Width)
	// Text that is replaced, not patched, has nothing to do with the old text.
	if shape.Text && at < min(len(was), len(is)) && !c.flag(&m.sign[signPatch], !c.decoding && alike(was[at:], is[at:])) {
		was = nil
	}
	var before uint32 // the latest flags
	for ; at < len(is); at += width {
		v := lane.Load(is[at:])
		switch {
		case at < len(was):
			from := lane.Load(was[at:])
			if before = before<<1 | c.bit(&m.changed[changedNumber+before%16], bitOf(v != from)); before&1 == 0 {
				v = from
			} else {
				v = c.difference(lane, m, from, v)
			}
		case shape.Text:
			text := &c.next.shared.blob
			high := c.symbol(&m.mode[modelHighHalf], int(v>>4))
			v = uint64(high<<4 | c.symbol(&text.low[min(high, len(text.low)-1)], int(v&15)))
		case at >= shape.Stride:
			v = c.difference(lane, m, lane.Load(is[at-shape.Stride:]), v)
		default:
			v = c.difference(lane, m, 0, v)
		}
		if c.decoding {
			lane.Store(is[at:], v)
		}
	}
}

// alike reports whether a and b have a quarter of their bytes in common.
func alike(a, b []byte) bool {
	n, same := min(len(a), len(b)), 0
	for i := range n {
		same += int(bitOf(a[i] == b[i]))
	}
	return 4*same >= n
}

func (c *coder) difference(lane *layout.Lane, m *partModel, from, v uint64) uint64 {
	r := c.magnitude(&m.length, max(int(m.size+128)>>8-9, 0), zigzag(lane.Extend(v-from)))
	m.size += uint16((bits.Len64(r)<<8 - int(m.size)) >> 3)
	return (from + uint64(unzigzag(r))) & lane.Mask()
}
