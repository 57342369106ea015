package budget_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestWhatFitsGoesAtOnce(t *testing.T) {
	f, viewer := demoFilm(20, 200), &schema.Viewer{Client: 3}
	for _, limit := range []int{0, 2000} {
		b := budget.New(f.schema, limit)
		for i := range f.worlds {
			tick := uint32(i + 1)
			got := b.AppendView([]byte("prefix"), &f.worlds[i], viewer, tick, acked(tick, 9))
			if want := f.worlds[i].AppendView([]byte("prefix"), viewer); !bytes.Equal(got, want) || b.Deferred() != 0 {
				t.Fatalf("with %d bytes, tick %d deferred %d entities", limit, tick, b.Deferred())
			}
		}
	}
}

func TestWhatMattersMostGoesFirst(t *testing.T) {
	game := newTable(100, 200)
	game.budget.Priority = func(e *schema.WorldEntity) float64 { return float64(1 + e.ID*37%100) }
	game.next()
	seen := game.seen()
	if len(seen) < 5 || len(seen) > 50 || game.budget.Deferred() != 100-len(seen) {
		t.Fatalf("%d units went and %d were deferred", len(seen), game.budget.Deferred())
	}
	for id := range seen {
		if priority := 1 + id*37%100; priority <= 100-len(seen) {
			t.Errorf("a priority of %d is among the first %d", priority, len(seen))
		}
	}
}

func TestUpdatesAreInProportionToPriority(t *testing.T) {
	game := newTable(100, 200)
	game.budget.Priority = func(e *schema.WorldEntity) float64 { return []float64{1, 4}[e.ID%2] }
	game.catchUp(t)
	counts := game.updates(1000)
	for id := 0; id < len(counts); id += 2 {
		if ratio := float64(counts[id+1]) / float64(counts[id]); counts[id] < 10 || ratio < 3.4 || ratio > 4.6 {
			t.Errorf("priority 1 went %d times and priority 4 went %d times", counts[id], counts[id+1])
		}
	}
}

func TestNothingStarves(t *testing.T) {
	for name, c := range map[string]struct {
		bytes        int
		last, others float64
		note         int
	}{
		"a low priority":                {bytes: 100, last: 1, others: 50},
		"a priority of zero":            {bytes: 100, others: 0.05},
		"a negative priority":           {bytes: 100, last: -1, others: 0.05},
		"a priority of NaN":             {bytes: 100, last: math.NaN(), others: 0.05},
		"the others always go":          {bytes: 100, last: 1, others: budget.Always},
		"the others are infinite":       {bytes: 100, last: 1, others: math.Inf(1)},
		"larger than the budget":        {bytes: 100, last: 1, others: 1, note: 70_000},
		"a budget that holds no header": {bytes: 1, last: 1, others: 1},
	} {
		t.Run(name, func(t *testing.T) {
			game := newTable(20, c.bytes)
			game.pieces[19].Note = strings.Repeat("x", c.note)
			game.budget.Priority = func(e *schema.WorldEntity) float64 {
				if e.ID == 19 {
					return c.last
				}
				return c.others
			}
			counts, always := game.updates(600), c.others >= budget.Always
			if slices.Min(counts) < 2 || always != (slices.Min(counts[:19]) == 600) {
				t.Errorf("updates in 600 ticks: %v", counts)
			}
		})
	}
}

func TestAnEntityThatKeepsChangingBackDoesNotStarve(t *testing.T) {
	game := newTable(50, 100)
	game.catchUp(t)
	for range 200 {
		game.move()
		game.pieces[49].Unit = Unit{X: int32(game.tick % 2)}
		game.next()
		if game.seen()[49].X == 1 {
			return
		}
	}
	t.Error("its other value never went")
}

func TestRemovalsAreNotHeldBack(t *testing.T) {
	game := newTable(1000, 0)
	game.next()
	game.budget.Bytes = 20
	game.updates(5)
	clear(game.pieces[:400])
	game.viewer.Sees = func(e *schema.WorldEntity) bool { return e.ID < 900 }
	game.next()
	if seen := game.seen(); len(seen) != 500 || game.budget.Deferred() < 490 {
		t.Errorf("%d units are left, and %d deferred", len(seen), game.budget.Deferred())
	}
}

func TestANilViewerSeesNothing(t *testing.T) {
	game := newTable(10, 0)
	game.next()
	if view := game.budget.AppendView(nil, &game.world, nil, 2, acked(2, 1)); len(view) != 0 || game.budget.Deferred() != 0 {
		t.Errorf("%d bytes, with %d entities deferred", len(view), game.budget.Deferred())
	}
}

func TestANewGenerationInheritsNothing(t *testing.T) {
	game := newTable(50, 0)
	game.next()
	game.budget.Bytes = 60
	// A large change puts the budget in debt, so that unit 0 gathers urgency without going.
	game.pieces[1].Note = strings.Repeat("x", 1000)
	game.next()
	game.budget.Priority = func(e *schema.WorldEntity) float64 {
		if e.ID == 0 && e.Generation == 0 {
			return 1e9
		}
		return float64(e.ID) + 1
	}
	if counts := game.updates(2); counts[0] != 0 {
		t.Fatal("unit 0 went while the budget was in debt")
	}

	game.pieces[0] = &piece{generation: 1}
	for game.next(); game.budget.Deferred() > 0 && game.tick < 1000; game.next() {
		if p, shown := game.seen()[0]; shown {
			t.Fatalf("unit 0 is %+v while %d of a higher priority wait", p, game.budget.Deferred())
		}
	}
	if got := game.seen()[0]; got != (piece{generation: 1}) {
		t.Errorf("in the end unit 0 is %+v", got)
	}
}

func TestADeferredEntityLosesAFieldThatBecameHidden(t *testing.T) {
	game := newTable(200, 0)
	game.viewer = schema.Viewer{Client: 7, Groups: team}
	for _, p := range game.pieces {
		p.owner = 7
		p.Orders = "attack at dawn"
		p.Gold = 99
	}
	game.next()
	game.budget.Bytes = 30
	game.updates(3)

	game.pieces[150].owner = 8
	game.next()
	if game.seen()[150].Orders != "" || game.seen()[151].Orders == "" || game.budget.Deferred() < 190 {
		t.Errorf("after a change of owner: %+v, with %d deferred", game.seen()[150], game.budget.Deferred())
	}
	game.viewer.Groups = 0
	game.next()
	for id, p := range game.seen() {
		if p.Gold != 0 {
			t.Fatalf("after leaving the team, unit %d shows %+v", id, p)
		}
	}
}

func records(state []byte) map[uint64]schema.Entity {
	all := map[uint64]schema.Entity{}
	for e := range testkit.Must(rules.Read(slices.Clone(state))).All() {
		all[e.ID] = e
	}
	return all
}

func same(a, b schema.Entity) bool { return bytes.Equal(a.AppendTo(nil), b.AppendTo(nil)) }

func (t *table) shuffle(rng *rand.Rand) {
	for range rng.IntN(30) {
		id := rng.IntN(len(t.pieces))
		switch p := t.pieces[id]; {
		case p == nil || rng.IntN(10) == 0:
			t.pieces[id] = &piece{generation: rng.Uint32N(300)}
		case rng.IntN(10) == 0:
			t.pieces[id] = nil
		case rng.IntN(5) == 0:
			p.owner = rng.Uint64N(3)
		default:
			p.Unit = Unit{strings.Repeat("n", rng.IntN(200)), rng.Int32(), p.Y, strings.Repeat("o", rng.IntN(5)), uint16(rng.Uint32())}
		}
	}
	if rng.IntN(10) == 0 {
		blind := rng.Uint64N(4)
		t.viewer = schema.Viewer{Client: 1, Groups: team * schema.Groups(rng.IntN(2)), Sees: func(e *schema.WorldEntity) bool { return e.ID%4 != blind }}
		t.budget.Bytes = rng.IntN(600)
	}
}

func TestEachEntityOfAViewIsFreshOrAsInTheLastView(t *testing.T) {
	testenv.NothingToRace(t)
	for seed := range uint64(10) {
		rng := rand.New(rand.NewPCG(seed, 0))
		game := newTable(150, 100)
		game.budget.Priority = func(*schema.WorldEntity) float64 { return rng.NormFloat64() * 10 }
		for range 100 {
			game.shuffle(rng)
			game.build()
			last := records(game.view)
			fresh := records(game.world.AppendView(nil, &game.viewer))
			// The promises hold whatever the connection reports.
			progress := deltamw.Progress{
				Confirmed: rng.IntN(9) > 0, ConfirmedTick: game.tick - rng.Uint32N(12),
				SentTick: game.tick - rng.Uint32N(3), SentBytes: rng.IntN(1 << rng.IntN(20)),
			}
			game.tick += rng.Uint32N(3)
			game.view = game.budget.AppendView(nil, &game.world, &game.viewer, game.tick, progress)

			view, behind := records(game.view), 0
			for id, want := range fresh {
				got, shown := view[id]
				old, known := last[id]
				known = known && old.Generation == want.Generation
				delete(view, id)
				if shown && same(got, want) {
					continue
				}
				behind++
				if shown != known || shown && !same(got, old) {
					t.Fatalf("seed %d: unit %d is neither fresh nor as it was", seed, id)
				}
				for field := 0; shown && field < 5; field++ {
					if want.Field(field).Hidden() && !got.Field(field).Hidden() {
						t.Fatalf("seed %d: unit %d still shows field %d", seed, id, field)
					}
				}
			}
			if len(view) > 0 || behind != game.budget.Deferred() {
				t.Fatalf("seed %d: %d units outlived their removal; %d are behind, and Deferred is %d", seed, len(view), behind, game.budget.Deferred())
			}
		}
		game.catchUp(t)
		if !bytes.Equal(game.view, game.world.AppendView(nil, &game.viewer)) {
			t.Fatalf("seed %d: nothing is deferred, but the view differs", seed)
		}
	}
}

func TestHiddenChangesLeaveNoTraceInTheViews(t *testing.T) {
	quiet := newTable(60, 80)
	busy := newTable(60, 80)
	for tick := range 100 {
		for id, p := range busy.pieces {
			p.Orders = strings.Repeat("!", tick*id%7)
			p.Gold = uint16(tick * id)
		}
		quiet.updates(1)
		busy.updates(1)
		if !bytes.Equal(quiet.view, busy.view) {
			t.Fatalf("the views differ at tick %d", tick)
		}
	}
}

func TestAViewAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("pools drop items under the race detector")
	}
	f := demoFilm(50, 50)
	viewer := &schema.Viewer{Client: 1, Sees: func(e *schema.WorldEntity) bool { return e.ID%3 != 0 }}
	b := budget.New(f.schema, 150)
	b.Priority = func(e *schema.WorldEntity) float64 { return float64(e.Type) }
	var view []byte
	var tick uint32
	next := func() {
		tick++
		view = b.AppendView(view[:0], &f.worlds[tick%50], viewer, tick, acked(tick, 3))
	}
	for range 200 {
		next()
	}
	if allocs := testing.AllocsPerRun(200, next); allocs != 0 || b.Deferred() == 0 {
		t.Errorf("%v allocations, with %d entities deferred", allocs, b.Deferred())
	}
}
