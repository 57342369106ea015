package fields

import (
	"math/bits"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// record is the entity or the row being coded.
type record struct {
	*layout.Type
	place *place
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
	// borrowed is set for a new entity whose old body is not its own.
	borrowed bool
}

// noParts is never written.
var noParts partMask

// start prepares r, whose type and place are set, to be coded with one of its
// tables and no history. It returns the table's mask of the parts with a model.
func (r *record) start(next *memo, which int, changed *partMask) (known []uint64) {
	table := r.place.tables[which]
	words := r.Words()
	r.slots = next.slots[table.slot:][:r.Parts()]
	r.creating = which == creating
	r.changed = changed[:words]
	r.last, r.earlier = noParts[:words], noParts[:words]
	r.steps = nil
	return next.known[table.word:][:words]
}

// record codes body against old: which parts differ, then the lanes, then the blobs.
func (c *coder) record(key layout.Key, which int, history []uint64, old, body []byte) {
	t := c.types[key.Type]
	r := &c.current
	r.Type, r.place = t, &c.places[key.Type]
	r.old, r.body = old, body
	r.borrowed = which == creating && c.reference != fromOwn
	known := r.start(c.next, which, &c.changed)
	words := len(known)
	if len(history) >= 2*words {
		r.last, r.earlier = history[:words], history[words:2*words]
		r.steps = history[2*words:]
	}
	if c.decoding {
		clear(r.changed)
	} else {
		if err := t.Check(key.ID, body); err != nil {
			c.fail(err)
		}
		t.Diff(r.changed, old, body)
	}
	c.flags(r, c.typeModel(key.Type), known)
	c.codeLanes(r)

	if c.decoding {
		c.out = key.Append(c.out)
		start := len(c.out)
		c.emit(c.lanes)
		c.blobs(r)
		body = c.out[start:]
		if c.room(0) {
			if err := t.Check(key.ID, body); err != nil {
				c.fail(malformed("%w", err))
			}
		}
	} else if len(t.Blobs) > 0 {
		c.blobs(r)
	}
	c.last, c.lastBody = key, body
}

// flags codes which parts change. Usually they are all among the parts that the entity changed
// in its last two steps, and then the other parts cost neither bits nor time.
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
	c.allFlags(r, m, known)
}

// allFlags codes which parts change, when any of them may.
func (c *coder) allFlags(r *record, m *typeModel, known []uint64) {
	var soFar uint64
	for w, word := range known {
		soFar = c.flagWord(r, w, word, soFar)
	}
	c.newParts(r, m, known)
}

// flagWord codes a flag for each of the parts in word w. surprised says whether
// a part has changed that did not lately; it is returned, brought up to date.
func (c *coder) flagWord(r *record, w int, parts, surprised uint64) uint64 {
	models := c.next.parts
	slots := r.slots[64*w:]
	lanes := r.Lanes[min(64*w, len(r.Lanes)):]
	changed := r.changed[w]
	last, earlier := r.last[w], r.earlier[w]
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
		part = from + int(gap)
		if gap >= uint64(len(r.slots)-from) || known[part/64]>>(part%64)&1 != 0 {
			c.fail(malformed("a newly changed field is unknown or not new"))
			return
		}
		known[part/64] |= 1 << (part % 64)
		r.changed[part/64] |= 1 << (part % 64)
		r.slots[part] = uint16(len(c.next.parts))
		from = part + 1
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
	late, training := c.late[:0], c.training[:0]
	n := 0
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
	c.history = history[:start+n]
	if r.creating {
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
