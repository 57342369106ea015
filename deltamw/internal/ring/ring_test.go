package ring

import (
	"math/rand/v2"
	"testing"
)

func TestAQueueKeepsOrderWhileItWrapsAndGrows(t *testing.T) {
	var q Queue[int]
	rng, pushed, popped := rand.New(rand.NewPCG(1, 1)), 0, 0
	for range 5000 {
		if q.Len() == 0 || rng.IntN(100) < 55 {
			q.Push(pushed)
			pushed++
		} else if got := q.Pop(); got == popped {
			popped++
		} else {
			t.Fatalf("popped %d, want %d", got, popped)
		}
		if q.Len() != pushed-popped || q.Len() > 0 && *q.At(q.Len() - 1) != pushed-1 {
			t.Fatalf("%d items after %d pushes and %d pops, or the wrong newest", q.Len(), pushed, popped)
		}
	}
}
