package fields

import "github.com/tickdelta/tickdelta/deltamw/internal/layout"

// The ways in which one lane's step can follow from another lane, its source.
const (
	linkNone     = iota
	linkVelocity // in proportion to the sum of the source's old and new values
	linkFollow   // in proportion to the source's step
	linkNear     // to the source's new value
)

const gainBits = 16

// link predicts a lane from another of the same entity.
type link struct {
	// weight is the decaying sum of the inputs from which gain was learned.
	weight int64
	gain   int32
	source uint16
	form   uint8
	uses   uint8
}

// links finds, say, a position's velocity without knowing the game: one link
// is held, and the others take turns to challenge it.
type links struct {
	held, trial link
	// lead is the number of bits by which trial has done better.
	lead int16
}

// input returns what the link's gain applies to.
func (l *link) input(t *layout.Type, was int64, old, now []byte) int64 {
	if l.form == linkNone {
		return 0
	}
	source := &t.Lanes[l.source]
	is := toNumber(source, source.Load(now))
	if l.form == linkNear {
		return is - was
	}
	before := toNumber(source, source.Load(old))
	if l.form == linkFollow {
		return distance(source, before, is)
	}
	return is + before
}

func (l *link) predict(input int64) int64 {
	if l.form == linkNear {
		return input
	}
	return (input*int64(l.gain) + 1<<(gainBits-1)) >> gainBits
}

// learn moves the gain towards step/input, and returns the size of the error before that.
func (l *link) learn(input, step int64) int {
	predicted := l.predict(input)
	if l.form != linkNear && input != 0 && (abs(input)|abs(step))>>44 == 0 {
		miss := step<<gainBits - input*int64(l.gain)
		if l.uses >= 2 {
			// A teleport must not undo what was learned.
			most := int64(abs(input)*abs(int64(l.gain)))>>2 + 1<<gainBits
			miss = min(max(miss, -most), most)
		}
		if input < 0 {
			miss = -miss
		}
		l.weight += int64(abs(input)) - l.weight>>4
		l.gain += int32(miss / l.weight)
	}
	l.uses += uint8(bitOf(l.uses < 255))
	return bitLength(step - predicted)
}

// learnLinks updates the links of one changed lane, once all have their values.
func (c *coder) learnLinks(t *layout.Type, changes []change, i int, old []byte) {
	ch := &changes[i]
	l, lane := &ch.model.links, &t.Lanes[ch.part]
	held := l.held.learn(l.held.input(t, ch.was, old, c.lanes), ch.step)
	if l.trial.form != linkNone {
		tried := l.trial.learn(l.trial.input(t, ch.was, old, c.lanes), ch.step)
		if l.trial.uses > 1 {
			l.lead += int16(min(max(held-tried, -3), 3))
		}
		if int(l.lead) >= 16 {
			l.held = l.trial
		} else if int(l.lead) > int(l.trial.uses)/4-3 {
			return
		}
	}
	// The next turn: another form, or the next lane that changed too. Only a
	// velocity may come later in the record.
	source, form := int(l.trial.source), l.trial.form+1
	if l.trial.form == linkNone {
		source = ch.part
	}
	if source >= ch.part || form > linkNear {
		source, form = changes[findChange(changes, source+1)%len(changes)].part, linkVelocity
	}
	if source == ch.part {
		source = changes[(i+1)%len(changes)].part
	}
	l.trial, l.lead = link{source: uint16(source), form: form}, 0
	if source == ch.part {
		l.trial.form = linkNone
	} else if (t.Lanes[source].Class == layout.Float) != (lane.Class == layout.Float) {
		l.trial.form, l.lead = linkNear, -64
	}
}
