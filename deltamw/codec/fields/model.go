package fields

import rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"

// numberModel codes unsigned numbers: see coder.number.
type numberModel struct {
	length rc.Symbols
	top    topBits
}

// topBits models the two bits after a number's leading one, by its length.
type topBits [8][3]rc.Prob

// sharedModel serves all types.
type sharedModel struct {
	// creation is for the first new entity of a payload, and for the others.
	creation                        [2]rc.Symbols
	typeGap, partGap, generation    numberModel
	blobLength, blobPrefix, blobEnd numberModel
	blobTop                         topBits
}

// The two tables of a type's part models.
const (
	changing = iota
	creating
)

type typeModel struct {
	lastID         uint64
	lastGeneration uint32
	// By entityContext, and whether the entity before was touched.
	touched [16][2]rc.Prob
	removed [16]rc.Prob
	// newPart is by table, and whether one has just been named.
	newPart       [2][2]rc.Prob
	relativeID    rc.Prob
	newGeneration rc.Prob
	id            [2]numberModel
	// reference is by whether the entity has a sample of its own.
	reference [2]rc.Symbols
}

// partModel is what is known of one lane or blob of a type, in one table.
type partModel struct {
	changed [32]rc.Prob
	mode    [3]rc.Symbols
	length  [3]rc.Symbols
	sign    [3]rc.Prob
	top     topBits
	// errors has the mean size of each predictor's error, in 1/256 bits, by
	// which one was best for the entity last time.
	errors [predictors + 1][predictors]uint16
	// size is the mean size of the chosen predictor's error, in 1/256 bits.
	size uint16
	// uses counts the values coded, up to 255.
	uses uint8

	// latest and step are the last value coded for any entity, and its change.
	latest, step int64
	recent       [recentValues]uint32
	grid         grid
	links        links
}

func symbols(seen int, weights ...uint16) rc.Symbols {
	var all [rc.SymbolCount]uint16
	for i := range all {
		all[i] = weights[min(i, len(weights)-1)]
	}
	return rc.NewSymbols(all, uint8(seen))
}

func newTopBits() (top topBits) {
	for i := range top {
		for j := range top[i] {
			top[i][j] = rc.NewProb(1850, 6)
		}
	}
	return top
}

var (
	initialNumber = numberModel{symbols(4, 4, 4, 4, 4, 4, 3, 3, 2, 2, 2, 1), newTopBits()}

	initialShared = sharedModel{
		creation: [2]rc.Symbols{symbols(4, 24, 4, 4, 2, 1), symbols(4, 24, 16, 4, 2, 1)},
		typeGap:  initialNumber, partGap: initialNumber, generation: initialNumber,
		blobLength: initialNumber, blobPrefix: initialNumber, blobEnd: initialNumber, blobTop: newTopBits(),
	}

	initialType = func() (m typeModel) {
		for context := range m.touched {
			chance := [...]int{128, 2048, 1024, 3072, 1024, 2560, 2048, 3840}[context%8]
			if context >= 8 {
				chance = 1024
			}
			m.touched[context] = [2]rc.Prob{rc.NewProb(chance, 1), rc.NewProb(chance, 1)}
			m.removed[context] = rc.NewProb(256, 1)
			if context == 0 || context >= 8 {
				m.removed[context] = rc.NewProb(2048, 0)
			}
		}
		m.newGeneration = rc.NewProb(256, 0)
		m.id = [2]numberModel{initialNumber, initialNumber}
		m.reference = [2]rc.Symbols{symbols(4, 8, 16, 0, 8, 4, 2, 1), symbols(4, 2, 4, 32, 4, 2, 1)}
		return m
	}()

	initialPart = func() (m partModel) {
		for context := range m.changed {
			chance := [...]int{128, 2048, 1024, 3500}[context%4]
			m.changed[context] = rc.NewProb(chance, 1)
		}
		for i := range m.mode {
			m.mode[i] = symbols(4, 32, 4, 8, 8, 8, 8, 8, 4, 2, 1)
			m.length[i] = symbols(12, 4, 8, 8, 8, 8, 8, 8, 8, 8, 8, 6, 4, 3, 2, 2, 4)
			m.sign[i] = rc.NewProb(2048, 3)
		}
		m.top = newTopBits()
		return m
	}()
)
