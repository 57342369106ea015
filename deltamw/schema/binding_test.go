package schema_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type point struct{ X, Y float32 }

type body struct{ Mass float64 }

type mood int8

type unit struct {
	body
	_        struct{} `delta:"soldier"`
	Alive    bool
	Mood     mood
	Health   int `delta:"hp,bits=10"`
	Account  uint64
	At       point `delta:",min=-100,max=100,step=0.25"`
	Hands    [2]point
	Yaw      float64                      `delta:",angle,bits=8,turn=256"`
	Rotation struct{ X, Y, Z, W float32 } `delta:",quaternion"`
	Name     string
	Slots    [2]string
	Skin     []byte
	Path     []point
	Tags     []string
	Cells    [][2]int16
	Goal     *point
	Motto    *string
	Orders   *[]uint32 `delta:",visible=owner"`
	Mesh     func()    `delta:"-"`
	cache    int
}

func fullUnit() unit {
	u := unit{
		body: body{math.Inf(-1)}, Alive: true, Mood: -128, Health: -512, Account: math.MaxUint64,
		At: point{-100, 0.25}, Hands: [2]point{{1, 2}, {3, 4}}, Yaw: 255, Name: "Zoë", Slots: [2]string{"", "axe"},
		Skin: []byte{0, 255}, Path: []point{{5, 6}, {7, 8}}, Tags: []string{"a", "", "b"}, Cells: [][2]int16{{-1, 1}},
		Goal: &point{9, 10}, Motto: new(string), Orders: &[]uint32{1, 2},
	}
	u.Rotation.Y = 1
	return u
}

func TestStructsComeBackAsTheyWent(t *testing.T) {
	s := testkit.Must(schema.FromStructs(&unit{}))
	units, b := testkit.Must(schema.Bind[unit](s)), schema.NewBuilder(s)
	empty := unit{Skin: []byte{}, Path: []point{}, Tags: []string{}, Cells: [][2]int16{}, cache: 7}
	empty.Rotation.W = 1
	full := fullUnit()
	full.cache = 7
	// One struct takes each in turn, so nothing of the last may stay.
	got := unit{cache: 7}
	for _, want := range []unit{full, empty, full} {
		units.Add(b, 3, 4, &want)
		e, found := testkit.Must(s.Read(testkit.Must(b.Finish(nil)))).Find(s.TypeIndex("soldier"), 3)
		if err := units.Read(e, &got); err != nil || !found || e.Generation != 4 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
	for _, name := range []string{"Mass", "hp", "At.X", "Hands[1].Y"} {
		if s.Types()[0].FieldIndex(name) < 0 {
			t.Errorf("no field is named %s", name)
		}
	}
}

func TestFileDecidesHowAStructIsStored(t *testing.T) {
	type player struct {
		Position [3]float64 `delta:"position"`
		Health   int32      `delta:"health"`
	}
	s := testkit.Must(schema.Load("testdata/arena.toml"))
	players, b := testkit.Must(schema.Bind[player](s)), schema.NewBuilder(s)
	players.Add(b, 1, 0, &player{[3]float64{1.004, 0, -512}, 100})
	e, _ := testkit.Must(s.Read(testkit.Must(b.Finish(nil)))).Find(players.Type(), 1)
	var got player
	if err := players.Read(e, &got); err != nil || got != (player{[3]float64{1, 0, -512}, 100}) {
		t.Errorf("got %+v, %v", got, err)
	}
	players.Add(b, 1, 0, &player{Health: 512})
	_, err := b.Finish(nil)
	wantError(t, err, schema.ErrValue, "player 1, field health", "512")
}

func TestStructThatDoesNotFitIsNamed(t *testing.T) {
	s := testkit.Must(schema.Load("testdata/arena.toml"))
	type narrow struct {
		_      struct{} `delta:"player"`
		Health int8     `delta:"health"`
	}
	type short struct {
		_        struct{}   `delta:"player"`
		Velocity [2]float32 `delta:"velocity"`
	}
	type private struct {
		_    struct{} `delta:"player"`
		Name string   `delta:"name,visible=owner"`
	}
	type player struct{ Shield int }
	_, err := schema.Bind[narrow](s)
	wantError(t, err, schema.ErrDefinition, "player, field health", "int10")
	_, err = schema.Bind[short](s)
	wantError(t, err, schema.ErrDefinition, "player, field velocity", "[3]float32")
	_, err = schema.Bind[private](s)
	wantError(t, err, schema.ErrDefinition, "player, field name", "everyone")
	_, err = schema.Bind[player](s)
	wantError(t, err, schema.ErrDefinition, "player, field Shield", "no such field")
	_, err = schema.Bind[point](s)
	wantError(t, err, schema.ErrDefinition, "no type point")
}

func TestBindingRefusesAnotherSchemaOrType(t *testing.T) {
	s := testkit.Must(schema.FromStructs(point{}, body{}))
	points := testkit.Must(schema.Bind[point](s))
	other := schema.NewBuilder(testkit.Must(schema.FromStructs(body{})))
	points.Add(other, 1, 0, &point{})
	_, err := other.Finish(nil)
	wantError(t, err, schema.ErrValue, "different schemas")

	b := schema.NewBuilder(s)
	b.Add(1, 5, 0)
	e, _ := testkit.Must(s.Read(testkit.Must(b.Finish(nil)))).Find(1, 5)
	wantError(t, points.Read(e, &point{}), schema.ErrValue, "entity 5 is not a point")
}

func TestNilStructIsAnError(t *testing.T) {
	s := testkit.Must(schema.FromStructs(point{}))
	points, b := testkit.Must(schema.Bind[point](s)), schema.NewBuilder(s)
	points.Add(b, 7, 0, nil).SetOwner(1)
	_, err := b.Finish(nil)
	wantError(t, err, schema.ErrValue, "point 7", "nil")

	points.Add(b, 7, 0, &point{})
	e, _ := testkit.Must(s.Read(testkit.Must(b.Finish(nil)))).Find(0, 7)
	wantError(t, points.Read(e, nil), schema.ErrValue, "point 7", "nil")
}

func TestFileDecidesWhatIsAQuaternionOrAList(t *testing.T) {
	type ship struct {
		Facing  [4]float32
		Turrets [][4]float32
		Cargo   []uint8
	}
	s := testkit.Must(schema.New(schema.Type{Name: "ship", Fields: []schema.Field{
		{Name: "Facing", Kind: schema.Quaternion},
		{Name: "Turrets", Kind: schema.Quaternion, List: true},
		{Name: "Cargo", Kind: schema.Uint, Bits: 4, List: true},
	}}))
	ships, err := schema.Bind[ship](s)
	if err != nil {
		t.Fatal(err)
	}
	b, want := schema.NewBuilder(s), ship{[4]float32{1: 1}, [][4]float32{{0: 1}, {3: 1}}, []uint8{15, 0, 3}}
	ships.Add(b, 1, 0, &want)
	e, _ := testkit.Must(s.Read(testkit.Must(b.Finish(nil)))).Find(0, 1)
	var got ship
	if err := ships.Read(e, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// newTick returns one whole tick of n units: building, a view, tracking and reading.
func newTick(tb testing.TB, n uint64) func() {
	s := testkit.Must(schema.FromStructs(unit{}))
	units, b, tracker := testkit.Must(schema.Bind[unit](s)), schema.NewBuilder(s), schema.NewTracker(s)
	var world schema.World
	var view []byte
	sent, received := fullUnit(), unit{}
	viewer := &schema.Viewer{Client: 1}
	return func() {
		sent.Account++
		for id := range n {
			units.Add(b, n-id, 0, &sent).SetOwner(1)
		}
		if err := b.FinishWorld(&world); err != nil {
			tb.Fatal(err)
		}
		view = world.AppendView(view[:0], viewer)
		for _, change := range testkit.Must(tracker.Update(view)) {
			if err := units.Read(change.Entity, &received); err != nil {
				tb.Fatal(err)
			}
		}
		if received.Account != sent.Account {
			tb.Fatal("the change did not arrive")
		}
	}
}

func TestATickAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	tick := newTick(t, 50)
	tick()
	if allocs := testing.AllocsPerRun(10, tick); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkTickOf1000Units(b *testing.B) {
	tick := newTick(b, 1000)
	b.ResetTimer()
	for range b.N {
		tick()
	}
}
