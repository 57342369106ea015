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
// A slice is a list, a map is a map, and a pointer is optional. A struct behind
// any of those is a [Struct], except that one like a point, with untagged fields
// of one type, is an array behind a slice or a pointer. A tag may follow a field:
//
//	Health int           `delta:"hp,bits=10"`               // renamed, -512 to 511
//	Pos    [3]float32    `delta:",min=-512,max=512,step=0.01,clamp"`
//	Yaw    float32       `delta:",angle,bits=12,turn=360"`
//	Rot    [4]float32    `delta:",quaternion"`              // or a struct of X, Y, Z, W or W, X, Y, Z
//	Reload time.Duration `delta:",unit=ms"`                 // without a unit, an Int of nanoseconds
//	Frame  float32       `delta:",interpolate=none"`
//	Ammo   uint8         `delta:",visible=owner|referee"`
//	Cache  *Mesh         `delta:"-"`                        // left out
//	_      struct{}      `delta:"player"`                   // renames the type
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
		types = append(types, Type{Name: st.name, Fields: st.definitions()})
	}
	return New(types...)
}

// structType is a Go struct, flattened: an entity's, or one that a member holds.
type structType struct {
	// name is that of the entity's type, and prefix leads from there to this struct.
	name, prefix string
	members      []member
	// stored has the fields that the struct is being bound to, if any.
	stored Type
	// around has the Go types of the entity and of each Struct down to this one.
	around []reflect.Type
	// count is the number of members of the whole entity so far.
	count *int
}

// member is one field of a struct, of the form [*] [[] or map[key]] [[n]] value.
type member struct {
	def Field
	// path names the member in errors.
	path   string
	offset uintptr
	// declared is the whole Go type, and collection that of the slice or map in it.
	declared, collection, value reflect.Type
	// members are those of a value that is a Struct.
	members []member
}

// options are what tags say of a member.
type options struct {
	Field
	// own has what its own tag says, without the structs around it.
	own Field
}

// inspect flattens t. If one of known has its name, that settles what its Go
// types leave open.
func inspect(t reflect.Type, known []Type) (*structType, error) {
	if t == nil || t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%w: %v is not a struct", ErrDefinition, t)
	}
	st := &structType{name: t.Name(), around: []reflect.Type{t}, count: new(int)}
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

func (st *structType) definitions() []Field {
	var defs []Field
	for _, m := range st.members {
		defs = append(defs, m.def)
	}
	return defs
}

func (st *structType) fail(name string, err error) error {
	return fieldError(st.name, st.prefix+name, err)
}

func (st *structType) addStruct(t reflect.Type, prefix string, offset uintptr, inherited Field) error {
	for _, f := range structFields(t) {
		tag, err := tagOf(f)
		embedded := f.Anonymous && f.Type.Kind() == reflect.Struct
		switch {
		case err != nil:
			return st.fail(prefix+f.Name, err)
		case tag == leaveOut || f.Name == "_":
			continue
		case f.IsExported() || embedded:
		case tag != "":
			return st.fail(prefix+f.Name, errors.New("it has a tag, but is not exported"))
		case f.Anonymous && f.Type.Kind() == reflect.Pointer && hasExportedField(f.Type.Elem()):
			return st.fail(prefix+f.Name, unsupported(f.Type))
		default:
			continue
		}
		def, err := parseTag(tag, inherited)
		if err != nil {
			return st.fail(prefix+f.Name, err)
		}
		if embedded && def.Name == "" && def.Kind != Quaternion && (!f.IsExported() || !isOpaque(f.Type)) {
			err = st.addStruct(f.Type, prefix, offset+f.Offset, def)
		} else {
			def.Name = prefix + cmp.Or(def.Name, f.Name)
			own, _ := parseTag(tag, Field{}) // It has just been parsed with more to conflict with.
			err = st.add(f.Type, offset+f.Offset, options{def, own})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add adds the member or members that hold a t.
func (st *structType) add(t reflect.Type, offset uintptr, o options) error {
	if *st.count > maxTypeParts || t.Kind() == reflect.Array && t.Len() > maxTypeParts {
		return st.fail(o.Name, errTooManyParts)
	}
	var stored Field
	if i := st.stored.FieldIndex(o.Name); i >= 0 {
		stored = st.stored.Fields[i]
	}
	// Four floats may be a quaternion, and a []uint8 a list of numbers.
	switch stored.Kind {
	case Quaternion:
		o.Kind = Quaternion
	case Uint:
		o.Bits = stored.Bits
	}
	m := member{def: o.Field, path: st.prefix + o.Name, offset: offset, declared: t}
	item, err := m.unwrap()
	if err != nil {
		return st.fail(o.Name, err)
	}
	storedAsStruct := stored.Kind == Struct && kindOf(item, "") == ""
	switch {
	case !storedAsStruct && m.holdPlain(item):
		m.dropInherited(o.own)
	case storedAsStruct || m.def.Optional || m.collection != nil:
		err = st.holdStruct(&m, item, o, stored.Fields)
	default:
		return st.flatten(t, offset, o)
	}
	st.members = append(st.members, m)
	*st.count++
	return err
}

// flatten adds a member for each part of a struct or an array.
func (st *structType) flatten(t reflect.Type, offset uintptr, o options) error {
	switch before := len(st.members); t.Kind() {
	case reflect.Struct:
		// A struct with nothing to send, such as sync.Mutex, would be lost in silence.
		if err := st.addStruct(t, o.Name+".", offset, o.Field); err != nil || len(st.members) > before {
			return err
		}
	case reflect.Array:
		for i := range t.Len() {
			item := o
			item.Name = fmt.Sprintf("%s[%d]", o.Name, i)
			if err := st.add(t.Elem(), offset+uintptr(i)*t.Elem().Size(), item); err != nil {
				return err
			}
		}
		return nil
	}
	return st.refuse(t, o)
}

func (st *structType) refuse(t reflect.Type, o options) error {
	if o.Kind != "" {
		return st.fail(o.Name, fmt.Errorf("a field of kind %s cannot have the Go type %v", o.Kind, t))
	}
	return st.fail(o.Name, unsupported(t))
}

// wrappedName names the one field of the Struct that holds an item with a shape
// of its own, such as each list of a [][]int.
const wrappedName = "value"

// holdStruct makes m a Struct that holds a t.
func (st *structType) holdStruct(m *member, t reflect.Type, o options, stored []Field) error {
	switch {
	case slices.Contains(st.around, t):
		return st.fail(o.Name, fmt.Errorf("the Go type %v contains itself; make those entities, and refer to them by id", t))
	case len(st.around) > maxDepth:
		return st.fail(o.Name, errTooDeep)
	}
	inner := &structType{
		name: st.name, prefix: m.path + ".", stored: Type{Fields: stored},
		around: append(slices.Clip(st.around), t), count: st.count,
	}
	// The restriction is the Struct's as a whole, and its members may have further ones.
	passed := o
	passed.Visible = nil
	var err error
	switch t.Kind() {
	case reflect.Struct:
		err = inner.addStruct(t, "", 0, passed.Field)
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Array:
		passed.Name = wrappedName
		err = inner.add(t, 0, passed)
	default:
		return st.refuse(t, o)
	}
	if err != nil {
		return err
	}
	// An empty struct is the value of a map that is a set.
	if len(inner.members) == 0 && t.Size() > 0 {
		return st.refuse(t, o)
	}
	m.value = t
	m.members = inner.members
	m.def = Field{
		Name: m.def.Name, Kind: Struct, Fields: inner.definitions(), Visible: m.def.Visible,
		Optional: m.def.Optional, List: m.def.List, Key: m.def.Key, KeyBits: m.def.KeyBits,
	}
	return nil
}

// unwrap takes a pointer, and then a slice or a map, off the declared type, and returns what is left.
func (m *member) unwrap() (reflect.Type, error) {
	t := m.declared
	if t.Kind() == reflect.Pointer {
		m.def.Optional = true
		t = t.Elem()
	}
	switch {
	// With bits, a []uint8 is a list of numbers.
	case t.Kind() == reflect.Slice && (kindOf(t, m.def.Kind) == "" || m.def.Bits != 0):
		m.def.List = true
	case t.Kind() == reflect.Map:
		m.def.Key = kindOf(t.Key(), "")
		if m.def.Key == Int || m.def.Key == Uint {
			m.def.KeyBits = portableBits(t.Key())
		} else if m.def.Key != String {
			return nil, unsupported(t)
		}
	default:
		return t, nil
	}
	m.collection = t
	return t.Elem(), nil
}

// holdPlain makes m hold a t, if that is one value or an array of them.
func (m *member) holdPlain(t reflect.Type) bool {
	def := m.def
	if kindOf(t, def.Kind) == "" {
		if t.Kind() == reflect.Array && t.Len() > 0 {
			def.Len = t.Len()
			t = t.Elem()
		} else if def.Key == "" && (def.List || def.Optional) && isVector(t) {
			def.Len = t.NumField()
			t = t.Field(0).Type
		}
	}
	def.Kind = kindOf(t, def.Kind)
	switch {
	case def.Kind == "":
		return false
	case t == durationType && def.Unit != "":
		def.Kind = Duration
	case def.Kind == Int || def.Kind == Uint:
		def.Bits = cmp.Or(def.Bits, portableBits(t))
	}
	m.def, m.value = def, t
	return true
}

// dropInherited drops the options of a struct around m that are meant for its
// other members. One in m's own tag stays, and is then refused.
func (m *member) dropInherited(own Field) {
	def := &m.def
	if !def.Kind.takesClamp() {
		def.Clamp = own.Clamp
	}
	if !def.Kind.takesUnit() {
		def.Unit = own.Unit
	}
	if def.Interpolate.known() && !def.Interpolate.suits(def) {
		def.Interpolate = own.Interpolate
	}
}
