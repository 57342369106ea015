package fields_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/bench"
)

// BenchmarkWorstCases codes states that give the codecs the most work for each
// byte, at two sizes. It reports the CPU time to encode and decode one byte.
func BenchmarkWorstCases(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 1))
	noise := func(row schema.Row) {
		for i := range 32 {
			row.Field(0).At(i).SetUint(rng.Uint64N(256))
		}
	}
	bytes32 := schema.Field{Kind: schema.Uint, Bits: 8, Len: 32}
	for _, worst := range []struct {
		name  string
		field schema.Field
		// replaced gives every entity a new generation in each state.
		replaced bool
		fill     func(schema.Row)
	}{
		{"noisy bytes", bytes32, false, noise},
		{"noisy floats", schema.Field{Kind: schema.Float32}, false, func(row schema.Row) { row.Field(0).SetFloat64(rng.NormFloat64()) }},
		{"noisy text", schema.Field{Kind: schema.String}, false, func(row schema.Row) { row.Field(0).SetString(fmt.Sprint(rng.Uint32())) }},
		{"noisy lists", schema.Field{Kind: schema.Uint, Bits: 2, List: true}, false, func(row schema.Row) {
			for range 200 {
				row.Field(0).Append().SetUint(rng.Uint64N(4))
			}
		}},
		{"noisy rows", schema.Field{Kind: schema.Struct, List: true, Fields: []schema.Field{{Name: "v", Kind: schema.Uint, Bits: 8}}}, false, func(row schema.Row) {
			for range 100 {
				row.Field(0).Append().Field(0).SetUint(rng.Uint64N(256))
			}
		}},
		{"new noisy entities", bytes32, true, noise},
		{"new tiny entities", schema.Field{Kind: schema.Uint, Bits: 8}, true, func(row schema.Row) { row.Field(0).SetUint(rng.Uint64N(256)) }},
	} {
		worst.field.Name = "value"
		s := schematest.Schema(b, schema.Type{Name: "thing", Fields: []schema.Field{worst.field}})
		for _, entities := range []int{2000, 20000} {
			states := snapshots(b, s, 2, func(builder *schema.Builder, tick int) {
				if !worst.replaced {
					tick = 0
				}
				for id := range entities {
					worst.fill(builder.Add(0, uint64(id), uint32(tick)))
				}
			})
			for _, name := range []string{"mask", "fields", "fields2"} {
				b.Run(fmt.Sprintf("%s/%s/%d", name, worst.name, entities), func(b *testing.B) {
					benchmarkRoundTrip(b, codecs[name](s), codec.Baseline{State: states[0]}, states[1])
				})
			}
		}
	}
}

func benchmarkRoundTrip(b *testing.B, c codec.Codec, base codec.Baseline, target []byte) {
	var payload []byte
	var sent, received codec.Baseline
	spent, err := bench.Time(func() (err error) {
		for range b.N {
			if payload, sent.Memo, err = c.Encode(payload[:0], base, target); err != nil {
				return err
			}
			if received.State, received.Memo, err = c.Decode(received.State[:0], base, payload, len(target)); err != nil {
				return err
			}
			sent.Release()
			received.Release()
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(spent)/float64(b.N)/float64(len(target)), "cpu-ns/byte")
}
