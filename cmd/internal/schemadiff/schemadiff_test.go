package schemadiff

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// lettered has a type for each word, named by its first letter, with a field for each other letter.
func lettered(words string) *schema.Schema {
	var types []schema.Type
	for word := range strings.FieldsSeq(words) {
		t := schema.Type{Name: word[:1]}
		for _, letter := range word[1:] {
			t.Fields = append(t.Fields, schema.Field{Name: string(letter), Kind: schema.Bool})
		}
		types = append(types, t)
	}
	return testkit.Must(schema.New(types...))
}

func wantChanges(t *testing.T, old, next *schema.Schema, want ...string) {
	t.Helper()
	got := Compare(old, next)
	if !slices.EqualFunc(got, want, func(c Change, start string) bool { return strings.HasPrefix(c.String(), start) }) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOneEditIsOneChange(t *testing.T) {
	for next, want := range map[string]string{
		"Tabcde U":  "ok      T.e: appended",
		"Tabcd U V": "ok      V: appended",
		"Tabc U":    "ok      T.d: removed from the end; old clients read its default",
		"Tabcd":     "ok      U: removed from the end; old clients get no such entities",
		"Taxbcd U":  "BREAKS  T.x: added in the place of another",
		"Tabcd V U": "BREAKS  V: added in the place of another",
		"Tacd U":    "BREAKS  T.b: removed",
		"Taxcd U":   "BREAKS  T.b: renamed to x",
		"Vabcd U":   "BREAKS  T: renamed to V",
		"Tbcda U":   "BREAKS  T.a: moved from place 1 to 4",
		"Tdabc U":   "BREAKS  T.d: moved from place 4 to 1",
	} {
		wantChanges(t, lettered("Tabcd U"), lettered(next), want)
	}
}

func nested() *schema.Schema {
	return testkit.Must(schema.Load("../../../deltamw/schema/testdata/nested.toml"))
}

func TestEveryChangeIsNamed(t *testing.T) {
	types := nested().Types()
	player := types[0].Fields
	player[0].Visible = []string{"owner"}
	player[1].Max = 1024
	player[1].Clamp = false
	player[2].Turn = 1
	player[6].Fields[2].Visible = []string{"team", "owner"}
	player[6].Fields = append(player[6].Fields, schema.Field{Name: "count", Kind: schema.Uint})
	wantChanges(t, nested(), testkit.Must(schema.New(types...)),
		"BREAKS  player.name: visible changed from everyone to [owner]",
		"BREAKS  player.height: max changed from 512 to 1024",
		"ok      player.height: clamp changed from true to false",
		"ok      player.heading: turn changed from 360 to 1",
		"ok      player.bag.runes: visible changed from [owner] to [owner, team]",
		"BREAKS  player.bag.count: added to a struct")
}

func TestEveryKeyOfAFieldIsCompared(t *testing.T) {
	compared := []string{"name", "kind", "visible", "fields"}
	for _, o := range optionsOf(schema.Field{}) {
		compared = append(compared, o.key)
	}
	for _, f := range reflect.VisibleFields(reflect.TypeFor[schema.Field]()) {
		if !slices.Contains(compared, f.Tag.Get("toml")) {
			t.Errorf("%s is not compared", f.Name)
		}
	}
}

// edit makes one random change somewhere in a list, which may leave the schema invalid.
func edit(rng *rand.Rand, list []schema.Field) []schema.Field {
	fresh := schema.Field{Name: fmt.Sprint("new", rng.IntN(9)), Kind: schema.Bool}
	if len(list) == 0 {
		return append(list, fresh)
	}
	i := rng.IntN(len(list))
	f := &list[i]
	if len(f.Fields) > 0 && rng.IntN(4) > 0 {
		f.Fields = edit(rng, f.Fields)
		return list
	}
	edits := []func(){
		func() { list = append(list, fresh) },
		func() { list = list[:len(list)-1] },
		func() { list = slices.Insert(list, i, fresh) },
		func() { list = slices.Delete(list, i, i+1) },
		func() { list[0], list[i] = list[i], list[0] },
		func() { f.Name = fresh.Name },
		func() { f.Kind = schema.Float64 },
		func() { f.Bits++ },
		func() { f.Min-- },
		func() { f.Max++ },
		func() { f.Step *= 2 },
		func() { f.Turn++ },
		func() { f.Unit = "us" },
		func() { f.Len = rng.IntN(3) },
		func() { f.List = !f.List },
		func() { f.Key = schema.Int },
		func() { f.KeyBits++ },
		func() { f.Optional = !f.Optional },
		func() { f.Visible = []string{"team"}[:rng.IntN(2)] },
		func() { f.Clamp = !f.Clamp },
		func() { f.Interpolate = schema.InterpolateNone },
	}
	edits[rng.IntN(len(edits))]()
	return list
}

func TestTheVerdictIsThatOfTheHandshake(t *testing.T) {
	arena := testkit.Must(schema.Load("../../../deltamw/schema/testdata/arena.toml")).Types()
	arena[0].Name = "fighter"
	old := testkit.Must(schema.New(append(arena, nested().Types()...)...))
	rng := rand.New(rand.NewPCG(23, 23))
	verdicts := map[bool]int{}
	for range 5000 {
		list := asFields(old)
		for range 1 + rng.IntN(3) {
			list = edit(rng, list)
		}
		var types []schema.Type
		for _, f := range list {
			types = append(types, schema.Type{Name: f.Name, Fields: f.Fields})
		}
		next, err := schema.New(types...)
		if err != nil {
			continue
		}
		changes := Compare(old, next)
		breaks := slices.ContainsFunc(changes, func(c Change) bool { return c.Breaks })
		_, err = fields.New(old).Agree(fields.New(next).Schema())
		if breaks != (err != nil) || len(changes) == 0 && old.Hash() != next.Hash() {
			t.Fatalf("the handshake says %v, and the changes are %q, for\n%s", err, changes, next.Marshal())
		}
		verdicts[breaks]++
	}
	if min(verdicts[true], verdicts[false]) < 500 {
		t.Errorf("too few of one verdict: %v", verdicts)
	}
}
