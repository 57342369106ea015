package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Row is the entity that was last added to a [Builder]. A mistake in using it
// or its slots becomes the builder's error.
type Row struct {
	builder *Builder
	serial  uint64
}

func (r Row) usable() bool { return r.builder != nil && r.slot().usable() }

// slot returns a slot of no field in the row's body.
func (r Row) slot() Slot { return Slot{builder: r.builder, body: &r.builder.open, serial: r.serial} }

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
	fields := r.builder.open.typ.fields
	if index < 0 || index >= len(fields) {
		r.builder.fail("", fmt.Errorf("it has no field %d", index))
		return Slot{}
	}
	return r.slot().enter(&fields[index])
}

// Slot is the place of one value in a [Row].
type Slot struct {
	builder *Builder
	// body is that of the entity, or of an item of a map or a list of structs.
	// serial is what the body's was when the slot was made.
	body   *openBody
	serial uint64
	field  *field
	// at is an index in an array, or a byte offset in a list.
	at int
}

const wholeList = -1

func (s Slot) usable() bool {
	if s.builder == nil || s.builder.err != nil {
		return false
	}
	if s.serial != s.body.serial {
		s.builder.err = errStale
	}
	return s.builder.err == nil
}

var errStale = fmt.Errorf("%w: a row was used after the next entity was added, or a slot after the next item", ErrValue)

// enter returns the slot of a field in the same body, and marks the field present.
func (s Slot) enter(f *field) Slot {
	if f.Optional {
		s.body.lanes[f.Start] = layout.Present
	} else if f.Restricted {
		s.body.lanes[f.Start] = 0
	}
	s.field, s.at = f, 0
	if f.List {
		s.at = wholeList
	}
	return s
}

func (s Slot) check(err error) {
	switch {
	case err == nil:
	case errors.Is(err, errClamped):
		s.builder.clamped++
	default:
		s.builder.fail(s.field.Name, err)
	}
}

// At returns the slot of value i of an array.
func (s Slot) At(i int) Slot {
	if s.usable() && (s.field.List || i < 0 || i >= s.field.Count) {
		s.check(fmt.Errorf("it is %s, and has no array index %d", s.field.Shape, i))
	}
	s.at = i
	return s
}

// Field returns the slot of the field of a Struct with that index in [Field.Fields].
func (s Slot) Field(index int) Slot {
	if !s.settable() {
		return Slot{}
	}
	if index < 0 || index >= len(s.field.members) {
		s.check(fmt.Errorf("it is %s, and has no field %d", s.field.Shape, index))
		return Slot{}
	}
	return s.enter(&s.field.members[index])
}

// Append adds a default value to a list, and returns its slot, which is valid
// until the list grows again. A list of arrays takes their values in a row.
func (s Slot) Append() Slot {
	switch {
	case !s.usable():
		return Slot{}
	case !s.field.def.List:
		s.check(fmt.Errorf("it is %s, not a list", s.field.Shape))
		return Slot{}
	case s.field.row != nil:
		return s.nextRow().enter(s.field.row.value())
	}
	list := &s.body.blobs[s.field.Blob]
	s.at = len(*list)
	*list = append(*list, noValue[:max(s.field.ValueSize, 1)]...)
	return s
}

// Put adds an entry to a map, and returns its slots, which are valid until the
// map grows again. Entries may come in any order, but each key only once.
func (s Slot) Put() (key, value Slot) {
	if !s.usable() {
		return Slot{}, Slot{}
	}
	if !s.field.Keyed {
		s.check(fmt.Errorf("it is %s, not a map", s.field.Shape))
		return Slot{}, Slot{}
	}
	row := s.nextRow()
	return row.enter(s.field.row.key()), row.enter(s.field.row.value())
}

// nextRow completes the field's last row, and returns a slot of no field in a new one.
func (s Slot) nextRow() Slot {
	if f, err := s.body.closeRow(s.field); err != nil {
		s.builder.fail(f.Name, err)
	}
	row := s.body.openRow(s.field)
	return Slot{builder: s.builder, body: row, serial: row.serial}
}

// noValue is as long as the largest value.
var noValue [16]byte

func (s Slot) settable() bool {
	switch {
	case !s.usable():
		return false
	case s.field.Keyed:
		s.check(errors.New("it is a map; use Put"))
	case s.at == wholeList:
		s.check(errors.New("it is a list; use Append"))
	}
	return s.builder.err == nil
}

// takes reports whether the slot may be set, and is of one of two kinds.
func (s Slot) takes(given string, kind, other Kind) bool {
	if s.settable() && s.field.def.Kind != kind && s.field.def.Kind != other {
		s.check(s.field.wrongKind(given))
	}
	return s.usable()
}

// number returns the bytes that begin with the slot's lanes.
func (s Slot) number() []byte {
	if s.field.List {
		return s.body.blobs[s.field.Blob][s.at:]
	}
	return s.body.lanes[s.field.Values+s.at*s.field.ValueSize:]
}

// SetBool sets a Bool.
func (s Slot) SetBool(v bool) {
	switch {
	case !s.takes("a bool", Bool, Bool):
	case v:
		s.number()[0] = 1
	default:
		s.number()[0] = 0
	}
}

// SetInt sets an Int or a Uint.
func (s Slot) SetInt(v int64) {
	if s.takes("an integer", Int, Uint) {
		s.check(s.field.storeInt(s.number(), v))
	}
}

// SetUint sets a Uint or an Int.
func (s Slot) SetUint(v uint64) {
	if s.takes("an integer", Int, Uint) {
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

// SetTime sets a Time.
func (s Slot) SetTime(v time.Time) {
	if s.takes("a time", Time, Time) {
		s.field.storeTime(s.number(), v)
	}
}

// SetDuration sets a Duration, or an Int to the nanoseconds of v.
func (s Slot) SetDuration(v time.Duration) {
	if s.takes("a duration", Duration, Int) {
		s.check(s.field.storeInt(s.number(), int64(v/max(s.field.unit, 1))))
	}
}

// SetString sets a String or Bytes.
func (s Slot) SetString(v string) { setText(s, v) }

// SetBytes sets Bytes or a String to a copy of v.
func (s Slot) SetBytes(v []byte) { setText(s, v) }

func setText[T string | []byte](s Slot, v T) {
	if !s.takes("a string or bytes", String, Bytes) {
		return
	}
	f, blobs := s.field, s.body.blobs
	switch {
	case !f.List:
		blobs[f.Blob+s.at] = append(blobs[f.Blob+s.at][:0], v...)
	case layout.SkipBlobs(blobs[f.Blob], s.at, 1) != len(blobs[f.Blob]):
		s.check(errors.New("a slot was used after the list grew"))
	default:
		blobs[f.Blob] = append(binary.AppendUvarint(blobs[f.Blob][:s.at], uint64(len(v))), v...)
	}
}
