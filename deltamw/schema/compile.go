package schema

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

var (
	errTooManyParts = fmt.Errorf("it takes the type past %d values", maxTypeParts)
	errTooDeep      = fmt.Errorf("structs are nested more than %d deep", maxDepth)
)

// recordType is a type of entity, or the type of the rows of a map or a list of structs.
type recordType struct {
	layout *layout.Type
	fields []field
	// lists has every list and map that lies in a body, those in structs too.
	lists []*field
	// guarded has the fields that a view may change, and audience every group
	// that they and their rows name.
	guarded  []*field
	audience Groups
}

func newRecordType(name string, fields []field) *recordType {
	sum := sha256.Sum256([]byte(name))
	t := &recordType{layout: layout.NewType(name, [4]byte(sum[:]), layoutsOf(fields)), fields: fields}
	t.guarded = t.adopt(fields, t.layout.Fields)
	return t
}

func (t *recordType) key() *field   { return &t.fields[0] }
func (t *recordType) value() *field { return &t.fields[len(t.fields)-1] }

func layoutsOf(fields []field) []layout.Field {
	var layouts []layout.Field
	for i := range fields {
		layouts = append(layouts, *fields[i].Field)
	}
	return layouts
}

// adopt gives fields their places in the type, and returns those that a view may change.
func (t *recordType) adopt(fields []field, placed []layout.Field) (guarded []*field) {
	for i := range fields {
		f := &fields[i]
		f.Field = &placed[i]
		f.record = t.layout
		f.guarded = t.adopt(f.members, f.Members)
		if f.List {
			t.lists = append(t.lists, f)
		}
		audience := f.audience
		if f.row != nil {
			audience |= f.row.audience
		}
		if audience != 0 || len(f.guarded) > 0 {
			guarded = append(guarded, f)
		}
		t.audience |= audience
	}
	return guarded
}

// compiler checks and lays out one type of entity.
type compiler struct {
	schema   *Schema
	typeName string
	// parts counts the values so far, however deep they lie.
	parts int
}

func (c *compiler) compileType(def Type) (*recordType, error) {
	fields, err := c.compileFields(def.Fields, "", 0)
	if err != nil {
		return nil, err
	}
	return newRecordType(def.Name, fields), nil
}

// compileFields compiles the fields of a type, or of a struct at some depth,
// whose own path is prefix.
func (c *compiler) compileFields(defs []Field, prefix string, depth int) ([]field, error) {
	var fields []field
	names := map[string]bool{}
	for i, def := range defs {
		if err := checkName(def.Name); err != nil {
			return nil, fieldError(c.typeName, fmt.Sprint(prefix, i+1), err)
		}
		path := prefix + def.Name
		if names[def.Name] {
			return nil, fieldError(c.typeName, path, errors.New("the name is used twice"))
		}
		names[def.Name] = true
		f, err := c.compileField(def, path, depth)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func (c *compiler) compileField(def Field, path string, depth int) (field, error) {
	def.Visible = append([]string(nil), def.Visible...)
	f := field{def: def, Field: &layout.Field{Name: path}}
	var err error
	if def.Key != "" || def.List && def.Kind == Struct {
		err = c.compileRows(&f, depth)
	} else {
		err = c.compileValues(&f, depth)
	}
	if err != nil {
		return f, err
	}
	f.Shape = f.def.shape()
	f.Print = f.def.fingerprint()
	f.List = def.List || def.Key != ""
	f.Optional = def.Optional
	f.Restricted = len(def.Visible) > 0
	f.audience, err = c.schema.audience(def.Visible)
	if err != nil {
		return f, fieldError(c.typeName, path, err)
	}
	c.parts += f.parts()
	if c.parts > maxTypeParts {
		return f, fieldError(c.typeName, path, errTooManyParts)
	}
	return f, nil
}

// compileValues compiles a field that has no rows.
func (c *compiler) compileValues(f *field, depth int) (err error) {
	f.Value, err = f.lanes()
	if err == nil {
		err = f.def.checkOptions()
	}
	if err != nil {
		return fieldError(c.typeName, f.Name, err)
	}
	given := f.def.Fields
	f.def.Fields = nil
	if f.def.Kind != Struct {
		f.Count = max(f.def.Len, 1)
		return nil
	}
	if depth == maxDepth {
		return fieldError(c.typeName, f.Name, errTooDeep)
	}
	f.members, err = c.compileFields(given, f.Name+".", depth+1)
	f.Members = layoutsOf(f.members)
	for i := range f.members {
		f.def.Fields = append(f.def.Fields, f.members[i].def)
	}
	return err
}

// compileRows compiles a map or a list of structs.
func (c *compiler) compileRows(f *field, depth int) error {
	given := f.def
	if err := given.checkInterpolation(); err != nil {
		return fieldError(c.typeName, f.Name, err)
	}
	valueDef := given
	valueDef.List, valueDef.Optional = false, false
	valueDef.Visible = nil
	var fields []field
	if given.Key != "" {
		key, err := c.compileKey(given, f.Name)
		if err != nil {
			return err
		}
		fields = append(fields, key)
		given.KeyBits = key.def.Bits
		valueDef.Key, valueDef.KeyBits = "", 0
	}
	value, err := c.compileField(valueDef, f.Name, depth)
	if err != nil {
		return err
	}
	f.row = newRecordType(f.Name, append(fields, value))
	f.Row, f.Keyed = f.row.layout, given.Key != ""
	if len(f.Row.Default) == 0 {
		return fieldError(c.typeName, f.Name, errors.New("its items hold nothing; give the struct a field, or send a count"))
	}
	// The value's definition has the defaults filled in.
	f.def = value.def
	f.def.List, f.def.Optional = given.List, given.Optional
	f.def.Key, f.def.KeyBits = given.Key, given.KeyBits
	f.def.Visible = given.Visible
	return nil
}

func (c *compiler) compileKey(def Field, path string) (field, error) {
	switch {
	case def.Key != Int && def.Key != Uint && def.Key != String:
		return field{}, fieldError(c.typeName, path, fmt.Errorf("key %q is not one of int, uint, string", def.Key))
	case def.List:
		return field{}, fieldError(c.typeName, path, errors.New("it is both a map and a list; put one of them in a struct"))
	}
	return c.compileField(Field{Name: "key", Kind: def.Key, Bits: def.KeyBits}, path+"'s key", 0)
}
