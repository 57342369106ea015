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
	referOwn = iota // its own sample
	referDefault
	referPrevious // the entity before it in the target
	referNext     // the baseline's next entity
	referOthers   // and up: the other samples of its type, newest first
)

// The kinds of body that a new entity or row is coded against, as a context for its flags.
const (
	fromOwn = iota
	fromDefault
	fromNeighbour
	fromSample
)

func (c *coder) create(now *layout.Cursor) {
	c.lastEvent = create
	key := c.newKey(now.Key)
	if c.err != nil {
		return
	}
	t, samples := c.types[key.Type], &c.next.samples
	var references [rc.SymbolCount][]byte
	references[referDefault] = t.Default
	if c.last.Type == key.Type {
		references[referPrevious] = c.lastBody
	}
	if c.old.Type == key.Type {
		references[referNext] = c.old.Body()
	}
	references[referOwn] = samples.take(key)
	others := referOthers
	for i := len(samples.list) - 1; i >= 0 && others < len(references); i-- {
		if s := &samples.list[i]; int(s.typ) == key.Type {
			references[others] = samples.bytes[s.start:s.end]
			others++
		}
	}
	choice := referDefault
	if len(t.Default) > 0 {
		if !c.decoding {
			choice = c.closest(t, references[:others], now.Body())
		}
		choice = c.symbol(&c.typeModel(key.Type).reference[bitOf(references[referOwn] != nil)], choice)
		if references[choice] == nil {
			c.fail(malformed("%s %d refers to an entity that is not there", t.Name, key.ID))
			return
		}
	}
	c.reference = [...]uint64{fromOwn, fromDefault, fromNeighbour, fromNeighbour, fromSample}[min(choice, referOthers)]
	c.record(key, creating, nil, references[choice], now.Body())
	c.remember(key, life{})
}

// closest picks the reference from which body differs least. A part that
// becomes zero is cheap, and so are the first references.
func (c *coder) closest(t *layout.Type, references [][]byte, body []byte) int {
	best, least := 0, math.MaxInt
	changed := c.changed.of(t)
	set := c.nonzero.of(t)
	t.Diff(set, t.Default, body)
	for i, reference := range references {
		if reference == nil {
			continue
		}
		t.Diff(changed, reference, body)
		cost := i
		for w, word := range changed {
			cost += 3*bits.OnesCount64(word) + 5*bits.OnesCount64(word&set[w])
		}
		if cost < least {
			best, least = i, cost
		}
		if least <= i+1 {
			break
		}
	}
	return best
}
