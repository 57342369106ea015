package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// A full 1 MiB snapshot of 16-byte records.
const defaultMaxEntities = 1 << 16

// Builder collects the entities of one tick, in any order. It keeps the first
// error until [Builder.Finish] or [Builder.FinishWorld], after which it is
// empty and ready for the next tick. Reused, it does not allocate. One
// goroutine at a time may use it.
type Builder struct {
	// MaxEntities bounds the entities of a snapshot. Zero means 65,536.
	MaxEntities int

	schema  *Schema
	entries []entry
	records []byte
	err     error

	clamped uint64
	// open is the body of the last entry, whose lanes end records.
	open openBody
}

type entry struct {
	layout.Key
	start, end int
	order      int
	owner      uint64
}

// NewBuilder returns an empty builder of snapshots of s.
func NewBuilder(s *Schema) *Builder { return &Builder{schema: s} }

// Add adds an entity of the type with that index, every field at its default.
// Ids are unique within a type. Give an id a new generation when another
// entity takes it over. The row is valid until the next entity is added.
func (b *Builder) Add(typeIndex int, id uint64, generation uint32) Row {
	b.seal()
	if b.err != nil {
		return Row{}
	}
	if typeIndex < 0 || typeIndex >= len(b.schema.types) {
		b.err = fmt.Errorf("%w: entity %d has type %d, and the schema has %d types", ErrValue, id, typeIndex, len(b.schema.types))
		return Row{}
	}
	t := &b.schema.types[typeIndex]
	if limit := cmp.Or(b.MaxEntities, defaultMaxEntities); len(b.entries) >= limit {
		b.err = fmt.Errorf("%w: %s %d is one more than MaxEntities, %d", ErrTooMany, t.layout.Name, id, limit)
		return Row{}
	}
	key := layout.Key{Type: typeIndex, ID: id, Generation: generation}
	b.entries = append(b.entries, entry{Key: key, start: len(b.records), order: len(b.entries)})
	b.records = append(key.Append(b.records), t.layout.Default[:t.layout.Fixed]...)
	b.open.begin(t, b.records[len(b.records)-t.layout.Fixed:])
	return Row{b, b.open.serial}
}

// Clamped returns how many values of fields with [Field.Clamp] have been out of
// range since the builder was made.
func (b *Builder) Clamped() uint64 { return b.clamped }

// Copy adds an entity as it is in another snapshot of the same [Schema].
func (b *Builder) Copy(e Entity) Row {
	row := b.Add(e.Type, e.ID, e.Generation)
	if row.builder == nil {
		return row
	}
	if e.typ != b.open.typ {
		b.fail("", errors.New("it was read with another schema"))
		return Row{}
	}
	body := e.body()
	at := copy(b.open.lanes, body)
	for i := range e.typ.layout.Blobs {
		var blob []byte
		blob, at = layout.Blob(body, at)
		b.open.blobs[i] = append(b.open.blobs[i], blob...)
	}
	return row
}

// seal completes the last entry.
func (b *Builder) seal() {
	if b.open.typ == nil {
		return
	}
	if f, err := b.open.finishLists(); err != nil {
		b.fail(f.Name, err)
	}
	b.records = b.open.end(b.records)
	b.entries[len(b.entries)-1].end = len(b.records)
}

// fail records what is wrong with the open entity.
func (b *Builder) fail(fieldName string, err error) {
	if b.err != nil {
		return
	}
	if fieldName != "" {
		fieldName = ", field " + fieldName
	}
	b.err = fmt.Errorf("%w: %s %d%s: %w", ErrValue, b.open.typ.layout.Name, b.entries[len(b.entries)-1].ID, fieldName, err)
}

// Finish appends the snapshot to dst, with every field visible. With an error
// it returns dst as it was.
func (b *Builder) Finish(dst []byte) ([]byte, error) {
	defer b.Reset()
	if err := b.sort(); err != nil {
		return dst, err
	}
	return b.appendRecords(dst), nil
}

func (b *Builder) appendRecords(dst []byte) []byte {
	dst = slices.Grow(dst, len(b.records))
	for i := range b.entries {
		dst = append(dst, b.records[b.entries[i].start:b.entries[i].end]...)
	}
	return dst
}

// Reset drops the entities added so far, and any error.
func (b *Builder) Reset() {
	b.seal()
	b.entries = b.entries[:0]
	b.records = b.records[:0]
	b.err = nil
}

func (b *Builder) sort() error {
	b.seal()
	if b.err != nil {
		return b.err
	}
	slices.SortFunc(b.entries, func(x, y entry) int {
		if x.Type != y.Type {
			return x.Type - y.Type
		}
		return cmp.Compare(x.ID, y.ID)
	})
	for i := 1; i < len(b.entries); i++ {
		if e := &b.entries[i]; !b.entries[i-1].Before(e.Key) {
			return fmt.Errorf("%w: %s %d was added twice with that id", ErrDuplicate, b.schema.types[e.Type].layout.Name, e.ID)
		}
	}
	return nil
}
