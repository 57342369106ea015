package pbfields

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

const (
	// An element's id is its key plus its holder's id shifted by this much.
	holderShift = 16
	// An element whose id is taken gets the next free one from here on.
	firstSpareID = 1 << 40
)

// Split implements [encoder.Encoder]. It declines what is no protobuf message at all.
func (e *Encoder) Split(to *schema.Builder, snapshot []byte) error {
	for rest := snapshot; len(rest) > 0; {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return fmt.Errorf("no protobuf field at byte %d: %w", len(snapshot)-len(rest), protowire.ParseError(size))
		}
		rest = rest[size:]
	}
	s := splitter{to: to, taken: map[entityKey]bool{}}
	s.queue = []held{{collection: e.collections[0], elements: [][]byte{snapshot}}}
	for i := 0; i < len(s.queue); i++ { //nolint:intrange // The queue grows meanwhile.
		s.collection(s.queue[i])
	}
	return nil
}

type entityKey struct {
	typ int
	id  uint64
}

// held is the elements that one entity holds in one field. They wait in a queue,
// as a builder takes one entity at a time.
type held struct {
	*collection
	holder   uint64
	elements [][]byte
}

type splitter struct {
	to    *schema.Builder
	queue []held
	taken map[entityKey]bool
	spare uint64

	// The entity being filled, and the key that its id implies.
	row         schema.Row
	id, implied uint64

	scratch [maxDepth + 1]messageScratch
	notes   []byte
}

// messageScratch has, for each field, its number of runs and its place in the queue.
type messageScratch struct {
	runs           []run
	pieces, queued []int
}

func (s *splitter) collection(h held) {
	ids, places := make([]uint64, len(h.elements)), make([]int, len(h.elements))
	for i, element := range h.elements {
		key := uint64(i)
		if h.id != nil {
			key = h.id.read(element)
		}
		ids[i] = s.claim(h.typ, h.holder<<holderShift+key)
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return cmp.Compare(ids[a], ids[b]) })
	for rank, place := range places {
		s.id = ids[place]
		s.implied = s.id - h.holder<<holderShift
		s.row = s.to.Add(h.typ, s.id, 0)
		if h.shift != none {
			s.row.Field(h.shift).SetInt(int64(place - rank))
		}
		if h.parent != none {
			s.row.Field(h.parent).SetUint(h.holder)
		}
		if h.key != nil && !h.key.explicit {
			s.set(h.key, value{})
		}
		s.message(h.message, h.elements[place], 0)
	}
}

func (s *splitter) claim(typ int, id uint64) uint64 {
	for s.taken[entityKey{typ, id}] {
		id = firstSpareID + s.spare
		s.spare++
	}
	s.taken[entityKey{typ, id}] = true
	return id
}

func (s *splitter) message(m *message, b []byte, depth int) {
	t := &s.scratch[depth]
	t.runs = t.runs[:0]
	t.pieces = zeroed(t.pieces, len(m.fields))
	t.queued = zeroed(t.queued, len(m.fields))
	for len(b) > 0 {
		r, size := s.field(m, b, depth)
		if size < 0 {
			_, _, size = protowire.ConsumeField(b)
			if size < 0 {
				size = len(b)
			}
			r = run{literal: b[:size]}
		}
		b = b[size:]
		last := len(t.runs) - 1
		if last >= 0 && r.field != nil && t.runs[last].field == r.field && !r.packed && !t.runs[last].packed {
			t.runs[last].count++
			continue
		}
		t.runs = append(t.runs, r)
		if r.field != nil {
			t.pieces[r.field.index]++
		}
	}
	s.notes = m.appendNotes(s.notes[:0], t.runs, t.pieces)
	s.row.Field(m.notes).SetBytes(s.notes)
}

func zeroed(numbers []int, size int) []int { return append(numbers[:0], make([]int, size)...) }

// field stores the field at the start of b. If no slot can stand for it, it
// stores nothing and returns a negative size.
func (s *splitter) field(m *message, b []byte, depth int) (r run, size int) {
	t := &s.scratch[depth]
	number, wire, tagSize := protowire.ConsumeTag(b)
	f := m.byNumber[number]
	switch {
	case f == nil || tagSize != protowire.SizeTag(number) || !f.repeated && t.pieces[f.index] > 0:
		return r, none
	case wire == protowire.BytesType && f.wire != wire && f.repeated:
		count, size := s.packedValues(f, b[tagSize:])
		if count == 0 {
			return r, none
		}
		return run{field: f, count: count, packed: true}, tagSize + size
	case wire != f.wire:
		return r, none
	}
	v, size := f.consume(b[tagSize:])
	switch {
	case size < 0:
		return r, none
	case f.nested != nil:
		s.message(f.nested, v.bytes, depth+1)
	case f.elements != nil:
		if t.queued[f.index] == 0 {
			t.queued[f.index] = len(s.queue)
			s.queue = append(s.queue, held{collection: f.elements, holder: s.id})
		}
		h := &s.queue[t.queued[f.index]]
		h.elements = append(h.elements, v.bytes)
	default:
		s.set(f, v)
	}
	return run{field: f, count: 1, zero: v.zero() && !f.explicit && !f.repeated}, tagSize + size
}

// packedValues stores all the values of a packed field, or none.
func (s *splitter) packedValues(f *field, b []byte) (count, size int) {
	values, size := protowire.ConsumeBytes(b)
	if size != protowire.SizeBytes(len(values)) {
		return 0, 0
	}
	for rest := values; len(rest) > 0; count++ {
		_, n := f.consume(rest)
		if n < 0 {
			return 0, 0
		}
		rest = rest[n:]
	}
	for len(values) > 0 {
		v, n := f.consume(values)
		s.set(f, v)
		values = values[n:]
	}
	return count, size
}

func (s *splitter) set(f *field, v value) {
	slot := s.row.Field(f.slot)
	if f.repeated {
		slot = slot.Append()
	} else if f.inID {
		v.number = f.wrap(v.number - s.implied)
	}
	f.set(slot, v)
}
