package schema

import (
	"bytes"
	"iter"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Value is what a field holds: one value, or the values of an array, a list or
// a map. Each getter reads the first, and returns zero if there is none or it
// is of another kind. A null or hidden field reads as its kind's default.
type Value struct {
	field *field
	// data has the values in a row, or for a struct the whole body in which it lies.
	data   []byte
	status byte
}

// valueIn returns what the field holds in a body of its record.
func (f *field) valueIn(body []byte) Value {
	v := Value{field: f}
	if f.HasStatus() {
		v.status = body[f.Start]
	}
	switch {
	case f.isStruct():
		v.data = body
	case f.List:
		v.data, _ = layout.Blob(f.blobsIn(body), 0)
	case f.BlobEnd > f.Blob:
		v.data = f.blobsIn(body)
	default:
		v.data = body[f.Values:f.End]
	}
	return v
}

func (f *field) blobsIn(body []byte) []byte {
	start := layout.SkipBlobs(body, f.record.Fixed, f.Blob)
	return body[start:layout.SkipBlobs(body, start, f.BlobEnd-f.Blob)]
}

// Null reports whether the field is optional and has no visible value.
func (v Value) Null() bool { return v.field == nil || v.field.Optional && v.status != layout.Present }

// Hidden reports whether the sender's view withheld the field.
func (v Value) Hidden() bool { return v.status == layout.Hidden }

// Equal reports whether two values of one field are the same, bit for bit.
func (v Value) Equal(other Value) bool {
	if v.status != other.status {
		return false
	}
	if !v.isStruct() || !other.isStruct() {
		return bytes.Equal(v.data, other.data)
	}
	return bytes.Equal(v.data[v.field.Values:v.field.End], other.data[other.field.Values:other.field.End]) &&
		bytes.Equal(v.field.blobsIn(v.data), other.field.blobsIn(other.data))
}

func (v Value) isStruct() bool { return v.field != nil && v.field.isStruct() }

// Len returns the number of values. A list of arrays has theirs in a row, but a
// map has one value for each key, which may be an array.
func (v Value) Len() int {
	switch {
	case v.field == nil:
		return 0
	case v.field.isStruct():
		return 1
	}
	return v.field.Len(v.data)
}

// At returns value i, or a null value if there is none. To visit many strings
// or structs, All is faster.
func (v Value) At(i int) Value {
	if i < 0 || i >= v.Len() {
		return Value{}
	}
	if size := v.field.ValueSize; size > 0 {
		v.data = v.data[i*size:]
		return v.take()
	}
	for range i {
		v.take()
	}
	return v.take()
}

// All yields each value.
func (v Value) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := v; len(rest.data) > 0; {
			if !yield(rest.take()) {
				return
			}
		}
	}
}

// Entries yields the keys and values of a map, by ascending key.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if v.field == nil || !v.field.Keyed {
			return
		}
		t := v.field.row
		for rest := v; len(rest.data) > 0; {
			row := rest.takeBytes()
			if !yield(t.key().valueIn(row), t.value().valueIn(row)) {
				return
			}
		}
	}
}

// Field returns the field of a Struct with that index in [Field.Fields], or a
// null value if there is none.
func (v Value) Field(index int) Value {
	v = v.first()
	if !v.isStruct() || index < 0 || index >= len(v.field.members) {
		return Value{}
	}
	member := v.field.members[index].valueIn(v.data)
	if v.Hidden() {
		member.status = layout.Hidden
	}
	return member
}

// take removes the first value and returns it.
func (v *Value) take() Value {
	data := v.takeBytes()
	if t := v.field.row; t != nil {
		return t.value().valueIn(data)
	}
	return Value{v.field, data, v.status}
}

// takeBytes removes the first value or row, and returns its bytes.
func (v *Value) takeBytes() []byte {
	size := v.field.ValueSize
	switch {
	case size > 0:
	case v.field.isStruct():
		size = len(v.data)
	default:
		size = v.field.ItemSize(v.data)
	}
	first := v.data[:size]
	v.data = v.data[size:]
	return first
}

// first returns the value in the first row, or v itself if it has no rows.
func (v Value) first() Value {
	if len(v.data) == 0 || v.field.row == nil {
		return v
	}
	return v.take()
}

func (v Value) is(kind Kind) bool { return len(v.data) > 0 && v.field.def.Kind == kind }

// Bool returns a Bool.
func (v Value) Bool() bool { return v.is(Bool) && v.first().data[0] != 0 }

// Int returns an Int, or a Uint converted as by Go.
func (v Value) Int() int64 { return int64(v.Uint()) }

// Uint returns a Uint, or an Int converted as by Go.
func (v Value) Uint() uint64 {
	v = v.first()
	switch {
	case v.is(Int):
		lane := &v.field.Value[0]
		return uint64(lane.Extend(lane.Load(v.data)))
	case v.is(Uint):
		return v.field.Value[0].Load(v.data)
	}
	return 0
}

// Float64 returns a Float64, Float32, Quantized or Angle.
func (v Value) Float64() float64 {
	v = v.first()
	if len(v.data) == 0 || v.field.ValueSize == 0 {
		return 0
	}
	return v.field.loadFloat(v.data)
}

// Float32 is Float64, but keeps every bit of a NaN in a Float32.
func (v Value) Float32() float32 {
	v = v.first()
	if v.is(Float32) {
		return math.Float32frombits(uint32(v.field.Value[0].Load(v.data)))
	}
	return float32(v.Float64())
}

// Quaternion returns the x, y, z and w of a Quaternion.
func (v Value) Quaternion() [4]float64 {
	v = v.first()
	if !v.is(Quaternion) {
		return [4]float64{}
	}
	return v.field.loadQuaternion(v.data)
}

// Time returns a Time, in UTC.
func (v Value) Time() time.Time {
	if !v.is(Time) {
		return time.Time{}
	}
	v = v.first()
	return v.field.loadTime(v.data)
}

// Duration returns a Duration, or an Int as nanoseconds.
func (v Value) Duration() time.Duration {
	if !v.is(Duration) {
		return time.Duration(v.Int())
	}
	v = v.first()
	lane := &v.field.Value[0]
	return time.Duration(lane.Extend(lane.Load(v.data))) * v.field.unit
}

// Bytes returns Bytes or a String. It is part of the snapshot: do not change it.
func (v Value) Bytes() []byte {
	v = v.first()
	if !v.is(String) && !v.is(Bytes) {
		return nil
	}
	blob, _ := layout.Blob(v.data, 0)
	return blob
}

// Text returns a copy of a String or Bytes.
func (v Value) Text() string { return string(v.Bytes()) }
