package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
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
	// Time is any instant, cut down to a multiple of Unit. It arrives in UTC.
	Time Kind = "time"
	// Duration is a count of Unit in 1 to 64 Bits, by default 64.
	Duration Kind = "duration"
	// Struct holds Fields of its own.
	Struct Kind = "struct"
)

// Owner stands in [Field.Visible] for the client that owns the entity.
const Owner = "owner"

// Field defines one field. Its default is zero, false, empty or null; for a
// Quantized field the value nearest to zero, for a Quaternion no rotation,
// and for a Time the zero [time.Time].
type Field struct {
	Name string `toml:"name"`
	Kind Kind   `toml:"kind"`
	// Bits is the size of an Int, Uint, Duration, Angle or Quaternion.
	Bits int `toml:"bits"`
	// Min, Max and Step define a Quantized field.
	Min  float64 `toml:"min"`
	Max  float64 `toml:"max"`
	Step float64 `toml:"step"`
	// Turn is a full circle in the unit of an Angle, or of a float that is
	// interpolated as one. It is by default 2π.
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
	// Fields are those of a Struct. Structs nest up to 8 deep.
	Fields []Field `toml:"fields"`
	// Key, if set, makes the field a map. It is the kind of the keys: Int, Uint or String.
	// The rest of the Field describes the values.
	Key Kind `toml:"key"`
	// KeyBits is the size of an integer Key, by default 32.
	KeyBits int `toml:"key_bits"`
	// Unit is the precision of a Time or a Duration: "s", "ms", "us" or, by default, "ns".
	Unit string `toml:"unit"`
	// Clamp makes a Quantized, Int, Uint or Duration field store the nearest value in its
	// range when it is given a value outside. Without Clamp, such a value is an error. NaN
	// becomes the field's default. [Builder.Clamped] counts the clamped values. Only the
	// sender needs this setting.
	Clamp bool `toml:"clamp"`
	// Interpolate says how generated code and package playout blend two values of the field.
	// If it is empty, the field's kind decides. The ends need not agree on it.
	Interpolate Interpolation `toml:"interpolate"`
}

func (f Field) clone() Field {
	f.Visible = append([]string(nil), f.Visible...)
	members := f.Fields
	f.Fields = nil
	for _, member := range members {
		f.Fields = append(f.Fields, member.clone())
	}
	return f
}

// field is a checked definition with its place in the record.
type field struct {
	*layout.Field
	def      Field
	audience Groups
	// origin is the multiple of Step that a Quantized field stores as zero.
	origin int64
	// unit is that of a Time or a Duration.
	unit time.Duration
	// record is the layout of the body in which the field lies.
	record *layout.Type
	// members are the fields of a struct, which lie in that body too.
	members []field
	// guarded has the members that a view may change.
	guarded []*field
	// row is the type of the items of a map or of a list of structs. Its last
	// field is the value, and a map's first is the key.
	row *recordType
}

func (f *field) isStruct() bool { return f.def.Kind == Struct && f.row == nil }

// Past 2^48 steps from zero, float64 could not tell neighbours apart reliably.
const maxSteps = 1 << 48

func (k Kind) takesBits() bool {
	return k == Int || k == Uint || k == Duration || k == Angle || k == Quaternion
}

func (k Kind) takesClamp() bool { return k == Int || k == Uint || k == Duration || k == Quantized }

func (k Kind) takesUnit() bool { return k == Time || k == Duration }

// checkOptions refuses the options that the field's kind has no use for.
func (f *Field) checkOptions() error {
	switch {
	case f.Len < 0 || f.Len > maxTypeParts:
		return fmt.Errorf("len is %d, and must be 1 to %d", f.Len, maxTypeParts)
	case f.Kind != Quantized && (f.Min != 0 || f.Max != 0 || f.Step != 0):
		return fmt.Errorf("min, max and step are for quantized fields, and this is %s", f.Kind)
	case f.Turn != 0 && !f.takesTurn():
		return fmt.Errorf("turn is for angles, and this is %s", f.Kind)
	case f.takesTurn() && !(f.Turn >= 1e-30 && f.Turn <= 1e30):
		return fmt.Errorf("turn is %v, and must be from 1e-30 to 1e30", f.Turn)
	case f.Bits != 0 && !f.Kind.takesBits():
		return fmt.Errorf("%s takes no bits", f.Kind)
	case f.Clamp && !f.Kind.takesClamp():
		return fmt.Errorf("clamp is for quantized fields, integers and durations, and this is %s", f.Kind)
	case f.Unit != "" && !f.Kind.takesUnit():
		return fmt.Errorf("unit is for times and durations, and this is %s", f.Kind)
	case f.Kind != Struct && len(f.Fields) > 0:
		return fmt.Errorf("fields are for structs, and this is %s", f.Kind)
	case f.Kind == Struct && f.Len != 0:
		return errors.New("a struct takes no len; make it a list, or give each item a field")
	case f.KeyBits != 0 && f.Key != Int && f.Key != Uint:
		return errors.New("key_bits is for maps whose key is int or uint")
	}
	return f.checkInterpolation()
}

func (f *Field) takesTurn() bool { return f.Kind == Angle || f.Interpolate == InterpolateAngle }

// lanes returns the lanes of one value, and fills in the definition's defaults.
func (f *field) lanes() ([]layout.Lane, error) {
	sized := func(class layout.Class, usual, least, most int) ([]layout.Lane, error) {
		f.def.Bits = cmp.Or(f.def.Bits, usual)
		if f.def.Bits < least || f.def.Bits > most {
			return nil, fmt.Errorf("bits is %d, and must be %d to %d", f.def.Bits, least, most)
		}
		return []layout.Lane{layout.NewLane(class, f.def.Bits)}, nil
	}
	if f.def.takesTurn() {
		f.def.Turn = cmp.Or(f.def.Turn, 2*math.Pi)
	}
	if f.def.Kind.takesUnit() {
		f.def.Unit = cmp.Or(f.def.Unit, "ns")
		f.unit = units[f.def.Unit]
		if f.unit == 0 {
			return nil, fmt.Errorf("unit %q is not one of s, ms, us, ns", f.def.Unit)
		}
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
	case Time:
		return timeLanes(f.unit), nil
	case Duration:
		lanes, err := sized(layout.Signed, 64, 1, 64)
		if err != nil {
			return nil, err
		}
		return []layout.Lane{durationLane(lanes[0], f.unit)}, nil
	case String, Bytes, Struct:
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
	return []layout.Lane{layout.NewLane(layout.Signed, bits).Within(least, most)}, nil
}

// parts counts the field's own lanes and blobs. A struct counts as one.
func (f *field) parts() int {
	n := 1
	if !f.List {
		n = max(f.Count, 1) * max(len(f.Value), 1)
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
	case Time:
		text += fmt.Sprintf("(%s)", f.Unit)
	case Duration:
		text += fmt.Sprintf("(%d bits of %s)", f.Bits, f.Unit)
	}
	if f.Len > 0 {
		text = fmt.Sprintf("[%d]%s", f.Len, text)
	}
	if f.List {
		text = "[]" + text
	}
	if f.Key != "" {
		text = "map[" + Field{Kind: f.Key, Bits: f.KeyBits}.shape() + "]" + text
	}
	if f.Optional {
		text = "optional " + text
	}
	if len(f.Visible) > 0 {
		text = "restricted " + text
	}
	return text
}

func checkName(name string) error {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	switch {
	case name == "":
		return errors.New("it has no name")
	case len(name) > maxName:
		return fmt.Errorf("the name %.40q has %d bytes, and may have %d", name, len(name), maxName)
	case strings.ContainsFunc(name, unicode.IsSpace):
		return fmt.Errorf("the name %.40q has a space; write _ instead", name)
	case strings.ContainsFunc(name, unprintable):
		return fmt.Errorf("the name %.40q is not printable text in UTF-8", name)
	}
	return nil
}
