package store

import (
	"math/rand/v2"
	"testing"
)

func TestReferenceCountsAgreeWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	keys := make([]Bytes, 3*inlineCounts)
	var counts referenceCounts
	want := map[*Bytes]int{}
	for range 20_000 {
		key, change := &keys[rng.IntN(len(keys))], 1
		if want[key] > 0 && rng.IntN(4) > 0 {
			change = -1
		}
		want[key] += change
		if got := counts.add(key, change); got != want[key] || counts.of(key) != got {
			t.Fatalf("the count is %d, and then %d; want %d", got, counts.of(key), want[key])
		}
	}
}
