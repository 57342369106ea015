package fields_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

type constructor = func(*schema.Schema) codec.Structured

var codecs = map[string]constructor{"mask": fields.NewMask, "fields": fields.New, "fields2": newest}

// newest returns the codec that two ends of this release agree on.
func newest(s *schema.Schema) codec.Structured {
	c := fields.New(s)
	if successor := c.(terms.Upgradable).Successor(); successor != nil {
		return successor.(codec.Structured)
	}
	return c
}

func eachCodec(t *testing.T, test func(*testing.T, constructor)) {
	for name, newCodec := range codecs {
		t.Run(name, func(t *testing.T) { test(t, newCodec) })
	}
}

// everyKind has each kind of field and each shape.
func everyKind(tb testing.TB) *schema.Schema {
	return schematest.Schema(tb,
		schema.Type{Name: "marker"},
		schema.Type{Name: "mover", Fields: []schema.Field{
			{Name: "position", Kind: schema.Float32, Len: 3},
			{Name: "velocity", Kind: schema.Int, Bits: 32, Len: 3},
		}},
		schema.Type{Name: "player", Fields: []schema.Field{
			{Name: "alive", Kind: schema.Bool},
			{Name: "health", Kind: schema.Int, Bits: 11},
			{Name: "account", Kind: schema.Uint, Bits: 64},
			{Name: "clock", Kind: schema.Float64},
			{Name: "height", Kind: schema.Quantized, Min: -10, Max: 100, Step: 0.01},
			{Name: "yaw", Kind: schema.Angle, Bits: 10},
			{Name: "rotation", Kind: schema.Quaternion, Bits: 12},
			{Name: "name", Kind: schema.String},
			{Name: "target", Kind: schema.Uint, Bits: 16, Optional: true},
			{Name: "secret", Kind: schema.Bytes, Visible: []string{schema.Owner}},
			{Name: "path", Kind: schema.Float32, Len: 2, List: true},
			{Name: "tags", Kind: schema.String, List: true},
		}},
		schema.Type{Name: "guild", Fields: []schema.Field{
			{Name: "founded", Kind: schema.Time, Unit: "ms"},
			{Name: "ranks", Kind: schema.Duration, Key: schema.String},
			{Name: "chests", Kind: schema.Struct, List: true, Fields: []schema.Field{
				{Name: "label", Kind: schema.String},
				{Name: "code", Kind: schema.Uint, Bits: 12, List: true, Visible: []string{schema.Owner}},
				{Name: "slots", Kind: schema.Struct, Key: schema.Int, KeyBits: 8, Fields: []schema.Field{
					{Name: "weight", Kind: schema.Float32, Optional: true},
					{Name: "runes", Kind: schema.String, List: true},
				}},
			}},
		}})
}

func options(tb testing.TB, s *schema.Schema) codectest.Options {
	return codectest.Options{ZeroAllocs: true, States: func(rng *rand.Rand, n int) [][]byte {
		return schematest.States(tb, rng, s, n)
	}}
}

func TestContract(t *testing.T) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		s := everyKind(t)
		codectest.Run(t, newCodec(s), options(t, s))
	})
}

func TestRandomSchemasRoundTrip(t *testing.T) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		for seed := range uint64(60) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 1))
				s := schematest.Schema(t, schematest.AnyTypes(rng, seed)...)
				codectest.RoundTrip(t, newCodec(s), schematest.States(t, rng, s, 40), 1+rng.IntN(3))
			})
		}
	})
}

// Whatever a decoder accepts is a valid snapshot, and fit to be a baseline.
func TestDamagedPayloadsGiveAnErrorOrAValidSnapshot(t *testing.T) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		accepted, refused := 0, 0
		for seed := range uint64(30) {
			rng := rand.New(rand.NewPCG(seed, 2))
			s := schematest.Schema(t, schematest.AnyTypes(rng, seed)...)
			c, base := newCodec(s), codec.Baseline{}
			for _, state := range schematest.States(t, rng, s, 40) {
				payload, memo, err := c.Encode(nil, base, state)
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				next := codec.Baseline{State: state, Memo: memo}
				for range min(len(payload), 4) {
					payload[rng.IntN(len(payload))] ^= 1 << rng.IntN(8)
					got, memo, err := c.Decode(nil, base, payload, 1<<16)
					if errors.Is(err, codec.ErrMalformed) || errors.Is(err, codec.ErrTooLarge) {
						refused++
						continue
					}
					if err := errors.Join(err, c.Check(got)); err != nil {
						t.Fatalf("seed %d: %v", seed, err)
					}
					accepted, next = accepted+1, codec.Baseline{State: got, Memo: memo}
				}
				base = next
			}
		}
		if accepted == 0 || refused == 0 {
			t.Errorf("%d accepted and %d refused: the test needs both", accepted, refused)
		}
	})
}

func TestDamagedBaselinesDoNotPanic(t *testing.T) {
	eachCodec(t, func(t *testing.T, newCodec constructor) {
		s, rng := everyKind(t), rand.New(rand.NewPCG(3, 3))
		c, states := newCodec(s), schematest.States(t, rng, s, 200)
		for i, payload := range payloads(t, c, states, 1)[1:] {
			for range 10 {
				base := codec.Baseline{State: slices.Clone(states[i])}
				base.State[rng.IntN(len(base.State))] += byte(1 + rng.IntN(3))
				_, _, _ = c.Decode(nil, base, payload, 1<<16)
				if _, _, err := c.Encode(nil, base, states[i+1]); err != nil && !errors.Is(err, schema.ErrMalformed) {
					t.Fatal(err)
				}
			}
		}
	})
}

func TestLargestSchemaRoundTrips(t *testing.T) {
	var types []schema.Type
	for i, kind := range []schema.Kind{schema.Int, schema.Float64, schema.Bool, schema.String} {
		types = append(types, schema.Type{Name: fmt.Sprint("t", i), Fields: []schema.Field{{Name: "all", Kind: kind, Len: 4096}}})
	}
	s := schematest.Schema(t, types...)
	states := schematest.States(t, rand.New(rand.NewPCG(1, 1)), s, 6)
	eachCodec(t, func(t *testing.T, newCodec constructor) { codectest.RoundTrip(t, newCodec(s), states, 1) })
}

func TestMemoOfAnotherSchemaIsRefused(t *testing.T) {
	other, states := manualExample(t)
	_, memo, err := fields.New(other).Encode(nil, codec.Baseline{State: states[0]}, states[1])
	if err != nil {
		t.Fatal(err)
	}
	base := codec.Baseline{State: states[1], Memo: memo}
	if _, _, err := fields.New(other).Encode(nil, base, states[2]); err != nil {
		t.Errorf("another codec of the same schema: %v", err)
	}
	if _, _, err := fields.New(everyKind(t)).Encode(nil, codec.Baseline{Memo: memo}, nil); err == nil {
		t.Error("a codec of another schema took the memo")
	}
}

func TestMemoSizeDoesNotDependOnThePool(t *testing.T) {
	s, states := pinnedStates(t)
	c := fields.New(s)
	size := func(from, to int) int {
		_, memo, err := c.Encode(nil, codec.Baseline{State: states[from]}, states[to])
		if err != nil {
			t.Fatal(err)
		}
		defer memo.Release()
		return memo.Size()
	}
	if before, large, after := size(0, 0), size(19, 20), size(0, 0); before != after || large < 2*before {
		t.Errorf("a memo of %d bytes has %d after one of %d was released", before, after, large)
	}
}

func FuzzMaskDecode(f *testing.F) {
	s := everyKind(f)
	codectest.FuzzDecode(f, fields.NewMask(s), options(f, s))
}

func FuzzMaskRoundTrip(f *testing.F) {
	s := everyKind(f)
	codectest.FuzzRoundTrip(f, fields.NewMask(s), options(f, s))
}

func FuzzFieldsDecode(f *testing.F) {
	s := everyKind(f)
	codectest.FuzzDecode(f, fields.New(s), options(f, s))
}

func FuzzFieldsRoundTrip(f *testing.F) {
	s := everyKind(f)
	codectest.FuzzRoundTrip(f, fields.New(s), options(f, s))
}

func FuzzFields2Decode(f *testing.F) {
	s := everyKind(f)
	codectest.FuzzDecode(f, newest(s), options(f, s))
}

func FuzzFields2RoundTrip(f *testing.F) {
	s := everyKind(f)
	codectest.FuzzRoundTrip(f, newest(s), options(f, s))
}
