package layout

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDiffAgreesWithComparingEachPart(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for lanes := range 200 {
		// The first has a path of its own, in assembly on amd64.
		for _, sizes := range [][]int{{32}, {1, 9, 32, 64}} {
			fields := []Field{{Count: 1}} // a blob
			for range lanes {
				fields = append(fields, Field{Count: 1, Value: []Lane{NewLane(Unsigned, sizes[rng.IntN(len(sizes))])}})
			}
			typ := NewType("t", [4]byte{}, fields)
			old := AppendBlob(make([]byte, typ.Fixed), []byte{0})
			now := bytes.Clone(old)
			for range rng.IntN(20) {
				now[rng.IntN(len(now))] |= 1 << rng.IntN(8)
			}
			now[typ.Fixed] = 1

			want := make([]uint64, typ.Words())
			for i := range typ.Lanes {
				if typ.Lanes[i].Load(now) != 0 {
					want[i/64] |= 1 << (i % 64)
				}
			}
			if typ.words {
				portable := make([]uint64, len(want))
				if diffWordsPortable(portable, old[:typ.Fixed], now[:typ.Fixed]); !slices.Equal(portable, want) {
					t.Fatalf("%d lanes: the portable version gives %x, want %x", lanes, portable, want)
				}
			}
			if now[typ.Fixed+1] != 0 {
				want[lanes/64] |= 1 << (lanes % 64)
			}
			got := slices.Repeat([]uint64{0xdead}, len(want))
			if typ.Diff(got, old, now); !slices.Equal(got, want) {
				t.Fatalf("%d lanes of %v bits: got %x, want %x", lanes, sizes, got, want)
			}
		}
	}
}
