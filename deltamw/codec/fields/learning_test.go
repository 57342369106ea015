package fields_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// A pattern is something that the learned codec should find with no hint.
type pattern struct {
	name   string
	fields []schema.Field
	// mostBits is a little above what a codec that knew the pattern would need
	// for one entity and tick, and well below what one that did not would.
	mostBits float64
	// entity returns what fills in one entity's row on each tick.
	entity func(rng *rand.Rand) func(row schema.Row, tick int)
}

var patterns = []pattern{
	{"position from a velocity that comes after it", []schema.Field{{Name: "x", Kind: schema.Int}, {Name: "v", Kind: schema.Int}}, 15,
		func(rng *rand.Rand) func(schema.Row, int) {
			var x, v int64
			return func(row schema.Row, _ int) {
				next := rng.Int64N(4096) - 2048
				x, v = x+(v+next)/2, next
				row.Field(0).SetInt(x)
				row.Field(1).SetInt(v)
			}
		}},
	{"steady motion without a velocity", []schema.Field{{Name: "x", Kind: schema.Quantized, Min: -1e6, Max: 1e6, Step: 0.01}}, 4,
		func(rng *rand.Rand) func(schema.Row, int) {
			speed := 100 * rng.NormFloat64()
			return func(row schema.Row, tick int) { row.Field(0).SetFloat64(speed * float64(tick)) }
		}},
	{"a clock with jitter", []schema.Field{{Name: "t", Kind: schema.Uint, Bits: 64}}, 4.5,
		func(rng *rand.Rand) func(schema.Row, int) {
			now := rng.Uint64() >> 1
			return func(row schema.Row, _ int) {
				now += 5000 + rng.Uint64N(4)
				row.Field(0).SetUint(now)
			}
		}},
	{"floats that were 16-bit angles", []schema.Field{{Name: "yaw", Kind: schema.Float32}}, 10.5,
		func(rng *rand.Rand) func(schema.Row, int) {
			var yaw int16
			return func(row schema.Row, _ int) {
				yaw += int16(rng.IntN(256) - 128)
				row.Field(0).SetFloat32(float32(yaw) * 360 / 65536)
			}
		}},
	{"floats that cross zero", []schema.Field{{Name: "v", Kind: schema.Float32}}, 28,
		func(rng *rand.Rand) func(schema.Row, int) {
			return func(row schema.Row, _ int) { row.Field(0).SetFloat64(100 * rng.NormFloat64()) }
		}},
	{"a few large constants", []schema.Field{{Name: "model", Kind: schema.Uint}}, 4,
		func(rng *rand.Rand) func(schema.Row, int) {
			return func(row schema.Row, _ int) { row.Field(0).SetUint(1 + 100_000_000*rng.Uint64N(4)) }
		}},
	{"an optional value", []schema.Field{{Name: "target", Kind: schema.Uint, Optional: true}}, 8,
		func(rng *rand.Rand) func(schema.Row, int) {
			return func(row schema.Row, _ int) {
				if rng.IntN(2) == 0 {
					row.Field(0).SetUint(rng.Uint64N(256))
				}
			}
		}},
	{"names of states", []schema.Field{{Name: "animation", Kind: schema.String}}, 3.5,
		func(rng *rand.Rand) func(schema.Row, int) {
			return func(row schema.Row, _ int) {
				row.Field(0).SetString([]string{"idle", "run_forward", "reload_rifle", "crouch"}[rng.IntN(4)])
			}
		}},
	{"a counter inside text", []schema.Field{{Name: "label", Kind: schema.String}}, 16,
		func(rng *rand.Rand) func(schema.Row, int) {
			start := rng.IntN(1000)
			return func(row schema.Row, tick int) {
				row.Field(0).SetString(fmt.Sprintf("The gate of the northern keep opens in %d ticks", 5000+start-tick))
			}
		}},
	{"a trail of points", []schema.Field{{Name: "trail", Kind: schema.Int, Len: 2, List: true}}, 24,
		func(rng *rand.Rand) func(schema.Row, int) {
			trail := []int64{rng.Int64N(1e6), -rng.Int64N(1e6)}
			return func(row schema.Row, _ int) {
				for range 2 {
					trail = append(trail, trail[len(trail)-2]+1+rng.Int64N(16))
				}
				trail = trail[max(len(trail)-40, 0):]
				for _, v := range trail {
					row.Field(0).Append().SetInt(v)
				}
			}
		}},
	{"a list that changes in places", []schema.Field{{Name: "ammo", Kind: schema.Int, Bits: 12, List: true}}, 28,
		func(rng *rand.Rand) func(schema.Row, int) {
			var ammo [32]int64
			return func(row schema.Row, _ int) {
				ammo[rng.IntN(16)]--
				ammo[16+rng.IntN(16)]++
				for _, v := range ammo {
					row.Field(0).Append().SetInt(v)
				}
			}
		}},
}

func (p pattern) states(tb testing.TB, entities, ticks int) (*schema.Schema, [][]byte) {
	s := schematest.Schema(tb, schema.Type{Name: "thing", Fields: p.fields})
	rng := rand.New(rand.NewPCG(1, 2))
	var fillers []func(schema.Row, int)
	for range entities {
		fillers = append(fillers, p.entity(rng))
	}
	return s, snapshots(tb, s, ticks, func(b *schema.Builder, tick int) {
		for id, fill := range fillers {
			fill(b.Add(0, uint64(id), 0), tick)
		}
	})
}

func snapshots(tb testing.TB, s *schema.Schema, ticks int, add func(b *schema.Builder, tick int)) [][]byte {
	tb.Helper()
	b, states := schema.NewBuilder(s), make([][]byte, ticks)
	for tick := range states {
		add(b, tick)
		var err error
		if states[tick], err = b.Finish(nil); err != nil {
			tb.Fatal(err)
		}
	}
	return states
}

func TestFieldsFindsPatterns(t *testing.T) {
	const entities, ticks = 21, 200
	for _, p := range patterns {
		t.Run(p.name, func(t *testing.T) {
			s, states := p.states(t, entities, ticks)
			bits := 8 * float64(codectest.RoundTrip(t, fields.New(s), states, 1)) / (entities * ticks)
			t.Logf("%.1f bits", bits)
			if bits > p.mostBits {
				t.Errorf("%.1f bits for each entity and tick, want at most %v", bits, p.mostBits)
			}
		})
	}
}

func TestEntityBackInViewIsCheap(t *testing.T) {
	s := schematest.Schema(t, schema.Type{Name: "crate", Fields: []schema.Field{{Name: "at", Kind: schema.Float64, Len: 3}}})
	const crates, ticks = 10, 200
	states := snapshots(t, s, ticks, func(b *schema.Builder, tick int) {
		id := tick % crates
		at := b.Add(0, uint64(id), 0).Field(0)
		for i := range 3 {
			at.At(i).SetFloat64(math.Sqrt(float64(2 + 7*id + i)))
		}
	})
	if size := codectest.RoundTrip(t, fields.New(s), states, 1); size > 4*ticks {
		t.Errorf("%d bytes for %d returns of crates of 24 bytes", size, ticks)
	}
}
