package schema

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Kind is the kind of value that a field holds.
type Kind string

// The kinds of values.
const (
	Bool Kind = "bool"
	// Int and Uint have 1 to 64 Bits, by default 32.
	Int  Kind = "int"
	Uint Kind = "uint"
	// Float32 and Float64 arrive bit for bit.
	Float32 Kind = "float32"
	Float64 Kind = "float64"
	// Quantized is a number from Min to Max, rounded to a multiple of Step.
	Quantized Kind = "quantized"
	// Angle divides a Turn into 2^Bits steps, by default 2^16. It takes any
	// finite number, and gives one from 0 up to Turn.
	Angle Kind = "angle"
	// Quaternion is a rotation x, y, z, w. It is normalized, and its three
	// smallest components get Bits each, by default 12. It may come back
	// negated, which is the same rotation.
	Quaternion Kind = "quaternion"
	String     Kind = "string"
	Bytes      Kind = "bytes"
)

// Owner stands in [Field.Visible] for the client that owns the entity.
const Owner = "owner"

// Field defines one field. Its default is zero, false, empty or null; for a
// Quantized field the value nearest to zero, for a Quaternion no rotation.
type Field struct {
	Name string `toml:"name"`
	Kind Kind   `toml:"kind"`
	// Bits is the size of an Int, Uint, Angle or Quaternion.
	Bits int `toml:"bits"`
	// Min, Max and Step define a Quantized field.
	Min  float64 `toml:"min"`
	Max  float64 `toml:"max"`
	Step float64 `toml:"step"`
	// Turn is a full circle in the unit of an Angle, by default 2π.
	Turn float64 `toml:"turn"`
	// Len makes the field an array of that many values.
	Len int `toml:"len"`
	// List lets the field hold any number of values, or with Len, of arrays.
	List bool `toml:"list"`
	// Optional lets the field as a whole be null.
	Optional bool `toml:"optional"`
	// Visible restricts the field to the named groups, one of which may be
	// [Owner]. If it is empty, everyone who sees the entity sees the field.
	Visible []string `toml:"visible"`
}

// field is a checked definition with its place in the record.
type field struct {
	*layout.Field
	def      Field
	audience Groups
	// origin is the multiple of Step that a Quantized field stores as zero.
	origin int64
}

// Past 2^48 steps from zero, float64 could not tell neighbours apart reliably.
const maxSteps = 1 << 48

func newField(def Field) (field, error) {
	def.Visible = append([]string(nil), def.Visible...)
	f := field{def: def}
	lanes, err := f.lanes()
	switch {
	case err != nil:
		return f, err
	case def.Len < 0 || def.Len > maxTypeParts:
		return f, fmt.Errorf("len is %d, and must be 1 to %d", def.Len, maxTypeParts)
	case def.Kind != Quantized && (def.Min != 0 || def.Max != 0 || def.Step != 0):
		return f, fmt.Errorf("min, max and step are for quantized fields, and this is %s", def.Kind)
	case def.Kind != Angle && def.Turn != 0:
		return f, fmt.Errorf("turn is for angles, and this is %s", def.Kind)
	case def.Bits != 0 && !slices.Contains([]Kind{Int, Uint, Angle, Quaternion}, def.Kind):
		return f, fmt.Errorf("%s takes no bits", def.Kind)
	}
	f.Field = &layout.Field{
		Name: def.Name, Shape: f.def.shape(), Print: f.def.fingerprint(), Value: lanes,
		Count: max(def.Len, 1), List: def.List, Optional: def.Optional, Restricted: len(def.Visible) > 0,
	}
	return f, nil
}

// lanes returns the lanes of one value, and fills in the definition's defaults.
func (f *field) lanes() ([]layout.Lane, error) {
	sized := func(class layout.Class, usual, least, most int) ([]layout.Lane, error) {
		if f.def.Bits = cmp.Or(f.def.Bits, usual); f.def.Bits < least || f.def.Bits > most {
			return nil, fmt.Errorf("bits is %d, and must be %d to %d", f.def.Bits, least, most)
		}
		return []layout.Lane{layout.NewLane(class, f.def.Bits)}, nil
	}
	switch f.def.Kind {
	case Bool:
		return []layout.Lane{layout.NewLane(layout.Unsigned, 1)}, nil
	case Int:
		return sized(layout.Signed, 32, 1, 64)
	case Uint:
		return sized(layout.Unsigned, 32, 1, 64)
	case Float32:
		return []layout.Lane{layout.NewLane(layout.Float, 32)}, nil
	case Float64:
		return []layout.Lane{layout.NewLane(layout.Float, 64)}, nil
	case Quantized:
		return f.quantizedLanes()
	case Angle:
		if f.def.Turn = cmp.Or(f.def.Turn, 2*math.Pi); !(f.def.Turn >= 1e-30 && f.def.Turn <= 1e30) {
			return nil, fmt.Errorf("turn is %v, and must be from 1e-30 to 1e30", f.def.Turn)
		}
		return sized(layout.Unsigned, 16, 1, 32)
	case Quaternion:
		lanes, err := sized(layout.Signed, 12, 4, 32)
		if err != nil {
			return nil, err
		}
		lanes = slices.Repeat(lanes, 4)
		lanes[0].Class, lanes[0].Bits = layout.Unsigned, 2
		for i := range lanes {
			lanes[i].Offset = i * int(lanes[i].Width)
		}
		return lanes, nil
	case String, Bytes:
		return nil, nil
	}
	return nil, fmt.Errorf("kind %q is not one of %s", f.def.Kind, strings.Join(layout.KindNames[1:], ", "))
}

func (f *field) quantizedLanes() ([]layout.Lane, error) {
	def := &f.def
	low, high := math.Round(def.Min/def.Step), math.Round(def.Max/def.Step)
	if !(def.Step > 0 && low < high) {
		return nil, fmt.Errorf("min %v, max %v and step %v do not make a range of at least one step", def.Min, def.Max, def.Step)
	}
	if low < -maxSteps || high > maxSteps {
		return nil, fmt.Errorf("step %v is too fine for the range %v to %v; use float64", def.Step, def.Min, def.Max)
	}
	f.origin = int64(min(max(0, low), high))
	least, most := int64(low)-f.origin, int64(high)-f.origin
	bits := 1
	for least < -1<<(bits-1) || most >= 1<<(bits-1) {
		bits++
	}
	lane := layout.NewLane(layout.Signed, bits)
	lane.Min, lane.Max = least, most
	return []layout.Lane{lane}, nil
}

// parts counts the field's lanes and blobs.
func (f *field) parts() int {
	n := 1
	if !f.List {
		n = f.Count * max(len(f.Value), 1)
	}
	if f.Optional || f.Restricted {
		n++
	}
	return n
}

func (f Field) shape() string {
	text := string(f.Kind)
	switch f.Kind {
	case Int, Uint:
		text += fmt.Sprint(f.Bits)
	case Quantized:
		text += fmt.Sprintf("(%v to %v by %v)", f.Min, f.Max, f.Step)
	case Angle, Quaternion:
		text += fmt.Sprintf("(%d bits)", f.Bits)
	}
	if f.Len > 0 {
		text = fmt.Sprintf("[%d]%s", f.Len, text)
	}
	if f.List {
		text = "[]" + text
	}
	if f.Optional {
		text = "optional " + text
	}
	if len(f.Visible) > 0 {
		text = "restricted " + text
	}
	return text
}

func (f Field) fingerprint() [4]byte {
	kind := byte(slices.Index(layout.KindNames[:], string(f.Kind)))
	var flags byte
	for i, set := range []bool{f.List, f.Optional, len(f.Visible) > 0} {
		if set {
			flags |= 1 << i
		}
	}
	b := binary.LittleEndian.AppendUint16([]byte{kind, byte(f.Bits), flags}, uint16(max(f.Len, 1)))
	for _, v := range []float64{f.Min, f.Max, f.Step, f.Turn} {
		if v == 0 {
			v = 0 // not -0
		}
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	sum := sha256.Sum256(append(b, f.Name...))
	return [4]byte{kind, sum[0], sum[1], sum[2]}
}

func checkName(name string) error {
	if name == "" {
		return errors.New("it has no name")
	}
	odd := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) || r == utf8.RuneError }
	if len(name) > maxName || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("the name %.40q is not up to %d bytes of printable text without spaces", name, maxName)
	}
	return nil
}
