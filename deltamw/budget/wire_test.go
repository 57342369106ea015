package budget_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/crowdtest"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestTheBytesOnTheWireStayNearTheBudget(t *testing.T) {
	testenv.NothingToRace(t)
	const limit = 250
	f := demoFilm(200, 300)
	for _, c := range f.codecs() {
		for _, delay := range []int{0, 4} {
			network := crowdtest.Lag(delay)
			network.Loss = 0.05
			if got := f.play(t, c, network, limit); got.mean < 0.75*limit || got.mean > 1.02*limit || got.p99 > 1.5*limit || got.deferring < 0.9 {
				t.Errorf("%s, %d ticks each way: %+v for a budget of %d", c.Name(), delay, got, limit)
			}
		}
	}
}

// serve publishes the table's views to one client, and returns the bytes sent.
func (t *table) serve(crowd *crowdtest.Crowd) int {
	before := crowd.Stats().SentBytes
	crowd.Check(crowd.Room.PublishEach(stream, crowd.Tick, func(dst []byte, member deltamw.Member) ([]byte, error) {
		return t.budget.AppendView(dst, &t.world, &t.viewer, crowd.Tick, member.Progress(stream)), nil
	}))
	crowd.Step()
	return int(crowd.Stats().SentBytes - before)
}

func join(t *testing.T, network netsim.Config) (*crowdtest.Crowd, *crowdtest.Client) {
	config := deltamw.Config{Codecs: []codec.Codec{fields.NewMask(rules)}}
	crowd := crowdtest.New(t)
	return crowd, crowd.Add(config, config, network)
}

func TestThousandsOfEntitiesUnderATightBudgetConvergeAndTrafficFalls(t *testing.T) {
	testenv.NothingToRace(t)
	const count, limit = 3000, 150
	network := crowdtest.Lag(1)
	network.Loss = 0.05
	crowd, client := join(t, network)
	game := newTable(count, limit)
	rng := rand.New(rand.NewPCG(28, 0))
	// The first wave creates every entity, and the second changes each.
	for wave := range 2 {
		for _, p := range game.pieces {
			p.X = rng.Int32N(4000)
			p.Y = rng.Int32N(4000)
		}
		game.build()
		ticks, sent := 1, game.serve(crowd)
		for ; game.budget.Deferred() > 0 && ticks < 3000; ticks++ {
			sent += game.serve(crowd)
		}
		if ticks <= 256 || sent > ticks*limit {
			t.Errorf("wave %d took %d ticks and %d bytes", wave, ticks, sent)
		}
		for range 30 {
			game.serve(crowd)
		}
		if !bytes.Equal(client.State, game.world.AppendView(nil, &game.viewer)) {
			t.Fatalf("wave %d: the client has not converged, and %d entities are deferred", wave, game.budget.Deferred())
		}
		sent = 0
		for range 60 {
			sent += game.serve(crowd)
		}
		if sent > 60*15 {
			t.Errorf("wave %d: 60 ticks at rest took %d bytes", wave, sent)
		}
	}
	if resyncs := crowd.Stats().Resyncs.Total(); resyncs != 0 {
		t.Errorf("%d resyncs", resyncs)
	}
}

func TestOnABadLinkNoEntityJumpsBack(t *testing.T) {
	network := crowdtest.Lag(3)
	network.Loss = 0.2
	network.Reorder = 0.1
	crowd, _ := join(t, network)
	game := newTable(100, 200)
	newest := make([]int32, 100)
	lagging := 0
	crowd.OnState = func(c *crowdtest.Client) {
		game.view = c.State
		seen := game.seen()
		for id, before := range newest {
			if seen[id].X < before {
				t.Fatalf("tick %d: unit %d went from %d back to %d", c.Tick, id, before, seen[id].X)
			}
			newest[id] = seen[id].X
			if newest[id] < int32(c.Tick) {
				lagging++
			}
		}
	}
	for game.tick = 0; game.tick < 400; game.tick++ {
		game.move()
		game.build()
		game.serve(crowd)
		if game.tick == 200 {
			crowd.Clients[0].Member.Reset(stream)
		}
	}
	if lagging < 10_000 || slices.Min(newest) < 300 {
		t.Errorf("units were behind %d times, and the oldest is from tick %d", lagging, slices.Min(newest))
	}
}

func TestSnapshotsDoNotSwellWhileAcksAreMissing(t *testing.T) {
	const limit = 300
	crowd, client := join(t, crowdtest.Lag(1))
	game, largest := newTable(500, limit), 0
	for ; game.tick < 400; game.tick++ {
		switch game.tick {
		case 300:
			crowd.Check(client.Up.Configure(netsim.Config{Loss: 1}))
		case 340:
			crowd.Check(client.Up.Configure(crowdtest.Lag(1)))
		}
		game.move()
		game.build()
		game.serve(crowd)
		if game.tick >= 300 {
			largest = max(largest, client.Member.Progress(stream).SentBytes)
		}
	}
	// With the usual changes in each view, 40 views would take over ten times the budget.
	if largest < limit*3/4 || largest > 2*limit {
		t.Errorf("the largest snapshot had %d bytes", largest)
	}
}

func TestEachMemberOfARoomHasItsOwnBudgetAndSight(t *testing.T) {
	f := demoFilm(100, 150)
	crowd := crowdtest.New(t)
	config := deltamw.Config{Codecs: []codec.Codec{fields.New(f.schema)}}
	type seat struct {
		viewer schema.Viewer
		budget *budget.Budget
	}
	seats := map[deltamw.Member]*seat{}
	for i := range 12 {
		sees := func(e *schema.WorldEntity) bool { return int(e.ID)%4 != i%4 }
		seats[crowd.Add(config, config, crowdtest.Lag(i%3)).Member] = &seat{schema.Viewer{Client: uint64(i + 1), Sees: sees}, budget.New(f.schema, 80+20*i)}
	}
	crowd.Settle()
	var world *schema.World
	publish := func() (deferred int) {
		crowd.Check(crowd.Room.PublishEach(stream, crowd.Tick, func(dst []byte, member deltamw.Member) ([]byte, error) {
			s := seats[member]
			return s.budget.AppendView(dst, world, &s.viewer, crowd.Tick, member.Progress(stream)), nil
		}))
		crowd.Step()
		for _, s := range seats {
			deferred += s.budget.Deferred()
		}
		return deferred
	}
	for i := range f.worlds {
		world = &f.worlds[i]
		publish()
	}
	for member, s := range seats {
		if stats := member.Stats(); int(stats.PayloadBytes+stats.HeaderBytes) > len(f.worlds)*s.budget.Bytes*11/10 {
			t.Errorf("a budget of %d took %d bytes in %d ticks", s.budget.Bytes, stats.PayloadBytes+stats.HeaderBytes, len(f.worlds))
		}
	}
	for publish() > 0 && crowd.Tick < 1000 {
		continue
	}
	crowd.Settle()
	for i, c := range crowd.Clients {
		if !bytes.Equal(c.State, world.AppendView(nil, &seats[c.Member].viewer)) {
			t.Errorf("client %d does not hold its view", i)
		}
	}
}
