package schema

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// Event is what happened to an entity.
type Event string

// An entity is Created when it appears or comes back into view, and Removed
// when it is destroyed or leaves the view.
const (
	Created Event = "created"
	Changed Event = "changed"
	Removed Event = "removed"
)

// Change is one difference between two snapshots.
type Change struct {
	Event Event
	// Entity is the entity as it is now, or as it last was if it was Removed.
	Entity
	// Old is what a Changed entity was before.
	Old Entity
}

// changes yields what differs from an older snapshot of the same schema, by
// type and then by id. A new generation is a removal and then a creation.
func (s Snapshot) changes(since Snapshot) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var old, now layout.Cursor
		since.open(&old)
		s.open(&now)
		for more := true; more && (!old.Done() || !now.Done()); {
			switch {
			case old.Done() || !now.Done() && now.Before(old.Key):
				more = yield(Change{Event: Created, Entity: s.entity(&now)})
				now.Next()
			case now.Done() || old.Key != now.Key:
				more = yield(Change{Event: Removed, Entity: since.entity(&old)})
				old.Next()
			default:
				if !bytes.Equal(old.Body(), now.Body()) {
					more = yield(Change{Event: Changed, Entity: s.entity(&now), Old: since.entity(&old)})
				}
				old.Next()
				now.Next()
			}
		}
	}
}

// Tracker tells a receiver what changed since the state that it last saw,
// however many ticks, full snapshots or reconnects lie between. One goroutine
// at a time may use it.
type Tracker struct {
	current Snapshot
	spare   []byte
	changes []Change
}

// NewTracker returns a tracker that has seen an empty snapshot of s.
func NewTracker(s *Schema) *Tracker { return &Tracker{current: Snapshot{schema: s}} }

// Update copies state and returns its changes, which are valid until the next
// successful Update. After an error the tracker is as it was.
func (t *Tracker) Update(state []byte) ([]Change, error) {
	next, err := t.current.schema.Read(state)
	if err != nil {
		return nil, err
	}
	t.spare = append(t.spare[:0], state...)
	next.state = t.spare
	t.changes = slices.AppendSeq(t.changes[:0], next.changes(t.current))
	t.spare = t.current.state
	t.current = next
	return t.changes, nil
}

// Snapshot returns the state last seen, valid until the next successful Update.
func (t *Tracker) Snapshot() Snapshot { return t.current }
