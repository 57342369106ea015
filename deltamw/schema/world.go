package schema

import (
	"fmt"
	"slices"
)

// Groups is a set of the groups that a schema's fields name. Join sets with |.
type Groups uint64

const ownerGroup Groups = 1

// Groups returns the set of the named groups.
func (s *Schema) Groups(names ...string) (Groups, error) {
	var set Groups
	for _, name := range names {
		i := slices.Index(s.groups, name)
		if i < 0 {
			return 0, fmt.Errorf("%w: no field is visible to a group named %q", ErrDefinition, name)
		}
		set |= 1 << i
	}
	return set, nil
}

// Viewer says what one client may see. The zero Viewer sees every entity, and
// no restricted field.
type Viewer struct {
	// Client sees the [Owner] fields of entities with that owner, unless it is zero.
	Client uint64
	// Groups are those that the client is in for every entity, such as referees.
	Groups Groups
	// GroupsFor, if set, adds groups that depend on the entity, such as its team.
	GroupsFor func(*WorldEntity) Groups
	// Sees, if set, is the area of interest: the client gets only the entities
	// for which it returns true.
	Sees func(*WorldEntity) bool
}

// World is everything in one tick, from which each client's view is cut. Any
// number of goroutines may read it between calls of [Builder.FinishWorld].
// The zero World is empty.
type World struct {
	entities []WorldEntity
	whole    []byte
	public   []byte
}

// WorldEntity is an entity with all its fields, and what only the sender knows.
type WorldEntity struct {
	Entity
	// Owner is what [Row.SetOwner] set.
	Owner uint64
	// Order counts the entities that were added before this one, so that a
	// filter can look it up in the game's own tables.
	Order int

	// public is the record without its restricted fields. Most viewers get that.
	public   []byte
	audience Groups
}

// FinishWorld replaces the contents of w, whose memory it reuses. With an
// error it leaves w as it was.
func (b *Builder) FinishWorld(w *World) error {
	defer b.Reset()
	if err := b.sort(); err != nil {
		return err
	}
	w.whole = b.appendRecords(w.whole[:0])
	// Hiding never lengthens a record, so the slices below stay in this buffer.
	w.public = slices.Grow(w.public[:0], len(w.whole))
	w.entities = w.entities[:0]
	snapshot := Snapshot{b.schema, w.whole}
	for e := range snapshot.All() {
		added := &b.entries[len(w.entities)]
		entity := WorldEntity{Entity: e, Owner: added.owner, Order: added.order, public: e.record, audience: e.typ.audience}
		if entity.audience != 0 {
			start := len(w.public)
			w.public = e.appendVisible(w.public, 0)
			entity.public = w.public[start:]
		}
		w.entities = append(w.entities, entity)
	}
	return nil
}

// Entities returns the entities by type and then by id. Do not change them.
func (w *World) Entities() []WorldEntity { return w.entities }

// AppendView appends to dst the snapshot that v may see. No byte of it depends
// on anything else. A nil Viewer sees nothing. It allocates only to grow dst.
func (w *World) AppendView(dst []byte, v *Viewer) []byte {
	if v == nil {
		return dst
	}
	for i := range w.entities {
		if e := &w.entities[i]; v.Sees == nil || v.Sees(e) {
			dst = e.AppendFor(dst, v)
		}
	}
	return dst
}

// AppendFor is [Entity.AppendTo] with only the fields that v may see. It does
// not consult v.Sees.
func (e *WorldEntity) AppendFor(dst []byte, v *Viewer) []byte {
	if e.audience == 0 {
		return append(dst, e.public...)
	}
	groups := v.Groups
	if v.GroupsFor != nil {
		groups |= v.GroupsFor(e)
	}
	if v.Client != 0 && v.Client == e.Owner {
		groups |= ownerGroup
	}
	if groups&e.audience == 0 {
		return append(dst, e.public...)
	}
	return e.appendVisible(dst, groups)
}

func (e Entity) appendVisible(dst []byte, groups Groups) []byte {
	dst = append(dst, e.record[:e.keySize]...)
	return e.typ.appendVisible(dst, e.body(), groups)
}
