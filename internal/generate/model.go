package generate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// record is a type of entity or a struct, as one language has it.
type record struct {
	name   string
	fields []*field
	entity bool
	// index is an entity's number in the schema.
	index int
}

// field is a field of a record.
type field struct {
	schema.Field
	name string
	// path has the words of the record's name and then those of the field's.
	path []string
	// record is that of a Struct.
	record *record
}

// model is a schema with the names of one language.
type model struct {
	entities []*record
	// records has the structs too, each before the record that holds it.
	records []*record
	// types has the names of the records.
	types *scope
	// members returns the scope for the fields of a record.
	members func(*record) *scope
}

func newModel(s *schema.Schema, types *scope, members func(*record) *scope) *model {
	m := &model{types: types, members: members}
	defined := s.Types()
	// Entities choose first, so that an appended field never renames one.
	for i, t := range defined {
		m.entities = append(m.entities, &record{name: types.claim(words(t.Name)), entity: true, index: i})
	}
	for i, t := range defined {
		m.add(m.entities[i], words(t.Name), t.Fields)
	}
	return m
}

func (m *model) add(r *record, path []string, fields []schema.Field) {
	names := m.members(r)
	for _, def := range fields {
		own := words(def.Name)
		f := &field{Field: def, name: names.claim(own), path: shorten(slices.Concat(path, own))}
		if def.Kind == schema.Struct {
			f.record = &record{name: m.types.claim(f.path)}
			m.add(f.record, f.path, def.Fields)
		}
		r.fields = append(r.fields, f)
	}
	m.records = append(m.records, r)
}

// size is what something takes in a body: bytes of lanes, and a number of blobs.
type size struct{ lanes, blobs int }

func (r *record) size() (total size) {
	for _, f := range r.fields {
		own := f.size()
		total.lanes += own.lanes
		total.blobs += own.blobs
		if f.nullable() {
			total.lanes++
		}
	}
	return total
}

// size leaves out the field's status.
func (f *field) size() size {
	if f.collection() {
		return size{blobs: 1}
	}
	return f.itemSize()
}

// itemSize is that of one value, or with Len of one array.
func (f *field) itemSize() size {
	count := max(f.Len, 1)
	switch f.Kind {
	case schema.Struct:
		return f.record.size()
	case schema.String, schema.Bytes:
		return size{blobs: count}
	case schema.Quaternion:
		return size{lanes: count * 4 * width(f.Bits)}
	case schema.Time:
		return size{lanes: count * 16}
	}
	return size{lanes: count * width(f.bits())}
}

// rowLanes returns the bytes of lanes that each item of a list or a map begins with.
func (f *field) rowLanes() int {
	if f.Key == "" {
		return f.itemSize().lanes
	}
	return f.key().itemSize().lanes + f.itemSize().lanes
}

func (f *field) key() *field { return &field{Field: schema.Field{Kind: f.Key, Bits: f.KeyBits}} }

func (f *field) collection() bool { return f.List || f.Key != "" }

func (f *field) restricted() bool { return len(f.Visible) > 0 }

func (f *field) nullable() bool { return f.Optional || f.restricted() }

// statusArguments are those of each runtime's test of whether a nullable field has a value.
func (f *field) statusArguments() string {
	own := f.size()
	return fmt.Sprintf("%t, %t, %d, %d", f.Optional, f.restricted(), own.lanes, own.blobs)
}

// keyArguments tell the runtimes of C# and C how a map's keys are ordered. No bits mean a string.
func (f *field) keyArguments() string {
	return fmt.Sprintf("%d, %d, %t", f.rowLanes(), f.KeyBits, f.Key == schema.Int)
}

// width returns the bytes of a lane.
func width(bits int) int {
	bytes := 1
	for 8*bytes < bits {
		bytes *= 2
	}
	return bytes
}

// bits returns the size of the lane of a kind that has one.
func (f *field) bits() int {
	switch f.Kind {
	case schema.Bool:
		return 1
	case schema.Float32:
		return 32
	case schema.Float64:
		return 64
	case schema.Quantized:
		low, high := f.steps()
		origin := min(max(0, low), high)
		bits := 1
		for low-origin < -1<<(bits-1) || high-origin >= 1<<(bits-1) {
			bits++
		}
		return bits
	}
	return f.Bits
}

// steps returns the ends of a Quantized field's range, in steps.
func (f *field) steps() (low, high int64) {
	return int64(math.Round(f.Min / f.Step)), int64(math.Round(f.Max / f.Step))
}

func (f *field) quantizedArguments() string {
	low, high := f.steps()
	return fmt.Sprintf("%d, %d, %d, %s, %s, %s", f.bits(), low, high, double(f.Step), double(f.Min), double(f.Max))
}

var units = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

func (f *field) nanoseconds() int64 { return units[f.Unit].Nanoseconds() }

// single reports whether a float of 32 bits tells all the field's values apart.
func (f *field) single() bool {
	const precision = 22
	switch f.Kind {
	case schema.Float32:
		return true
	case schema.Quantized:
		low, high := f.steps()
		return max(-low, high) <= 1<<precision && f.Step > 1e-30 && f.Step < 1e30
	case schema.Angle, schema.Quaternion:
		return f.Bits <= precision && (f.Kind == schema.Quaternion || f.Turn > 1e-20)
	}
	return false
}

func (f *field) integer() bool { return f.Kind == schema.Int || f.Kind == schema.Uint }

// blend returns how the field is interpolated. A struct that blends at all is linear.
func (f *field) blend() schema.Interpolation {
	usual := schema.InterpolateNone
	switch f.Kind {
	case schema.Float32, schema.Float64, schema.Quantized:
		usual = schema.InterpolateLinear
	case schema.Angle:
		usual = schema.InterpolateAngle
	case schema.Quaternion:
		usual = schema.InterpolateQuaternion
	case schema.Struct:
		if slices.ContainsFunc(f.record.fields, (*field).blends) {
			usual = schema.InterpolateLinear
		}
	}
	if f.collection() {
		return schema.InterpolateNone
	}
	return cmp.Or(f.Interpolate, usual)
}

func (f *field) blends() bool { return f.blend() != schema.InterpolateNone }

// blendsEach reports whether the field is an array whose values blend one by one.
// Four floats that blend as a quaternion do not.
func (f *field) blendsEach() bool {
	return f.Len > 0 && (f.Kind == schema.Quaternion || f.blend() != schema.InterpolateQuaternion)
}

// note says what the field's type does not. It holds no text of the schema's, which could end a comment.
func (f *field) note(absent, durationUnit string) string {
	var notes []string
	switch f.Kind {
	case schema.Quantized:
		notes = append(notes, fmt.Sprintf("From %v to %v, in steps of %v.", f.Min, f.Max, f.Step))
	case schema.Angle:
		notes = append(notes, fmt.Sprintf("An angle from 0 up to %.6g.", f.Turn))
	case schema.Quaternion:
		notes = append(notes, "A rotation x, y, z, w.")
	case schema.Duration:
		if durationUnit != "" {
			notes = append(notes, "In "+durationUnit+".")
		}
	}
	if f.restricted() {
		notes = append(notes, absent+" if it is hidden from this client.")
	}
	return strings.Join(notes, " ")
}
