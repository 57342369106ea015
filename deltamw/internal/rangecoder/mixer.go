package rangecoder

// VoteBit is the vote that doubles a symbol's odds.
const VoteBit = 512

const (
	// voteBias makes a symbol without votes about as likely as one in sixteen.
	voteBias = 4 * VoteBit
	// certain is the greatest belief for a symbol, or against it.
	certain = 2047
	// ditherStep varies the rounding of updates, or small errors would never count.
	ditherStep = 7
)

// Row holds one context's vote for each symbol. Sums and updates wrap around.
type Row [SymbolCount]int16

// Mixer predicts one of sixteen symbols from eight contexts of six bits. Each
// context selects a [Row] of its own bank, and the sum of those rows' votes is
// the logarithm of a symbol's odds. The rows then learn from the error, so a
// context that says nothing comes to cast no vote: this is a logistic
// regression for each symbol. The zero Mixer finds all symbols equally likely.
type Mixer struct {
	_     [0]uint64 // rows are read a word at a time
	Banks [8][64]Row
}

// SharedMixer is like [Mixer], but has four contexts of eight bits, which
// select from the same rows. It suits many rare contexts, hashed.
type SharedMixer struct {
	_    [0]uint64
	Rows [256]Row
}

// HashedMixer is a [SharedMixer] with four times the rows, for a model that
// lives as long as a connection and is never copied.
type HashedMixer struct {
	_    [0]uint64
	Rows [1 << HashedBits]Row
}

// HashedBits is the size of a context of a [HashedMixer].
const HashedBits = 10

// mixing is the part of a coder that serves mixers.
type mixing struct {
	update Row // what the last symbol added to each of its rows; only an encoder keeps it
	dither uint16
	// sums is scratch space for the assembly: zero, then the running sums of the shares.
	sums [SymbolCount + 1]uint16 //nolint:unused // only the assembly uses it
}

// Mixed codes symbol, which is below [SymbolCount], and adapts m. Byte i of
// contexts selects a row of bank i. rate is the vote that a wholly unexpected
// symbol gains in each of them.
func (e *Encoder) Mixed(m *Mixer, contexts uint64, rate uint8, symbol uint32) {
	encodeMixed(e, m, contexts, uint32(rate), symbol%SymbolCount)
	if e.width < minWidth {
		e.shift()
	}
}

// Mixed decodes a symbol that [Encoder.Mixed] coded, and adapts m.
func (d *Decoder) Mixed(m *Mixer, contexts uint64, rate uint8) uint32 {
	symbol := decodeMixed(d, m, contexts, uint32(rate))
	if d.width < minWidth {
		d.shift()
	}
	return symbol
}

// Shared is like Mixed. Each byte of contexts selects a row, and one may be selected twice.
func (e *Encoder) Shared(m *SharedMixer, contexts uint32, rate uint8, symbol uint32) {
	encodeShared(e, m, uint64(contexts), uint32(rate), symbol%SymbolCount)
	if e.width < minWidth {
		e.shift()
	}
}

// Shared decodes a symbol that [Encoder.Shared] coded, and adapts m.
func (d *Decoder) Shared(m *SharedMixer, contexts uint32, rate uint8) uint32 {
	symbol := decodeShared(d, m, uint64(contexts), uint32(rate))
	if d.width < minWidth {
		d.shift()
	}
	return symbol
}

// Hashed is like Shared, with a context in each 16 bits of contexts.
func (e *Encoder) Hashed(m *HashedMixer, contexts uint64, rate uint8, symbol uint32) {
	encodeHashed(e, m, contexts, uint32(rate), symbol%SymbolCount)
	if e.width < minWidth {
		e.shift()
	}
}

// Hashed decodes a symbol that [Encoder.Hashed] coded, and adapts m.
func (d *Decoder) Hashed(m *HashedMixer, contexts uint64, rate uint8) uint32 {
	symbol := decodeHashed(d, m, contexts, uint32(rate))
	if d.width < minWidth {
		d.shift()
	}
	return symbol
}

// Update returns what the last symbol of a mixer added to each of its rows.
// The next such symbol overwrites it.
func (e *Encoder) Update() *Row { return &e.update }

// Unlearn takes an [Encoder.Update] back from the rows that contexts selects.
// Votes wrap around, so updates can be taken back in any order.
func (m *Mixer) Unlearn(contexts uint64, update *Row) {
	rows := m.selected(contexts)
	unlearn(rows[:], update)
}

// Unlearn is like [Mixer.Unlearn].
func (m *HashedMixer) Unlearn(contexts uint64, update *Row) {
	rows := m.selected(contexts)
	unlearn(rows[:], update)
}
