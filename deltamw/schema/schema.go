// Package schema describes a game's state as entities with named fields, and
// turns it into the canonical snapshots that the codecs of package fields
// compress.
//
// A [Schema] comes from struct tags ([FromStructs]), from a file ([Parse]) or
// from code ([New]). The sender adds entities to a [Builder], as structs
// through a [Binding] or field by field through a [Row]. It publishes either
// the whole snapshot or each client's view of a [World]. The receiver opens
// the bytes with [Schema.Read], or gives them to a [Tracker] to learn what was
// created, changed and removed.
//
// Append new fields to their type, and new types to the schema. Peers with
// older and newer schemas then exchange what both know.
package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Errors of this package. Match them with [errors.Is].
var (
	// ErrDefinition means that a type, field, tag or schema file is not valid.
	ErrDefinition = errors.New("invalid schema")
	// ErrValue means that a value does not fit its field.
	ErrValue = errors.New("invalid value")
	// ErrDuplicate means that a snapshot was given one type and id twice.
	ErrDuplicate = errors.New("duplicate entity")
	// ErrTooMany means that a snapshot was given more than [Builder.MaxEntities].
	ErrTooMany = errors.New("too many entities")
	// ErrMalformed means that bytes are not a snapshot of the schema.
	ErrMalformed = layout.ErrMalformed
	// ErrConflict means that a peer's schema differs by more than appended
	// fields and types.
	ErrConflict = layout.ErrConflict
)

// These bound what a schema from a file or a plugin can make a codec allocate.
const (
	maxTypes       = 1024
	maxTypeParts   = layout.MaxParts
	maxSchemaParts = 16384
	maxDepth       = layout.MaxDepth
	maxGroups      = 63
	maxName        = 255
)

// Type defines one type of entity.
type Type struct {
	Name   string  `toml:"name"`
	Fields []Field `toml:"fields"`
}

// FieldIndex returns the index of the named field, or -1.
func (t Type) FieldIndex(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name })
}

type carrier = layout.Carrier

// Schema is a list of types. It never changes, and any goroutine may use it.
type Schema struct {
	carrier
	types  []recordType
	groups []string
}

// New returns the schema of types. A type's index in the list is its number in
// [Builder.Add] and [Entity.Type].
func New(types ...Type) (*Schema, error) {
	if len(types) == 0 || len(types) > maxTypes {
		return nil, fmt.Errorf("%w: it has %d types, and needs 1 to %d", ErrDefinition, len(types), maxTypes)
	}
	s := &Schema{groups: []string{Owner}}
	var layouts []*layout.Type
	parts := 0
	for _, def := range types {
		if err := checkName(def.Name); err != nil {
			return nil, fmt.Errorf("%w: type %d: %w", ErrDefinition, len(layouts)+1, err)
		}
		if s.TypeIndex(def.Name) >= 0 {
			return nil, fmt.Errorf("%w: two types are named %s", ErrDefinition, def.Name)
		}
		c := compiler{schema: s, typeName: def.Name}
		t, err := c.compileType(def)
		if err != nil {
			return nil, err
		}
		parts += c.parts
		if parts > maxSchemaParts {
			return nil, fmt.Errorf("%w: type %s takes it past %d values", ErrDefinition, def.Name, maxSchemaParts)
		}
		s.types = append(s.types, *t)
		layouts = append(layouts, t.layout)
	}
	s.carrier = layout.Carry(layout.NewSchema(layouts))
	return s, nil
}

func fieldError(typeName, fieldName string, err error) error {
	return fmt.Errorf("%w: %s, field %s: %w", ErrDefinition, typeName, fieldName, err)
}

// audience returns the set of the named groups, and numbers the new ones.
func (s *Schema) audience(names []string) (Groups, error) {
	var set Groups
	for _, name := range names {
		if err := checkName(name); err != nil {
			return set, fmt.Errorf("visible: %w", err)
		}
		if !slices.Contains(s.groups, name) {
			if len(s.groups) > maxGroups {
				return set, fmt.Errorf("group %s is one more than the %d that a schema may have", name, maxGroups)
			}
			s.groups = append(s.groups, name)
		}
		set |= 1 << slices.Index(s.groups, name)
	}
	return set, nil
}

// Types returns a copy of the schema's types, with defaults filled in.
func (s *Schema) Types() []Type {
	types := make([]Type, len(s.types))
	for i, t := range s.types {
		types[i].Name = t.layout.Name
		for j := range t.fields {
			types[i].Fields = append(types[i].Fields, t.fields[j].def.clone())
		}
	}
	return types
}

// TypeIndex returns the index of the named type, or -1.
func (s *Schema) TypeIndex(name string) int {
	return slices.IndexFunc(s.types, func(t recordType) bool { return t.layout.Name == name })
}

// Hash identifies the names, order and encoding of the types and fields. It is
// the same on every platform and in every release. Whether a field is
// restricted counts, but not who may see it, nor Clamp and Interpolate.
func (s *Schema) Hash() uint64 {
	sum := sha256.Sum256(layout.Of(s).Fingerprint)
	return binary.BigEndian.Uint64(sum[:])
}
