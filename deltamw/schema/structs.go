package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// FromStructs returns the schema of the given structs, of which only the types
// matter. Every exported field is included, and nested structs are flattened.
// A slice is a list, and a pointer is optional; a struct behind either must be
// like a point, with untagged fields of one type. A tag may follow a field:
//
//	Health int        `delta:"hp,bits=10"`               // renamed, -512 to 511
//	Pos    [3]float32 `delta:",min=-512,max=512,step=0.01"`
//	Yaw    float32    `delta:",angle,bits=12,turn=360"`
//	Rot    [4]float32 `delta:",quaternion"`              // or a struct of X, Y, Z, W or W, X, Y, Z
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
		st, err := inspect(goType, nil)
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
	// stored is the type that the struct is being bound to, if any.
	stored Type
}

// member is one field of a struct, of the form [*] [[]] [[n]] value.
type member struct {
	def    Field
	offset uintptr
	// pointee and slice are set for an optional field and for a list.
	pointee, slice reflect.Type
	value          reflect.Type
}

// inspect flattens t. If one of known has its name, that settles what its Go
// types leave open.
func inspect(t reflect.Type, known []Type) (*structType, error) {
	if t == nil || t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%w: %v is not a struct", ErrDefinition, t)
	}
	st := &structType{name: t.Name()}
	for _, f := range structFields(t) {
		if tag, err := tagOf(f); err == nil && f.Name == "_" && tag != leaveOut {
			st.name = cmp.Or(tag, st.name)
		}
	}
	if isOpaque(t) {
		return nil, fmt.Errorf("%w: %s has no exported fields", ErrDefinition, cmp.Or(st.name, t.String()))
	}
	if i := slices.IndexFunc(known, func(k Type) bool { return k.Name == st.name }); i >= 0 {
		st.stored = known[i]
	}
	return st, st.addStruct(t, "", 0, Field{})
}

func (st *structType) addStruct(t reflect.Type, prefix string, offset uintptr, inherited Field) error {
	for _, f := range structFields(t) {
		tag, err := tagOf(f)
		embedded := f.Anonymous && f.Type.Kind() == reflect.Struct
		switch {
		case err != nil:
			return fieldError(st.name, prefix+f.Name, err)
		case tag == leaveOut || f.Name == "_":
			continue
		case f.IsExported() || embedded:
		case tag != "":
			return fieldError(st.name, prefix+f.Name, errors.New("it has a tag, but is not exported"))
		case f.Anonymous && f.Type.Kind() == reflect.Pointer && hasExportedField(f.Type.Elem()):
			return fieldError(st.name, prefix+f.Name, unsupported(f.Type))
		default:
			continue
		}
		def, err := parseTag(tag, inherited)
		if err != nil {
			return fieldError(st.name, prefix+f.Name, err)
		}
		if embedded && def.Name == "" && def.Kind != Quaternion && (!f.IsExported() || !isOpaque(f.Type)) {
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
	if i := st.stored.FieldIndex(def.Name); i >= 0 {
		// Four floats may be a quaternion, and a []uint8 a list of numbers.
		switch stored := &st.stored.Fields[i]; stored.Kind {
		case Quaternion:
			def.Kind = Quaternion
		case Uint:
			def.Bits = stored.Bits
		default:
		}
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
		return fieldError(st.name, def.Name, fmt.Errorf("a field of kind %s cannot have the Go type %v", def.Kind, t))
	}
	return fieldError(st.name, def.Name, unsupported(t))
}

func unsupported(t reflect.Type) error {
	return fmt.Errorf("the Go type %v is not supported; tag it `delta:\"-\"` to leave it out", t)
}

func hasExportedField(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// isOpaque reports whether a struct holds something, but exports nothing.
func isOpaque(t reflect.Type) bool {
	unexplained := func(f reflect.StructField) bool { return f.Name != "_" && f.Type.Size() > 0 && !hasTag(f) }
	return !hasExportedField(t) && slices.ContainsFunc(structFields(t), unexplained)
}

func newMember(t reflect.Type, def Field) (member, bool) {
	var m member
	if t.Kind() == reflect.Pointer {
		t, m.pointee, def.Optional = t.Elem(), t.Elem(), true
	}
	// With bits, a []uint8 is a list of numbers.
	if t.Kind() == reflect.Slice && (kindOf(t, def.Kind) == "" || def.Bits != 0) {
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
	for _, f := range structFields(t) {
		if f.Type != t.Field(0).Type || !f.IsExported() || hasTag(f) {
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
		for _, f := range structFields(t) {
			if f.Type.Kind() != part || hasTag(f) {
				return false
			}
		}
	}
	return part == reflect.Float32 || part == reflect.Float64
}

// structFields returns the fields that a struct type itself declares.
func structFields(t reflect.Type) []reflect.StructField {
	fields := make([]reflect.StructField, t.NumField())
	for i := range fields {
		fields[i] = t.Field(i)
	}
	return fields
}
