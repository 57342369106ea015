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
	alone := map[bool]codec.Baseline{}
	// send reports whether the payload is that of a stream which has only this form.
	send := func(split bool) bool {
		state, inner, skip, head := Whole(world.AppendBytes(nil), 0), c.whole, 0, 1
		if split {
			state, inner, skip, head = splitState(t, layout, world, nil), c.split, sumSize, sumSize
		}
		want, memo, _ := inner.Encode(nil, alone[split], state[skip:])
		alone[split] = codec.Baseline{State: state[skip:], Memo: memo}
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
		return bytes.Equal(payload[head:], want)
	}
	for i := range 40 {
		world.Step()
		if !send(i%5 < 3) {
			t.Errorf("step %d did not go on from the last state of its form", i)
		}
	}
	send(true)
	withBoth := sender.Memo.Size()
	for range keepOtherFor + 1 {
		send(true)
	}
	if size := sender.Memo.Size(); size >= withBoth || send(false) {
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
