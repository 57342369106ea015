package fields

import (
	"math"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// An event is what happens at the baseline's next entity.
type event uint32

const (
	keep   event = iota // at the end of the baseline, it ends the payload
	change              // some of its parts
	remove
	create // another entity before it
)

// step codes one event, and reports whether more follow. For a change or a
// creation, the encoder finds the entity at now.
func (c *coder) step(what event, now *layout.Cursor) bool {
	old := &c.old
	if old.Done() {
		if !c.flag(&c.next.shared.more[bitOf(c.lastEvent == create)], what == create) {
			return false
		}
		c.create(now)
		return true
	}
	if c.next.slots[old.Type] == 0 {
		c.next.addType(old.Type)
	}
	m := &c.next.types[c.next.slots[old.Type]-1]
	e, history := c.recall(old.Key)
	context := e.context()
	var busy uint32
	if p := &m.busy[context][c.lastEvent]; c.decoding {
		busy = c.dec.Bit(p)
	} else {
		busy = bitOf(what != keep)
		c.enc.Bit(p, busy)
	}
	switch {
	case busy == 0:
		what = keep
		c.last, c.lastBody = old.Key, old.Body()
		if c.decoding {
			c.emit(old.Record())
		}
		if e.changes&1 != 0 {
			words := c.types[old.Type].Words()
			c.history = append(append(c.history, noParts[:words]...), history[:words]...)
		}
	case !c.flag(&m.comesOrGoes[context][bitOf(c.lastEvent >= remove)], what != change):
		what = change
		c.record(old.Key, changing, history, old.Body(), now.Body())
	case c.flag(&m.comes[context][bitOf(c.lastEvent == create)], what == create):
		c.create(now)
		return true
	default:
		c.next.samples.add(old.Key, old.Body())
		c.lastEvent = remove
		old.Next()
		return true
	}
	e.changes = (e.changes<<1 | uint8(what)) & 7
	if e.changes != 0 || e.age+1 < oldAge {
		e.age = min(e.age+1, oldAge)
		c.remember(old.Key, e)
	}
	c.lastEvent = what
	old.Next()
	return true
}

// typeModel returns a type's model, which is valid until another type gets one.
func (c *coder) typeModel(typ int) *typeModel {
	if c.next.slots[typ] == 0 {
		c.next.addType(typ)
	}
	return &c.next.types[c.next.slots[typ]-1]
}

// recall returns what the baseline's memo has on an entity. Keys must not descend.
func (c *coder) recall(key layout.Key) (life, []uint64) {
	for known := c.base.entities; c.seen < len(known); c.seen++ {
		e := &known[c.seen]
		if int(e.typ) > key.Type || int(e.typ) == key.Type && e.id > key.ID {
			break
		}
		if int(e.typ) == key.Type && e.id == key.ID {
			var start uint32
			if c.seen > 0 {
				start = known[c.seen-1].end
			}
			return e.life, c.base.history[start:e.end]
		}
	}
	return life{age: oldAge}, nil
}

func (c *coder) remember(key layout.Key, e life) {
	c.entities = append(c.entities, entityHistory{key.ID, uint32(len(c.history)), uint16(key.Type), e})
}

// newKey codes the key of a new entity, which lies between the target's last
// entity and the baseline's next.
func (c *coder) newKey(key layout.Key) layout.Key {
	shared := &c.next.shared
	first, last := max(c.last.Type, 0), min(c.old.Type, len(c.types)-1)
	var gap uint64
	if first < last {
		gap = c.number(&c.typeModel(first).typeGap, uint64(key.Type-first))
	}
	if gap > uint64(last-first) {
		c.fail(malformed("a new entity's type is unknown or out of order"))
		return key
	}
	key.Type = first + int(gap)

	m := c.typeModel(key.Type)
	if key.Type == c.last.Type {
		key.ID = c.last.ID + 1 + c.number(&m.id[0], key.ID-c.last.ID-1)
	} else {
		key.ID = m.firstID + uint64(unzigzag(c.number(&m.id[1], zigzag(int64(key.ID-m.firstID)))))
		m.firstID = key.ID
	}
	if c.flag(&m.newGeneration, key.Generation != m.generation) {
		step := zigzag(int64(int32(key.Generation-m.generation))) & math.MaxUint32
		m.generation += uint32(unzigzag(c.number(&shared.generation, step)))
	}
	key.Generation = m.generation
	if !c.last.Before(key) || !key.Before(c.old.Key) {
		c.fail(malformed("a new entity's id is out of order"))
	}
	return key
}
