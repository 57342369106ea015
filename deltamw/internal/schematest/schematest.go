// Package schematest makes random schemas and worlds for tests.
package schematest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

var kinds = []schema.Kind{
	schema.Bool, schema.Int, schema.Uint, schema.Float32, schema.Float64,
	schema.Quantized, schema.Angle, schema.Quaternion, schema.String, schema.Bytes,
}

// Groups are the groups to which Types restricts fields.
var Groups = []string{schema.Owner, "team", "referee"}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// Types returns a few types whose fields have every kind and shape.
func Types(rng *rand.Rand) []schema.Type {
	types := make([]schema.Type, 1+rng.IntN(4))
	for i := range types {
		types[i].Name = fmt.Sprint("t", i)
		for j := range pick(rng, 0, 1, 3, 8, 12, 20, 70) {
			f := schema.Field{
				Name: fmt.Sprint("f", j), Kind: pick(rng, kinds...), Len: pick(rng, 0, 0, 0, 0, 1, 3),
				List: rng.IntN(6) == 0, Optional: rng.IntN(5) == 0,
			}
			if rng.IntN(5) == 0 {
				f.Visible = Groups[rng.IntN(len(Groups)):]
			}
			switch f.Kind {
			case schema.Int, schema.Uint:
				f.Bits = pick(rng, 8, 16, 32, 64, 1+rng.IntN(64))
			case schema.Angle, schema.Quaternion:
				f.Bits = 4 + rng.IntN(29)
			case schema.Quantized:
				f.Min, f.Step = pick(rng, -1000.0, -1, 0, 5), pick(rng, 0.5, 0.01, 1e-9)
				f.Max = f.Min + pick(rng, 1.0, 3, 2000)
			}
			types[i].Fields = append(types[i].Fields, f)
		}
	}
	return types
}

// Entity is an entity as plain Go values.
type Entity struct {
	Type       int
	ID         uint64
	Generation uint32
	Owner      uint64
	// Fields has the values of each field, and nil for null.
	Fields [][]any
}

// World is a set of entities that come, change and go.
type World struct {
	Types    []schema.Type
	Entities []*Entity
	rng      *rand.Rand
	gone     []*Entity
}

// NewWorld returns an empty world.
func NewWorld(rng *rand.Rand, types []schema.Type) *World { return &World{Types: types, rng: rng} }

// Step advances the world by one tick.
func (w *World) Step() {
	rng := w.rng
	alive := map[string]*Entity{}
	add := func(e *Entity) { alive[fmt.Sprint(e.Type, e.ID)] = e }
	for _, e := range w.Entities {
		switch n := rng.IntN(20); {
		case n == 0:
			w.gone = append(w.gone, e)
			continue
		case n == 1:
			e.Generation += pick[uint32](rng, 1, math.MaxUint32)
		case n < 12:
			w.change(e, 4)
		}
		add(e)
	}
	for n := rng.IntN(2) + max(0, 6-len(alive)); n > 0; n-- {
		if len(w.gone) > 0 && rng.IntN(3) == 0 {
			add(pick(rng, w.gone...))
			continue
		}
		e := &Entity{Type: rng.IntN(len(w.Types)), Owner: rng.Uint64N(3)}
		e.ID = pick(rng, rng.Uint64N(8), rng.Uint64N(300), rng.Uint64(), math.MaxUint64)
		e.Fields = make([][]any, len(w.Types[e.Type].Fields))
		w.change(e, 1)
		add(e)
	}
	w.Entities = w.Entities[:0]
	for _, key := range slices.Sorted(maps.Keys(alive)) {
		w.Entities = append(w.Entities, alive[key])
	}
}

// change changes one field in oneIn.
func (w *World) change(e *Entity, oneIn int) {
	for i, f := range w.Types[e.Type].Fields {
		if w.rng.IntN(oneIn) != 0 {
			continue
		}
		n := max(f.Len, 1)
		if f.List {
			n *= w.rng.IntN(5)
		}
		old, values := e.Fields[i], make([]any, n)
		for j := range values {
			if j >= len(old) {
				values[j] = w.value(f, nil)
			} else if values[j] = old[j]; n == 1 || w.rng.IntN(2) == 0 {
				values[j] = w.value(f, old[j])
			}
		}
		if e.Fields[i] = values; f.Optional && w.rng.IntN(3) == 0 {
			e.Fields[i] = nil
		}
	}
}

func (w *World) value(f schema.Field, old any) any {
	rng := w.rng
	switch f.Kind {
	case schema.Bool:
		return rng.IntN(2) == 0
	case schema.Int:
		was, _ := old.(int64)
		unused := 64 - f.Bits
		return pick(rng, 0, math.MinInt64, math.MaxInt64, int64(rng.Uint64()), (was+3)<<unused, -1) >> unused
	case schema.Uint:
		was, _ := old.(uint64)
		unused := 64 - f.Bits
		return pick(rng, 0, math.MaxUint64, rng.Uint64(), (was+3)<<unused) >> unused
	case schema.Float32:
		was, _ := old.(float32)
		odd := pick(rng, 0, 1, 1<<31, 0x7f800000, 0xff800000, 0x7f800001, 0xffc00000, 0x7f7fffff, rng.Uint32())
		return pick(rng, math.Float32frombits(odd), was+1.5, was+0.1, float32(rng.IntN(200)-100), float32(rng.Int32()>>rng.IntN(31)))
	case schema.Float64:
		was, _ := old.(float64)
		odd := pick(rng, 0, 1, 1<<63, 0x7ff<<52, 0xfff<<52, 0x7ff<<52|1, math.MaxUint64, rng.Uint64())
		return pick(rng, math.Float64frombits(odd), was+1.5, was+0.1, float64(rng.IntN(200)-100), float64(rng.Int64()>>rng.IntN(63)))
	case schema.Quantized:
		return pick(rng, f.Min, f.Max, f.Min+rng.Float64()*(f.Max-f.Min))
	case schema.Angle:
		return pick(rng, 0, -1e-12, 2*math.Pi, 20*rng.NormFloat64())
	case schema.Quaternion:
		return pick(rng, [4]float64{0, 0, 0, -1}, [4]float64{1, 1, 0, 0},
			[4]float64{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()})
	}
	was, _ := old.(string)
	noise := make([]byte, pick(rng, 1, 3, 3, 10, 10, 140))
	for i := range noise {
		noise[i] = byte(rng.Uint32())
	}
	cut := rng.IntN(len(was) + 1)
	return pick(rng, "", string(noise), was[:cut]+"ab"+was[cut:], was[cut:])
}

// AddTo adds the world to a builder whose schema has the given types, which
// are the world's own or fewer.
func (w *World) AddTo(b *schema.Builder, types []schema.Type) {
	for _, e := range w.Entities {
		if e.Type >= len(types) {
			continue
		}
		row := b.Add(e.Type, e.ID, e.Generation)
		row.SetOwner(e.Owner)
		for i, f := range types[e.Type].Fields {
			if e.Fields[i] == nil {
				continue
			}
			slot := row.Field(i)
			for j, v := range e.Fields[i] {
				if f.List {
					set(slot.Append(), v)
				} else {
					set(slot.At(j), v)
				}
			}
		}
	}
}

func set(slot schema.Slot, value any) {
	switch v := value.(type) {
	case bool:
		slot.SetBool(v)
	case int64:
		slot.SetInt(v)
	case uint64:
		slot.SetUint(v)
	case float32:
		slot.SetFloat32(v)
	case float64:
		slot.SetFloat64(v)
	case [4]float64:
		slot.SetQuaternion(v)
	case string:
		slot.SetString(v)
	}
}

// Schema returns the schema of types, or fails the test.
func Schema(tb testing.TB, types ...schema.Type) *schema.Schema {
	tb.Helper()
	s, err := schema.New(types...)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// Snapshot returns the world as a snapshot of s, which has the world's types or fewer.
func (w *World) Snapshot(tb testing.TB, s *schema.Schema) []byte {
	tb.Helper()
	b := schema.NewBuilder(s)
	w.AddTo(b, s.Types())
	state, err := b.Finish(nil)
	if err != nil {
		tb.Fatal(err)
	}
	return state
}

// States returns n successive snapshots of a new world.
func States(tb testing.TB, rng *rand.Rand, s *schema.Schema, n int) [][]byte {
	tb.Helper()
	w, states := NewWorld(rng, s.Types()), make([][]byte, n)
	for i := range states {
		w.Step()
		states[i] = w.Snapshot(tb, s)
	}
	return states
}
