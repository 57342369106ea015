package pbfields

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

var (
	errRoot  = errors.New("the fields have no root message")
	errOrder = errors.New("the places of a collection's elements are no order")
)

// Join implements [encoder.Encoder].
func (e *Encoder) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	j := joiner{out: dst, byHolder: map[entityKey][]schema.Entity{}}
	var key entityKey
	var group []schema.Entity
	for entity := range fields.All() {
		next := entityKey{typ: entity.Type}
		if slot := e.collections[entity.Type].parent; slot != none {
			next.id = entity.Field(slot).Uint()
		}
		if next != key {
			j.byHolder[key] = group
			key = next
			group = j.byHolder[next]
		}
		group = append(group, entity)
	}
	j.byHolder[key] = group
	roots := j.byHolder[entityKey{}]
	if len(roots) != 1 || roots[0].ID != 0 {
		return dst, errRoot
	}
	j.message(e.collections[0].message, &source{Entity: roots[0]})
	if j.err != nil {
		return dst, j.err
	}
	return j.out, nil
}

// joiner writes each value at most once, so the output is in proportion to the fields.
type joiner struct {
	out []byte
	err error
	// byHolder has the elements of each type under the id of their holder, sorted by their own.
	byHolder map[entityKey][]schema.Entity
}

// source is an entity, and the key that its id implies.
type source struct {
	schema.Entity
	implied uint64
}

// unwritten is what is left to write of one field.
type unwritten struct {
	values   []value
	elements []schema.Entity
	nested   bool
}

func (j *joiner) message(m *message, from *source) {
	runs, err := m.parseNotes(from.Field(m.notes).Bytes())
	if err != nil {
		j.err = err
		return
	}
	var noted map[*field]*unwritten
	for _, r := range runs {
		if noted == nil {
			noted = map[*field]*unwritten{}
		}
		if r.field != nil && noted[r.field] == nil {
			left := j.load(r.field, from)
			noted[r.field] = &left
		}
	}
	for i := 0; i <= len(m.fields) && j.err == nil; i++ {
		for ; len(runs) > 0 && runs[0].before <= i; runs = runs[1:] {
			if r := runs[0]; r.field == nil {
				j.out = append(j.out, r.literal...)
			} else {
				j.write(r, from, noted[r.field])
			}
		}
		if i < len(m.fields) && noted[m.fields[i]] == nil {
			j.writeUsual(m.fields[i], from)
		}
	}
}

func (j *joiner) writeUsual(f *field, from *source) {
	if f.slot != none && !f.repeated {
		if v, present := from.single(f); present && (f.explicit || !v.zero()) {
			j.out = f.append(protowire.AppendTag(j.out, f.number, f.wire), v)
		}
		return
	}
	if left := j.load(f, from); left.count() > 0 {
		j.write(run{field: f, count: left.count(), packed: f.packed}, from, &left)
	}
}

func (s *source) single(f *field) (v value, present bool) {
	held := s.Field(f.slot)
	v = f.get(held)
	if f.inID {
		v.number = f.wrap(v.number + s.implied)
	}
	return v, !held.Null()
}

func (u *unwritten) count() int {
	if u.nested {
		return 1
	}
	return len(u.values) + len(u.elements)
}

func (j *joiner) load(f *field, from *source) (left unwritten) {
	switch {
	case f.nested != nil:
		left.nested = !from.Field(f.nested.notes).Null()
	case f.elements != nil:
		left.elements = j.inWireOrder(f.elements, from.ID)
	case f.repeated:
		for held := range from.Field(f.slot).All() {
			left.values = append(left.values, f.get(held))
		}
	default:
		if v, present := from.single(f); present {
			left.values = []value{v}
		}
	}
	return left
}

func (j *joiner) inWireOrder(c *collection, holder uint64) []schema.Entity {
	key := entityKey{c.typ, holder}
	byID := j.byHolder[key]
	delete(j.byHolder, key)
	ordered := make([]schema.Entity, len(byID))
	for rank, entity := range byID {
		// Only the root has type zero, so that marks a free place.
		place := int64(rank) + entity.Field(c.shift).Int()
		if place < 0 || place >= int64(len(ordered)) || ordered[place].Type != 0 {
			j.err = errOrder
			return nil
		}
		ordered[place] = entity
	}
	return ordered
}

// write takes the values of a run from left.
func (j *joiner) write(r run, from *source, left *unwritten) {
	f := r.field
	switch {
	case r.count == 0 || r.count > left.count() || r.packed && f.wire == protowire.BytesType:
		j.err = errNotes
	case f.nested != nil:
		left.nested = false
		start := j.open(f)
		j.message(f.nested, from)
		j.close(start)
	case f.elements != nil:
		for _, element := range left.elements[:r.count] {
			start := j.open(f)
			j.message(f.elements.message, &source{element, element.ID - from.ID<<holderShift})
			j.close(start)
		}
		left.elements = left.elements[r.count:]
	case r.packed:
		start := j.open(f)
		for _, v := range left.values[:r.count] {
			j.out = f.append(j.out, v)
		}
		j.close(start)
		left.values = left.values[r.count:]
	default:
		for _, v := range left.values[:r.count] {
			j.out = f.append(protowire.AppendTag(j.out, f.number, f.wire), v)
		}
		left.values = left.values[r.count:]
	}
}

// open begins a field whose length close puts in.
func (j *joiner) open(f *field) (start int) {
	j.out = protowire.AppendTag(j.out, f.number, protowire.BytesType)
	return len(j.out)
}

func (j *joiner) close(start int) {
	var length [10]byte
	j.out = slices.Insert(j.out, start, protowire.AppendVarint(length[:0], uint64(len(j.out)-start))...)
}
