package schema

import (
	"iter"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Snapshot is a checked state. It, its entities and their values refer to the
// bytes that were read, and are valid while those stay as they are. The zero
// Snapshot is empty.
type Snapshot struct {
	schema *Schema
	state  []byte
}

// Read checks that state, which may be any bytes, is a snapshot of s.
func (s *Schema) Read(state []byte) (Snapshot, error) {
	if err := layout.Of(s).Check(state); err != nil {
		return Snapshot{}, err
	}
	return Snapshot{s, state}, nil
}

var noTypes = layout.NewSchema(nil)

func (s Snapshot) open(c *layout.Cursor) {
	if s.schema == nil {
		c.Open(noTypes, nil)
		return
	}
	c.Open(layout.Of(s.schema), s.state)
}

func (s Snapshot) entity(c *layout.Cursor) Entity {
	return Entity{
		Type: c.Type, ID: c.ID, Generation: c.Generation,
		keySize: int32(c.BodyStart - c.Start), typ: &s.schema.types[c.Type], record: c.Record(),
	}
}

// All yields the entities by type, and then by id.
func (s Snapshot) All() iter.Seq[Entity] {
	return func(yield func(Entity) bool) {
		var c layout.Cursor
		for s.open(&c); !c.Done() && yield(s.entity(&c)); {
			c.Next()
		}
	}
}

// Find returns the entity with that type and id. It walks the snapshot.
func (s Snapshot) Find(typeIndex int, id uint64) (Entity, bool) {
	for e := range s.All() {
		if e.Type == typeIndex && e.ID == id {
			return e, true
		}
	}
	return Entity{}, false
}

// Entity is one entity of a [Snapshot] or a [World].
type Entity struct {
	// Type is the index of the entity's type in the schema.
	Type       int
	ID         uint64
	Generation uint32

	keySize int32
	typ     *entityType
	record  []byte
}

func (e Entity) body() []byte { return e.record[e.keySize:] }

// AppendTo appends the entity's part of the snapshot to dst. A snapshot is
// nothing but those parts, by type and then by id, so one can be put together
// from the entities of several.
func (e Entity) AppendTo(dst []byte) []byte { return append(dst, e.record...) }

// Field returns the value of the field with that index, or a null value if
// there is no such field.
func (e Entity) Field(index int) Value {
	if e.typ == nil || index < 0 || index >= len(e.typ.fields) {
		return Value{}
	}
	f, body := &e.typ.fields[index], e.body()
	v := Value{field: f, data: body[f.Values:f.End]}
	if f.HasStatus() {
		v.status = body[f.Start]
	}
	if f.BlobEnd > f.Blob {
		start := layout.SkipBlobs(body, e.typ.layout.Fixed, f.Blob)
		if f.List {
			v.data, _ = layout.Blob(body, start)
		} else {
			v.data = body[start:layout.SkipBlobs(body, start, f.Count)]
		}
	}
	return v
}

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
