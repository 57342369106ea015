package budget_test

import (
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/crowdtest"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const stream = crowdtest.Stream

// acked is the progress of a stream whose baseline is lag ticks old, and of whose sizes nothing is known.
func acked(tick, lag uint32) deltamw.Progress {
	return deltamw.Progress{Confirmed: true, ConfirmedTick: tick - lag}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type Unit struct {
	Note   string
	X, Y   int32
	Orders string `delta:",visible=owner"`
	Gold   uint16 `delta:",visible=team"`
}

var (
	rules = testkit.Must(schema.FromStructs(Unit{}))
	units = testkit.Must(schema.Bind[Unit](rules))
	team  = testkit.Must(rules.Groups("team"))
)

type piece struct {
	Unit
	generation uint32
	owner      uint64
}

// table is a game of units, numbered by their place, with one client's view of it.
type table struct {
	pieces  []*piece
	viewer  schema.Viewer
	budget  *budget.Budget
	builder *schema.Builder
	world   schema.World
	tick    uint32
	view    []byte
}

func newTable(count, bytes int) *table {
	t := &table{budget: budget.New(rules, bytes), builder: schema.NewBuilder(rules)}
	for range count {
		t.pieces = append(t.pieces, new(piece))
	}
	return t
}

func (t *table) build() {
	for id, p := range t.pieces {
		if p != nil {
			units.Add(t.builder, uint64(id), p.generation, &p.Unit).SetOwner(p.owner)
		}
	}
	check(t.builder.FinishWorld(&t.world))
}

// next builds a view for a client whose acks are three ticks late.
func (t *table) next() {
	t.build()
	t.tick++
	t.view = t.budget.AppendView(t.view[:0], &t.world, &t.viewer, t.tick, acked(t.tick, 3))
}

// catchUp builds views until nothing is deferred.
func (t *table) catchUp(tb testing.TB) {
	tb.Helper()
	for range 10_000 {
		t.next()
		if t.budget.Deferred() == 0 {
			return
		}
	}
	tb.Fatalf("%d entities stay deferred", t.budget.Deferred())
}

// move changes every unit, so that its X is the next tick.
func (t *table) move() {
	for _, p := range t.pieces {
		if p != nil {
			p.X = int32(t.tick + 1)
			p.Y = -int32(t.tick) * 99_991
		}
	}
}

// seen returns the units of the last view.
func (t *table) seen() map[int]piece {
	all := map[int]piece{}
	for e := range testkit.Must(rules.Read(t.view)).All() {
		p := piece{generation: e.Generation}
		check(units.Read(e, &p.Unit))
		all[int(e.ID)] = p
	}
	return all
}

// updates moves all units for some ticks, and counts how often each one went.
func (t *table) updates(ticks int) []int {
	counts := make([]int, len(t.pieces))
	for range ticks {
		t.move()
		t.next()
		for id, p := range t.seen() {
			if p.X == int32(t.tick) {
				counts[id]++
			}
		}
	}
	return counts
}
