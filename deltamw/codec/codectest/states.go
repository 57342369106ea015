package codectest

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

const recordSize = 24

// driftingStates imitates a game: records whose counters move, and which now
// and then appear, vanish, swap places or shift by a few bytes.
func driftingStates(rng *rand.Rand, n int) [][]byte {
	var state []byte
	for range 8 + rng.IntN(56) {
		state = append(state, newRecord(rng)...)
	}
	states := make([][]byte, n)
	for i := range states {
		state = slices.Clone(state)
		at := rng.IntN(len(state) - 2*recordSize + 1)
		switch event := rng.IntN(12); {
		case event == 0:
			states[i] = state
			continue
		case event == 1:
			state = slices.Insert(state, at, newRecord(rng)...)
		case event == 2:
			state = slices.Insert(state, at, noise(rng, 1+rng.IntN(3))...)
		case event == 3 && len(state) > 4*recordSize:
			state = slices.Delete(state, at, at+1+rng.IntN(recordSize))
		case event == 4:
			state = slices.Concat(state[at:], state[:at])
		}
		for word := 4; word+4 <= len(state); word += 2 * recordSize {
			binary.LittleEndian.PutUint32(state[word:], binary.LittleEndian.Uint32(state[word:])+uint32(word+rng.IntN(3)))
		}
		states[i] = state
	}
	return states
}

func newRecord(rng *rand.Rand) []byte {
	record := make([]byte, recordSize)
	copy(record, noise(rng, recordSize/2))
	return record
}

func noise(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

// oddStates are the edges: empty, tiny, around the sizes of words and vectors,
// uniform, periodic and incompressible.
func oddStates(rng *rand.Rand) [][]byte {
	states := [][]byte{nil, {0}, {0xff}, make([]byte, 1000), bytes.Repeat([]byte{0xff}, 300), bytes.Repeat([]byte("abc"), 200)}
	long := noise(rng, 1100)
	for _, n := range []int{2, 3, 4, 7, 8, 9, 63, 64, 65, 256, len(long)} {
		states = append(states, long[:n:n])
	}
	return append(states, long[5:], noise(rng, len(long)))
}

// largeStates cross the sizes at which 16-bit offsets and 128 KiB blocks end.
func largeStates(rng *rand.Rand) [][]byte {
	first := slices.Concat(noise(rng, 70<<10), make([]byte, 70<<10), bytes.Repeat(newRecord(rng), 5000))
	second := slices.Insert(slices.Clone(first), 100, 1, 2, 3)
	for range 200 {
		second[rng.IntN(len(second))]++
	}
	return [][]byte{first, second, second[:1000], first}
}
