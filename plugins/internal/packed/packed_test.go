package packed

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/demoworld"
)

func newFixture(tb testing.TB) (*Layout, *Codec) {
	layout, err := NewLayout(demoworld.Schema())
	if err != nil {
		tb.Fatal(err)
	}
	return layout, NewCodec("test", fields.New(layout.Schema), learned.New())
}

func splitState(tb testing.TB, layout *Layout, world *demoworld.World, header []byte) []byte {
	state, err := layout.Split(header, world.AppendBytes(nil), world.AppendSnapshot(nil))
	if err != nil {
		tb.Fatal(err)
	}
	return state
}

func TestCodecKeepsTheContract(t *testing.T) {
	layout, c := newFixture(t)
	t.Run("any bytes", func(t *testing.T) { codectest.Run(t, c, codectest.Options{}) })
	t.Run("both forms", func(t *testing.T) {
		codectest.Run(t, c, codectest.Options{States: func(rng *rand.Rand, n int) (states [][]byte) {
			for world := demoworld.New(rng.Uint64(), 4); len(states) < n; world.Step() {
				state := splitState(t, layout, world, nil)
				if rng.IntN(3) == 0 {
					state = Whole(world.AppendBytes(nil), 0)
				}
				states = append(states, state)
			}
			return states
		}})
	})
}

func TestOtherFormIsKeptForAWhile(t *testing.T) {
	layout, c := newFixture(t)
	world := demoworld.New(1, 8)
	var sender, receiver codec.Baseline
	send := func(split bool) int {
		state := Whole(world.AppendBytes(nil), 0)
		if split {
			state = splitState(t, layout, world, nil)
		}
		payload, sent, err := c.Encode(nil, sender, state)
		if err != nil {
			t.Fatal(err)
		}
		got, received, err := c.Decode(nil, receiver, payload, len(state))
		if err != nil || !bytes.Equal(got, state) {
			t.Fatalf("tick %d: %v", world.Tick(), err)
		}
		sender.Release()
		receiver.Release()
		sender, receiver = codec.Baseline{State: state, Memo: sent}, codec.Baseline{State: got, Memo: received}
		return len(payload)
	}
	first := map[bool]int{true: send(true), false: send(false)}
	for i := range 40 {
		world.Step()
		if split := i%5 < 3; send(split) > first[split]/2 {
			t.Errorf("step %d is no delta", i)
		}
	}
	send(true)
	withBoth := sender.Memo.Size()
	for range keepOtherFor + 1 {
		send(true)
	}
	if size := sender.Memo.Size(); size >= withBoth || send(false) < first[false]/2 {
		t.Errorf("the memo went from %d to %d bytes", withBoth, size)
	}
}

func TestLayoutGivesBackItsParts(t *testing.T) {
	layout, _ := newFixture(t)
	world := demoworld.New(1, 4)
	canonical := world.AppendSnapshot(nil)
	for _, header := range [][]byte{nil, []byte("head")} {
		sum, gotHeader, got, err := layout.Open(splitState(t, layout, world, header))
		if err != nil || sum != Sum(world.AppendBytes(header)) || !bytes.Equal(gotHeader, header) || !bytes.Equal(got, canonical) {
			t.Errorf("with the header %q: got %q, %v", header, gotHeader, err)
		}
	}
}

func FuzzPeerBytes(f *testing.F) {
	layout, c := newFixture(f)
	state := splitState(f, layout, demoworld.New(1, 2), []byte("head"))
	payload, _, _ := c.Encode(nil, codec.Baseline{}, state)
	f.Add(state, payload)
	f.Add([]byte{254}, []byte{1, 0, 0})
	f.Fuzz(func(t *testing.T, base, payload []byte) {
		_, _, _, err := layout.Open(base)
		if snapshot, header, whole := AsWhole(base); whole && (err == nil || header > len(snapshot)) {
			t.Errorf("%x is whole with a header of %d bytes, and as split gives %v", base, header, err)
		}
		if out, _, _ := c.Decode(nil, codec.Baseline{State: base}, payload, 1000); len(out) > 1000 {
			t.Errorf("%d bytes", len(out))
		}
	})
}
