package learned

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestAnyEditsRoundTrip(t *testing.T) {
	for seed := range uint64(400) {
		rng := seeded(seed)
		// Few distinct bytes make many sources look right.
		depth, edits := 1+rng.IntN(8), 1+rng.IntN(12)
		first := edited(rng, nil, rng.IntN(200), depth)
		states := chain(first, 12, func(s []byte) []byte { return edited(rng, s, edits, depth) })
		codectest.RoundTrip(t, New(), states, 1+rng.IntN(3))
	}
}

func TestInputsMadeToBeSlowRoundTrip(t *testing.T) {
	for _, input := range hardInputs {
		t.Run(input.name, func(t *testing.T) { codectest.RoundTrip(t, New(), input.states(seeded(1), 20_000), 1) })
	}
}

// settled returns the mean size of the payloads of the second half of states, at lag 1.
func settled(t *testing.T, states [][]byte) int {
	t.Helper()
	half := len(states) / 2
	return (codectest.RoundTrip(t, New(), states, 1) - codectest.RoundTrip(t, New(), states[:half], 1)) / (len(states) - half)
}

func TestPayloadSizes(t *testing.T) {
	for _, c := range []struct {
		name   string
		atMost int
		states func(rng *rand.Rand) [][]byte
	}{
		{"nothing changes", 0, func(rng *rand.Rand) [][]byte { return chain(testkit.NoiseFrom(rng, 5000), 8, slices.Clone) }},
		{"10 bytes change in 60 KB of noise", 50, func(rng *rand.Rand) [][]byte {
			return chain(testkit.NoiseFrom(rng, 60_000), 40, func(s []byte) []byte { return flipped(rng, s, 10) })
		}},
		{"60 KB of noise scroll by 100 bytes", 115, func(rng *rand.Rand) [][]byte {
			return chain(testkit.NoiseFrom(rng, 60_000), 8, func(s []byte) []byte { return slices.Concat(s[100:], testkit.NoiseFrom(rng, 100)) })
		}},
		{"all is noise", 1400 + 6, func(rng *rand.Rand) [][]byte {
			return chain(nil, 20, func([]byte) []byte { return testkit.NoiseFrom(rng, 1400) })
		}},
		{"20 bytes of noise", 20 + 2, func(rng *rand.Rand) [][]byte {
			return chain(nil, 200, func([]byte) []byte { return testkit.NoiseFrom(rng, 20) })
		}},
		{"noise between a header and a trailer", 1000 + 6, func(rng *rand.Rand) [][]byte {
			return chain(testkit.NoiseFrom(rng, 1200), 20, func(s []byte) []byte { return slices.Concat(s[:100], testkit.NoiseFrom(rng, 1000), s[1100:]) })
		}},
		{"every byte drifts at its own pace", 20, func(rng *rand.Rand) [][]byte {
			return chain(testkit.NoiseFrom(rng, 1000), 20, func(s []byte) []byte {
				s = slices.Clone(s)
				for i := range s {
					s[i] += byte(1 + i%3)
				}
				return s
			})
		}},
		{"50 fixed records", 45, func(rng *rand.Rand) [][]byte { return match(rng, fixedLayout, 50, 100, false) }},
		{"50 varint records", 58, func(rng *rand.Rand) [][]byte { return match(rng, varintLayout, 50, 100, false) }},
		{"50 text records", 62, func(rng *rand.Rand) [][]byte { return match(rng, textLayout, 50, 100, false) }},
		{"50 records in any order", 450, func(rng *rand.Rand) [][]byte { return match(rng, fixedLayout, 50, 100, true) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := settled(t, c.states(seeded(2))); got > c.atMost {
				t.Errorf("a payload takes %d bytes, want at most %d", got, c.atMost)
			}
		})
	}
}

func TestMemoSizeFollowsFromContent(t *testing.T) {
	rng := seeded(3)
	sizeAfter := func(states [][]byte) int {
		var base codec.Baseline
		defer func() { base.Release() }()
		for _, state := range states {
			_, memo, err := New().Encode(nil, base, state)
			if err != nil {
				t.Fatal(err)
			}
			base.Release()
			base = codec.Baseline{State: state, Memo: memo}
		}
		return base.Memo.Size()
	}
	small := match(rng, fixedLayout, 20, 5, false)
	before := sizeAfter(small)
	large := sizeAfter(match(rng, fixedLayout, 2000, 5, false))
	if after := sizeAfter(small); after != before || before > 26<<10 || large <= before {
		t.Errorf("a small memo has %d bytes, a large one %d, and the small one then %d", before, large, after)
	}
}

func TestComparisonsEqualPortable(t *testing.T) {
	rng := seeded(4)
	for range 3000 {
		const n = 600
		window := append(testkit.NoiseFrom(rng, n/2), make([]byte, n/2+padding)...)
		for i := range n / 2 {
			window[i] >>= 6
		}
		copy(window[n/2:], flipped(rng, window[:n/2], rng.IntN(1<<rng.IntN(9))))
		tracked := bitmap(bytes.Repeat([]byte{0xFF}, n/8))
		tracked = flipped(rng, tracked, rng.IntN(n/4))
		tracked.grow(len(window))

		source, distance, dense, first := rng.IntN(n/2)&^7, n/2-rng.IntN(2), rng.IntN(block+2), rng.Uint64()
		end := source + rng.IntN(n/2-source)
		a, b := (*[block]byte)(window[source:]), (*[block]byte)(window[source+distance:])
		var want uint64
		for i := range block {
			want |= uint64(bit(a[i] != b[i])) << i
		}
		if differ(a, b) != want || differPortable(a, b) != want {
			t.Fatalf("differ gave %x and, portably, %x; want %x", differ(a, b), differPortable(a, b), want)
		}

		at, wrong := scan(window, tracked, source, distance, end, dense, first)
		if wantAt, want := scanPortable(window, tracked, source, distance, end, dense, first); at != wantAt || wrong != want {
			t.Fatalf("scan gave %d, %x and, portably, %d, %x", at, wrong, wantAt, want)
		}

		origin, pos, bound, inside := rng.IntN(n), rng.IntN(n), rng.IntN(1500), below(rng.IntN(100))
		from, cost := cheapest(window, tracked, nearby, origin, pos, bound, inside)
		if wantFrom, want := cheapestPortable(window, tracked, nearby, origin, pos, bound, inside); from != wantFrom || cost != want {
			t.Fatalf("cheapest gave %d at %d and, portably, %d at %d", from, cost, wantFrom, want)
		}
	}
}
