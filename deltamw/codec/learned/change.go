package learned

import "math/bits"

// The symbols of a change. The first four name a guess at the new byte.
const (
	symSame     = iota // the old byte
	symStep            // the old byte plus its last step
	symEcho            // what a byte with the same value and step became earlier in this payload
	symZero            // zero
	symEscape          // no byte: an event comes first
	symResidual        // this one and the rest: a distance from the prediction
)

const echoBits = 10

// classes groups the symbols: unchanged, guessed, near, far.
var classes = [16]byte{0, 1, 1, 2, 0, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3}

// extraBits is the number of raw bits that follow each symbol.
var extraBits = [16]byte{symResidual: 0, 0, 0, 1, 1, 2, 2, 4, 5, 6, 7}

// residual returns the distance from the prediction that a symbol and its raw bits stand for.
func residual(symbol, extra int) byte {
	var size, negative int
	switch {
	case symbol == symResidual:
		return 128
	case symbol < 12:
		size, negative = 1<<(symbol/2-3)+extra, symbol&1
	default:
		size, negative = 1<<(symbol-9)+extra>>1, extra&1
	}
	return byte(size * (1 - 2*negative))
}

type residualCode struct{ symbol, extra byte }

// The eight contexts of a change, which are c0 to c7 in docs/codecs/learned.md, are the eight
// bytes of one word. To save time, a track and frame.last each store their share of that word
// already in place. These constants are the bit positions.
const (
	atOwnSymbol   = 0  // of the track: its last symbol,
	atOwnClass    = 4  // and the class of the one before
	atHistory     = 8  // of the track: did it change, in each of the last eight payloads? Three count.
	atStill       = 11 // of the last change: did it stay the same,
	atWasStill    = 12 // and did it the time before?
	atAdjacent    = 13 // is it the byte before this one?
	atSymbol      = 16 // of the last change
	atAdjacentToo = 20
	atCarry       = 24 // of the last change, if adjacent: 1, or 2 if it wrapped upwards, or 3 if downwards
	atLinear      = 26 // of the track: did repeating a step last predict it better than holding still?
	atMotion      = 27 // of the track: the class of its step
	atGuesses     = 32
	atFresh       = 37 // has the byte no track?
	atOldByte     = 40
	atGapBefore   = 48
	atGapAfter    = 51
	atClasses     = 56 // of the last three symbols, newest lowest

	// atStep is where a track keeps its last step, outside the contexts.
	atStep = 16

	ofTrack    = 0xFF<<atOwnSymbol | 7<<atHistory | 15<<atLinear
	ofAdjacent = 1<<atAdjacent | 1<<atAdjacentToo | 3<<atCarry

	// noChange is the value of frame.last before the first change. Every value of frame.last
	// has these bits set, so that masking with an entry of tables.gaps leaves the class of the
	// gap in them.
	noChange = 7 << atGapBefore

	// A byte without a track is coded with these in place of a track's state and spacing.
	freshState   = symEscape << atOwnSymbol
	freshSpacing = 1<<atFresh | 32<<atOldByte
)

// tables spare the inner loop its arithmetic. Each entry has its bits in place.
var tables struct {
	residuals  [16][128]byte // by symbol and the next seven raw bits
	codes      [256]residualCode
	magnitudes [256]byte   // of a signed byte
	guess      [16]byte    // where a symbol's guess is in a word of guesses
	oldBytes   [256]uint64 // the contexts that follow from the old byte
	zeroes     [256]uint64 // the context of a stepped byte that is zero
	gaps       [128]uint64 // by the gap after the last change: the bits of it that count
	symbols    [16]uint64  // what a symbol gives the last change,
	carries    [4]uint64   // and its carry, in two's complement
	steps      [256]uint32 // what a step gives a track,
	ownClasses [16]uint32  // and its symbol before
}

func init() {
	t := &tables
	for symbol := range 16 {
		t.symbols[symbol] = uint64(symbol)<<atSymbol | uint64(classes[symbol])<<atClasses | 1<<atAdjacent | 1<<atAdjacentToo | noChange
		t.ownClasses[symbol] = uint32(classes[symbol]) << atOwnClass
		t.guess[symbol] = byte(8 * min(symbol, symEscape))
		for extra := 0; symbol >= symResidual && extra < 1<<extraBits[symbol]; extra++ {
			r := residual(symbol, extra)
			for peeked := extra; peeked < 128; peeked += 1 << extraBits[symbol] {
				t.residuals[symbol][peeked] = r
			}
			t.codes[r] = residualCode{byte(symbol), byte(extra)}
			t.steps[r] = uint32(r)<<atStep | motion(int(int8(r)))<<atMotion
			t.magnitudes[r] = byte(abs(int(int8(r))))
		}
	}
	for old := range t.oldBytes {
		t.oldBytes[old] = uint64(uint32(old)*golden>>26) << atOldByte
	}
	t.oldBytes[0] |= 8 << atGuesses
	t.zeroes[0] = 16 << atGuesses
	for gap := range t.gaps {
		t.gaps[gap] = ^uint64(noChange|ofAdjacent) | gapClass(gap)<<atGapBefore
	}
	t.gaps[0] |= ofAdjacent
	t.carries = [4]uint64{1 << atCarry, 2 << atCarry, 0, 3 << atCarry}
}

// motion returns the class of a step that is not zero.
func motion(step int) uint32 {
	switch size := abs(step); {
	case size == 1:
		return 1 + bit(step < 0)
	case size < 8:
		return 3 + bit(step < 0)
	case size < 32:
		return 5
	case size < 128:
		return 6
	}
	return 7
}

// gapClass returns the bit length of n, up to 7.
func gapClass(n int) uint64 { return uint64(bits.Len32(min(uint32(n), 64))) }

// spacing returns the context that says how far it is from track i to the next.
func spacing(tracks []track, i int) uint64 {
	if i+1 >= len(tracks) {
		return 7 << atGapAfter
	}
	return tables.gaps[upTo127(int(tracks[i+1].pos-tracks[i].pos))] & noChange << (atGapAfter - atGapBefore)
}

// upTo127 is min(n, 127) without the branch that the compiler would make of it before a load.
func upTo127(n int) int { return (n | (127-n)>>31) & 127 }

// change codes the byte at pos, whose source has a track in state, and returns
// it. The encoder may escape instead.
//
// Most of the codec's time is spent here and the data is noisy, so the function
// computes where it could branch.
func (f *frame) change(pos int, state uint32, spacing uint64, escape bool) (v byte, symbol uint32) {
	t := &tables
	old, step := f.window[pos-f.distance], byte(state>>atStep)
	stepped, predicted := old+step, old+step&byte(int32(state<<(31-atLinear))>>31)

	key := uint32(old)<<8 | state&(state&(1<<atHistory)*(0xFF<<(atStep-atHistory))) | 1<<24
	slot := &f.echoes[key*golden>>(32-echoBits)]
	heard := byte((int64(*slot^key) - 256) >> 63) // all bits or none
	echo := byte(*slot)&heard | (old-step)&^heard

	contexts := (f.last&t.gaps[upTo127(pos-f.lastEnd)] | uint64(state&ofTrack) | t.oldBytes[old] | t.zeroes[stepped] |
		uint64(heard&1)<<atGuesses | t.zeroes[echo^old]>>3 | t.zeroes[echo^stepped]>>2) ^ spacing
	guesses := uint32(old) | uint32(stepped)<<8 | uint32(echo)<<16

	switch {
	case f.decoding:
		extra := f.in.Peek()
		if symbol = f.in.Mixed(&f.model.changes, contexts, f.changeRate) & 15; symbol == symEscape {
			return 0, symbol
		}
		guess := byte((uint64(guesses) | uint64(predicted)<<32) >> (t.guess[symbol] & 63))
		v = guess + t.residuals[symbol][extra&127]
		f.in.Skip(uint(extraBits[symbol]))
	case escape:
		f.out.Mixed(&f.model.changes, contexts, f.changeRate, symEscape)
		return 0, symEscape
	default:
		v = f.window[pos]
		code := t.codes[v-predicted]
		// The lowest bit of right is the top one of the first guess that is v.
		wrong := guesses ^ uint32(v)*0x01010101
		right := uint64((wrong - 0x01010101) &^ wrong & 0x80808080)
		first := uint32(bits.TrailingZeros64(right|1<<32)) >> 3
		symbol = (first + (uint32(code.symbol)-symEscape)&-(first>>2)) & 15
		f.out.Mixed(&f.model.changes, contexts, f.changeRate, symbol)
		f.out.Raw(uint32(code.extra), uint(extraBits[symbol]))
	}

	*slot = key | uint32(v)
	moved := v - old
	still := (uint32(moved) - 1) >> 31
	f.last = t.symbols[symbol&15] | t.carries[(int(old)+int(int8(moved)))>>8&3] | f.last<<2&(0x3C<<atClasses) |
		uint64(still<<atStill|^state&(1<<atHistory)<<(atWasStill-atHistory))
	f.lastEnd, f.pos = pos+1, pos+1

	history := byte(state>>atHistory)<<1 | byte(still^1)
	state = symbol<<atOwnSymbol | t.ownClasses[state&15] | uint32(history)<<atHistory | t.steps[moved|step&-byte(still)] |
		(uint32(t.magnitudes[moved-step])-uint32(t.magnitudes[moved]))&(1<<atLinear)
	n := len(f.tracks)
	f.tracks = append(f.tracks, track{int32(pos - f.baseLen), state})
	// A track ends after two payloads of rest, or one if it changed only once.
	f.tracks = f.tracks[:n+int(bit(history&3 != 0)&bit(history != 2))]
	return v, symbol
}
