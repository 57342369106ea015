package schema

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

// Binding moves structs of type T into snapshots and back. It inspects T once,
// in [Bind]. Any goroutine may use it.
type Binding[T any] struct {
	typeIndex int
	typ       *recordType
	accessors accessors
}

// Bind ties T to the type of s that has its name, field by field, by the names
// that [FromStructs] would give. The schema decides how each is stored, so it
// may come from a file, and have fields that T lacks.
func Bind[T any](s *Schema) (*Binding[T], error) {
	st, err := inspect(reflect.TypeFor[T](), s.Types())
	if err != nil {
		return nil, err
	}
	index := s.TypeIndex(st.name)
	if index < 0 {
		return nil, fmt.Errorf("%w: it has no type %s", ErrDefinition, st.name)
	}
	accessors, err := newAccessors(st.name, st.members, s.types[index].fields)
	if err != nil {
		return nil, err
	}
	return &Binding[T]{typeIndex: index, typ: &s.types[index], accessors: accessors}, nil
}

// Type returns the index of T's type in the schema, as in [Entity.Type].
func (b *Binding[T]) Type() int { return b.typeIndex }

var errNilStruct = errors.New("the pointer to its struct is nil")

// Add is [Builder.Add] with the fields set from v.
func (b *Binding[T]) Add(to *Builder, id uint64, generation uint32, v *T) Row {
	row := to.Add(b.typeIndex, id, generation)
	if !row.usable() {
		return row
	}
	if to.open.typ != b.typ {
		to.fail("", fmt.Errorf("the builder and the binding of %s have different schemas", b.typ.layout.Name))
		return row
	}
	if v == nil {
		to.fail("", errNilStruct)
		return row
	}
	b.accessors.write(row.slot(), unsafe.Pointer(v))
	return row
}

// Read sets every bound field of v from e. Like encoding/json, it reuses the
// slices and pointers that v holds. It empties a map and fills it again. It
// keeps nothing of the snapshot.
func (b *Binding[T]) Read(e Entity, v *T) error {
	if e.typ != b.typ {
		return fmt.Errorf("%w: entity %d is not a %s of the binding's schema", ErrValue, e.ID, b.typ.layout.Name)
	}
	if v == nil {
		return fmt.Errorf("%w: %s %d: %w", ErrValue, b.typ.layout.Name, e.ID, errNilStruct)
	}
	if a := b.accessors.read(e.body(), unsafe.Pointer(v)); a != nil {
		return fmt.Errorf("%w: %s %d, field %s: it does not fit this platform's %v", ErrValue, b.typ.layout.Name, e.ID, a.field.Name, a.value)
	}
	return nil
}
