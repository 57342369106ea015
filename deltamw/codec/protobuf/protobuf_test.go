package protobuf_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/testenv"
)

func streamer() codec.Streamer { return protobuf.New().(codec.Streamer) }

// everything has all the forms of field in each state.
var everything = codectest.Options{States: func(rng *rand.Rand, n int) [][]byte {
	return game{state: func(w *world) []byte {
		parts := message{}
		for i, g := range games[:11] {
			parts = parts.bytes(1+i, g.state(w))
		}
		return parts
	}}.states(rng, 3, n)
}}

func TestContractOnOtherBytes(t *testing.T) {
	codectest.Run(t, protobuf.New(), codectest.Options{ZeroAllocs: true})
}

func TestContractOnProtobuf(t *testing.T) { codectest.Run(t, protobuf.New(), everything) }

// The suite's own rule replays a table's first states, in which it must grow.
func TestALongGameHardlyAllocates(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector makes pools forget")
	}
	const warm, measured = 1000, 300
	c := protobuf.New()
	var bases [2]codec.Baseline
	states := [2][][]byte{games[0].states(seeded(1), 3, warm+measured+1), games[2].states(seeded(1), 30, warm+measured+1)}
	payload := make([]byte, 0, 1<<16)
	step := func() {
		for i := range bases {
			_, memo, err := c.Encode(payload, bases[i], states[i][0])
			if err != nil {
				t.Fatal(err)
			}
			bases[i].Release()
			bases[i] = codec.Baseline{State: states[i][0], Memo: memo}
			states[i] = states[i][1:]
		}
	}
	for range warm {
		step()
	}
	if allocations := testing.AllocsPerRun(measured, step); allocations > 0 {
		t.Errorf("%v allocations for each pair of states", allocations)
	}
}

func FuzzDecode(f *testing.F)          { codectest.FuzzDecode(f, protobuf.New(), everything) }
func FuzzRoundTrip(f *testing.F)       { codectest.FuzzRoundTrip(f, protobuf.New(), everything) }
func FuzzStreamDecode(f *testing.F)    { codectest.FuzzStreamDecode(f, streamer(), everything) }
func FuzzStreamRoundTrip(f *testing.F) { codectest.FuzzStreamRoundTrip(f, streamer(), everything) }

func wantRatio(t *testing.T, form string, size, yardstick int, most float64) {
	t.Helper()
	ratio := float64(size) / float64(yardstick)
	t.Logf("%s: %d bytes, %.3f of the default codec's", form, size, ratio)
	if ratio > most {
		t.Errorf("%s: %.3f of the default codec's bytes, want at most %.2f", form, ratio, most)
	}
}

func TestStatesAreSmallerThanTheDefaultCodecs(t *testing.T) {
	testenv.NothingToRace(t)
	for _, g := range games {
		t.Run(g.name, func(t *testing.T) { compareForms(t, g.states(seeded(1), 30, 300), g.most) })
	}
}

func TestMessagesAreSmallerThanTheDefaultCodecs(t *testing.T) {
	testenv.NothingToRace(t)
	for _, c := range chatters {
		t.Run(c.name, func(t *testing.T) {
			blocks := c.blocks(seeded(1), 30, 300)
			wantRatio(t, "by tick", streamBytes(t, protobuf.New(), blocks), streamBytes(t, learned.New(), blocks), c.most)
			blocks = oneByOne(blocks)
			wantRatio(t, "one by one", streamBytes(t, protobuf.New(), blocks), streamBytes(t, learned.New(), blocks), c.mostAlone)
		})
	}
}
