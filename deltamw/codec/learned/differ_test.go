package learned

import (
	"math/rand/v2"
	"testing"
)

func TestDifferMarksUnequalBytes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var a, b [block]byte
		want := rng.Uint64() & rng.Uint64()
		for i := range a {
			a[i] = byte(rng.Uint32())
			b[i] = a[i] ^ byte(want>>i&1)<<rng.IntN(8)
		}
		if fast, portable := differ(&a, &b), differPortable(&a, &b); fast != want || portable != want {
			t.Fatalf("got %x and, portably, %x; want %x", fast, portable, want)
		}
	}
}
