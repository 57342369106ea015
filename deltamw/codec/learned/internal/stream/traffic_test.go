package stream_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// traffic makes up n blocks of one kind of game.
type traffic func(rng *rand.Rand, n int) []codec.Block

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// alone puts each message in a block of its own.
func alone(n int, message func(i int) []byte) []codec.Block {
	blocks := make([]codec.Block, n)
	for i := range blocks {
		blocks[i].Add(0, 0, message(i))
	}
	return blocks
}

// entities moves a crowd, and sends a message for each entity that pick returns.
// The entity's id comes after a header of eight bytes.
func entities(crowd int, pick func(*rand.Rand, int) []int) traffic {
	return func(rng *rand.Rand, n int) []codec.Block {
		type entity struct{ id, x, y, dx, dy uint32 }
		all := make([]entity, crowd)
		for i := range all {
			all[i] = entity{rng.Uint32(), rng.Uint32N(50000), rng.Uint32N(50000), rng.Uint32N(200) - 100, rng.Uint32N(20)}
		}
		blocks := make([]codec.Block, n)
		for tick := range blocks {
			for _, i := range pick(rng, crowd) {
				e := &all[i]
				e.x += e.dx
				e.y += e.dy + rng.Uint32N(2)
				message := []byte{21, 0, 5, 0, 1, 0, 0, 0}
				for _, word := range []uint32{e.id, e.x, e.y} {
					message = binary.LittleEndian.AppendUint32(message, word)
				}
				blocks[tick].Add(0, 0, message)
			}
		}
		return blocks
	}
}

func inOrder(_ *rand.Rand, crowd int) []int {
	picked := make([]int, crowd)
	for i := range picked {
		picked[i] = i
	}
	return picked
}

func someInOrder(rng *rand.Rand, crowd int) []int {
	return slices.Sorted(slices.Values(rng.Perm(crowd)[:1+rng.IntN(crowd)]))
}

func tenAtRandom(rng *rand.Rand, crowd int) []int { return rng.Perm(crowd)[:10] }

func words(rng *rand.Rand, n int) []string {
	const letters = "eeeetttaaooiinnssrrhldcumfpgwybvk"
	all := make([]string, n)
	for i := range all {
		for range 2 + rng.IntN(8) {
			all[i] += string(letters[rng.IntN(len(letters))])
		}
	}
	return all
}

// favoured draws a number below n, with the odds of a word in a language.
func favoured(rng *rand.Rand, n int) int { return int(math.Pow(float64(n+1), rng.Float64())) - 1 }

// events sends up to four messages a block, out of many types. Each type has a
// stream of its own, if streams is set.
func events(types int, asJSON, streams bool) traffic {
	return func(rng *rand.Rand, n int) []codec.Block {
		names := words(rng, 2*types)
		blocks := make([]codec.Block, n)
		for tick := range blocks {
			for range 1 + rng.IntN(4) {
				t := favoured(rng, types)
				message := binary.BigEndian.AppendUint16(nil, uint16(1000+t))
				if asJSON {
					message = fmt.Appendf(nil, `{"op":%q`, names[t])
				}
				for field := range 1 + t%6 {
					message = appendField(rng, message, names[types+(t+field)%types], field+t, asJSON)
				}
				blocks[tick].Add(uint16(t*is(streams)), uint32(tick*is(streams)), message)
			}
		}
		return blocks
	}
}

func appendField(rng *rand.Rand, message []byte, name string, form int, asJSON bool) []byte {
	v := []uint64{rng.Uint64N(100), rng.Uint64N(20) * 0x9E3779B97F >> 4, rng.Uint64N(2), rng.Uint64N(30000)}[form%4]
	if asJSON {
		return fmt.Appendf(message, ",%q:%d", name, v)
	}
	return binary.AppendUvarint(append(message, name[0]), v)
}

func chat(rng *rand.Rand, n int) []codec.Block {
	vocabulary := words(rng, 2000)
	return alone(n, func(i int) []byte {
		message := fmt.Appendf(nil, `{"type":"chat","at":%d,"from":%q,"text":"`, 1e6+i*900+rng.IntN(900), vocabulary[rng.IntN(20)])
		for range 1 + rng.IntN(20) {
			message = fmt.Appendf(message, "%s ", vocabulary[favoured(rng, len(vocabulary))])
		}
		return append(message, `"}`...)
	})
}

// sealed is a counter in the clear, and then 32 encrypted bytes.
func sealed(rng *rand.Rand, n int) []codec.Block {
	return alone(n, func(i int) []byte {
		return append(binary.LittleEndian.AppendUint32([]byte{7, 0}, uint32(i)), testkit.NoiseFrom(rng, 32)...)
	})
}

// edits changes an earlier message in a few places. Sizes reach about most.
func edits(most int) traffic {
	return func(rng *rand.Rand, n int) []codec.Block {
		earlier := [][]byte{testkit.NoiseFrom(rng, most/2)}
		blocks := make([]codec.Block, n)
		for i := range blocks {
			for range 1 + rng.IntN(3) {
				message := slices.Clone(earlier[len(earlier)-1-favoured(rng, len(earlier))])
				for range rng.IntN(6) {
					message = edit(rng, message, earlier[rng.IntN(len(earlier))], most)
				}
				message = message[:min(len(message), most)]
				earlier = append(earlier, message)
				blocks[i].Add(uint16(favoured(rng, 65535)*is(i%4 == 0)), uint32(i/2*is(i%8 < 5))<<(i/16%32), message)
			}
		}
		return blocks
	}
}

func edit(rng *rand.Rand, message, other []byte, most int) []byte {
	at := rng.IntN(len(message) + 1)
	n := 1 + favoured(rng, most)
	switch rng.IntN(10) {
	case 0:
		return slices.Insert(message, at, testkit.NoiseFrom(rng, n)...)
	case 1:
		return slices.Insert(message, at, bytes.Repeat(testkit.NoiseFrom(rng, 1+rng.IntN(5)), n/4)...)
	case 2:
		piece := other[rng.IntN(len(other)+1):]
		return slices.Insert(message, at, piece[:min(n, len(piece))]...)
	case 3:
		return slices.Delete(message, at, min(at+n, len(message)))
	case 4:
		clear(message[at:min(at+n/8, len(message))])
	default:
		for i := at; i < min(at+n, len(message)); i += 1 + rng.IntN(8) {
			message[i] += byte(favoured(rng, 255))
		}
	}
	return message
}
