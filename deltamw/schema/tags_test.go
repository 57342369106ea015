package schema_test

import (
	"sync"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// Each of these once meant to hide a field, and would show it to everyone.
func TestTagThatWouldRevealAFieldIsRefused(t *testing.T) {
	type loot struct {
		_    struct{} `delta:",visible=owner"`
		Gold int
	}
	type pair struct {
		X int
		Y int `Delta:",visible=owner"`
	}
	for _, c := range []struct {
		value     any
		tag, want string
	}{
		{0, `Delta:",visible=owner"`, "is not of the form"},
		{0, `Delta:"-"`, "is not of the form"},
		{0, `delta :"-"`, "is not of the form"},
		{0, `detla:",visible=owner"`, "is not of the form"},
		{0, `json:"gold,visible=owner"`, "is not of the form"},
		{0, `delta:",bits=9" visible:"owner"`, "is not of the form"},
		{0, `delta:",bits=9" delta:",visible=owner"`, "is not of the form"},
		{0, `delta:"-,bits=9"`, "takes no options"},
		{loot{}, "", "only renames the type"},
		{[]pair{}, "", "is not of the form"},
	} {
		_, err := withTag(c.value, c.tag)
		wantError(t, err, schema.ErrDefinition, "thing, field Value", c.want)
	}
	_, err := schema.FromStructs(loot{})
	wantError(t, err, schema.ErrDefinition, "loot, field _", "only renames the type")
}

func TestTagsOfOtherPackagesAreIgnored(t *testing.T) {
	for _, tag := range []string{`json:"visible"`, `json:"delta" timedelta:"x"`, `json:"-" delta:"visible,visible=owner"`} {
		if _, err := withTag(0, tag); err != nil {
			t.Errorf("%s: %v", tag, err)
		}
	}
}

func TestFieldsThatWouldBeLostInSilenceAreRefused(t *testing.T) {
	type behindPointer struct {
		*body
		Level int
	}
	type locked struct {
		sync.Mutex
		Level int
	}
	type lowerCase struct{ x, y float32 }
	for want, value := range map[string]any{
		"behindPointer, field body":        behindPointer{},
		"locked, field Mutex":              &locked{},
		"lowerCase has no exported fields": lowerCase{x: 1, y: 2},
	} {
		_, err := schema.FromStructs(value)
		wantError(t, err, schema.ErrDefinition, want)
	}
}

func TestWhatIsMeantToBeLeftOutIs(t *testing.T) {
	type Marker struct{}
	type cache struct{ hits int }
	type flag struct {
		Marker
		sync.Mutex `delta:"-"`
		_          [4]byte `delta:"-"`
	}
	type scored struct {
		*cache
		Score int
	}
	types := testkit.Must(schema.FromStructs(&flag{}, scored{cache: &cache{hits: 1}})).Types()
	if types[0].Name != "flag" || len(types[0].Fields) != 0 || len(types[1].Fields) != 1 {
		t.Errorf("%+v", types)
	}
}

func TestBytesWithBitsAreAListOfNumbers(t *testing.T) {
	if f := testkit.Must(withTag([]uint8{}, `delta:",bits=4"`)).Types()[0].Fields[0]; f.Kind != schema.Uint || f.Bits != 4 || !f.List {
		t.Errorf("%+v", f)
	}
}

func TestQuaternionMayBeginWithW(t *testing.T) {
	type rotation struct{ W, X, Y, Z float64 }
	type ship struct {
		Facing rotation `delta:",quaternion"`
	}
	s := testkit.Must(schema.FromStructs(ship{}))
	ships, b := testkit.Must(schema.Bind[ship](s)), schema.NewBuilder(s)
	for _, c := range []struct {
		sent, read rotation
		stored     [4]float64
	}{
		{rotation{}, rotation{W: 1}, [4]float64{3: 1}},
		{rotation{X: 1}, rotation{X: 1}, [4]float64{0: 1}},
	} {
		ships.Add(b, 1, 0, &ship{c.sent})
		e, _ := testkit.Must(s.Read(testkit.Must(b.Finish(nil)))).Find(0, 1)
		var got ship
		if err := ships.Read(e, &got); err != nil || got.Facing != c.read || e.Field(0).Quaternion() != c.stored {
			t.Errorf("%+v is stored as %v, and read as %+v (%v)", c.sent, e.Field(0).Quaternion(), got.Facing, err)
		}
	}
}
