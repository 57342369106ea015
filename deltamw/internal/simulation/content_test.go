package simulation

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/codec/zstd"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const largestState = 32 << 10

var opaqueCodecs = map[string]codec.Codec{
	"learned": learned.New(), "protobuf": protobuf.New(), "vcdiff": vcdiff.New(), "zstd": zstd.New(), "raw": codec.Raw(),
}

// content is one side's codec, and the maker of states that suit it.
type content struct {
	codec codec.Codec
	// newStream returns the source of a stream's states. Each of its calls returns new memory.
	newStream func() func() []byte
}

func newContent(tb testing.TB, rng *rand.Rand, p *plan) (sides [2]content) {
	var types []schema.Type
	if p.codec == "fields" || p.codec == "mask" {
		types = schematest.Types(rng)
	}
	for i := range sides {
		switch {
		case types != nil:
			sides[i] = entityContent(tb, rng, p.codec, types)
		case p.codec == "witness":
			sides[i].codec = &witness{memoSize: pick(rng, 100, 5000, 40_000)}
		default:
			sides[i].codec = opaqueCodecs[p.codec]
		}
		if types == nil {
			sides[i].newStream = func() func() []byte { return opaqueStates(rng, rng.IntN(p.stateSize+1), p.churn) }
		}
		if p.cramped {
			sides[i].newStream = func() func() []byte { return steadyStates(rng, [2]int{largestState * 2 / 3, 100}[i]) }
		}
		if p.codec == "protobuf" {
			sides[i].newStream = func() func() []byte { return protobufStates(rng, rng.IntN(p.stateSize+1)) }
		}
	}
	return sides
}

// entityContent may leave out the last type or some last fields, as an older release would.
func entityContent(tb testing.TB, rng *rand.Rand, name string, types []schema.Type) content {
	known := slices.Clone(types)
	if chance(rng, 0.3) {
		known = known[:max(len(known)-rng.IntN(2), 1)]
		for i, t := range known {
			known[i].Fields = t.Fields[:max(len(t.Fields)-rng.IntN(3), min(len(t.Fields), 1))]
		}
	}
	s := schematest.Schema(tb, known...)
	c := content{codec: fields.New(s)}
	if name == "mask" {
		c.codec = fields.NewMask(s)
	}
	c.newStream = func() func() []byte {
		world := schematest.NewWorld(rng, types)
		return func() []byte {
			world.Step()
			if state := world.Snapshot(tb, s); len(state) <= largestState/2 {
				return state
			}
			return nil
		}
	}
	return c
}

// steadyStates keep their size, and change in a few bytes.
func steadyStates(rng *rand.Rand, size int) func() []byte {
	state := testkit.Noise(rng.Uint64(), size)
	return func() []byte {
		state = slices.Clone(state)
		state[rng.IntN(size)]++
		return state
	}
}

func opaqueStates(rng *rand.Rand, size int, churn float64) func() []byte {
	noise := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(rng.Uint32())
		}
		return b
	}
	state, earlier := make([]byte, size), []byte(nil)
	if chance(rng, 0.5) {
		state = noise(size)
	}
	return func() []byte {
		state = slices.Clone(state)
		switch roll := rng.IntN(100); {
		case roll == 0:
			state = noise(size)
		case roll < 3:
			at := rng.IntN(len(state) + 1)
			state = slices.Insert(state, at, noise(rng.IntN(size/4+2))...)
			state = state[:min(len(state), 2*size+8)]
		case roll < 5:
			state = state[:rng.IntN(len(state)+1)]
		case roll < 10:
			state, earlier = slices.Clone(earlier), state
		case roll < 90 && len(state) > 0:
			for range 1 + rng.IntN(8) {
				state[rng.IntN(len(state))] += byte(1 + rng.IntN(3))
			}
		}
		copy(state, noise(int(churn*float64(len(state)))))
		if earlier == nil {
			earlier = state
		}
		return state
	}
}

func (c content) structured() bool {
	_, ok := c.codec.(codec.Structured)
	return ok
}

// asSeenBy returns what a state becomes for a receiver whose schema may differ.
func (c content) asSeenBy(receiver content) func([]byte) []byte {
	ours, structured := c.codec.(codec.Structured)
	if !structured {
		return func(state []byte) []byte { return state }
	}
	theirs := receiver.codec.(codec.Structured)
	out, err := ours.Agree(theirs.Schema())
	check(err)
	in, err := theirs.Agree(ours.Schema())
	check(err)
	return func(state []byte) []byte {
		narrowed, err := out.Narrow(nil, state)
		check(err)
		widened, err := in.Widen(nil, narrowed, 1<<30)
		check(err)
		return widened
	}
}
