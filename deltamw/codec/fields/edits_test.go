package fields_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type holder[T any] struct {
	_     struct{} `delta:"holder"`
	Value T
}

// costOfEdits returns the bytes that a delta takes on average, when edit changes the value before each.
func costOfEdits[T any](t *testing.T, value T, edit func(T) T) float64 {
	const ticks = 6
	s := testkit.Must(schema.FromStructs(holder[T]{}))
	binding := testkit.Must(schema.Bind[holder[T]](s))
	states := snapshots(t, s, 1+ticks, func(b *schema.Builder, _ int) {
		binding.Add(b, 1, 0, &holder[T]{Value: value})
		value = edit(value)
	})
	c := newest(s)
	return float64(codectest.RoundTrip(t, c, states, 1)-codectest.RoundTrip(t, c, states[:1], 1)) / ticks
}

// listEdit changes a list in some places, and puts that many new items into it.
type listEdit[T any] struct {
	name          string
	places, items int
	apply         func([]T) []T
}

func listEdits[T any](rng *rand.Rand, item func() T) []listEdit[T] {
	place := func(l []T) int { return rng.IntN(len(l) - 100) }
	insert := func(l []T) []T { return slices.Insert(l, place(l), item()) }
	replace := func(l []T) []T {
		l[place(l)] = item()
		return l
	}
	cut := func(l []T, n int) (rest, taken []T) {
		at := place(l)
		taken = slices.Clone(l[at : at+n])
		return slices.Delete(l, at, at+n), taken
	}
	remove := func(l []T) []T {
		rest, _ := cut(l, 1)
		return rest
	}
	move := func(n int) func([]T) []T {
		return func(l []T) []T {
			rest, taken := cut(l, n)
			return slices.Insert(rest, place(rest), taken...)
		}
	}
	times := func(n int, edits ...func([]T) []T) func([]T) []T {
		return func(l []T) []T {
			for _, edit := range slices.Repeat(edits, n) {
				l = edit(l)
			}
			return l
		}
	}
	return []listEdit[T]{
		{"replace one", 1, 1, replace},
		{"replace twenty", 20, 20, times(20, replace)},
		{"insert ten", 10, 10, times(10, insert)},
		{"remove ten", 10, 0, times(10, remove)},
		{"insert, remove and replace", 15, 10, times(5, insert, remove, replace)},
		{"move one", 3, 1, move(1)},
		{"move three blocks", 9, 0, times(3, move(80))},
		{"shift and append", 2, 1, func(l []T) []T { return append(l[1:], item()) }},
		{"unshift and pop", 2, 1, func(l []T) []T { return slices.Insert(l[:len(l)-1], 0, item()) }},
		{"rotate", 2, 0, func(l []T) []T { return slices.Concat(l[700:], l[:700]) }},
		{"remove two blocks", 2, 0, times(2, func(l []T) []T { return slices.Delete(l, len(l)/3, len(l)/3+60) })},
		{"swap two", 4, 2, func(l []T) []T {
			i, j := place(l), place(l)
			l[i], l[j] = l[j], l[i]
			return l
		}},
		{"fill a hole with the last", 2, 1, func(l []T) []T {
			l[place(l)] = l[len(l)-1]
			return l[:len(l)-1]
		}},
	}
}

func testListEdits[T any](t *testing.T, name string, itemBytes int, newItem func(*rand.Rand) T) {
	const bytesPerPlace, bytesPerDelta = 5, 4
	rng := rand.New(rand.NewPCG(1, 1))
	item := func() T { return newItem(rng) }
	for _, edit := range listEdits(rng, item) {
		t.Run(name+"/"+edit.name, func(t *testing.T) {
			list := make([]T, 2000)
			for i := range list {
				list[i] = item()
			}
			got, most := costOfEdits(t, list, edit.apply), bytesPerDelta+edit.places*bytesPerPlace+edit.items*itemBytes
			t.Logf("%.0f bytes", got)
			if got > float64(most) {
				t.Errorf("%.0f bytes, want at most %d", got, most)
			}
		})
	}
}

type slot struct {
	Kind  uint16
	Count uint8
	Name  string
}

func randomSlot(rng *rand.Rand) slot {
	return slot{uint16(rng.IntN(1000)), uint8(rng.IntN(64)), fmt.Sprint("item ", rng.IntN(1000))}
}

func TestEditedListsCostAboutTheirEdits(t *testing.T) {
	testListEdits(t, "numbers", 4, func(rng *rand.Rand) uint32 { return rng.Uint32N(1 << 20) })
	testListEdits(t, "tiles", 1, func(rng *rand.Rand) uint16 { return uint16(rng.IntN(4)) })
	testListEdits(t, "flags", 1, func(rng *rand.Rand) bool { return rng.IntN(2) == 0 })
	testListEdits(t, "points", 10, func(rng *rand.Rand) [2]float32 { return [2]float32{rng.Float32(), rng.Float32()} })
	testListEdits(t, "text", 1, func(rng *rand.Rand) byte { return byte('a' + rng.IntN(26)) })
	testListEdits(t, "strings", 10, func(rng *rand.Rand) string { return fmt.Sprint("name ", rng.IntN(1e5)) })
	testListEdits(t, "structs", 12, randomSlot)
	testListEdits(t, "lists", 12, func(rng *rand.Rand) []int16 { return []int16{int16(rng.Int32()), 7, int16(rng.Int32())} })
}

func TestOneChangedValueCostsLittleHoweverDeepItLies(t *testing.T) {
	type chest struct {
		Owner string
		Slots map[string][]slot
	}
	rng := rand.New(rand.NewPCG(2, 2))
	chests := make([]chest, 30)
	for i := range chests {
		chests[i] = chest{fmt.Sprint("owner ", i), map[string][]slot{}}
		for n := range 300 {
			tab := fmt.Sprint(n % 10)
			chests[i].Slots[tab] = append(chests[i].Slots[tab], randomSlot(rng))
		}
	}
	got := costOfEdits(t, chests, func(chests []chest) []chest {
		chests[rng.IntN(30)].Slots[fmt.Sprint(rng.IntN(10))][rng.IntN(30)].Count++
		return chests
	})
	t.Logf("%.0f bytes", got)
	if got > 12 {
		t.Errorf("%.0f bytes, want at most 12", got)
	}
}

func TestEditedMapsCostAboutTheirEdits(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	key := func() string { return fmt.Sprint("player ", rng.IntN(1e6)) }
	known := func(m map[string]slot) string { return slices.Sorted(maps.Keys(m))[rng.IntN(len(m))] }
	for _, c := range []struct {
		name string
		most float64
		edit func(map[string]slot)
	}{
		{"add", 24, func(m map[string]slot) { m[key()] = randomSlot(rng) }},
		{"delete", 6, func(m map[string]slot) { delete(m, known(m)) }},
		{"change three", 16, func(m map[string]slot) {
			for range 3 {
				name := known(m)
				m[name] = slot{m[name].Kind, m[name].Count + 1, m[name].Name}
			}
		}},
	} {
		entries := map[string]slot{}
		for range 1000 {
			entries[key()] = randomSlot(rng)
		}
		got := costOfEdits(t, entries, func(m map[string]slot) map[string]slot {
			c.edit(m)
			return m
		})
		t.Logf("%s: %.0f bytes", c.name, got)
		if got > c.most {
			t.Errorf("%s: %.0f bytes, want at most %v", c.name, got, c.most)
		}
	}
}

// No row equals an old one here, so they have to be paired by likeness.
func TestRowsThatAllChangeStayPairedPastAHole(t *testing.T) {
	type bullet struct {
		ID  uint32
		Age uint16
	}
	cost := func(holes int) float64 {
		rng := rand.New(rand.NewPCG(4, 4))
		bullets := make([]bullet, 500)
		for i := range bullets {
			bullets[i] = bullet{rng.Uint32(), uint16(rng.IntN(1000))}
		}
		return costOfEdits(t, bullets, func(bullets []bullet) []bullet {
			for i := range bullets {
				bullets[i].Age++
			}
			for range holes {
				at := rng.IntN(len(bullets))
				bullets = slices.Delete(bullets, at, at+1)
			}
			return bullets
		})
	}
	if without, with := cost(0), cost(5); with > without+5*5 {
		t.Errorf("%.0f bytes with five holes, and %.0f without", with, without)
	}
}
