package budget

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// draft is the working memory for one view. A server has one for each core, not for each client.
type draft struct {
	// items has each entity in sight, in the order of a snapshot.
	items []item
	// fresh is the view as it would be without a budget.
	fresh []byte
	// required and optional are the items that differ from the last view.
	required []int
	optional ranking
	// load is what the snapshot carries for earlier views and for what was admitted so far.
	load float64
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

type item struct {
	entry
	// heldAt is where its record is in the last view. freshAt and freshEnd bound the one in fresh.
	heldAt, freshAt, freshEnd int
	// change is the weight of what differs between those two.
	change   uint16
	admitted bool
}

// compare lines up what the client may see now with the last view.
func (d *draft) compare(b *Budget, w *schema.World, v *schema.Viewer) {
	*d = draft{items: d.items[:0], fresh: d.fresh[:0], required: d.required[:0], optional: d.optional[:0]}
	g := &b.gauge
	lag := g.lag()
	entities := w.Entities()
	// old is what remains of the last view's entries, and heldAt is where the first one's record begins.
	old := b.entries
	heldAt := 0
	removeFirst := func() {
		if old[0].size > 0 {
			g.view(g.number).removals++
		}
		heldAt += int(old[0].size)
		old = old[1:]
	}
	for i := range entities {
		e := &entities[i]
		if v == nil || v.Sees != nil && !v.Sees(e) {
			continue
		}
		key := layout.Key{Type: e.Type, ID: e.ID, Generation: e.Generation}
		for len(old) > 0 && old[0].key() != key && !key.Before(old[0].key()) {
			removeFirst()
		}
		d.items = append(d.items, item{})
		it := &d.items[len(d.items)-1]
		if len(old) > 0 && old[0].key() == key {
			it.entry, old = old[0], old[1:]
		} else {
			it.entry = entry{id: e.ID, generation: e.Generation, typ: uint16(e.Type)}
		}
		if g.number-it.sentIn >= lag {
			it.weight = 0
		}
		it.heldAt, it.freshAt = heldAt, len(d.fresh)
		heldAt += int(it.size)
		d.fresh = e.AppendFor(d.fresh, v)
		it.freshEnd = len(d.fresh)
		d.load += float64(it.weight)
		if held, fresh := b.view[it.heldAt:heldAt], d.fresh[it.freshAt:]; !bytes.Equal(held, fresh) {
			it.change = weigh(held, fresh)
			d.enter(it, b.priority(e, held, fresh))
		}
	}
	for len(old) > 0 {
		removeFirst()
	}
	d.load += removalWeight * g.removals()
}

// enter adds the last item to those that have changed.
func (d *draft) enter(it *item, priority float64) {
	index := len(d.items) - 1
	if priority >= Always {
		d.required = append(d.required, index)
		return
	}
	it.urgency += priority
	d.optional = append(d.optional, rank{it.urgency, index})
}

func (b *Budget) priority(e *schema.WorldEntity, held, fresh []byte) float64 {
	switch {
	case len(held) > 0 && hidesMore(b.types[e.Type], held, fresh):
		return Always
	case b.Priority == nil:
		return 1
	}
	// NaN fails the comparison too.
	if priority := b.Priority(e); priority > leastPriority {
		return priority
	}
	return leastPriority
}

// hidesMore reports whether the held record of an entity shows a field that the fresh one hides.
func hidesMore(t *layout.Type, held, fresh []byte) bool {
	body := 0
	for range 3 { // the type, the id and the generation
		_, body = layout.Uvarint(fresh, body)
	}
	return t.HidesMore(held[body:], fresh[body:])
}

// A weight counts the bytes that differ, and one for naming the entity. What a
// codec makes of that is for the gauge to learn.
const removalWeight = 1

func weigh(held, fresh []byte) uint16 {
	const low = 0x7f7f7f7f7f7f7f7f
	weight := 1
	for ; len(held) >= 8 && len(fresh) >= 8; held, fresh = held[8:], fresh[8:] {
		x := binary.LittleEndian.Uint64(held) ^ binary.LittleEndian.Uint64(fresh)
		weight += bits.OnesCount64((x&low + low | x) &^ low)
	}
	for i, b := range fresh {
		if i < len(held) {
			b ^= held[i]
		}
		if b != 0 {
			weight++
		}
	}
	return uint16(min(weight, math.MaxUint16))
}

// compose appends the view, and brings the Budget's entries up to date.
func (d *draft) compose(dst []byte, b *Budget) []byte {
	b.entries = b.entries[:0]
	for i := range d.items {
		it := &d.items[i]
		record := b.view[it.heldAt:][:it.size]
		if it.admitted {
			record = d.fresh[it.freshAt:it.freshEnd]
			it.size = uint32(len(record))
		}
		dst = append(dst, record...)
		b.entries = append(b.entries, it.entry)
	}
	return dst
}
