// Package layout says where each value lies in a canonical snapshot, and walks
// one. Package schema and the field codecs share it. The format is in
// docs/codecs/canonical.md.
//
// Every kind of field comes down to lanes, which are numbers at fixed offsets,
// and blobs, which are runs of bytes with a length. The blob of a list of
// structs or of a map holds rows, which are lanes and blobs in their turn.
// The codecs know only those.
package layout

import "slices"

const (
	// MaxParts bounds the lanes and blobs of one type, with those of its rows.
	MaxParts = 4096
	// MaxDepth bounds how many structs may lie one within another.
	MaxDepth = 8
)

// Values of the status lane that leads an optional or restricted field.
const (
	Present = 1
	Hidden  = 2
)

// Field is one named part of a type. NewType fills in the lower half.
type Field struct {
	Name string
	// Shape describes the field in errors. Print stands for its name and shape
	// in the handshake; the first byte is its kind.
	Shape string
	Print [4]byte
	// Value lists the lanes of one value, all of one width. Only numbers have any.
	Value []Lane
	// Count is the number of values in the field, or in each item of a List.
	// A struct has none of its own.
	Count int
	// A List is one blob, whatever its values are.
	List, Optional, Restricted bool
	// Members are the fields of a struct, which lie among those of the type.
	Members []Field
	// Row is the layout of each item of a list of structs or of a map.
	Row *Type
	// Keyed is set for a map, whose rows ascend by their first field.
	Keyed bool

	// Start, Values and End are the offsets of the status lane, the first value
	// and the next field.
	Start, Values, End int
	ValueSize          int
	// Blob and BlobEnd are the indexes of the field's blobs among the type's.
	Blob, BlobEnd int
}

// HasStatus reports whether the field begins with a status lane.
func (f *Field) HasStatus() bool { return f.Values > f.Start }

// BlobShape says how a codec may read a blob: as numbers of one lane, or as rows.
type BlobShape struct {
	Lane
	// Stride is the size in bytes of one item of a list of numbers, or 1 for Text.
	Stride int
	// Text is set for all but lists of numbers.
	Text bool
	// Row is the layout of an item of a list of strings, a list of structs or a map.
	Row *Type
	// Nested is set for a list of structs and for a map, and Keyed for a map.
	Nested, Keyed bool
}

var textShape = BlobShape{Lane: NewLane(Unsigned, 8), Stride: 1, Text: true}

// Type is the layout of one type of entity, or of a row. A body is Fixed bytes
// of lanes, then each blob.
type Type struct {
	Name   string
	Print  [4]byte
	Fields []Field
	Lanes  []Lane
	Fixed  int
	Blobs  []BlobShape
	// Default is the body in which every field has its default.
	Default []byte

	// constrained has the fields and members that not all bytes are valid for, in order.
	constrained []*Field
	// secrets has every restricted field, however deep it lies.
	secrets []secret
	// laneAt gives the lane of each fixed byte.
	laneAt []uint16
	// words is set if every lane is four bytes wide.
	words bool
}

// NewType lays out fields, and keeps them.
func NewType(name string, fingerprint [4]byte, fields []Field) *Type {
	t := &Type{Name: name, Print: fingerprint, Fields: fields, words: true}
	for i := range fields {
		t.place(&fields[i])
	}
	t.Default = make([]byte, t.Fixed+len(t.Blobs))
	return t
}

func (t *Type) place(f *Field) {
	f.Start = t.Fixed
	f.Blob = len(t.Blobs)
	if f.Optional || f.Restricted {
		t.addLane(NewLane(Unsigned, 2))
	}
	f.Values = t.Fixed
	f.ValueSize = 0
	constrained := f.HasStatus() || f.List
	for i := range f.Value {
		f.ValueSize += int(f.Value[i].Width)
		constrained = constrained || !f.Value[i].holdsAnything()
	}
	if constrained {
		t.constrained = append(t.constrained, f)
	}
	t.noteSecrets(f)
	if f.List {
		t.Blobs = append(t.Blobs, f.listShape())
	} else {
		t.placeValues(f)
	}
	f.End = t.Fixed
	f.BlobEnd = len(t.Blobs)
}

func (t *Type) placeValues(f *Field) {
	for range f.Count {
		for _, lane := range f.Value {
			t.addLane(lane)
		}
		if len(f.Value) == 0 {
			t.Blobs = append(t.Blobs, textShape)
		}
	}
	// Agree lays out the fields of a type that other goroutines are using.
	f.Members = slices.Clone(f.Members)
	for i := range f.Members {
		t.place(&f.Members[i])
	}
}

func (f *Field) listShape() BlobShape {
	if len(f.Value) > 0 {
		widest := f.Value[len(f.Value)-1]
		return BlobShape{Lane: NewLane(Unsigned, int(widest.Bits)), Stride: f.Count * f.ValueSize}
	}
	shape := textShape
	if f.Row == nil {
		shape.Row = oneString
		return shape
	}
	shape.Row = f.Row
	shape.Nested, shape.Keyed = true, f.Keyed
	return shape
}

// oneString is the row of a list of strings or bytes.
var oneString = &Type{Name: "a string", Blobs: []BlobShape{textShape}, Default: []byte{0}}

func (t *Type) addLane(lane Lane) {
	lane.Offset = t.Fixed
	for range lane.Width {
		t.laneAt = append(t.laneAt, uint16(len(t.Lanes)))
	}
	t.words = t.words && lane.Width == 4
	t.Lanes = append(t.Lanes, lane)
	t.Fixed += int(lane.Width)
}

// Schema is the layout of every type. It does not change once made.
type Schema struct {
	Types []*Type
	// Fingerprint is what the handshake carries.
	Fingerprint []byte
}

// NewSchema returns the schema of types, and keeps them.
func NewSchema(types []*Type) *Schema {
	return &Schema{Types: types, Fingerprint: fingerprint(types)}
}

// Carrier lets a public type hold a Schema that only this module can reach,
// through Of. The public type embeds it under an unexported name.
type Carrier struct{ schema *Schema }

// Carry returns a Carrier of s.
func Carry(s *Schema) Carrier { return Carrier{s} }

func (c *Carrier) carried() *Schema { return c.schema }

// Of returns the Schema in a value that embeds a Carrier.
func Of(c interface{ carried() *Schema }) *Schema { return c.carried() }
