package fields

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// sharedModel serves all types.
type sharedModel struct {
	// more is for a creation at the end of the baseline, by whether one came just before.
	more                          [2]rc.Prob
	partGap, generation, oddFloat rc.Symbols
	blob                          struct {
		growth, drop, head, tail rc.Symbols
		// low is for the low half of a byte of text, by its high half.
		low [9]rc.Symbols
	}
	phrases phrases
}

// The two tables of a type's part models.
const (
	changing = iota
	creating
)

type typeModel struct {
	// busy, comesOrGoes and comes spell an event, by the entity's context and the last event.
	busy               [entityContexts][4]rc.Prob
	comesOrGoes, comes [entityContexts][2]rc.Prob
	surprise           [2]rc.Prob
	// newPart is by table, and whether one has just been named.
	newPart [2][2]rc.Prob

	typeGap       rc.Symbols
	id            [2]rc.Symbols
	firstID       uint64
	generation    uint32
	newGeneration rc.Prob
	// reference is by whether the entity has a sample of its own.
	reference [2]rc.Symbols
}

// partModel is what is known of one lane or blob of a type, in one table.
type partModel struct {
	changed [32]rc.Prob
	mode    [2]rc.Symbols
	length  rc.Symbols
	sign    [3]rc.Prob
	// size is the mean bit length of the prediction's error, in 256ths.
	size uint16
	// uses counts the values coded.
	uses uint16
	// lead is the number of bits by which trial has done better than held.
	lead int8
	// offGrid counts the floats in a row that were not multiples of grid.
	offGrid uint8
	recent  [recentValues]uint32
	// latest and step are the last value coded for any entity, and its change.
	latest      uint64
	step, grid  int64
	held, trial link
}

// symbols repeats the last weight to fill the alphabet.
func symbols(seen uint8, weights ...uint16) rc.Symbols {
	var all [rc.SymbolCount]uint16
	for i := range all {
		all[i] = weights[min(i, len(weights)-1)]
	}
	return rc.NewSymbols(all, seen)
}

func fill[T any](s []T, v T) {
	for i := range s {
		s[i] = v
	}
}

var (
	initialNumber = symbols(4, 8, 4, 4, 4, 4, 3, 3, 2, 2, 2, 1)

	initialShared = func() (m sharedModel) {
		m.more[0] = rc.NewProb(512, 1)
		for _, number := range []*rc.Symbols{&m.partGap, &m.generation, &m.oddFloat, &m.blob.growth, &m.blob.drop, &m.blob.head, &m.blob.tail} {
			*number = initialNumber
		}
		fill(m.blob.low[:], symbols(32, 1))
		return m
	}()

	initialType = func() (m typeModel) {
		for context := range m.busy {
			busy, comesOrGoes := 1024, 2048
			if context < 8 {
				busy = [...]int{128, 2048, 1024, 3072, 1024, 2560, 2048, 3840}[context]
			}
			if context > 0 && context < 8 {
				comesOrGoes = 256
			}
			fill(m.busy[context][:], rc.NewProb(busy, 1))
			fill(m.comesOrGoes[context][:], rc.NewProb(comesOrGoes, 1))
		}
		m.newGeneration = rc.NewProb(256, 0)
		m.typeGap, m.id = initialNumber, [2]rc.Symbols{initialNumber, initialNumber}
		m.reference = [2]rc.Symbols{symbols(4, 0, 8, 16, 4, 8, 4, 2, 1), symbols(4, 32, 2, 4, 2, 4, 2, 1)}
		return m
	}()

	initialInteger = newPartModel(0, symbols(0, 96, 0, 0, 16, 16, 16, 2))
	initialFloat   = newPartModel(fractionBits+6, symbols(0, 64, 4, 48, 16, 8, 8, 2))
	initialBlob    = func() partModel {
		m := newPartModel(0, symbols(4, 4, 1))
		fill(m.changed[changedNumber:], 0)
		m.mode[modelHighHalf] = symbols(16, 4, 1, 4, 6, 4, 4, 16, 12, 1)
		return m
	}()
)

func newPartModel(errorBits uint16, modes rc.Symbols) partModel {
	m := partModel{
		mode:   [2]rc.Symbols{modes, modes},
		length: symbols(4, 4, 8, 8, 8, 8, 8, 8, 8, 8, 8, 6, 4, 3, 2, 2, 4),
		size:   errorBits << 8,
		trial:  link{form: linkInertia},
	}
	for context := range m.changed {
		m.changed[context] = rc.NewProb([...]int{512, 2048, 1024, 3072}[context%4], 0)
	}
	fill(m.sign[:], rc.NewProb(2048, 7))
	return m
}

func initialPart(t *layout.Type, part int) *partModel {
	switch {
	case part >= len(t.Lanes):
		return &initialBlob
	case t.Lanes[part].Class == layout.Float:
		return &initialFloat
	}
	return &initialInteger
}
