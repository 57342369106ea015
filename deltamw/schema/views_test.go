package schema_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestRandomViewsShowExactlyWhatIsVisible(t *testing.T) {
	var count sightings
	eachWorld(t, func(seed uint64, s *schema.Schema, w *schematest.World) {
		var world schema.World
		b := schema.NewBuilder(s)
		if w.AddTo(b, w.Types); b.FinishWorld(&world) != nil {
			t.Fatalf("seed %d: no world", seed)
		}
		// A schema may happen to name neither.
		team, _ := s.Groups("team")
		referee, _ := s.Groups("referee")
		viewer := &schema.Viewer{
			Client:    seed % 3,
			Groups:    referee * schema.Groups(seed%5/4),
			GroupsFor: func(e *schema.WorldEntity) schema.Groups { return team * schema.Groups(e.ID%2) },
			Sees:      func(e *schema.WorldEntity) bool { return w.Entities[e.Order].ID%5 != 0 },
		}
		view, whole := testkit.Must(s.Read(world.AppendView(nil, viewer))), testkit.Must(s.Read(w.Snapshot(t, s)))
		for _, source := range w.Entities {
			e, found := view.Find(source.Type, source.ID)
			if found != (source.ID%5 != 0) {
				t.Fatalf("seed %d: entity %d is in view: %v", seed, source.ID, found)
			}
			if !found {
				continue
			}
			all, _ := whole.Find(source.Type, source.ID)
			member := map[string]bool{schema.Owner: source.Owner != 0 && source.Owner == viewer.Client, "team": e.ID%2 == 1, "referee": seed%5 == 4}
			if !count.compare(w.Types[e.Type].Fields, e.Field, all.Field, member) {
				t.Fatalf("seed %d: entity %d is wrong for a member of %v", seed, e.ID, member)
			}
		}
	})
	if count.hidden == 0 || count.shown == 0 {
		t.Errorf("%+v: the test needs both", count)
	}
}

// sightings counts restricted fields.
type sightings struct{ hidden, shown int }

// compare reports whether a view has all that a member of some groups may see of the whole, and no more.
func (s *sightings) compare(fields []schema.Field, view, whole func(int) schema.Value, member map[string]bool) bool {
	for i, f := range fields {
		got, want := view(i), whole(i)
		visible := len(f.Visible) == 0 || slices.ContainsFunc(f.Visible, func(group string) bool { return member[group] })
		if got.Hidden() == visible {
			return false
		}
		if !visible {
			// Read has checked that a hidden field holds nothing.
			s.hidden++
			continue
		}
		s.shown += min(len(f.Visible), 1)
		if f.Kind != schema.Struct || want.Null() {
			if !got.Equal(want) {
				return false
			}
			continue
		}
		if got.Len() != want.Len() {
			return false
		}
		for item := range want.Len() {
			if !s.compare(f.Fields, got.At(item).Field, want.At(item).Field, member) {
				return false
			}
		}
	}
	return true
}

// A map of viewers gives nil for a client that it lacks.
func TestNilViewerSeesNothing(t *testing.T) {
	b := schema.NewBuilder(testkit.Must(schema.FromStructs(unit{})))
	var world schema.World
	if b.Add(0, 1, 0); b.FinishWorld(&world) != nil {
		t.Fatal("no world")
	}
	if view := world.AppendView([]byte("kept"), nil); string(view) != "kept" {
		t.Errorf("got %q", view)
	}
}

func TestUnknownGroupIsNamed(t *testing.T) {
	_, err := testkit.Must(schema.Load("testdata/arena.toml")).Groups("referee", "refere")
	wantError(t, err, schema.ErrDefinition, `"refere"`)
}

func TestFailedTickLeavesTheWorldAsItWas(t *testing.T) {
	b := schema.NewBuilder(testkit.Must(schema.FromStructs(point{})))
	var world schema.World
	b.Add(0, 1, 0)
	if err := b.FinishWorld(&world); err != nil {
		t.Fatal(err)
	}
	b.Add(0, 2, 0)
	b.Add(0, 2, 0)
	wantError(t, b.FinishWorld(&world), schema.ErrDuplicate, "point 2")
	if entities := world.Entities(); len(entities) != 1 || entities[0].ID != 1 {
		t.Errorf("the world has %+v", entities)
	}
}

// A game that applies only the changes must end up with the whole snapshot.
func TestChangesKeepAMirrorExact(t *testing.T) {
	type key struct {
		typ        int
		id         uint64
		generation uint32
	}
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := schematest.Schema(t, schematest.AnyTypes(rng, seed)...)
		tracker, mirror := schema.NewTracker(s), map[key]string{}
		for _, state := range schematest.States(t, rng, s, 40) {
			if rng.IntN(3) == 0 {
				_, err := tracker.Update(append(state, 0x80))
				wantError(t, err, schema.ErrMalformed)
				continue
			}
			for _, c := range testkit.Must(tracker.Update(state)) {
				k, record := key{c.Type, c.ID, c.Generation}, string(c.AppendTo(nil))
				was, known := mirror[k]
				switch mirror[k] = record; {
				case c.Event == schema.Created && !known:
				case c.Event == schema.Changed && was != record && was == string(c.Old.AppendTo(nil)):
				case c.Event == schema.Removed && was == record:
					delete(mirror, k)
				default:
					t.Fatalf("seed %d: %v was not %s", seed, k, c.Event)
				}
			}
			clear(state) // The tracker has its own copy.
			want := map[key]string{}
			for e := range tracker.Snapshot().All() {
				want[key{e.Type, e.ID, e.Generation}] = string(e.AppendTo(nil))
			}
			if len(want) == 0 || !maps.Equal(mirror, want) {
				t.Fatalf("seed %d: the mirror differs", seed)
			}
		}
	}
}
