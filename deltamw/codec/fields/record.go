package fields

import (
	"math/bits"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// record is the entity being coded.
type record struct {
	*layout.Type
	// slots has the index of each part's model.
	slots []uint16
	// The masks of the parts that change now, did in the last step, and did in
	// the one before.
	changed, last, earlier []uint64
	// steps has how far each lane of last moved.
	steps []uint64
	// old is the body that it is coded against. Only the encoder has the new body.
	old, body []byte
	creating  bool
}

// noParts is never written.
var noParts partMask

// record codes body against old: which parts differ, then the lanes, then the blobs.
func (c *coder) record(key layout.Key, which int, history []uint64, old, body []byte) {
	t, table := c.types[key.Type], c.tables[key.Type][which]
	words, r := t.Words(), &c.current
	r.Type, r.slots, r.old, r.body, r.creating = t, c.next.slots[table.slot:][:t.Parts()], old, body, which == creating
	r.changed, r.last, r.earlier, r.steps = c.changed[:words], noParts[:words], noParts[:words], nil
	if len(history) >= 2*words {
		r.last, r.earlier, r.steps = history[:words], history[words:2*words], history[2*words:]
	}
	if c.decoding {
		clear(r.changed)
	} else {
		if err := t.Check(key.ID, body); err != nil {
			c.fail(err)
		}
		t.Diff(r.changed, old, body)
	}
	c.flags(r, c.typeModel(key.Type), c.next.known[table.word:][:words])
	c.codeLanes(r)

	if c.decoding {
		c.out = key.Append(c.out)
		start := len(c.out)
		c.emit(c.lanes)
		c.blobs(r)
		if body = c.out[start:]; c.room(0) {
			if err := t.Check(key.ID, body); err != nil {
				c.fail(malformed("%w", err))
			}
		}
	} else if len(t.Blobs) > 0 {
		c.blobs(r)
	}
	c.last, c.lastBody = key, body
}

// flags codes which parts change. Most often those are among the ones that the
// entity changed lately, and then the others cost neither bits nor time.
func (c *coder) flags(r *record, m *typeModel, known []uint64) {
	var surprises, lately uint64
	for w, word := range r.changed {
		lately |= r.last[w] | r.earlier[w]
		surprises |= word &^ (r.last[w] | r.earlier[w])
	}
	if lately != 0 && !c.flag(&m.surprise[c.lastSurprise], surprises != 0) {
		c.lastSurprise = 0
		for w := range r.changed {
			c.flagWord(r, w, r.last[w]|r.earlier[w], 0)
		}
		return
	}
	c.lastSurprise = 1
	var soFar uint64
	for w, word := range known {
		soFar = c.flagWord(r, w, word, soFar)
	}
	c.newParts(r, m, known)
}

// flagWord codes a flag for each of the parts in word w. surprised says whether
// a part has changed that did not lately; it is returned, brought up to date.
func (c *coder) flagWord(r *record, w int, parts, surprised uint64) uint64 {
	models, slots, lanes := c.next.parts, r.slots[64*w:], r.Lanes[min(64*w, len(r.Lanes)):]
	changed, last, earlier := r.changed[w], r.last[w], r.earlier[w]
	cold := ^(last | earlier)
	if r.creating {
		last, earlier = -(c.reference & 1), -(c.reference >> 1)
	}
	var before uint64
	for ; parts != 0; parts &= parts - 1 {
		i := uint(bits.TrailingZeros64(parts)) & 63
		context := last>>i&1 | earlier>>i&1<<1 | before<<2 | surprised<<3
		if i < uint(len(lanes)) {
			context |= uint64(bitOf(lanes[i].Load(r.old) == 0)) << 4
		}
		if p := &models[slots[i]].changed[context%32]; c.decoding {
			before = uint64(c.dec.Bit(p))
			changed |= before << i
		} else {
			before = changed >> i & 1
			c.enc.Bit(p, uint32(before))
		}
		surprised |= before & (cold >> i)
	}
	r.changed[w] = changed
	return surprised
}

// newParts codes the changed parts that have no model yet, and gives them one.
// Parts that never change then cost neither bits, time nor memory.
func (c *coder) newParts(r *record, m *typeModel, known []uint64) {
	for from, w := 0, 0; ; {
		part := -1
		for ; !c.decoding && w < len(known); w++ {
			if word := r.changed[w] &^ known[w]; word != 0 {
				part = 64*w + bits.TrailingZeros64(word)
				break
			}
		}
		if !c.flag(&m.newPart[bitOf(r.creating)][min(from, 1)], part >= 0) {
			return
		}
		gap := c.number(&c.next.shared.partGap, uint64(part-from))
		if part = from + int(gap); gap >= uint64(len(r.slots)-from) || known[part/64]>>(part%64)&1 != 0 {
			c.fail(malformed("a newly changed field is unknown or not new"))
			return
		}
		known[part/64] |= 1 << (part % 64)
		r.changed[part/64] |= 1 << (part % 64)
		r.slots[part], from = uint16(len(c.next.parts)), part+1
		c.next.parts = append(partBuffers.room(c.next.parts, 1), *initialPart(r.Type, part))
	}
}

// move is a changed lane, with its place among them.
type move struct{ part, rank uint16 }

// codeLanes codes the changed lanes into c.lanes, and writes the entity's history.
func (c *coder) codeLanes(r *record) {
	c.lanes = append(c.lanes[:0], r.old[:r.Fixed]...)
	models, words := c.next.parts, len(r.changed)
	start := len(c.history) + 2*words
	history := slices.Grow(c.history, 2*words+len(r.Lanes))[:start+len(r.Lanes)]
	steps := history[start:]
	late, training, n := c.late[:0], c.training[:0], 0
	for w, word := range r.changed {
		history[start-2*words+w], history[start-words+w] = word, r.last[w]
		for ; word != 0; word &= word - 1 {
			part := 64*w + bits.TrailingZeros64(word)
			if part >= len(r.Lanes) {
				break
			}
			m := &models[r.slots[part]]
			if m.trains() && !r.creating {
				training = append(training, move{uint16(part), uint16(n)})
			}
			// A velocity goes before the position that it predicts.
			if m.held.form == linkVelocity {
				late = append(late, move{uint16(part), uint16(n)})
			} else {
				steps[n] = uint64(c.lane(r, part, m))
			}
			n++
		}
	}
	for _, l := range late {
		steps[l.rank] = uint64(c.lane(r, int(l.part), &models[r.slots[l.part]]))
	}
	for _, l := range training {
		c.train(r, int(l.part), &models[r.slots[l.part]], int64(steps[l.rank]))
	}
	if c.history = history[:start+n]; r.creating {
		c.history = history[:start-2*words]
	}
}

// lastStep returns how far a lane moved in the entity's last step.
func (r *record) lastStep(part int) int64 {
	word := r.last[part/64] << (63 - part%64)
	if word>>63 == 0 {
		return 0
	}
	rank := bits.OnesCount64(word) - 1
	for _, word := range r.last[:part/64] {
		rank += bits.OnesCount64(word)
	}
	return int64(r.steps[rank])
}
