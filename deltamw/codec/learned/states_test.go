package learned

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

// The made-up states of the tests.

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

type entity struct {
	id, x, y, dx, dy, health int
	name                     []byte
}

// A layout appends one entity to a state.
type layout func(dst []byte, e entity) []byte

func fixedLayout(dst []byte, e entity) []byte {
	dst = append(binary.LittleEndian.AppendUint16(dst, uint16(e.id)), e.name...)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(e.x))
	dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(e.y)))
	dst = append(dst, byte(e.dx), byte(e.dy), byte(e.health))
	return append(dst, make([]byte, 11)...)
}

func varintLayout(dst []byte, e entity) []byte {
	dst = append(append(dst, 0x0A), e.name...)
	for tag, v := range []int{e.id, e.x, e.y, e.dx, e.dy, e.health} {
		if v != 0 {
			dst = binary.AppendVarint(append(dst, byte(16+8*tag)), int64(v))
		}
	}
	return dst
}

func textLayout(dst []byte, e entity) []byte {
	return fmt.Appendf(dst, `{"id":%d,"name":"%x","x":%d,"y":%d,"health":%d},`, e.id, e.name, e.x, e.y, e.health)
}

// match returns the states of a game in which entities move, come and go.
func match(rng *rand.Rand, write layout, entities, ticks int, shuffled bool) (states [][]byte) {
	var world []entity
	for id := 1; len(states) < ticks; {
		for ; len(world) < entities; id++ {
			born := entity{id: id, x: rng.IntN(1200), y: rng.IntN(1200), health: 100, name: testkit.NoiseFrom(rng, 6)}
			world = slices.Insert(world, rng.IntN(len(world)+1), born)
		}
		if shuffled {
			rng.Shuffle(len(world), func(i, j int) { world[i], world[j] = world[j], world[i] })
		}
		var state []byte
		for i := range world {
			e := &world[i]
			switch rng.IntN(24) {
			case 0:
				e.dx, e.dy = rng.IntN(81)-40, rng.IntN(9)-4
			case 1:
				e.dx, e.dy = 0, 0
			case 2:
				e.health -= rng.IntN(90)
			}
			e.x, e.y = e.x+e.dx, e.y+e.dy
			state = write(state, *e)
		}
		states = append(states, state)
		world = slices.DeleteFunc(world, func(e entity) bool { return e.health < 0 })
	}
	return states
}

// edited returns state after some edits of every sort, with bytes below 1<<depth.
func edited(rng *rand.Rand, state []byte, edits, depth int) []byte {
	state = slices.Clone(state)
	for range edits {
		at := rng.IntN(len(state) + 1)
		n := rng.IntN(1 << rng.IntN(8))
		fresh, end := testkit.NoiseFrom(rng, n), min(at+n, len(state))
		for i := range fresh {
			fresh[i] >>= 8 - depth
		}
		switch rng.IntN(7) {
		case 0:
			state = slices.Insert(state, at, fresh...)
		case 1, 2:
			state = slices.Delete(state, at, end)
		case 3:
			state = slices.Insert(state, rng.IntN(len(state)+1), slices.Clone(state[at:end])...)
		case 4:
			copy(state[at:], fresh)
		case 5:
			state = slices.Insert(state, at, slices.Repeat(fresh[:min(n, 3)], rng.IntN(12))...)
		default:
			for i := at; i < end; i += 1 + rng.IntN(8) {
				state[i] += byte(1 << rng.IntN(8))
			}
		}
	}
	return state
}

// chain returns first, and n-1 states that each follow from the one before.
func chain(first []byte, n int, next func([]byte) []byte) [][]byte {
	states := [][]byte{first}
	for len(states) < n {
		states = append(states, next(states[len(states)-1]))
	}
	return states
}

// flipped returns state with n bytes changed.
func flipped(rng *rand.Rand, state []byte, n int) []byte {
	state = slices.Clone(state)
	for range n {
		state[rng.IntN(len(state))] ^= byte(1 + rng.IntN(255))
	}
	return state
}

func textStates(rng *rand.Rand, n int) [][]byte { return match(rng, textLayout, 12, n, false) }
