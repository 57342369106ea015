package fields

import (
	"encoding/binary"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// blobs codes the changed blobs of a record. The decoder appends all of them.
func (c *coder) blobs(t *layout.Type, changes []change, old, body []byte) {
	blob, oldAt, nowAt := len(t.Lanes), t.Fixed, t.Fixed
	for i := range changes {
		ch := &changes[i]
		start := layout.SkipBlobs(old, oldAt, ch.part-blob)
		c.emit(old[oldAt:start])
		var was, is []byte
		was, oldAt = layout.Blob(old, start)
		if !c.decoding {
			is, nowAt = layout.Blob(body, layout.SkipBlobs(body, nowAt, ch.part-blob))
		}
		if c.err != nil {
			return
		}
		c.blob(&t.Blobs[ch.part-len(t.Lanes)], ch.model, was, is)
		blob = ch.part + 1
	}
	c.emit(old[oldAt:])
}

// blob codes a blob as numbers of one lane: how many there are, how many at
// each end are as they were, and those between.
func (c *coder) blob(lane *layout.Lane, m *partModel, was, is []byte) {
	shared, width := &c.next.shared, int(lane.Width)
	had := uint64(len(was) / width)
	prefix, suffix := layout.CommonEnds(was, is)
	count := had + uint64(unzigzag(c.number(&shared.blobLength, zigzag(int64(len(is)/width)-int64(had)))))
	head := c.number(&shared.blobPrefix, uint64(prefix/width))
	tail := c.number(&shared.blobEnd, uint64(suffix/width))
	if both := min(had, count); head > both || tail > both-head {
		c.fail(malformed("a string or list keeps more than it had"))
		return
	}
	if c.decoding {
		if !c.room(count) || !c.room(count*uint64(width)) {
			return
		}
		size := int(count) * width
		c.out = append(binary.AppendUvarint(c.out, uint64(size)), make([]byte, size)...)
		is = c.out[len(c.out)-size:]
		copy(is, was[:int(head)*width])
		copy(is[size-int(tail)*width:], was[int(had-tail)*width:])
	}
	if m.uses == 0 {
		m.uses, m.mode = 1, initialPart.length
	}
	var before uint32 // the latest flags
	var v uint64
	for i := int(head); i < int(count-tail); i++ {
		from, replaces := v, i < int(had-tail)
		if v = lane.Load(is[i*width:]); replaces {
			from = lane.Load(was[i*width:])
			before = before<<1 | c.bit(&m.top[before&7][0], bitOf(v != from))
		}
		switch {
		case replaces && before&1 == 0:
			v = from
		case !replaces && width == 1:
			high := c.symbol(&m.mode[0], int(v>>4))
			v = uint64(high<<4 | c.symbol(&m.mode[1+high&1], int(v&15)))
		default:
			r := c.magnitude(&m.length[bitOf(replaces)], &c.next.shared.blobTop, max(int(m.size+128)>>8-8, 0), zigzag(lane.Extend(v-from)))
			m.size += uint16((bitLength(int64(r>>1))<<8 - int(m.size)) >> 3)
			v = (from + uint64(unzigzag(r))) & lane.Mask()
		}
		if c.decoding {
			lane.Store(is[i*width:], v)
		}
	}
}
