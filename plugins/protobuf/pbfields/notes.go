package pbfields

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// The usual encoding has the fields in order of number, each in one piece and
// in its declared packing, without zeros that need not be written. A message's
// notes list the runs that depart from it, in their order on the wire. Each is
// three varints:
//
//	before  the index of the field that it precedes, or the number of fields
//	field   1 + the index of its field, or 0 for a literal
//	count   2 × its values + 1 if packed, or the size of the literal, which follows
//
// A field that has a note is written by its notes alone.

// run is a stretch of a message: values of one field, or bytes that no slot can
// stand for, such as an unknown field or a padded varint.
type run struct {
	before  int
	field   *field
	count   int
	packed  bool
	literal []byte
	// zero marks a zero that the usual encoding leaves out.
	zero bool
}

const usual = -1

// appendNotes appends the notes on a message of the given runs. pieces has each field's number of runs.
func (m *message) appendNotes(dst []byte, runs []run, pieces []int) []byte {
	next := 0
	for i := range runs {
		r := &runs[i]
		if f := r.field; f != nil && f.index >= next && pieces[f.index] == 1 && r.packed == f.packed && !r.zero {
			r.before = usual
			next = f.index + 1
		}
	}
	// What trails every field keeps its note when the last of them comes and goes.
	before := len(m.fields)
	for i := len(runs) - 1; i >= 0; i-- {
		if r := &runs[i]; r.before == usual {
			before = r.field.index
		} else {
			r.before = before
		}
	}
	for i := range runs {
		switch r := &runs[i]; {
		case r.before == usual:
		case r.field == nil:
			dst = protowire.AppendBytes(append(protowire.AppendVarint(dst, uint64(r.before)), 0), r.literal)
		default:
			dst = protowire.AppendVarint(dst, uint64(r.before))
			dst = protowire.AppendVarint(dst, uint64(r.field.index+1))
			dst = protowire.AppendVarint(dst, uint64(r.count)<<1|protowire.EncodeBool(r.packed))
		}
	}
	return dst
}

var errNotes = errors.New("a message's notes do not fit its fields")

func (m *message) parseNotes(notes []byte) (runs []run, err error) {
	const maxCount = 1 << 30
	for len(notes) > 0 {
		var numbers [3]uint64
		for i := range numbers {
			var size int
			numbers[i], size = protowire.ConsumeVarint(notes)
			if size < 0 || numbers[i] > maxCount {
				return nil, errNotes
			}
			notes = notes[size:]
		}
		before, index, count := int(numbers[0]), int(numbers[1])-1, int(numbers[2])
		switch {
		case before > len(m.fields) || index >= len(m.fields) || index < 0 && count > len(notes):
			return nil, errNotes
		case index < 0:
			runs = append(runs, run{before: before, literal: notes[:count]})
			notes = notes[count:]
		default:
			runs = append(runs, run{before: before, field: m.fields[index], count: count >> 1, packed: count&1 == 1})
		}
	}
	return runs, nil
}
