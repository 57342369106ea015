package schema_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type stack struct {
	Item  string
	Count uint8
	Gems  []gem
	Price int32 `delta:",visible=owner"`
}

type gem struct {
	Power float32
	Rare  bool
}

type hero struct {
	Born    time.Time
	Died    *time.Time    `delta:",unit=s"`
	Reload  time.Duration `delta:",unit=ms,bits=20"`
	Played  time.Duration
	Bag     []stack
	Held    *stack
	Spare   []*stack
	Slots   map[int8]stack
	Scores  map[string]int32
	Marks   map[uint64][2]float32
	Visited map[string]struct{}
	Grid    [][]uint16
	Trades  map[string]map[int32][]string
}

func fullHero() hero {
	died := time.Date(2500, 1, 2, 3, 4, 5, 0, time.UTC)
	sword := stack{Item: "sword", Count: 1, Gems: []gem{{1.5, true}, {2, false}}, Price: 70}
	return hero{
		Born: time.Date(1066, 10, 14, 9, 0, 0, 123456789, time.UTC), Died: &died, Reload: -1500 * time.Millisecond, Played: math.MaxInt64,
		Bag: []stack{sword, {Item: "torch", Count: 9}}, Held: &sword, Spare: []*stack{nil, &sword},
		Slots:   map[int8]stack{-128: sword, 0: {}, 127: {Item: "ring"}},
		Scores:  map[string]int32{"": 1, "b": -2, "ab": 3},
		Marks:   map[uint64][2]float32{math.MaxUint64: {1, 2}, 256: {3, 4}, 1: {}},
		Visited: map[string]struct{}{"cave": {}, "town": {}},
		Grid:    [][]uint16{{1, 2}, nil, {3}},
		Trades:  map[string]map[int32][]string{"ada": {-1: {"x", ""}, 2: nil}},
	}
}

// snapshotOf returns the schema of T, and a snapshot in which entity 1 is v.
func snapshotOf[T any](v T) (*schema.Schema, []byte, error) {
	s := testkit.Must(schema.FromStructs(v))
	b := schema.NewBuilder(s)
	testkit.Must(schema.Bind[T](s)).Add(b, 1, 0, &v)
	state, err := b.Finish(nil)
	return s, state, err
}

// readInto reads entity 1 of a snapshot.
func readInto[T any](t *testing.T, s *schema.Schema, state []byte, v *T) {
	t.Helper()
	e, _ := testkit.Must(s.Read(state)).Find(0, 1)
	testkit.NoError(t, testkit.Must(schema.Bind[T](s)).Read(e, v))
}

func TestNestedStructsComeBackAsTheyWent(t *testing.T) {
	for _, want := range []hero{{}, fullHero()} {
		s, state, err := snapshotOf(want)
		testkit.NoError(t, err)
		for _, reader := range []*schema.Schema{s, testkit.Must(schema.Parse(s.Marshal()))} {
			var got hero
			readInto(t, reader, state, &got)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}

func TestReadLeavesNothingOfWhatAStructHeld(t *testing.T) {
	s, state, err := snapshotOf(hero{Bag: []stack{{}}, Scores: map[string]int32{"new": 1}})
	testkit.NoError(t, err)
	got := fullHero()
	readInto(t, s, state, &got)
	if _, again, _ := snapshotOf(got); !bytes.Equal(again, state) {
		t.Errorf("the struct has %+v", got)
	}
}

func TestMapsAscendByKey(t *testing.T) {
	type table struct {
		Signed map[int8]uint8
		Named  map[string]uint8
	}
	s, state, err := snapshotOf(table{map[int8]uint8{1: 7, -1: 8}, map[string]uint8{"b": 1, "ab": 2}})
	testkit.NoError(t, err)
	if got, want := hex.EncodeToString(state), "000100"+"04ff080107"+"0702026162010162"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for rows, want := range map[string]string{
		"040107ff08" + "00":       "field Signed: a key is out of order",
		"0401070108" + "00":       "field Signed: a key is out of order or given twice",
		"00" + "0701016202026162": "field Named: a key is out of order",
		"03ff0801" + "00":         "field Signed: the list ends inside an item",
	} {
		_, err := s.Read(testkit.Must(hex.DecodeString("000100" + rows)))
		wantError(t, err, schema.ErrMalformed, want)
	}
}

func TestMisusedMapsAndListsGiveErrors(t *testing.T) {
	s := testkit.Must(schema.FromStructs(hero{}))
	field := func(row schema.Row, name string) schema.Slot { return row.Field(s.Types()[0].FieldIndex(name)) }
	b := schema.NewBuilder(s)
	for want, misuse := range map[string]func(schema.Row){
		`the key "" was put twice`: func(row schema.Row) {
			field(row, "Scores").Put()
			field(row, "Scores").Put()
		},
		"use Put":                         func(row schema.Row) { field(row, "Scores").SetInt(1) },
		"not a map":                       func(row schema.Row) { field(row, "Bag").Put() },
		"use Append":                      func(row schema.Row) { field(row, "Bag").Field(0) },
		"no field 9":                      func(row schema.Row) { field(row, "Bag").Append().Field(9) },
		"field Bag.Count: 256 is outside": func(row schema.Row) { field(row, "Bag").Append().Field(1).SetUint(256) },
		"a slot after the next item": func(row schema.Row) {
			first := field(row, "Bag").Append()
			field(row, "Bag").Append()
			first.Field(1).SetUint(1)
		},
	} {
		misuse(b.Add(0, 1, 0))
		_, err := b.Finish(nil)
		wantError(t, err, schema.ErrValue, want)
		b.Add(0, 1, 0)
		if _, empty, _ := snapshotOf(hero{}); !bytes.Equal(testkit.Must(b.Finish(nil)), empty) {
			t.Errorf("after %q, the next snapshot is wrong", want)
		}
	}
}

func TestTimesAreCutToTheirUnitAndArriveInUTC(t *testing.T) {
	type shot struct {
		At    time.Time     `delta:",unit=ms"`
		Flies time.Duration `delta:",unit=ms"`
	}
	s, state, err := snapshotOf(shot{time.Unix(-5, 999_999_999).In(time.FixedZone("east", 3600)), 2999 * time.Microsecond})
	testkit.NoError(t, err)
	var got shot
	readInto(t, s, state, &got)
	if want := (shot{time.Unix(-5, 999_000_000).UTC(), 2 * time.Millisecond}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Structs with such a field have been valid from the start, so their hash must stay.
func TestDurationWithoutAUnitIsAnInt(t *testing.T) {
	if testkit.Must(withTag(time.Second, "")).Hash() != testkit.Must(withTag(int64(0), "")).Hash() {
		t.Error("the hashes differ")
	}
}

func TestClampStoresTheNearestValueAndCountsIt(t *testing.T) {
	type prop struct {
		At     [4]float64    `delta:",min=-8,max=8,step=0.5,clamp"`
		Health []int         `delta:",bits=4,clamp"`
		Ammo   uint          `delta:",bits=4,clamp"`
		Wait   time.Duration `delta:",unit=s,bits=8,clamp"`
	}
	s := testkit.Must(schema.FromStructs(prop{}))
	b := schema.NewBuilder(s)
	testkit.Must(schema.Bind[prop](s)).Add(b, 1, 0, &prop{[4]float64{-600, math.Inf(1), math.NaN(), 8}, []int{-9, -8, 7, 8}, 16, time.Hour})
	var got prop
	readInto(t, s, testkit.Must(b.Finish(nil)), &got)
	want := prop{[4]float64{-8, 8, 0, 8}, []int{-8, -8, 7, 7}, 15, 127 * time.Second}
	if !reflect.DeepEqual(got, want) || b.Clamped() != 7 {
		t.Errorf("got %v with %d clamped, want %v with 7", got, b.Clamped(), want)
	}
}

func TestClampAndInterpolationAreNoPartOfTheAgreement(t *testing.T) {
	plain := testkit.Must(withTag(0.0, `delta:",min=0,max=360,step=1"`))
	other := testkit.Must(withTag(0.0, `delta:",min=0,max=360,step=1,clamp,interpolate=angle,turn=360"`))
	if plain.Hash() != other.Hash() || !bytes.Equal(plain.CanonicalBytes(), other.CanonicalBytes()) {
		t.Error("the hashes or the canonical bytes differ")
	}
	wantSameAfterMarshal(t, other)
}

func TestNestingPastTheLimitIsRefusedByName(t *testing.T) {
	for _, depth := range []int{8, 9, 1000} {
		field := schema.Field{Name: "in", Kind: schema.Bool}
		goType := reflect.TypeFor[bool]()
		for level := range depth {
			field = schema.Field{Name: "in", Kind: schema.Struct, List: true, Fields: []schema.Field{field}}
			if level < 20 {
				goType = reflect.SliceOf(reflect.StructOf([]reflect.StructField{{Name: "In", Type: goType, Tag: `delta:"in"`}}))
			}
		}
		file := "[[type]]\nname = 'thing'\nfields = [" + strings.Repeat("{ name = 'in', kind = 'struct', fields = [", depth) +
			"{ name = 'in', kind = 'bool' }" + strings.Repeat("] }", depth) + "]"
		_, fromCode := withField(field)
		_, fromTags := withTag(reflect.Zero(goType).Interface(), "")
		_, fromFile := schema.Parse([]byte(file))
		if depth == 8 {
			testkit.NoError(t, fromCode, fromTags, fromFile)
			continue
		}
		wantError(t, fromCode, schema.ErrDefinition, "thing, field value.in.in", "nested more than 8 deep")
		wantError(t, fromTags, schema.ErrDefinition, "thing, field Value.in.in", "nested more than 8 deep")
		wantError(t, fromFile, schema.ErrDefinition, "line 3", "nested more than 8 deep")
	}
}

// The parser of TOML calls itself for each bracket.
func TestFileOfNothingButBracketsIsRefused(t *testing.T) {
	for _, open := range []string{"[", "{fields="} {
		_, err := schema.Parse([]byte("type = " + strings.Repeat(open, 4_000_000/len(open))))
		wantError(t, err, schema.ErrDefinition, "more than 131072 opening brackets")
		_, err = schema.Parse([]byte("type = " + strings.Repeat(open, 1<<17)))
		wantError(t, err, schema.ErrDefinition)
	}
}

// Eight levels of 16 fields that share their definitions stand for four billion values.
func TestSizePastTheLimitIsRefusedBeforeItIsBuilt(t *testing.T) {
	field := schema.Field{Kind: schema.Bool}
	for range 8 {
		members := make([]schema.Field, 16)
		for i := range members {
			members[i] = field
			members[i].Name = fmt.Sprint("f", i)
		}
		field = schema.Field{Kind: schema.Struct, List: true, Fields: members}
	}
	_, err := withField(field)
	wantError(t, err, schema.ErrDefinition, "thing, field value.f0", "past 4096 values")
}

func TestAddingNestedStructsAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector empties pools at random")
	}
	s := testkit.Must(schema.FromStructs(hero{}))
	heroes := testkit.Must(schema.Bind[hero](s))
	b := schema.NewBuilder(s)
	v := fullHero()
	var world schema.World
	var view []byte
	tick := func() {
		heroes.Add(b, 1, 0, &v).SetOwner(1)
		testkit.NoError(t, b.FinishWorld(&world))
		view = world.AppendView(view[:0], &schema.Viewer{Client: 1})
	}
	if n := testing.AllocsPerRun(50, tick); n > 0 {
		t.Errorf("%v allocations in a tick", n)
	}
}

func TestTrackerTellsWhichNestedFieldChanged(t *testing.T) {
	v := fullHero()
	s, before, _ := snapshotOf(v)
	v.Slots[0] = stack{Gems: []gem{{Rare: true}}}
	_, after, _ := snapshotOf(v)
	tracker := schema.NewTracker(s)
	testkit.Must(tracker.Update(before))
	changes := testkit.Must(tracker.Update(after))
	if len(changes) != 1 || changes[0].Event != schema.Changed {
		t.Fatalf("got %v", changes)
	}
	for i, f := range s.Types()[0].Fields {
		if same := changes[0].Field(i).Equal(changes[0].Old.Field(i)); same == (f.Name == "Slots") {
			t.Errorf("%s is the same: %v", f.Name, same)
		}
	}
}
