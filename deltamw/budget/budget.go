// Package budget holds the snapshots of one client to a number of bytes a tick.
//
// When more has changed than fits, the changes with the highest priority go
// and the rest are deferred. A deferred entity's priority adds up with each
// view, so its turn comes. Meanwhile the view repeats what the last view had
// for it, so the client still gets complete state, and sees nothing jump back.
package budget

import (
	"math"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Always is the priority of an entity that is never deferred, such as the client's own.
const Always = math.MaxFloat64

// With a priority of zero an entity could starve.
const leastPriority = 0.001

// Budget builds the views of one stream of one client. One goroutine at a time
// may use it, and its fields may change between views.
type Budget struct {
	// Bytes is the target for the size of each snapshot as coded, with its
	// header. It is soft: removals, fields that became hidden and entities of
	// priority [Always] go regardless, as does a full snapshot. Zero means no limit.
	Bytes int

	// Priority, if set, says how much it matters that a changed or new entity
	// goes in this view. One of 10 goes about ten times as often as one of 1,
	// which is the default. Anything below 0.001 counts as that.
	Priority func(*schema.WorldEntity) float64

	types []*layout.Type
	// view is the last view, and entries has what was in sight for it, in the same order.
	view     []byte
	entries  []entry
	deferred int
	gauge    gauge
}

// entry is what a Budget remembers of an entity in sight.
type entry struct {
	id uint64
	// urgency is the sum of its priorities since it last went.
	urgency    float64
	generation uint32
	// size is the length of its record in the view, or zero if its creation is deferred.
	size uint32
	// sentIn numbers the view in which it last went. weight is what it has
	// added to each snapshot since, or zero once the client has confirmed that view.
	sentIn uint32
	weight uint16
	typ    uint16
}

func (e *entry) key() layout.Key {
	return layout.Key{Type: int(e.typ), ID: e.id, Generation: e.generation}
}

// New returns the Budget of a client that holds nothing yet, for worlds of s.
func New(s *schema.Schema, bytes int) *Budget {
	return &Budget{Bytes: bytes, types: layout.Of(s).Types}
}

// AppendView appends to dst the client's next view of w, which the caller then
// publishes under that tick. It is [schema.World.AppendView] but for the
// deferred entities. progress is that of the client's stream, as it is now.
//
// Once its buffers have grown, AppendView does not allocate.
func (b *Budget) AppendView(dst []byte, w *schema.World, v *schema.Viewer, tick uint32, progress deltamw.Progress) []byte {
	d := drafts.Get().(*draft)
	defer drafts.Put(d)
	b.gauge.begin(tick, progress)
	d.compare(b, w, v)
	b.deferred = d.choose(&b.gauge, b.Bytes)
	start := len(dst)
	dst = d.compose(dst, b)
	b.view = append(b.view[:0], dst[start:]...)
	return dst
}

// Deferred returns the number of entities that are behind or missing in the last
// view. A game that stops ticking goes on publishing views until this is zero.
func (b *Budget) Deferred() int { return b.deferred }
