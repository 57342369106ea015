package learned

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// hardInputs each give a few states of about n bytes that strain one part of the codec.
var hardInputs = []struct {
	name   string
	states func(rng *rand.Rand, n int) [][]byte
}{
	{"noise", symbols(256)},
	{"two-symbols", symbols(2)},
	{"four-symbols", symbols(4)},
	{"sixteen-symbols", symbols(16)},
	{"few-changes", everyNth(1000, 255)},
	{"every-second-changes", everyNth(2, 255)},
	{"all-drift", everyNth(1, 4)},
	{"scattered-changes", func(rng *rand.Rand, n int) [][]byte {
		return chain(testkit.NoiseFrom(rng, n), 4, func(s []byte) []byte { return flipped(rng, s, n/4) })
	}},
	{"every-fourth-dropped", func(rng *rand.Rand, n int) [][]byte {
		return chain(testkit.NoiseFrom(rng, n), 4, func(s []byte) (next []byte) {
			for four := range slices.Chunk(s, 4) {
				next = append(next, four[1:]...)
			}
			return append(next, testkit.NoiseFrom(rng, n-len(next))...)
		})
	}},
	{"shuffled-8", shuffledChunks(8)},
	{"shuffled-16", shuffledChunks(16)},
}

// symbols draws every byte of every state afresh from a small alphabet.
func symbols(alphabet int) func(*rand.Rand, int) [][]byte {
	return func(rng *rand.Rand, n int) [][]byte {
		return chain(nil, 5, func([]byte) []byte {
			s := make([]byte, n)
			for i := range s {
				s[i] = byte(rng.IntN(alphabet) * 37)
			}
			return s
		})[1:]
	}
}

func everyNth(stride, most int) func(*rand.Rand, int) [][]byte {
	return func(rng *rand.Rand, n int) [][]byte {
		return chain(testkit.NoiseFrom(rng, n), 4, func(s []byte) []byte {
			s = slices.Clone(s)
			for i := 0; i < n; i += stride {
				s[i] += byte(1 + rng.IntN(most))
			}
			return s
		})
	}
}

func shuffledChunks(size int) func(*rand.Rand, int) [][]byte {
	return func(rng *rand.Rand, n int) [][]byte {
		return chain(testkit.NoiseFrom(rng, n), 4, func(s []byte) []byte {
			chunks := slices.Collect(slices.Chunk(s, size))
			rng.Shuffle(len(chunks), func(i, j int) { chunks[i], chunks[j] = chunks[j], chunks[i] })
			return slices.Concat(chunks...)
		})
	}
}

// CPUTime is bench.Time, which this package cannot import. The external tests set it.
var CPUTime func(work func() error) (time.Duration, error)

// reportPerByte reports the least CPU time that work takes for each of n bytes.
func reportPerByte(b *testing.B, unit string, n int, work func() error) {
	best := time.Hour
	for range max(b.N, 3) {
		took, err := CPUTime(work)
		if err != nil {
			b.Fatal(err)
		}
		best = min(best, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(best)/float64(n), unit)
}

// BenchmarkHardInputs codes the last state of each input, at sizes a factor of ten apart.
func BenchmarkHardInputs(b *testing.B) {
	for _, input := range hardInputs {
		for _, n := range []int{1e3, 1e4, 1e5, 1e6} {
			b.Run(fmt.Sprintf("%s/%d", input.name, n), func(b *testing.B) {
				var base, next codec.Baseline
				var payload []byte
				encode := func() (err error) {
					next.Release()
					payload, next.Memo, err = New().Encode(payload[:0], base, next.State)
					return err
				}
				for _, state := range input.states(seeded(1), n) {
					base, next = next, codec.Baseline{State: state}
					if err := encode(); err != nil {
						b.Fatal(err)
					}
				}
				reportPerByte(b, "encode-ns/B", n, encode)
				reportPerByte(b, "decode-ns/B", n, decoding(base, payload, n))
				b.ReportMetric(float64(len(payload))/float64(n), "payload/B")
			})
		}
	}
}

func decoding(base codec.Baseline, payload []byte, limit int) func() error {
	dst := make([]byte, 0, limit)
	return func() error {
		_, memo, err := New().Decode(dst, base, payload, limit)
		codec.Baseline{Memo: memo}.Release()
		return err
	}
}

// BenchmarkForgedPayload decodes a payload that no encoder would make: every
// byte has a surprise that escapes, and then a jump with a long operand.
func BenchmarkForgedPayload(b *testing.B) {
	for _, n := range []int{1e4, 1e5, 1e6} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rng := seeded(1)
			base := testkit.NoiseFrom(rng, n)
			payload := forge(base, func(e *encoder) {
				for pos := n; pos < 2*n; pos++ {
					e.surprise(pos, pos)
					source := (pos - e.distance + 300 + rng.IntN(200)) % (n - 1)
					e.jump(pos, piece{distance: pos - source, length: 1})
					e.window[pos] = base[source]
				}
				e.jump(2*n, piece{})
			})
			reportPerByte(b, "decode-ns/B", n, decoding(codec.Baseline{State: base}, payload, n))
		})
	}
}
