package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// FromStructs returns the schema of the given structs, of which only the types
// matter. Every exported field is included, and nested structs are flattened.
// A slice is a list, and a pointer is optional; a struct behind either must be
// like a point, with untagged fields of one type. A tag may follow a field:
//
//	Health int        `delta:"hp,bits=10"`               // renamed, -512 to 511
//	Pos    [3]float32 `delta:",min=-512,max=512,step=0.01"`
//	Yaw    float32    `delta:",angle,bits=12,turn=360"`
//	Rot    [4]float32 `delta:",quaternion"`              // or a struct of x, y, z, w
//	Ammo   uint8      `delta:",visible=owner|referee"`
//	Cache  *Mesh      `delta:"-"`                        // left out
//	_      struct{}   `delta:"player"`                   // renames the type
//
// The options of a nested struct apply to each of its fields.
func FromStructs(structs ...any) (*Schema, error) {
	var types []Type
	for _, v := range structs {
		goType := reflect.TypeOf(v)
		if goType != nil && goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		st, err := inspect(goType)
		if err != nil {
			return nil, err
		}
		t := Type{Name: st.name}
		for _, m := range st.members {
			t.Fields = append(t.Fields, m.def)
		}
		types = append(types, t)
	}
	return New(types...)
}

// structType is a Go struct, flattened.
type structType struct {
	name    string
	members []member
}

// member is one field of a struct, of the form [*] [[]] [[n]] value.
type member struct {
	def    Field
	offset uintptr
	// pointee and slice are set for an optional field and for a list.
	pointee, slice reflect.Type
	value          reflect.Type
}

func inspect(t reflect.Type) (*structType, error) {
	if t == nil || t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%w: %v is not a struct", ErrDefinition, t)
	}
	st := &structType{name: t.Name()}
	for f := range t.Fields() {
		if f.Name == "_" {
			st.name = cmp.Or(f.Tag.Get("delta"), st.name)
		}
	}
	return st, st.addStruct(t, "", 0, Field{})
}

func (st *structType) addStruct(t reflect.Type, prefix string, offset uintptr, inherited Field) error {
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("delta")
		embedded := f.Anonymous && f.Type.Kind() == reflect.Struct
		switch {
		case tag == "-" || f.Name == "_":
			continue
		case !tagged && strings.Contains(string(f.Tag), "delta:"):
			// Ignoring it could reveal a field that was meant to be restricted.
			return fieldError(st.name, prefix+f.Name, fmt.Errorf("the tag `%s` is not of the form `delta:\"name,option\"`", f.Tag))
		case !f.IsExported() && !embedded && tagged:
			return fieldError(st.name, prefix+f.Name, errors.New("it has a tag, but is not exported"))
		case !f.IsExported() && !embedded:
			continue
		}
		def, err := parseTag(tag, inherited)
		if err != nil {
			return fieldError(st.name, prefix+f.Name, err)
		}
		if embedded && def.Name == "" && def.Kind != Quaternion {
			err = st.addStruct(f.Type, prefix, offset+f.Offset, def)
		} else {
			def.Name = prefix + cmp.Or(def.Name, f.Name)
			err = st.add(f.Type, offset+f.Offset, def)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (st *structType) add(t reflect.Type, offset uintptr, def Field) error {
	if len(st.members) > maxTypeParts || t.Kind() == reflect.Array && t.Len() > maxTypeParts {
		return fieldError(st.name, def.Name, fmt.Errorf("it takes the type past %d values", maxTypeParts))
	}
	if m, ok := newMember(t, def); ok {
		m.offset = offset
		st.members = append(st.members, m)
		return nil
	}
	switch before := len(st.members); t.Kind() {
	case reflect.Struct:
		// A struct with nothing to send, such as time.Time, would be lost in silence.
		if err := st.addStruct(t, def.Name+".", offset, def); err != nil || len(st.members) > before {
			return err
		}
	case reflect.Array:
		for i := range t.Len() {
			item := def
			item.Name = fmt.Sprintf("%s[%d]", def.Name, i)
			if err := st.add(t.Elem(), offset+uintptr(i)*t.Elem().Size(), item); err != nil {
				return err
			}
		}
		return nil
	}
	if def.Kind != "" {
		return fieldError(st.name, def.Name, fmt.Errorf("a %s cannot have the Go type %v", def.Kind, t))
	}
	return fieldError(st.name, def.Name, fmt.Errorf("the Go type %v is not supported; tag it `delta:\"-\"` to leave it out", t))
}

func newMember(t reflect.Type, def Field) (member, bool) {
	var m member
	if t.Kind() == reflect.Pointer {
		t, m.pointee, def.Optional = t.Elem(), t.Elem(), true
	}
	if kindOf(t, def.Kind) == "" && t.Kind() == reflect.Slice {
		t, m.slice, def.List = t.Elem(), t, true
	}
	if kindOf(t, def.Kind) == "" && t.Kind() == reflect.Array && t.Len() > 0 {
		t, def.Len = t.Elem(), t.Len()
	} else if kindOf(t, def.Kind) == "" && (def.List || def.Optional) && isVector(t) {
		t, def.Len = t.Field(0).Type, t.NumField()
	}
	if def.Kind = kindOf(t, def.Kind); def.Kind == Int || def.Kind == Uint {
		def.Bits = cmp.Or(def.Bits, portableBits(t))
	}
	m.def, m.value = def, t
	return m, def.Kind != ""
}

// isVector reports whether t is a struct that can stand for an array, such as a point.
func isVector(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() == 0 {
		return false
	}
	for f := range t.Fields() {
		if f.Type != t.Field(0).Type || !f.IsExported() || strings.Contains(string(f.Tag), "delta:") {
			return false
		}
	}
	return true
}

// portableBits takes int and uint for 64 bits, so that a schema is the same everywhere.
func portableBits(t reflect.Type) int {
	if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
		return 64
	}
	return t.Bits()
}

// kindOf returns the kind of field that holds a t, if any. A tag may have asked for one.
func kindOf(t reflect.Type, asked Kind) Kind {
	var kind Kind
	switch t.Kind() {
	case reflect.Bool:
		kind = Bool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		kind = Int
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		kind = Uint
	case reflect.Float32:
		kind = Float32
	case reflect.Float64:
		kind = Float64
	case reflect.String:
		kind = String
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			kind = Bytes
		}
	}
	switch {
	case asked == "":
		return kind
	case asked == Quaternion && isFourFloats(t), asked != Quaternion && (kind == Float32 || kind == Float64):
		return asked
	}
	return ""
}

func isFourFloats(t reflect.Type) bool {
	var part reflect.Kind
	switch {
	case t.Kind() == reflect.Array && t.Len() == 4:
		part = t.Elem().Kind()
	case t.Kind() == reflect.Struct && t.NumField() == 4:
		part = t.Field(0).Type.Kind()
		for f := range t.Fields() {
			if f.Type.Kind() != part {
				return false
			}
		}
	}
	return part == reflect.Float32 || part == reflect.Float64
}

// parseTag applies a tag to the options that a field inherits.
func parseTag(tag string, def Field) (Field, error) {
	name, options, _ := strings.Cut(tag, ",")
	if def.Name = name; strings.Contains(name, "=") {
		return def, fmt.Errorf("the tag %q must begin with a name or a comma", tag)
	}
	numbers := map[string]*float64{"min": &def.Min, "max": &def.Max, "step": &def.Step, "turn": &def.Turn}
	for option := range strings.SplitSeq(options, ",") {
		option = strings.TrimSpace(option)
		key, value, _ := strings.Cut(option, "=")
		var err error
		switch {
		case option == "":
		case option == string(Angle), option == string(Quaternion):
			def.Kind = Kind(option)
		case key == "bits":
			if def.Bits, err = strconv.Atoi(value); err == nil && def.Bits == 0 {
				err = strconv.ErrRange
			}
		case key == "visible" && len(def.Visible) > 0:
			return def, errors.New("visible is given twice, here or on the struct around it")
		case key == "visible":
			def.Visible = strings.Split(value, "|")
		case numbers[key] != nil:
			if *numbers[key], err = strconv.ParseFloat(value, 64); key != "turn" {
				def.Kind = cmp.Or(def.Kind, Quantized)
			}
		default:
			return def, fmt.Errorf("the tag's option %q is not one of bits, min, max, step, angle, turn, quaternion, visible", option)
		}
		if err != nil {
			return def, fmt.Errorf("the tag's option %q needs a valid number", option)
		}
	}
	return def, nil
}
