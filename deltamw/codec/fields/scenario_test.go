package fields_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type hero struct {
	Health, Coins int32
	Alive         bool
	Name          string
	Items         []uint16
	Target        *uint32
	Ammo          uint8 `delta:",visible=owner"`
}

type chest struct{ Coins int32 }

// game builds the snapshots of a schema of hero and chest.
type game struct {
	*testing.T
	*schema.Builder
	schema *schema.Schema
	heroes *schema.Binding[hero]
	chests *schema.Binding[chest]
}

func eachGame(t *testing.T, test func(game, *pair)) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		s := testkit.Must(schema.FromStructs(hero{}, chest{}))
		test(game{t, schema.NewBuilder(s), s, testkit.Must(schema.Bind[hero](s)), testkit.Must(schema.Bind[chest](s))}, newPair(t, newCodec, s))
	})
}

func (g game) hero(id uint64, generation uint32, h hero) game {
	g.heroes.Add(g.Builder, id, generation, &h).SetOwner(id)
	return g
}

func (g game) chest(id uint64, generation uint32, coins int32) game {
	g.chests.Add(g.Builder, id, generation, &chest{coins})
	return g
}

func (g game) state() []byte { return testkit.Must(g.Finish(nil)) }

func (g game) wantHero(p *pair, id uint64, want hero) {
	g.Helper()
	e, _ := p.tracker.Snapshot().Find(g.heroes.Type(), id)
	var got hero
	if err := g.heroes.Read(e, &got); err != nil || !reflect.DeepEqual(got, want) {
		g.Errorf("hero %d is %+v (%v), want %+v", id, got, err, want)
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

var richTarget = uint32(9)

var rich = hero{Health: 80, Coins: 1000, Alive: true, Name: "a", Items: []uint16{4, 5}, Target: &richTarget, Ammo: 3}

func TestZeroFalseEmptyAndNullArrive(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		p.settle(g.hero(1, 0, rich).state())
		g.wantHero(p, 1, rich)
		poor := hero{Health: 80, Ammo: 3}
		p.settle(g.hero(1, 0, poor).state())
		g.wantHero(p, 1, poor)
		p.wantEvents("created 0/1", "changed 0/1")
		p.wantDeltas()
	})
}

func TestReusedIDInheritsNothing(t *testing.T) {
	t.Run("another type", func(t *testing.T) {
		eachGame(t, func(g game, p *pair) {
			p.settle(g.chest(7, 0, 1000).hero(9, 0, rich).state())
			p.events, p.lose = nil, true
			p.settle(g.hero(9, 0, rich).state())
			p.lose = false
			p.settle(g.hero(7, 0, hero{Health: 1}).hero(9, 0, rich).state())
			p.wantEvents("created 0/7", "removed 1/7")
			g.wantHero(p, 7, hero{Health: 1})
			p.wantDeltas()
		})
	})
	t.Run("the same type", func(t *testing.T) {
		eachGame(t, func(g game, p *pair) {
			p.settle(g.hero(7, 0, rich).state())
			p.events, p.lose = nil, true
			p.settle(g.chest(1, 0, 0).state())
			p.lose = false
			p.settle(g.hero(7, 1, hero{Health: 1}).state())
			p.wantEvents("removed 0/7", "created 0/7")
			g.wantHero(p, 7, hero{Health: 1})
			p.wantDeltas()
		})
	})
}

func TestStillEntityStaysRemoved(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		p.settle(g.hero(2, 0, hero{}).state())
		for tick := range int32(140) {
			if tick < 100 {
				g.hero(1, 0, rich)
			}
			state := g.hero(2, 0, hero{Coins: tick}).state()
			p.lose = tick == 100
			p.publish(state, state)
		}
		p.events = slices.DeleteFunc(p.events, func(e string) bool { return strings.HasSuffix(e, "/2") })
		p.wantEvents("created 0/1", "removed 0/1")
		p.wantDeltas()
	})
}

func TestDuplicateIDIsNamedAtTheSender(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		one := g.hero(5, 0, rich).state()
		p.settle(one)
		_, err := g.hero(5, 0, rich).chest(5, 0, 1).hero(5, 1, hero{}).Finish(nil)
		wantError(g.T, err, schema.ErrDuplicate, "hero 5")
		// Bytes that no builder made are refused too.
		wantError(g.T, p.server.Publish(worldStream, 0, slices.Concat(one, one)), schema.ErrMalformed, "hero 5")
		p.settle(g.hero(5, 0, rich).chest(5, 0, 1).state())
		p.wantEvents("created 0/5", "created 1/5")
		p.wantDeltas()
	})
}

func TestExactUpToTheEntityLimit(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		const limit = 256
		g.MaxEntities = limit
		build := func(n, tick int) ([]byte, error) {
			for i := range n {
				g.chest(uint64(i+i%2*tick*2*limit), 0, int32(i*tick))
			}
			return g.Finish(nil)
		}
		p.settle(testkit.Must(build(limit-1, 0)))
		for tick := range 20 {
			state := testkit.Must(build(limit-1+tick/10, tick))
			p.publish(state, state)
		}
		_, err := build(limit+1, 20)
		wantError(g.T, err, schema.ErrTooMany, "MaxEntities, 256")
		p.settle(testkit.Must(build(limit, 21)))
		p.wantDeltas()
	})
}

func TestLateJoinerGetsItsOwnWholeView(t *testing.T) {
	eachGame(t, func(g game, a *pair) {
		var room deltamw.Room
		var world schema.World
		viewers := map[deltamw.Member]*schema.Viewer{}
		var pairs []*pair
		play := func(joiner *pair, viewer *schema.Viewer, coins int32) {
			viewers[joiner.server], pairs = viewer, append(pairs, joiner)
			err := errors.Join(room.Join(joiner.server),
				g.hero(1, 0, hero{Ammo: 11}).hero(2, 0, hero{Ammo: 22}).chest(3, 0, coins).chest(4, 0, 4).FinishWorld(&world))
			for tick := range uint32(2 * ackDelay) {
				err = errors.Join(err, room.PublishEach(worldStream, tick, func(dst []byte, m deltamw.Member) ([]byte, error) {
					return world.AppendView(dst, viewers[m]), nil
				}))
				for _, p := range pairs {
					if p.step(); err != nil || !bytes.Equal(p.state, world.AppendView(nil, viewers[p.server])) {
						g.Fatalf("client %d does not hold its view: %v", viewers[p.server].Client, err)
					}
				}
			}
		}
		b := newPair(g.T, codecs[a.codecs[0].Name()], g.schema)
		play(a, &schema.Viewer{Client: 1}, 10)
		play(b, &schema.Viewer{Client: 2, Sees: func(e *schema.WorldEntity) bool { return e.ID != 4 }}, 20)
		a.wantEvents("created 0/1", "created 0/2", "created 1/3", "created 1/4", "changed 1/3")
		b.wantEvents("created 0/1", "created 0/2", "created 1/3")
		g.wantHero(a, 1, hero{Ammo: 11})
		g.wantHero(a, 2, hero{})
		g.wantHero(b, 1, hero{})
		g.wantHero(b, 2, hero{Ammo: 22})
	})
}

func TestChangesWhileAwayAreReported(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		const x, y, z, same = 1, 2, 3, 4
		p.settle(g.chest(x, 0, 1).chest(z, 0, 1).chest(same, 0, 1).state())
		p.events = nil
		p.reconnect()
		state := g.chest(y, 0, 1).chest(z, 0, 2).chest(same, 0, 1).state()
		p.publish(state, state)
		p.wantEvents("removed 1/1", "created 1/2", "changed 1/3")
		if stats := p.server.Stats(); stats.Fulls.Total() != 1 || stats.Deltas != 0 {
			g.Errorf("%d full snapshots and %d deltas, want one full", stats.Fulls.Total(), stats.Deltas)
		}
	})
}

func TestOldClientGetsTheFieldsItKnows(t *testing.T) {
	for _, newCodec := range []constructor{fields.NewMask, fields.New} {
		for seed := range uint64(25) {
			rng := rand.New(rand.NewPCG(seed, 16))
			types := schematest.AnyTypes(rng, seed)
			fewer := slices.Clone(types[:1+rng.IntN(len(types))])
			for i := range fewer {
				fewer[i].Fields = fewer[i].Fields[:rng.IntN(len(fewer[i].Fields)+1)]
			}
			newer, older := schematest.Schema(t, types...), schematest.Schema(t, fewer...)
			oldClient, newClient := dial(t, newCodec, newer, older), dial(t, newCodec, older, newer)
			world, b := schematest.NewWorld(rng, types), schema.NewBuilder(newer)
			for tick := range 30 {
				world.Step()
				// The opening snapshot is alone in flight until it is acked.
				for range 1 + ackDelay*max(1-tick, 0) {
					known := world.Snapshot(t, older)
					oldClient.publish(world.Snapshot(t, newer), known)
					world.AddTo(b, fewer)
					newClient.publish(known, testkit.Must(b.Finish(nil)))
				}
			}
		}
	}
}

func TestChangedFieldIsRefusedByName(t *testing.T) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		with := func(kind schema.Kind) *schema.Schema {
			return schematest.Schema(t, schema.Type{Name: "hero", Fields: []schema.Field{{Name: "name", Kind: schema.String}, {Name: "health", Kind: kind}}})
		}
		p := dial(t, newCodec, with(schema.Float32), with(schema.Int))
		wantError(t, p.server.Err(), deltamw.ErrIncompatible, "hero.health", "float32", "int")
		wantError(t, p.client.Err(), deltamw.ErrClosed, "hero.health")
	})
}

func TestAllZeroEntityExists(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		p.settle(g.hero(1, 0, rich).state())
		p.settle(g.hero(0, 0, hero{}).hero(1, 0, rich).state())
		p.wantEvents("created 0/1", "created 0/0")
		g.wantHero(p, 0, hero{})
		p.wantDeltas()

		// In a full snapshot too, where every byte is zero.
		p.reconnect()
		p.settle(g.hero(0, 0, hero{}).state())
		p.wantEvents("removed 0/1")
	})
}

func TestInTheMaskMeansSet(t *testing.T) {
	s := schematest.Schema(t, schema.Type{Name: "hero", Fields: []schema.Field{
		{Name: "health", Kind: schema.Uint, Bits: 7}, {Name: "ammo", Kind: schema.Uint, Bits: 8}, {Name: "name", Kind: schema.String},
	}})
	const held = "00 01 00 50 03 0161"
	for _, c := range []struct{ name, base, payload, want, fault string }{
		{name: "health set to zero", base: held, payload: "00 01 01 00", want: "00 01 00 00 03 0161"},
		{name: "ammo set to zero", base: held, payload: "00 01 02 00", want: "00 01 00 50 00 0161"},
		{name: "name set to empty", base: held, payload: "00 01 04 000000", want: "00 01 00 50 03 00"},
		{name: "nothing set", base: held, want: held},
		{name: "omitted from a full snapshot", payload: "02 000100 01 02 06", want: "00 01 00 00 03 00"},
		{name: "mask cut short", base: held, payload: "00 01", fault: "mask"},
		{name: "unknown part", base: held, payload: "00 01 08 00", fault: "mask"},
		{name: "unknown group", base: held, payload: "00 02 01 00", fault: "mask"},
		{name: "empty group", base: held, payload: "00 01 00", fault: "mask"},
		{name: "value missing", base: held, payload: "00 01 03 00", fault: "cut short"},
		{name: "name keeps too much", base: held, payload: "00 01 04 010100", fault: "does not fit"},
		{name: "bytes left over", base: held, payload: "00 01 01 00 00", fault: "past the end"},
		{name: "unknown action", base: held, payload: "03", fault: "unknown"},
		{name: "unknown type", payload: "02 010100 00", fault: "unknown"},
		{name: "id held already", base: held, payload: "02 000101 00", fault: "out of order"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, _, err := fields.NewMask(s).Decode(nil, codec.Baseline{State: testkit.Hex(c.base)}, testkit.Hex(c.payload), 100)
			if c.fault != "" {
				wantError(t, err, codec.ErrMalformed, c.fault)
			} else if err != nil || !bytes.Equal(got, testkit.Hex(c.want)) {
				t.Errorf("got %x (%v), want %s", got, err, c.want)
			}
		})
	}
}

func TestEntityBackInViewIsCreatedWhole(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		p.settle(g.hero(1, 0, rich).hero(2, 0, rich).state())
		p.settle(g.hero(2, 0, rich).state())
		p.settle(g.hero(1, 0, hero{Coins: 1000}).hero(2, 0, rich).state())
		p.wantEvents("created 0/1", "created 0/2", "removed 0/1", "created 0/1")
		g.wantHero(p, 1, hero{Coins: 1000})
		p.wantDeltas()
	})
}

func TestWhatAClientMayNotSeeChangesNoByte(t *testing.T) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		client := testkit.Must(schema.FromStructs(hero{}))
		// The secrets are another's ammo, a hero out of view, and a type that the client lacks.
		sent := func(seed uint64, ownAmmo uint8) [][]byte {
			s, secrets := testkit.Must(schema.FromStructs(hero{}, chest{})), rand.New(rand.NewPCG(seed, 19))
			g := game{t, schema.NewBuilder(s), s, testkit.Must(schema.Bind[hero](s)), testkit.Must(schema.Bind[chest](s))}
			p := dial(t, newCodec, s, client)
			viewer := &schema.Viewer{Client: 1, Sees: func(e *schema.WorldEntity) bool { return e.ID < 10 }}
			var world schema.World
			for tick := range int32(60) {
				g.hero(1, 0, hero{Coins: tick / 7, Ammo: ownAmmo}).hero(2, 0, hero{Health: tick / 5, Ammo: uint8(secrets.Uint32())})
				if secrets.IntN(4) == 0 {
					g.hero(10+secrets.Uint64N(5), 0, hero{Coins: secrets.Int32()}).chest(3, 0, secrets.Int32())
				}
				if err := errors.Join(g.FinishWorld(&world), p.server.Publish(worldStream, p.tick, world.AppendView(nil, viewer))); err != nil {
					t.Fatal(err)
				}
				p.lose = tick%9 == 8
				p.step()
			}
			p.wantDeltas()
			return p.sent
		}
		if !reflect.DeepEqual(sent(1, 5), sent(2, 5)) {
			t.Error("the packets depend on what the client may not see")
		}
		if reflect.DeepEqual(sent(1, 5), sent(1, 6)) {
			t.Error("the packets do not depend on what the client may see")
		}
	})
}

func TestBadValueSpoilsOnlyItsOwnTick(t *testing.T) {
	eachGame(t, func(g game, p *pair) {
		p.settle(g.hero(1, 0, rich).state())
		g.Add(g.heroes.Type(), 1, 0).Field(g.schema.Types()[0].FieldIndex("Ammo")).SetInt(256)
		_, err := g.Finish(nil)
		wantError(g.T, err, schema.ErrValue, "hero 1", "field Ammo", "256")
		p.settle(g.hero(1, 0, hero{Ammo: 255}).state())
		g.wantHero(p, 1, hero{Ammo: 255})
	})
}
