package recv

import (
	"math/rand/v2"
	"testing"
)

func TestTheReplayWindowAgreesWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var window replayWindow
	seen := map[uint64]bool{}
	for range 20_000 {
		reach := []uint64{2, 50, replaySpan, 3 * replaySpan}[random.IntN(4)]
		n := max(window.newest+random.Uint64N(reach+reach/8+1), reach) - reach + 1
		if window.tooOld(n) != (n+replaySpan <= window.newest) {
			t.Fatalf("%d is too old at %d: %v", n, window.newest, window.tooOld(n))
		}
		if window.tooOld(n) {
			continue
		}
		if window.has(n) != seen[n] {
			t.Fatalf("at %d the window has %d: %v", window.newest, n, window.has(n))
		}
		window.add(n)
		seen[n] = true
	}
}
