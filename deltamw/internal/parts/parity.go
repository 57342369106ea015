package parts

import (
	"math"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Parity is a Reed-Solomon code over GF(256). Parity shard p is the sum, over the data
// shards d, of shard d divided by (p XOR d). Those factors form a Cauchy matrix, so any
// Count shards rebuild the rest.
//
// A library would do this too, but kcp-go requires the usual one, and requiring it
// here could change its version in a game.

// fieldPolynomial is x^8 + x^4 + x^3 + x^2 + 1.
const fieldPolynomial = 0x11D

type field struct {
	product [256][256]byte
	inverse [256]byte
}

var gf256 = sync.OnceValue(func() *field {
	f := new(field)
	for a := range 256 {
		for b := 1; b < 256; b++ {
			// a×b is twice a×(b/2), plus a if b is odd.
			product := int(f.product[a][b/2]) << 1
			if product > math.MaxUint8 {
				product ^= fieldPolynomial
			}
			f.product[a][b] = byte(product ^ a*(b&1))
			if f.product[a][b] == 1 {
				f.inverse[a] = byte(b)
			}
		}
	}
	return f
})

// addScaled adds factor times src to dst.
func (f *field) addScaled(dst, src []byte, factor byte) {
	times := &f.product[factor]
	dst = dst[:len(src)]
	for i, b := range src {
		dst[i] ^= times[b]
	}
}

func (f *field) scale(row []byte, factor byte) {
	times := &f.product[factor]
	for i, b := range row {
		row[i] = times[b]
	}
}

// AppendParity appends parity shards to data, which is count shards of one size.
func AppendParity(data []byte, count, parity int) []byte {
	f := gf256()
	size := len(data) / count
	data = appendZeros(data, parity*size)
	for p := count; p < count+parity; p++ {
		for d := range count {
			f.addScaled(data[p*size:], data[d*size:][:size], f.inverse[p^d])
		}
	}
	return data
}

func appendZeros(dst []byte, count int) []byte {
	end := len(dst) + count
	dst = slices.Grow(dst, count)[:end]
	clear(dst[end-count:])
	return dst
}

// appendRecovered appends the data shards, and solves for the missing ones.
func (a *Assembly) appendRecovered(dst []byte) []byte {
	f := gf256()
	size := a.bytes / len(a.pieces)
	start := len(dst)
	dst = appendZeros(dst, a.count*size)
	data := dst[start:]
	missing := make([]int, 0, wire.MaxDataShards)
	for d := range a.count {
		if piece := a.pieces[d]; piece != nil {
			copy(data[d*size:], piece.B)
		} else {
			missing = append(missing, d)
		}
	}

	// Each parity shard gives one equation: the factors of the missing shards, and
	// what is left of the parity once the shards at hand are taken out of it.
	unknowns := len(missing)
	width := unknowns + size
	buf := store.Borrow()
	defer buf.Return()
	for p := a.count; len(buf.B) < unknowns*width; p++ {
		if a.pieces[p] == nil {
			continue
		}
		for _, d := range missing {
			buf.B = append(buf.B, f.inverse[p^d])
		}
		buf.B = append(buf.B, a.pieces[p].B...)
		for d := range a.count {
			if a.pieces[d] != nil {
				f.addScaled(buf.B[len(buf.B)-size:], a.pieces[d].B, f.inverse[p^d])
			}
		}
	}

	// No square part of a Cauchy matrix is singular, so elimination never meets a zero.
	equation := func(i int) []byte { return buf.B[i*width:][:width] }
	for i := range unknowns {
		pivot := equation(i)
		f.scale(pivot, f.inverse[pivot[i]])
		for j := range unknowns {
			if j != i {
				f.addScaled(equation(j), pivot, equation(j)[i])
			}
		}
	}
	for i, d := range missing {
		copy(data[d*size:], equation(i)[unknowns:])
	}
	return dst
}

// ParityFor returns how many parity shards to add to count data shards, at a loss in
// units of 1/wire.LossScale. It is the fewest with which nine messages in ten arrive, since
// the next tick makes up for the tenth, and never more than the data.
func ParityFor(count, loss int) int {
	lost := float64(loss) / wire.LossScale
	// exactly is the chance that the last shard needed is the one with this many losses before it.
	exactly := math.Pow(1-lost, float64(count))
	arrives := exactly
	parity := 0
	for arrives < 0.9 && parity < count {
		parity++
		exactly *= lost * float64(count+parity-1) / float64(parity)
		arrives += exactly
	}
	return parity
}

// LossMeter measures the loss of shards from the gaps in their serial numbers.
type LossMeter struct {
	started bool
	newest  uint16
	// sent and arrived count the shards since the last measurement.
	sent, arrived int
	// loss is the smoothed share of shards lost.
	loss float64
}

// A measurement covers enough shards to tell 5% from none.
const lossSample = 64

// Loss returns the loss in units of 1/wire.LossScale.
func (m *LossMeter) Loss() int { return min(int(m.loss*wire.LossScale+0.5), math.MaxUint8) }

// Add notes a shard, and reports whether that completes a measurement.
func (m *LossMeter) Add(serial uint16) (measured bool) {
	if !m.started {
		m.started = true
		m.newest = serial - 1
	}
	m.arrived++
	if ahead := int16(serial - m.newest); ahead > 0 {
		m.sent += int(ahead)
		m.newest = serial
	}
	if m.sent < lossSample {
		return false
	}
	// A shard that is only late makes one sample too high and the next too low.
	sample := 1 - float64(min(m.arrived, 2*m.sent))/float64(m.sent)
	m.loss = max(m.loss+(sample-m.loss)/8, 0)
	m.sent = 0
	m.arrived = 0
	return true
}
