package schema

import (
	"iter"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Snapshot is a checked state. It, its entities and their values refer to the
// bytes that were read, and are valid while those stay as they are. The zero
// Snapshot is empty.
type Snapshot struct {
	schema *Schema
	state  []byte
}

// Read checks that state, which may be any bytes, is a snapshot of s.
func (s *Schema) Read(state []byte) (Snapshot, error) {
	if err := layout.Of(s).Check(state); err != nil {
		return Snapshot{}, err
	}
	return Snapshot{s, state}, nil
}

var noTypes = layout.NewSchema(nil)

func (s Snapshot) open(c *layout.Cursor) {
	if s.schema == nil {
		c.Open(noTypes, nil)
		return
	}
	c.Open(layout.Of(s.schema), s.state)
}

func (s Snapshot) entity(c *layout.Cursor) Entity {
	return Entity{
		Type: c.Type, ID: c.ID, Generation: c.Generation,
		keySize: int32(c.BodyStart - c.Start), typ: &s.schema.types[c.Type], record: c.Record(),
	}
}

// All yields the entities by type, and then by id.
func (s Snapshot) All() iter.Seq[Entity] {
	return func(yield func(Entity) bool) {
		var c layout.Cursor
		for s.open(&c); !c.Done() && yield(s.entity(&c)); {
			c.Next()
		}
	}
}

// Find returns the entity with that type and id. It walks the snapshot.
func (s Snapshot) Find(typeIndex int, id uint64) (Entity, bool) {
	for e := range s.All() {
		if e.Type == typeIndex && e.ID == id {
			return e, true
		}
	}
	return Entity{}, false
}

// Entity is one entity of a [Snapshot] or a [World].
type Entity struct {
	// Type is the index of the entity's type in the schema.
	Type       int
	ID         uint64
	Generation uint32

	keySize int32
	typ     *recordType
	record  []byte
}

func (e Entity) body() []byte { return e.record[e.keySize:] }

// AppendTo appends the entity's part of the snapshot to dst. A snapshot is
// nothing but those parts, by type and then by id, so one can be put together
// from the entities of several.
func (e Entity) AppendTo(dst []byte) []byte { return append(dst, e.record...) }

// Field returns the value of the field with that index, or a null value if
// there is no such field.
func (e Entity) Field(index int) Value {
	if e.typ == nil || index < 0 || index >= len(e.typ.fields) {
		return Value{}
	}
	return e.typ.fields[index].valueIn(e.body())
}
