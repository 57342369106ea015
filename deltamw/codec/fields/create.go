package fields

import (
	"math"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// A new entity is coded against one of these bodies. Every field is still
// compared with it, so the choice decides only the size.
const (
	referDefault  = iota
	referPrevious // the entity before it in the target
	referOwn      // its own sample
	referOthers   // and up: the other samples of its type
)

func (c *coder) newEntity(key layout.Key, body []byte) {
	t := c.next.owner.schema.Types[key.Type]
	var references [rc.SymbolCount][]byte
	references[referDefault] = t.Default
	if c.last.Type == key.Type {
		references[referPrevious] = c.lastBody
	}
	others := referOthers
	for i := range c.base.samples {
		switch s := &c.base.samples[i]; {
		case s.Key == key:
			references[referOwn] = c.base.sampleBytes[s.start:s.end]
		case s.Type == key.Type && others < len(references):
			references[others] = c.base.sampleBytes[s.start:s.end]
			others++
		}
	}
	choice := referDefault
	if len(t.Default) > 0 {
		if !c.decoding {
			choice = c.closest(t, references[:others], body)
		}
		choice = c.symbol(&c.typeModel(key.Type).reference[bitOf(references[referOwn] != nil)], choice)
		if references[choice] == nil {
			c.fail(malformed("%s %d refers to an entity that is not there", t.Name, key.ID))
			return
		}
	}
	history := len(c.next.history)
	c.record(key, creating, uint32(min(choice, referOthers)), nil, references[choice], body)
	c.next.history = c.next.history[:history]
	c.remember(entityHistory{id: key.ID, typ: uint16(key.Type)})
	if c.err == nil {
		c.addSample(key, c.lastBody)
	}
}

// closest estimates which reference makes body cheapest.
func (c *coder) closest(t *layout.Type, references [][]byte, body []byte) int {
	best, least, changed := 0, math.MaxInt, c.changed.of(t)
	for i, reference := range references {
		if reference == nil {
			continue
		}
		t.Diff(changed, reference, body)
		cost := 0
		if i >= referOthers {
			cost = 2 + i/4
		}
		for w, word := range changed {
			for ; word != 0 && cost < least; word &= word - 1 {
				part := 64*w + bits.TrailingZeros64(word)
				if part >= len(t.Lanes) {
					cost += 64
					continue
				}
				lane := &t.Lanes[part]
				if cost += 4; lane.Load(body) != 0 {
					size := bitLength(toNumber(lane, lane.Load(body)) - toNumber(lane, lane.Load(reference)))
					if lane.Class == layout.Float {
						size = max(size-fractionBits, 0)
					}
					cost += size
				}
			}
		}
		if cost < least {
			best, least = i, cost
		}
	}
	return best
}

// addSample keeps an entity for the target's memo, if there is room and its id is not there yet.
func (c *coder) addSample(key layout.Key, body []byte) {
	m := &c.next
	if len(m.samples) == maxSamples || len(body) == 0 || len(m.sampleBytes)+len(body) > maxSampleBytes {
		return
	}
	for i := range m.samples {
		if s := &m.samples[i]; s.ID == key.ID && s.Type == key.Type {
			return
		}
	}
	m.samples = append(m.samples, sample{key, len(m.sampleBytes), len(m.sampleBytes) + len(body)})
	m.sampleBytes = append(m.sampleBytes, body...)
}

// keepSamples adds the baseline's samples after those of this step.
func (c *coder) keepSamples() {
	if m := &c.next; len(m.samples) == 0 {
		m.samples, m.sampleBytes = append(m.samples, c.base.samples...), append(m.sampleBytes, c.base.sampleBytes...)
		return
	}
	for _, s := range c.base.samples {
		c.addSample(s.Key, c.base.sampleBytes[s.start:s.end])
	}
}
