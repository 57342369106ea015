package fields

import (
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// change is a part that changes in the record being coded.
type change struct {
	model *partModel
	part  int
	// history is its index in the target's memo.
	history int
	// was and step are a lane's old value and its change, as numbers.
	was, step int64
	done      bool
}

// record codes body against old: which parts differ, then the lanes, then the
// blobs. For a new entity, reference tells what kind of body old is.
func (c *coder) record(key layout.Key, table int, reference uint32, history []partHistory, old, body []byte) {
	owner := c.next.owner
	t := owner.schema.Types[key.Type]
	slots := c.next.slots[owner.tables[key.Type]+table*t.Parts():][:t.Parts()]
	changed := c.changed.of(t)
	if !c.decoding {
		c.fail(t.Check(key.ID, body))
		t.Diff(changed, old, body)
	}
	c.newParts(c.typeModel(key.Type), table, slots, changed)
	c.flags(t, slots, changed, reference, history, old)

	c.lanes = append(c.lanes[:0], old[:t.Fixed]...)
	lanes := c.changes
	for len(lanes) > 0 && lanes[len(lanes)-1].part >= len(t.Lanes) {
		lanes = lanes[:len(lanes)-1]
	}
	for i := range lanes {
		ch := &lanes[i]
		// A velocity goes before the position that it predicts.
		if source := int(ch.model.links.held.source); source > ch.part && !ch.done {
			if j := findChange(lanes, source); j < len(lanes) && lanes[j].part == source {
				c.lane(t, &lanes[j], old, body)
			}
		}
		if !ch.done {
			c.lane(t, ch, old, body)
		}
	}
	for i := range lanes {
		c.learnLinks(t, lanes, i, old)
	}

	if c.decoding {
		c.out = key.Append(c.out)
	}
	start := len(c.out)
	c.emit(c.lanes)
	c.blobs(t, c.changes[len(lanes):], old, body)
	if c.decoding && c.err == nil {
		body = c.out[start:]
		if err := t.Check(key.ID, body); err != nil {
			c.fail(malformed("%w", err))
		}
	}
	c.last, c.lastBody = key, body
}

// findChange returns the index of the first change at or after part.
func findChange(changes []change, part int) int {
	low, high := 0, len(changes)
	for low < high {
		if middle := (low + high) / 2; changes[middle].part < part {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// newParts codes the changed parts that have no model yet, and gives them one.
// Parts that never change then cost neither bits, time nor memory.
func (c *coder) newParts(m *typeModel, table int, slots []uint16, changed []uint64) {
	for from := 0; ; {
		part := -1
		if !c.decoding {
			part = firstWithoutModel(slots, changed, from)
		}
		if !c.flag(&m.newPart[table][min(from, 1)], part >= 0) {
			return
		}
		gap := c.number(&c.next.shared.partGap, uint64(part-from))
		if gap >= uint64(len(slots)-from) || slots[from+int(gap)] != 0 {
			c.fail(malformed("a newly changed field is unknown or not new"))
			return
		}
		c.next.parts = append(c.next.parts, initialPart)
		from += int(gap) + 1
		slots[from-1] = uint16(len(c.next.parts))
	}
}

func firstWithoutModel(slots []uint16, changed []uint64, from int) int {
	for w, below := from/64, from%64; w < len(changed); w, below = w+1, 0 {
		for word := changed[w] >> below << below; word != 0; word &= word - 1 {
			if part := 64*w + bits.TrailingZeros64(word); slots[part] == 0 {
				return part
			}
		}
	}
	return -1
}

// flags codes whether each part with a model changed. It lists those that did
// in c.changes, and moves the entity's history on by a step.
func (c *coder) flags(t *layout.Type, slots []uint16, changed []uint64, reference uint32, history []partHistory, old []byte) {
	models, changes, next := c.next.parts, c.changes[:0], c.next.history
	var before uint32 // the latest flags
	for part, slot := range slots {
		if slot == 0 {
			continue
		}
		m, h := &models[slot-1], partHistory{part: uint16(part), best: predictors}
		if len(history) > 0 && int(history[0].part) == part {
			h, history = history[0], history[1:]
		}
		bit := uint32(1)
		if m.uses > 0 {
			own := uint32(h.changes&1) | bitOf(h.changes > 1)<<1
			context := reference | own | before&3<<2
			if part < len(t.Lanes) && t.Lanes[part].Load(old) == 0 {
				context |= 16
			}
			bit = c.bit(&m.changed[context%32], uint32(changed[part/64]>>(part%64))&1)
		}
		before = before<<1 | bit
		if bit != 0 {
			changes = append(changes, change{model: m, part: part, history: len(next)})
		}
		if h.changes = (h.changes<<1 | uint8(bit)) & historyMask; h.changes != 0 {
			next = append(next, h)
		}
	}
	c.changes, c.next.history = changes, next
}
