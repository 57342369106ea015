package fields

import (
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// A link predicts a lane's step in proportion to an input.
const (
	linkNone     = iota
	linkInertia  // its own last step
	linkDrift    // a constant
	linkVelocity // the sum of another lane's old and new values
)

const (
	gainBits = 16
	maxGain  = 64 << gainBits
	// A trial must save winningLead bits, of which one value counts for maxLeadStep at most.
	winningLead = 16
	maxLeadStep = 3
)

type link struct {
	// weight is the decaying sum of the inputs from which gain was learned.
	weight int64
	gain   int32
	source uint16
	form   uint8
	uses   uint8
}

// trains reports whether the links learn from the next value: always at first,
// and then from a sample, because learning costs more than coding.
func (m *partModel) trains() bool { return m.uses < 128 || m.uses%16 == 0 }

// input returns what a link's gain applies to.
func (c *coder) input(l *link, r *record, part int) int64 {
	switch l.form {
	case linkInertia:
		return r.lastStep(part)
	case linkDrift:
		if r.Lanes[part].Class == layout.Float {
			return fixedOne << 8
		}
		return 1 << 8
	case linkVelocity:
		source := &r.Lanes[l.source]
		return toNumber(source, source.Load(r.old)) + toNumber(source, source.Load(c.lanes))
	}
	return 0
}

func (l *link) predict(input int64) int64 {
	return (input*int64(l.gain) + 1<<(gainBits-1)) >> gainBits
}

// learn moves the gain towards step/input, and returns the size of the error before that.
func (l *link) learn(input, step int64) int {
	size := bitLength(step - l.predict(input))
	if input != 0 && (abs(input)|abs(step))>>40 == 0 {
		miss := step<<gainBits - input*int64(l.gain)
		if l.uses >= 2 {
			// A teleport must not undo what was learned.
			most := int64(abs(input)*abs(int64(l.gain)))>>4 + 1<<gainBits
			miss = min(max(miss, -most), most)
		}
		if input < 0 {
			miss = -miss
		}
		l.weight += int64(abs(input)) - l.weight>>5
		l.gain = int32(min(max(int64(l.gain)+miss/l.weight, -maxGain), maxGain))
	}
	l.uses += uint8(bitOf(l.uses < 255))
	return size
}

// train lets the held link and the trial link learn from a step, and replaces the trial once
// it has won or lost. The possible links take turns as the trial, which finds a position's
// velocity, for example, without any knowledge of the game.
func (c *coder) train(r *record, part int, m *partModel, step int64) {
	held := m.held.learn(c.input(&m.held, r, part), step)
	tried := m.trial.learn(c.input(&m.trial, r, part), step)
	if m.trial.uses > 1 {
		m.lead += int8(min(max(held-tried, -maxLeadStep), maxLeadStep))
	}
	if m.lead >= winningLead {
		m.held = m.trial
	} else if int(m.lead) > int(m.trial.uses)/2-2 {
		return // It is still saving half a bit a value.
	}
	next := link{form: m.trial.form + 1}
	if next.form >= linkVelocity {
		from := 0
		if m.trial.form == linkVelocity {
			from = int(m.trial.source) + 1
		}
		next = r.nextSource(part, from)
	}
	m.trial, m.lead = next, 0
}

// nextSource returns a link to the first changed lane at or after from that
// could be the velocity of part, or else no link.
func (r *record) nextSource(part, from int) link {
	float := r.Lanes[part].Class == layout.Float
	for w, below := from/64, from%64; w < len(r.changed); w, below = w+1, 0 {
		for word := r.changed[w] >> below << below; word != 0; word &= word - 1 {
			source := 64*w + bits.TrailingZeros64(word)
			if source != part && source < len(r.Lanes) && (r.Lanes[source].Class == layout.Float) == float {
				return link{form: linkVelocity, source: uint16(source)}
			}
		}
	}
	return link{}
}
