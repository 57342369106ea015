// Package layout says where each value lies in a canonical snapshot, and walks
// one. Package schema and the field codecs share it. The format is in
// docs/codecs/canonical.md.
//
// Every kind of field comes down to lanes, which are numbers at fixed offsets,
// and blobs, which are runs of bytes with a length. The codecs know only those.
package layout

import "encoding/binary"

// MaxParts bounds the lanes and blobs of one type.
const MaxParts = 4096

// Class says what a lane's bits mean.
type Class uint8

// The classes of lanes.
const (
	Unsigned Class = iota
	Signed
	Float
)

// Bits of the status lane that leads an optional or restricted field.
const (
	Present = 1
	Hidden  = 2
)

// Lane is a number of Bits bits, stored little-endian in Width bytes whose
// other bits are zero.
type Lane struct {
	Offset int
	Width  uint8
	Bits   uint8
	Class  Class
	// Min and Max bound a Signed lane more tightly than Bits, unless both are zero.
	Min, Max int64
}

// NewLane returns a lane of the narrowest width that holds bits.
func NewLane(class Class, bits int) Lane {
	width := 1
	for 8*width < bits {
		width *= 2
	}
	return Lane{Width: uint8(width), Bits: uint8(bits), Class: class}
}

// Mask has the lane's bits set.
func (l *Lane) Mask() uint64 { return ^uint64(0) >> ((64 - l.Bits) & 63) }

// Extend reads the lane's bits of v as a signed number.
func (l *Lane) Extend(v uint64) int64 {
	shift := (64 - l.Bits) & 63
	return int64(v<<shift) >> shift
}

// Load returns the lane's value in b.
func (l *Lane) Load(b []byte) uint64 {
	switch l.Width {
	case 4:
		return uint64(binary.LittleEndian.Uint32(b[l.Offset:]))
	case 8:
		return binary.LittleEndian.Uint64(b[l.Offset:])
	case 2:
		return uint64(binary.LittleEndian.Uint16(b[l.Offset:]))
	}
	return uint64(b[l.Offset])
}

// Store sets the lane's value in b.
func (l *Lane) Store(b []byte, v uint64) {
	switch l.Width {
	case 4:
		binary.LittleEndian.PutUint32(b[l.Offset:], uint32(v))
	case 8:
		binary.LittleEndian.PutUint64(b[l.Offset:], v)
	case 2:
		binary.LittleEndian.PutUint16(b[l.Offset:], uint16(v))
	default:
		b[l.Offset] = byte(v)
	}
}

// Holds reports whether v is a value that the lane may store.
func (l *Lane) Holds(v uint64) bool {
	if v > l.Mask() {
		return false
	}
	n := l.Extend(v)
	return l.Min == l.Max || l.Min <= n && n <= l.Max
}

func (l *Lane) holdsAnything() bool { return l.Bits == 8*l.Width && l.Min == l.Max }

// Field is one named part of a type. NewType fills in the lower half.
type Field struct {
	Name string
	// Shape describes the field in errors. Print stands for its name and shape
	// in the handshake; the first byte is its kind.
	Shape string
	Print [4]byte
	// Value lists the lanes of one value, all of one width. Strings and bytes have none.
	Value []Lane
	// Count is the number of values in the field, or in each item of a List.
	Count int
	// A List is one blob, whatever its values are.
	List, Optional, Restricted bool

	// Start, Values and End are the offsets of the status lane, the first value
	// and the next field.
	Start, Values, End int
	ValueSize          int
	// Blob and BlobEnd are the indexes of the field's blobs among the type's.
	Blob, BlobEnd int
}

// HasStatus reports whether the field begins with a status lane.
func (f *Field) HasStatus() bool { return f.Values > f.Start }

// BlobShape says how a codec may read a blob as numbers of one lane.
type BlobShape struct {
	Lane
	// Stride is the size of one item of a list of numbers, in bytes.
	Stride int
	// Text is set for strings, bytes and lists of them.
	Text bool
}

var textShape = BlobShape{Lane: NewLane(Unsigned, 8), Text: true}

// Type is the layout of one type of entity. A body is Fixed bytes of lanes,
// then each blob.
type Type struct {
	Name   string
	Print  [4]byte
	Fields []Field
	Lanes  []Lane
	Fixed  int
	Blobs  []BlobShape
	// Default is the body in which every field has its default.
	Default []byte

	constrained []*Field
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
	f.Start, f.Blob, f.ValueSize = t.Fixed, len(t.Blobs), 0
	if f.Optional || f.Restricted {
		t.addLane(NewLane(Unsigned, 2))
	}
	f.Values = t.Fixed
	constrained := f.HasStatus() || f.List
	for i := range f.Value {
		f.ValueSize += int(f.Value[i].Width)
		constrained = constrained || !f.Value[i].holdsAnything()
	}
	switch {
	case f.List && len(f.Value) > 0:
		widest := f.Value[len(f.Value)-1]
		t.Blobs = append(t.Blobs, BlobShape{Lane: NewLane(Unsigned, int(widest.Bits)), Stride: f.Count * f.ValueSize})
	case f.List:
		t.Blobs = append(t.Blobs, textShape)
	default:
		for range f.Count {
			for _, lane := range f.Value {
				t.addLane(lane)
			}
			if len(f.Value) == 0 {
				t.Blobs = append(t.Blobs, textShape)
			}
		}
	}
	f.End, f.BlobEnd = t.Fixed, len(t.Blobs)
	if constrained {
		t.constrained = append(t.constrained, f)
	}
}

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
