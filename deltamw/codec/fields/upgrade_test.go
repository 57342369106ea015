package fields_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// withoutSuccessor is "fields" as the first release offers it.
func withoutSuccessor(s *schema.Schema) codec.Structured {
	return struct{ codec.Structured }{fields.New(s)}
}

func TestEditsAreUsedOnlyIfBothEndsKnowThem(t *testing.T) {
	s := testkit.Must(schema.FromStructs(holder[[]byte]{}))
	text := testkit.Noise(1, 600)
	states := snapshots(t, s, 2, func(b *schema.Builder, _ int) {
		b.Add(0, 1, 0).Field(0).SetBytes(text)
		text = slices.Insert(slices.Insert(text, 500, 'b'), 100, 'a')
	})
	for name, c := range map[string]struct {
		server, client constructor
		cheap          bool
	}{
		"both new":   {fields.New, fields.New, true},
		"old client": {fields.New, withoutSuccessor, false},
		"old server": {withoutSuccessor, fields.New, false},
	} {
		p := dialCodecs(t, c.server(s), c.client(s), s)
		p.settle(states[0])
		before := p.server.Stats().PayloadBytes
		p.publish(states[1], states[1])
		if size := p.server.Stats().PayloadBytes - before; size < 20 != c.cheap {
			t.Errorf("%s: two insertions took %d bytes", name, size)
		}
	}
}

func TestOldClientGetsItsFieldsFromAServerWithTheNewKinds(t *testing.T) {
	for seed := range uint64(15) {
		rng := rand.New(rand.NewPCG(seed, 23))
		known := schematest.Types(rng)
		all := slices.Clone(known)
		for i := range all {
			for _, f := range schematest.NestedTypes(rng)[0].Fields {
				f.Name += "new"
				all[i].Fields = append(slices.Clip(all[i].Fields), f)
			}
		}
		all = append(all, schema.Type{Name: "new", Fields: schematest.NestedTypes(rng)[0].Fields})
		older, newer := schematest.Schema(t, known...), schematest.Schema(t, all...)
		p := dialCodecs(t, fields.New(newer), withoutSuccessor(older), older)
		world := schematest.NewWorld(rng, newer.Types())
		for range 8 {
			world.Step()
			for range ackDelay + 1 {
				p.publish(world.Snapshot(t, newer), world.Snapshot(t, older))
			}
		}
	}
}

func TestSecretsInListsAndMapsChangeNoByte(t *testing.T) {
	type card struct {
		Seat uint8
		Face string  `delta:",visible=owner"`
		Odds []int32 `delta:",visible=owner"`
	}
	type table struct {
		Cards []card
		Piles map[int8][]card
		Deck  []card `delta:",visible=dealer"`
	}
	s := testkit.Must(schema.FromStructs(table{}))
	tables := testkit.Must(schema.Bind[table](s))
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		sent := func(seed, client uint64) [][]byte {
			secrets := rand.New(rand.NewPCG(seed, 0))
			deal := func(n int) (cards []card) {
				for seat := range n {
					cards = append(cards, card{uint8(seat), string(testkit.Noise(secrets.Uint64(), secrets.IntN(200))), make([]int32, secrets.IntN(3))})
				}
				return cards
			}
			p := newPair(t, newCodec, s)
			b := schema.NewBuilder(s)
			var world schema.World
			for tick := range 20 {
				tables.Add(b, 1, 0, &table{deal(tick % 4), map[int8][]card{int8(tick / 3): deal(2)}, deal(secrets.IntN(9))}).SetOwner(1)
				testkit.NoError(t, b.FinishWorld(&world))
				testkit.NoError(t, p.server.Publish(worldStream, p.tick, world.AppendView(nil, &schema.Viewer{Client: client})))
				p.step()
			}
			return p.sent
		}
		if !reflect.DeepEqual(sent(1, 2), sent(2, 2)) {
			t.Error("the packets depend on what the client may not see")
		}
		if reflect.DeepEqual(sent(1, 1), sent(2, 1)) {
			t.Error("the owner's packets do not depend on what it may see")
		}
	})
}
