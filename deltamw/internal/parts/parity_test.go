package parts

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestAnyCountShardsRebuildTheMessage(t *testing.T) {
	const size = 9
	random := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{1, 2, 3, 10, wire.MaxDataShards} {
		message := testkit.Noise(uint64(count), count*size)
		shards := AppendParity(slices.Clone(message), count, count)
		for round := range 20 {
			assembly := NewAssembly(count)
			for i, index := range random.Perm(2 * count)[:count] {
				if round == 0 {
					index = count + i
				}
				testkit.WantEqual(t, "complete early", assembly.Complete(), false)
				assembly.Add(index, shards[index*size:][:size])
			}
			if got := assembly.AppendWhole([]byte("x")); !bytes.Equal(got[1:], message) {
				t.Fatalf("%d shards in round %d rebuilt another message", count, round)
			}
		}
	}
}

func TestParityIsTheLeastThatBringsNineMessagesInTen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	arriving := func(count, parity, loss int) float64 {
		const tries = 2000
		arrived := 0
		for range tries {
			lost := 0
			for range count + parity {
				if random.IntN(wire.LossScale) < loss {
					lost++
				}
			}
			if lost <= parity {
				arrived++
			}
		}
		return float64(arrived) / tries
	}
	for _, count := range []int{4, 40, wire.MaxDataShards} {
		testkit.WantEqual(t, "parity without loss", ParityFor(count, 0), 0)
		testkit.WantEqual(t, "parity when nearly all is lost", ParityFor(count, 255), count)
		for _, loss := range []int{13, 50} {
			parity := ParityFor(count, loss)
			what := fmt.Sprintf("%d and %d shards at a loss of %d", count, parity, loss)
			testkit.WantBetween(t, what, arriving(count, parity, loss), 0.88, 1)
			testkit.WantBetween(t, what+", less one", arriving(count, parity-1, loss), 0, 0.92)
		}
	}
}

func TestTheLossMeterCountsGapsAndNotDisorder(t *testing.T) {
	measure := func(serial func(n uint16) uint16) int {
		var meter LossMeter
		for n := range uint16(5000) {
			meter.Add(64_000 + serial(n))
		}
		return meter.Loss()
	}
	testkit.WantEqual(t, "across the wrap", measure(func(n uint16) uint16 { return n }), 0)
	testkit.WantBetween(t, "swapped in pairs", measure(func(n uint16) uint16 { return n ^ 1 }), 0, 1)
	testkit.WantBetween(t, "one in eight lost", measure(func(n uint16) uint16 { return n + n/7 }), 30, 34)
}
