package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Row is the entity that was last added to a [Builder]. A mistake in using it
// or its slots becomes the builder's error.
type Row struct {
	builder *Builder
	serial  uint64
}

func (r Row) usable() bool {
	b := r.builder
	if b == nil || b.err != nil {
		return false
	}
	if r.serial != b.serial {
		b.err = fmt.Errorf("%w: a row was used after the next entity was added", ErrValue)
	}
	return b.err == nil
}

// SetOwner names the [Viewer.Client] that sees the entity's [Owner] fields.
// Zero means nobody. The owner is not part of any snapshot.
func (r Row) SetOwner(client uint64) {
	if r.usable() {
		r.builder.entries[len(r.builder.entries)-1].owner = client
	}
}

// Field returns the slot of the field with that index. An optional field is
// null until Field is called for it.
func (r Row) Field(index int) Slot {
	if !r.usable() {
		return Slot{}
	}
	b := r.builder
	if index < 0 || index >= len(b.open.fields) {
		b.fail("", fmt.Errorf("it has no field %d", index))
		return Slot{}
	}
	f := &b.open.fields[index]
	if f.Optional {
		b.lanes[f.Start] = layout.Present
	} else if f.Restricted {
		b.lanes[f.Start] = 0
	}
	if f.List {
		return Slot{r, f, wholeList}
	}
	return Slot{r, f, 0}
}

// Slot is the place of one value in a [Row].
type Slot struct {
	row   Row
	field *field
	// at is an index in an array, or a byte offset in a list.
	at int
}

const wholeList = -1

func (s Slot) check(err error) {
	if err != nil {
		s.row.builder.fail(s.field.Name, err)
	}
}

// At returns the slot of value i of an array.
func (s Slot) At(i int) Slot {
	if s.row.usable() && (s.field.List || i < 0 || i >= s.field.Count) {
		s.check(fmt.Errorf("it is %s, and has no array index %d", s.field.Shape, i))
	}
	s.at = i
	return s
}

// Append adds a default value to a list, and returns its slot, which is valid
// until the list grows again. A list of arrays takes their values in a row.
func (s Slot) Append() Slot {
	if s.row.usable() && !s.field.List {
		s.check(fmt.Errorf("it is %s, not a list", s.field.Shape))
	}
	if s.row.usable() {
		list := &s.row.builder.blobs[s.field.Blob]
		s.at = len(*list)
		*list = append(*list, noValue[:max(s.field.ValueSize, 1)]...)
	}
	return s
}

// noValue is as long as the largest value.
var noValue [16]byte

func (s Slot) settable() bool {
	if s.row.usable() && s.at == wholeList {
		s.check(errors.New("it is a list; use Append"))
	}
	return s.row.usable()
}

// number returns the bytes that begin with the slot's lanes.
func (s Slot) number() []byte {
	if s.field.List {
		return s.row.builder.blobs[s.field.Blob][s.at:]
	}
	return s.row.builder.lanes[s.field.Values+s.at*s.field.ValueSize:]
}

// SetBool sets a Bool.
func (s Slot) SetBool(v bool) {
	switch {
	case !s.settable():
	case s.field.def.Kind != Bool:
		s.check(s.field.wrongKind("a bool"))
	case v:
		s.number()[0] = 1
	default:
		s.number()[0] = 0
	}
}

// SetInt sets an Int or a Uint.
func (s Slot) SetInt(v int64) {
	if s.settable() {
		s.check(s.field.storeInt(s.number(), v))
	}
}

// SetUint sets a Uint or an Int.
func (s Slot) SetUint(v uint64) {
	if s.settable() {
		s.check(s.field.storeUint(s.number(), v))
	}
}

// SetFloat64 sets a Float64, Float32, Quantized or Angle.
func (s Slot) SetFloat64(v float64) {
	if s.settable() {
		s.check(s.field.storeFloat(s.number(), v))
	}
}

// SetFloat32 is SetFloat64, but keeps every bit of a NaN in a Float32.
func (s Slot) SetFloat32(v float32) {
	if s.settable() && s.field.def.Kind == Float32 {
		binary.LittleEndian.PutUint32(s.number(), math.Float32bits(v))
		return
	}
	s.SetFloat64(float64(v))
}

// SetQuaternion sets a Quaternion to x, y, z, w. All zeros mean no rotation.
func (s Slot) SetQuaternion(q [4]float64) {
	if s.settable() {
		s.check(s.field.storeQuaternion(s.number(), q))
	}
}

// SetString sets a String or Bytes.
func (s Slot) SetString(v string) { setText(s, v) }

// SetBytes sets Bytes or a String to a copy of v.
func (s Slot) SetBytes(v []byte) { setText(s, v) }

func setText[T string | []byte](s Slot, v T) {
	if !s.settable() {
		return
	}
	f, blobs := s.field, s.row.builder.blobs
	switch {
	case f.ValueSize > 0:
		s.check(f.wrongKind("a string or bytes"))
	case !f.List:
		blobs[f.Blob+s.at] = append(blobs[f.Blob+s.at][:0], v...)
	case layout.SkipBlobs(blobs[f.Blob], s.at, 1) != len(blobs[f.Blob]):
		s.check(errors.New("a slot was used after the list grew"))
	default:
		blobs[f.Blob] = append(binary.AppendUvarint(blobs[f.Blob][:s.at], uint64(len(v))), v...)
	}
}
