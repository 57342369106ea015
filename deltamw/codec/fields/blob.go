package fields

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// maxBorrowedBytes bounds the rows that a new entity may take from another body.
// Finding rows takes time, and a payload may refer to one body again and again.
const maxBorrowedBytes = 512

// blobs codes the changed blobs of a record. The decoder appends all of them.
func (c *coder) blobs(r *record) {
	oldAt, nowAt := r.Fixed, r.Fixed
	for i := 0; i < len(r.Blobs) && c.err == nil; i++ {
		var was, is []byte
		start := oldAt
		was, oldAt = layout.Blob(r.old, oldAt)
		if !c.decoding {
			is, nowAt = layout.Blob(r.body, nowAt)
		}
		part := len(r.Lanes) + i
		if r.changed[part/64]>>(part%64)&1 == 0 {
			c.emit(r.old[start:oldAt])
			continue
		}
		m := &c.next.parts[r.slots[part]]
		if rows := r.place.rows[i]; rows != 0 {
			if r.borrowed && len(was) > maxBorrowedBytes {
				was = nil
			}
			c.rows(&r.Blobs[i], rows, c.editModel(m), was, is)
		} else {
			c.flatBlob(&r.Blobs[i], m, was, is)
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

// add replaces the oldest phrase with blob, unless blob is too long. Phrase 0 is never
// replaced, and stays empty.
func (p *phrases) add(blob []byte) {
	if len(blob) < len(p.list[0]) {
		p.next = p.next%(rc.SymbolCount-1) + 1
		p.list[p.next][0] = byte(copy(p.list[p.next][1:], blob))
	}
}

// A blob uses the same partModel as a lane, but gives some fields other meanings. These
// constants are its indexes into sign, mode and changed. For a blob, partModel.latest is 1
// plus the index of its editModel, or 0 if it has none.
const (
	signPhrase, signPatch      = 0, 1
	modelPhrase, modelHighHalf = 0, 1
	changedNumber              = 16
)

// flatBlob codes text or a list of numbers.
func (c *coder) flatBlob(shape *layout.BlobShape, m *partModel, was, is []byte) {
	phrases := &c.next.shared.phrases
	phrase := -1
	if !c.decoding {
		phrase = phrases.find(is)
	}
	if c.flag(&m.sign[signPhrase], phrase >= 0) {
		is = phrases.at(c.symbol(&m.mode[modelPhrase], phrase))
		if c.decoding && c.room(uint64(len(is))+1) {
			c.out = layout.AppendBlob(c.out, is)
		}
		return
	}
	if c.editAll || c.depth > 0 {
		is = c.editedBlob(shape, m, was, is)
	} else {
		is = c.splicedBlob(shape, m, was, is)
	}
	if shape.Text && c.err == nil {
		phrases.add(is)
	}
}

// newBlob makes the decoder append a blob of count items of a size, and returns its bytes.
func (c *coder) newBlob(count uint64, size int) []byte {
	if !c.room(count) || count > math.MaxInt64/uint64(size) || !c.room(count*uint64(size)) {
		c.fail(tooLarge(c.limit))
		return nil
	}
	total := int(count) * size
	c.out = append(binary.AppendUvarint(c.out, uint64(total)), make([]byte, total)...)
	return c.out[len(c.out)-total:]
}

// splicedBlob codes a blob as one splice, and returns the new blob.
func (c *coder) splicedBlob(shape *layout.BlobShape, m *partModel, was, is []byte) []byte {
	width := int(shape.Width)
	had := len(was) / width
	was = was[:had*width] // The values of a baseline are not checked.
	var s splice
	if !c.decoding {
		s = findSplice(was, is, width)
	}
	if !c.codeSplice(&s, uint64(had)) {
		return nil
	}
	was = was[int(s.drop)*width:]
	head, tail := int(s.head)*width, int(s.tail)*width
	if c.decoding {
		is = c.newBlob(s.count, width)
		if c.err != nil {
			return nil
		}
		copy(is, was[:head])
		copy(is[len(is)-tail:], was[len(was)-tail:])
	}
	end := len(is) - tail
	known := min(len(was)-tail, end)
	// Text that is replaced, not patched, has nothing to do with the old text.
	if shape.Text && head < known && !c.flag(&m.sign[signPatch], !c.decoding && alike(was[head:known], is[head:known])) {
		known = head
	}
	c.patch(shape, m, was[head:known], is[head:known])
	c.spell(shape, m, is[:end], known)
	return is
}

// splice describes a new blob by counts of items: how many old ones to drop from the front,
// how many items the new blob has, and how many old ones stay at its head and at its tail.
type splice struct{ drop, count, head, tail uint64 }

func findSplice(was, is []byte, width int) splice {
	head, tail := layout.CommonEnds(was, is)
	drop := 0
	// A queue loses its front and grows at its back.
	if probe := max(width, 4); head < probe && len(is) >= probe {
		if at := bytes.Index(was, is[:probe]); at > 0 && at%width == 0 {
			if h, t := layout.CommonEnds(was[at:], is); h+t > head+tail+probe {
				drop = at
				head, tail = h, t
			}
		}
	}
	return splice{uint64(drop / width), uint64(len(is) / width), uint64(head / width), uint64(tail / width)}
}

// codeSplice codes a splice of a blob of had numbers, and reports whether it fits.
func (c *coder) codeSplice(s *splice, had uint64) bool {
	m := &c.next.shared.blob
	s.count = had + uint64(unzigzag(c.number(&m.growth, zigzag(int64(s.count-had)))))
	if had == 0 {
		return true
	}
	s.drop = c.number(&m.drop, s.drop)
	s.head = c.number(&m.head, s.head)
	s.tail = c.number(&m.tail, s.tail)
	if both := min(had-s.drop, s.count); s.drop > had || s.head > both || s.tail > both-s.head {
		c.fail(malformed("a string or list keeps more than it had"))
	}
	return c.err == nil
}

// patch codes each number of is against the one in its place in was.
func (c *coder) patch(shape *layout.BlobShape, m *partModel, was, is []byte) {
	lane := &shape.Lane
	var flags uint32
	for at := 0; at < len(is); at += int(lane.Width) {
		old, v := lane.Load(was[at:]), lane.Load(is[at:])
		flags = flags<<1 | c.bit(&m.changed[changedNumber+flags%16], bitOf(v != old))
		if flags&1 == 0 {
			v = old
		} else {
			v = c.difference(lane, m, old, v)
		}
		if c.decoding {
			lane.Store(is[at:], v)
		}
	}
}

// spell codes is[at:] without an old blob: text byte by byte, and each item of
// a list against the one before it.
func (c *coder) spell(shape *layout.BlobShape, m *partModel, is []byte, at int) {
	lane := &shape.Lane
	for ; at < len(is); at += int(lane.Width) {
		v := lane.Load(is[at:])
		switch {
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
