package fields_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

type constructor = func(*schema.Schema) codec.Structured

var codecs = map[string]constructor{"mask": fields.NewMask, "fields": fields.New}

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
			t.Run("seed", func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 1))
				s := schematest.Schema(t, schematest.Types(rng)...)
				codectest.RoundTrip(t, newCodec(s), schematest.States(t, rng, s, 40), 1+rng.IntN(3))
			})
		}
	})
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
