package schema_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// holds reports whether v is want, exactly or as closely as its field promises.
func holds(f schema.Field, v schema.Value, want any) bool {
	switch want := want.(type) {
	case bool:
		return v.Bool() == want
	case int64:
		return v.Int() == want
	case uint64:
		return v.Uint() == want
	case float32:
		return math.Float32bits(v.Float32()) == math.Float32bits(want)
	case string:
		return v.Text() == want
	case time.Time:
		return v.Time().Equal(want)
	case time.Duration:
		return v.Duration() == want
	case schematest.Struct:
		return holdsFields(f.Fields, v.Field, want)
	case [4]float64:
		var dot, length float64
		for i, got := range v.Quaternion() {
			dot, length = dot+got*want[i], length+want[i]*want[i]
		}
		step := math.Ldexp(2, -f.Bits)
		return math.Abs(1-math.Abs(dot)/math.Sqrt(length)) <= 4*step*step+1e-12
	}
	miss := v.Float64() - want.(float64)
	switch f.Kind {
	case schema.Quantized:
		return math.Abs(miss) <= 0.501*f.Step && f.Min <= v.Float64() && v.Float64() <= f.Max
	case schema.Angle:
		return math.Abs(math.Remainder(miss, f.Turn)) <= 0.501*math.Ldexp(f.Turn, -f.Bits) && 0 <= v.Float64() && v.Float64() < f.Turn
	}
	return math.Float64bits(v.Float64()) == math.Float64bits(want.(float64))
}

func holdsFields(fields []schema.Field, valueOf func(index int) schema.Value, want schematest.Struct) bool {
	for i, f := range fields {
		v := valueOf(i)
		if v.Null() != (want[i] == nil) || !v.Null() && !holdsValues(f, v, want[i]) {
			return false
		}
	}
	return true
}

func holdsValues(f schema.Field, v schema.Value, want []any) bool {
	if v.Len() != len(want) {
		return false
	}
	ok, i := true, 0
	for key, value := range v.Entries() {
		entry := want[i].(schematest.Entry)
		ok = ok && holds(f, key, entry.Key) && holdsValues(f, value, entry.Values)
		i++
	}
	for _, each := range slices.Collect(v.All())[i:] {
		ok = ok && holds(f, each, want[i]) && each.Equal(v.At(i))
		i++
	}
	return ok && i == len(want)
}

// eachWorld runs test on some ticks of each of many random worlds.
func eachWorld(t *testing.T, test func(seed uint64, s *schema.Schema, w *schematest.World)) {
	for seed := range uint64(120) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := schematest.Schema(t, schematest.AnyTypes(rng, seed)...)
		w := schematest.NewWorld(rng, s.Types())
		for range 8 {
			w.Step()
			test(seed, s, w)
		}
	}
}

func TestRandomValuesReadBack(t *testing.T) {
	eachWorld(t, func(seed uint64, s *schema.Schema, w *schematest.World) {
		snapshot := testkit.Must(s.Read(w.Snapshot(t, s)))
		if n := len(slices.Collect(snapshot.All())); n != len(w.Entities) {
			t.Fatalf("seed %d: %d entities, want %d", seed, n, len(w.Entities))
		}
		for _, want := range w.Entities {
			e, _ := snapshot.Find(want.Type, want.ID)
			if e.Generation != want.Generation || !holdsFields(w.Types[want.Type].Fields, e.Field, want.Fields) {
				t.Fatalf("seed %d: entity %d does not hold %v", seed, want.ID, want.Fields)
			}
		}
	})
}

func TestSnapshotIsTheSameInAnyOrderAndWhenCopied(t *testing.T) {
	eachWorld(t, func(seed uint64, s *schema.Schema, w *schematest.World) {
		state, b := w.Snapshot(t, s), schema.NewBuilder(s)
		for _, e := range slices.Backward(slices.Collect(testkit.Must(s.Read(state)).All())) {
			b.Copy(e)
		}
		if !bytes.Equal(testkit.Must(b.Finish(nil)), state) {
			t.Fatalf("seed %d: the copy differs", seed)
		}
	})
}

func TestBadValuesAreNamedAndTheNextSnapshotWorks(t *testing.T) {
	percent := schema.Field{Kind: schema.Quantized, Max: 100, Step: 1}
	for _, c := range []struct {
		field schema.Field
		set   func(schema.Slot)
		want  string
	}{
		{schema.Field{Kind: schema.Int, Bits: 8}, func(s schema.Slot) { s.SetInt(128) }, "128 is outside the range of int8"},
		{schema.Field{Kind: schema.Int, Bits: 8}, func(s schema.Slot) { s.SetInt(-129) }, "-129"},
		{schema.Field{Kind: schema.Int, Bits: 64}, func(s schema.Slot) { s.SetUint(1 << 63) }, "outside"},
		{schema.Field{Kind: schema.Uint, Bits: 64}, func(s schema.Slot) { s.SetInt(-1) }, "-1"},
		{percent, func(s schema.Slot) { s.SetFloat64(100.6) }, "outside the range 0 to 100"},
		{percent, func(s schema.Slot) { s.SetFloat64(math.NaN()) }, "NaN"},
		{percent, func(s schema.Slot) { s.SetInt(1) }, "was given an integer"},
		{schema.Field{Kind: schema.Float32}, func(s schema.Slot) { s.SetFloat64(1e39) }, "float32"},
		{schema.Field{Kind: schema.Angle}, func(s schema.Slot) { s.SetFloat64(math.Inf(1)) }, "not an angle"},
		{schema.Field{Kind: schema.Quaternion}, func(s schema.Slot) { s.SetQuaternion([4]float64{math.NaN()}) }, "not a rotation"},
		{schema.Field{Kind: schema.String}, func(s schema.Slot) { s.SetBool(true) }, "was given a bool"},
		{schema.Field{Kind: schema.String}, func(s schema.Slot) { s.SetFloat32(1) }, "was given a float"},
		{schema.Field{Kind: schema.Bool}, func(s schema.Slot) { s.SetString("yes") }, "was given a string"},
		{schema.Field{Kind: schema.Bool, Len: 2}, func(s schema.Slot) { s.At(2).SetBool(true) }, "index 2"},
		{schema.Field{Kind: schema.Bool}, func(s schema.Slot) { s.Append().SetBool(true) }, "not a list"},
		{schema.Field{Kind: schema.Bool, List: true}, func(s schema.Slot) { s.SetBool(true) }, "use Append"},
		{schema.Field{Kind: schema.Bool, List: true, Len: 2}, func(s schema.Slot) { s.Append() }, "multiple of 2"},
		{schema.Field{Kind: schema.String, List: true}, func(s schema.Slot) { first := s.Append(); s.Append(); first.SetString("a") }, "grew"},
	} {
		s := testkit.Must(withField(c.field))
		b := schema.NewBuilder(s)
		c.set(b.Add(0, 42, 0).Field(0))
		b.Add(0, 43, 0)
		out, err := b.Finish([]byte("kept"))
		wantError(t, err, schema.ErrValue, "thing 42, field value", c.want)

		fresh := schema.NewBuilder(s)
		b.Add(0, 42, 0)
		fresh.Add(0, 42, 0)
		if string(out) != "kept" || !bytes.Equal(testkit.Must(b.Finish(nil)), testkit.Must(fresh.Finish(nil))) {
			t.Errorf("%s: the error left something behind", c.want)
		}
	}
}

func TestMisusedRowsGiveErrors(t *testing.T) {
	b := schema.NewBuilder(testkit.Must(withField(schema.Field{Kind: schema.Int})))
	for want, misuse := range map[string]func(){
		"has type 1":          func() { b.Add(1, 0, 0).Field(0).SetInt(1) },
		"has no field -1":     func() { b.Add(0, 0, 0).Field(-1).At(0).SetInt(1) },
		"after the next":      func() { stale := b.Add(0, 0, 0).Field(0); b.Add(0, 1, 0); stale.SetInt(1) },
		"with another schema": func() { b.Copy(schema.Entity{}) },
	} {
		misuse()
		_, err := b.Finish(nil)
		wantError(t, err, schema.ErrValue, want)
	}
}

func TestSnapshotsThatAreNotCanonicalAreRefused(t *testing.T) {
	s := schematest.Schema(t, schema.Type{Name: "thing", Fields: []schema.Field{
		{Name: "level", Kind: schema.Quantized, Max: 5, Step: 1, Optional: true},
		{Name: "cells", Kind: schema.Uint, Bits: 9, List: true},
	}})
	for text, want := range map[string]string{
		"000100 0105 02ff01":               "",
		"010100 0000 00":                   "has type 1",
		"00810000 0000 00":                 "badly written",
		"00018080808010 0000 00":           "badly written",
		"000200 0000 00 000100 0000 00":    "thing 1 is out of order",
		"000100 0000 02ff":                 "thing 1 is cut short",
		"000100 0000 ffffffffffffffffff01": "thing 1 is cut short",
		"000100 0106 00":                   "thing 1, field level: a value is out of range",
		"000100 0001 00":                   "null or hidden",
		"000100 0200 00":                   "status",
		"000100 0000 01ff":                 "field cells: the list ends inside",
		"000100 0000 020002":               "field cells: a value is out of range",
	} {
		if _, err := s.Read(testkit.Must(hex.DecodeString(strings.ReplaceAll(text, " ", "")))); want != "" || err != nil {
			wantError(t, err, schema.ErrMalformed, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	s := testkit.Must(schema.FromStructs(unit{}, point{}, hero{}))
	for _, state := range schematest.States(f, rand.New(rand.NewPCG(1, 1)), s, 3) {
		f.Add(state)
	}
	units := testkit.Must(schema.Bind[unit](s))
	heroes := testkit.Must(schema.Bind[hero](s))
	f.Fuzz(func(t *testing.T, state []byte) {
		snapshot, err := s.Read(state)
		if err != nil {
			wantError(t, err, schema.ErrMalformed)
			return
		}
		b := schema.NewBuilder(s)
		for e := range snapshot.All() {
			b.Copy(e)
			switch e.Type {
			case units.Type():
				testkit.NoError(t, units.Read(e, &unit{}))
			case heroes.Type():
				testkit.NoError(t, heroes.Read(e, &hero{}))
			}
		}
		if !bytes.Equal(testkit.Must(b.Finish(nil)), state) {
			t.Fatal("one set of entities has two snapshots")
		}
	})
}
