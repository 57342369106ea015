package protobuf_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// fill calls add until the message has n bytes.
func fill(add func(m message, i int, rng *rand.Rand) message) func(*rand.Rand, int) []byte {
	return func(rng *rand.Rand, n int) []byte {
		var m message
		for i := 0; len(m) < n; i++ {
			m = add(m, i, rng)
		}
		return m
	}
}

// nest wraps inner in a message so many times, with tail after each level.
func nest(inner []byte, levels int, tail []byte) []byte {
	var heads []byte // backwards, since each length depends on those inside it
	size := len(inner)
	for range levels {
		head := binary.AppendUvarint([]byte{0x0A}, uint64(size))
		slices.Reverse(head)
		heads = append(heads, head...)
		size += len(head) + len(tail)
	}
	slices.Reverse(heads)
	return slices.Concat(heads, inner, bytes.Repeat(tail, levels))
}

// hardInputs each give about n bytes that strain one part of the codec.
var hardInputs = []struct {
	name string
	make func(rng *rand.Rand, n int) []byte
}{
	{"deep", func(rng *rand.Rand, n int) []byte { return nest(testkit.NoiseFrom(rng, 4), n/4, nil) }},
	{"deep-and-broken-at-each-end", func(rng *rand.Rand, n int) []byte {
		body := fill(func(m message, _ int, rng *rand.Rand) message { return m.int(1, rng.IntN(99)).int(2, 1) })(rng, n)
		return message{}.int(1, 1).int(2, 2).bytes(3, nest(body, 38, []byte{0x07}))
	}},
	{"many-deep", fill(func(m message, _ int, rng *rand.Rand) message {
		return m.bytes(1, nest(message{}.int(1, rng.IntN(99)), 60, nil))
	})},
	{"one-field-repeated", fill(func(m message, _ int, rng *rand.Rand) message { return m.int(1, 1+rng.IntN(1000)) })},
	{"ascending-fields", fill(func(m message, i int, rng *rand.Rand) message { return m.int(1+i, 1+rng.IntN(99)) })},
	{"random-fields", fill(func(m message, _ int, rng *rand.Rand) message { return m.int(1+rng.IntN(15), 1+rng.IntN(99)) })},
	{"sparse-records", fill(func(m message, _ int, rng *rand.Rand) message { return m.bytes(1, message{}.int(1+rng.IntN(2000), 1)) })},
	{"empty-records", fill(func(m message, _ int, _ *rand.Rand) message { return m.bytes(1, nil) })},
	{"new-ids", fill(func(m message, _ int, rng *rand.Rand) message {
		return m.bytes(1, message{}.int(1, rng.IntN(1<<30)).float(2, rng.Float64()))
	})},
	{"shuffled-ids", func(rng *rand.Rand, n int) []byte {
		var m message
		for _, id := range rng.Perm(n / 8) {
			m = m.bytes(1, message{}.int(1, id).int(2, 7))
		}
		return m
	}},
	{"new-strings", fill(func(m message, _ int, rng *rand.Rand) message { return m.text(1, fmt.Sprint(rng.Uint64())) })},
	{"many-types", fill(func(m message, _ int, rng *rand.Rand) message {
		return m.bytes(1, wrap(fmt.Sprint(rng.IntN(1000)), message{}.int(1, rng.IntN(99))))
	})},
	{"many-blobs", fill(func(m message, i int, rng *rand.Rand) message {
		return m.bytes(1, message{}.int(1, i).int(2, 1).bytes(3, testkit.NoiseFrom(rng, 20)))
	})},
	{"lying-lengths", fill(func(m message, i int, rng *rand.Rand) message {
		return m.bytes(1, binary.AppendUvarint(message{}.int(1, i).key(2, 2), rng.Uint64()>>rng.IntN(64)))
	})},
	{"lying-at-the-end", func(rng *rand.Rand, n int) []byte {
		return binary.AppendUvarint(newWorld(rng, 1+n/20).list((*unit).flat).key(3, 2), 1<<62)
	}},
	{"many-frame-types", fill(func(m message, _ int, rng *rand.Rand) message {
		body := message{}.int(1, 1+rng.IntN(99)).int(2, 5).int(3, 6).int(4+rng.IntN(9), 1)
		return append(append(m, byte(len(body)+2), 0, byte(rng.Uint32()), byte(rng.Uint32())), body...)
	})},
}

// hardRun is an ordinary state, so that the codec expects protobuf, and then three hard ones.
func hardRun(input func(*rand.Rand, int) []byte, n int) [][]byte {
	rng := seeded(1)
	return [][]byte{newWorld(rng, 10).list((*unit).flat), input(rng, n), input(rng, n), input(rng, n)}
}

func alone(states [][]byte) []codec.Block {
	blocks := make([]codec.Block, len(states))
	for i, state := range states {
		blocks[i].Add(0, 0, state)
	}
	return blocks
}

func bothForms(tb testing.TB, states [][]byte) {
	tb.Helper()
	codectest.RoundTrip(tb, protobuf.New(), states, 1)
	codectest.StreamRoundTrip(tb, streamer(), alone(states))
}

func TestHardInputsComeBackInBoundedMemory(t *testing.T) {
	testenv.NothingToRace(t)
	for _, input := range hardInputs {
		for _, n := range []int{300, 20_000} {
			states := hardRun(input.make, n)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			bothForms(t, states)
			runtime.ReadMemStats(&after)
			// That is twelve calls and the test's own copies. However small the input, sparse
			// records can fill a table of up to 2 MiB, since each has a slot for every field.
			if got, most := after.TotalAlloc-before.TotalAlloc, uint64(12*2<<20+1000*n); got > most {
				t.Errorf("%s, %d bytes: allocated %d, want at most %d", input.name, n, got, most)
			}
		}
	}
}

func TestMoreThanATableHoldsGoesByTheDefaultCodec(t *testing.T) {
	testenv.NothingToRace(t)
	ordinary := games[0].states(seeded(1), 30, 600)
	for name, huge := range map[string][]byte{
		"a million fields": bytes.Repeat([]byte{0x08, 1, 0x10, 2}, 500_000),
		"too many records": bytes.Repeat([]byte{0x0A, 0}, 50_000),
		"too many columns": fill(func(m message, i int, _ *rand.Rand) message { return m.int(1+i, 1) })(nil, 30_000),
	} {
		t.Run(name, func(t *testing.T) {
			states := slices.Concat(ordinary[:5], [][]byte{huge}, ordinary[5:])
			// The states after it go as records again, which makes up for the start from nothing.
			wantRatio(t, "states", codectest.RoundTrip(t, protobuf.New(), states, 1), codectest.RoundTrip(t, learned.New(), states, 1), 0.9)
			wantRatio(t, "stream", streamBytes(t, protobuf.New(), alone(states)), streamBytes(t, learned.New(), alone(states)), 0.9)
		})
	}
}

// BenchmarkHardInputs takes each input through both forms, at sizes a factor of ten apart.
// At the largest, the inputs with small fields have over a million.
func BenchmarkHardInputs(b *testing.B) {
	for _, input := range hardInputs {
		for _, n := range []int{3e3, 3e4, 3e5, 3e6} {
			b.Run(fmt.Sprintf("%s/%d", input.name, n), func(b *testing.B) {
				states := hardRun(input.make, n)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				least := time.Hour
				for range b.N {
					took, _ := bench.Time(func() error {
						bothForms(b, states)
						return nil
					})
					least = min(least, took)
				}
				runtime.ReadMemStats(&after)
				// Each of three states is encoded and decoded in two forms.
				coded := float64(2 * 3 * n)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(least)/coded, "ns/B")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N)/coded, "alloc/B")
			})
		}
	}
}
