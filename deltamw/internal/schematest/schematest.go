// Package schematest makes random schemas and worlds for tests.
package schematest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

var plainKinds = []schema.Kind{
	schema.Bool, schema.Int, schema.Uint, schema.Float32, schema.Float64,
	schema.Quantized, schema.Angle, schema.Quaternion, schema.String, schema.Bytes,
}

// Groups are the groups to which Types restricts fields.
var Groups = []string{schema.Owner, "team", "referee"}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// Types returns a few types with every kind and shape of field but structs,
// maps, times and durations. Golden vectors depend on what it draws from rng.
func Types(rng *rand.Rand) []schema.Type {
	types := make([]schema.Type, 1+rng.IntN(4))
	for i := range types {
		types[i].Name = fmt.Sprint("t", i)
		for j := range pick(rng, 0, 1, 3, 8, 12, 20, 70) {
			types[i].Fields = append(types[i].Fields, plainField(rng, j))
		}
	}
	return types
}

func plainField(rng *rand.Rand, index int) schema.Field {
	f := schema.Field{
		Name: fmt.Sprint("f", index), Kind: pick(rng, plainKinds...), Len: pick(rng, 0, 0, 0, 0, 1, 3),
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
		f.Min = pick(rng, -1000.0, -1, 0, 5)
		f.Step = pick(rng, 0.5, 0.01, 1e-9)
		f.Max = f.Min + pick(rng, 1.0, 3, 2000)
	}
	return f
}

// NestedTypes returns a few types with every kind and shape of field, up to three structs deep.
func NestedTypes(rng *rand.Rand) []schema.Type {
	types := make([]schema.Type, 1+rng.IntN(3))
	for i := range types {
		types[i] = schema.Type{Name: fmt.Sprint("t", i), Fields: nestedFields(rng, pick(rng, 1, 3, 8), 3)}
	}
	return types
}

// AnyTypes is Types for an even seed, and NestedTypes for an odd one.
func AnyTypes(rng *rand.Rand, seed uint64) []schema.Type {
	if seed%2 == 0 {
		return Types(rng)
	}
	return NestedTypes(rng)
}

func nestedFields(rng *rand.Rand, count, depth int) []schema.Field {
	fields := make([]schema.Field, count)
	for i := range fields {
		plain := plainField(rng, i)
		f := schema.Field{Name: plain.Name, List: plain.List, Optional: plain.Optional, Visible: plain.Visible}
		switch n := rng.IntN(9); {
		case n < 3 && depth > 0:
			f.Kind = schema.Struct
			f.List = rng.IntN(2) == 0
			f.Fields = nestedFields(rng, 1+rng.IntN(4), depth-1)
		case n == 3:
			f.Kind = pick(rng, schema.Time, schema.Duration)
			f.Len = plain.Len
			f.Unit = pick(rng, "s", "ms", "us", "ns")
			if f.Kind == schema.Duration {
				f.Bits = pick(rng, 12, 32, 64)
			}
		default:
			f = plain
		}
		if !f.List && rng.IntN(4) == 0 {
			f.Key = pick(rng, schema.Int, schema.Uint, schema.String)
			if f.Key != schema.String {
				f.KeyBits = pick(rng, 5, 16, 64)
			}
		}
		fields[i] = f
	}
	return fields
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
