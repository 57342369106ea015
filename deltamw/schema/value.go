package schema

import (
	"iter"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Value is what a field holds: one value, or the values of an array or a list.
// Each getter reads the first, and returns zero if there is none or it is of
// another kind. A null or hidden field reads as its kind's default.
type Value struct {
	field  *field
	data   []byte
	status byte
}

// Null reports whether the field is optional and has no visible value.
func (v Value) Null() bool { return v.field == nil || v.field.Optional && v.status != layout.Present }

// Hidden reports whether the sender's view withheld the field.
func (v Value) Hidden() bool { return v.status == layout.Hidden }

// Equal reports whether two values of one field are the same, bit for bit.
func (v Value) Equal(other Value) bool {
	return v.status == other.status && string(v.data) == string(other.data)
}

// Len returns the number of values. A list of arrays has theirs in a row.
func (v Value) Len() int {
	if v.field == nil {
		return 0
	}
	return v.field.Len(v.data)
}

// At returns value i, or a null value if there is none. To visit many strings,
// All is faster.
func (v Value) At(i int) Value {
	if i < 0 || i >= v.Len() {
		return Value{}
	}
	if size := v.field.ValueSize; size > 0 {
		v.data = v.data[i*size:]
	} else {
		v.data = v.data[layout.SkipBlobs(v.data, 0, i):]
	}
	return v.take()
}

// All yields each value.
func (v Value) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := v; len(rest.data) > 0 && yield(rest.take()); {
			continue
		}
	}
}

// take removes the first value and returns it.
func (v *Value) take() Value {
	first, size := *v, v.field.ValueSize
	if size == 0 {
		size = layout.SkipBlobs(v.data, 0, 1)
	}
	first.data, v.data = v.data[:size], v.data[size:]
	return first
}

func (v Value) is(kind Kind) bool { return len(v.data) > 0 && v.field.def.Kind == kind }

// Bool returns a Bool.
func (v Value) Bool() bool { return v.is(Bool) && v.data[0] != 0 }

// Int returns an Int, or a Uint converted as by Go.
func (v Value) Int() int64 { return int64(v.Uint()) }

// Uint returns a Uint, or an Int converted as by Go.
func (v Value) Uint() uint64 {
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
	if len(v.data) == 0 || v.field.ValueSize == 0 {
		return 0
	}
	return v.field.loadFloat(v.data)
}

// Float32 is Float64, but keeps every bit of a NaN in a Float32.
func (v Value) Float32() float32 {
	if v.is(Float32) {
		return math.Float32frombits(uint32(v.field.Value[0].Load(v.data)))
	}
	return float32(v.Float64())
}

// Quaternion returns the x, y, z and w of a Quaternion.
func (v Value) Quaternion() [4]float64 {
	if !v.is(Quaternion) {
		return [4]float64{}
	}
	return v.field.loadQuaternion(v.data)
}

// Bytes returns Bytes or a String. It is part of the snapshot: do not change it.
func (v Value) Bytes() []byte {
	if len(v.data) == 0 || v.field.ValueSize > 0 {
		return nil
	}
	blob, _ := layout.Blob(v.data, 0)
	return blob
}

// Text returns a copy of a String or Bytes.
func (v Value) Text() string { return string(v.Bytes()) }
