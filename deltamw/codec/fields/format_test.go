package fields_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// manualExample is the example of docs/codecs/canonical.md.
func manualExample(tb testing.TB) (*schema.Schema, [][]byte) {
	s := schematest.Schema(tb, schema.Type{Name: "player", Fields: []schema.Field{
		{Name: "health", Kind: schema.Int, Bits: 10},
		{Name: "name", Kind: schema.String},
		{Name: "x", Kind: schema.Float32},
		{Name: "ammo", Kind: schema.Uint, Bits: 8, Optional: true},
	}})
	return s, snapshots(tb, s, 3, func(b *schema.Builder, tick int) {
		row := b.Add(0, 7, 0)
		row.Field(0).SetInt([]int64{80, 75, -2}[tick])
		row.Field(1).SetString("Ada")
		row.Field(2).SetFloat32([]float32{2, 5, 5.5}[tick])
		if tick < 2 {
			row.Field(3).SetUint(3)
		}
		if tick == 1 {
			b.Add(0, 300, 1)
		}
	})
}

// payloads codes each state against the one lag before it.
func payloads(tb testing.TB, c codec.Codec, states [][]byte, lag int) (all [][]byte) {
	tb.Helper()
	held := make([]codec.Baseline, lag)
	for i, state := range states {
		payload, memo, err := c.Encode(nil, held[i%lag], state)
		if err != nil {
			tb.Fatal(err)
		}
		held[i%lag].Release()
		held[i%lag], all = codec.Baseline{State: state, Memo: memo}, append(all, payload)
	}
	return all
}

func TestExamplesOfTheManual(t *testing.T) {
	s, states := manualExample(t)
	bag := schema.Type{Name: "bag", Fields: []schema.Field{{Name: "items", Kind: schema.Uint, Bits: 8, Key: schema.String}}}
	bags := snapshots(t, schematest.Schema(t, bag), 2, func(b *schema.Builder, tick int) {
		items := b.Add(0, 1, 0).Field(0)
		for name, count := range []map[string]uint64{{"axe": 1, "ore": 5}, {"axe": 1, "log": 2, "ore": 4}}[tick] {
			key, value := items.Put()
			key.SetString(name)
			value.SetUint(count)
		}
	})
	for _, example := range []struct {
		name string
		got  [][]byte
		want []string
	}{
		{"handshake", [][]byte{codecs["mask"](s).Schema()}, []string{"01 01 cdb59355 04 029a4ee1 09c2d5b1 044efd97 03bcd6ae"}},
		{"snapshots", states, []string{
			"00 07 00 5000 00000040 01 03 03416461",
			"00 07 00 4b00 0000a040 01 03 03416461  00 ac02 01 0000 00000000 00 00 00",
			"00 07 00 fe03 0000b040 00 00 03416461",
		}},
		{"mask", payloads(t, codecs["mask"](s), states, 1), []string{
			"02 000700 01 1f a001 04 02 06 000003416461",
			"00 01 03 09 06  02 00ac0201 00",
			"00 01 0f 9901 0080808001 00 00  01",
		}},
		{"fields", payloads(t, codecs["fields"](s), states, 1), []string{"ef7b4ebc9c7526ae393486", "fa314305a9682125", "f2473937e000001a"}},
		{"canonical bytes", [][]byte{schematest.Schema(t, bag).CanonicalBytes()}, []string{
			"01 0b 0101c018019b010323406f 01 03626167 01 2c 03 08 08 0100" + strings.Repeat("00", 32) + "09 00 6974656d73",
		}},
		{"bags", bags, []string{"00 01 00 0a 01 03617865 05 036f7265", "00 01 00 0f 01 03617865 02 036c6f67 04 036f7265"}},
		{"fields with rows", payloads(t, codecs["fields"](schematest.Schema(t, bag)), bags, 1), []string{"e95f7a7bc85ac24be10f5c4210", "fa0e030fed3aadc8182c"}},
	} {
		for i, want := range example.want {
			if got := example.got[i]; !bytes.Equal(got, testkit.Hex(want)) {
				t.Errorf("%s %d: got %x, want %s", example.name, i, got, want)
			}
		}
	}
}

// pinnedStates uses every kind of part and every predictor. It has no float
// arithmetic that a compiler could fuse, so it is the same on every CPU.
func pinnedStates(tb testing.TB) (*schema.Schema, [][]byte) {
	s := schematest.Schema(tb,
		schema.Type{Name: "marker"},
		schema.Type{Name: "mover", Fields: []schema.Field{
			{Name: "x", Kind: schema.Float32}, {Name: "v", Kind: schema.Float32}, {Name: "yaw", Kind: schema.Float32},
			{Name: "glide", Kind: schema.Int, Bits: 20}, {Name: "clock", Kind: schema.Uint, Bits: 64},
			{Name: "noise", Kind: schema.Float64}, {Name: "target", Kind: schema.Uint, Bits: 8, Optional: true},
			{Name: "stock", Kind: schema.Int, Bits: 16, Len: 70}, {Name: "label", Kind: schema.String},
			{Name: "trail", Kind: schema.Int, Bits: 12, Len: 2, List: true}, {Name: "junk", Kind: schema.Bytes},
		}})
	rng := rand.NewPCG(4, 4)
	below := func(n uint64) int64 { return int64(rng.Uint64() % n) }
	var movers [90]struct {
		x, v, yaw  int64
		stock      [70]int64
		generation uint32
		away       bool
	}
	return s, snapshots(tb, s, 300, func(b *schema.Builder, tick int) {
		b.Add(0, uint64(tick/7)<<40, 0)
		for id := range movers {
			m, now := &movers[id], int64(tick)
			if below(40) == 0 {
				m.away, m.generation = !m.away, m.generation+uint32(below(5)/4)
			}
			if m.away || id >= 12 && tick/20%2 == 1 {
				continue
			}
			row := b.Add(1, uint64(3*id), m.generation)
			if id >= 12 {
				row.Field(0).SetFloat32(float32(id))
				continue
			}
			v := m.v + below(41) - 20
			m.x, m.v, m.yaw = m.x+33*(m.v+v)+below(3), v, (m.yaw+below(99))%65536
			m.stock[below(70)] += below(2)
			row.Field(0).SetFloat32(float32(m.x) / 1000)
			row.Field(1).SetFloat32(float32(m.v))
			row.Field(2).SetFloat32(float32(45*m.yaw) / 8192)
			row.Field(3).SetInt(now * int64(50*id-300))
			row.Field(4).SetUint(uint64(1<<50 + 900*now + below(2)*now%2))
			row.Field(5).SetFloat64(math.Float64frombits([]uint64{0, rng.Uint64(), 0x404<<52 | rng.Uint64()>>12}[below(3)]))
			if below(3) == 0 {
				row.Field(6).SetUint(uint64(below(5)))
			}
			for i, n := range m.stock {
				row.Field(7).At(i).SetInt(n)
			}
			row.Field(8).SetString([]string{"", "idle", fmt.Sprintf("%d of a long and tiring road, %d to go", tick, 999-tick)}[(tick/5+id)%3])
			for i := range int64(2 * (id % 5)) {
				row.Field(9).Append().SetInt((2*now + i) * 37 % 2000 * (1 - i%2*2))
			}
			row.Field(10).SetBytes(binary.LittleEndian.AppendUint64(nil, rng.Uint64())[:below(9)*int64(id/11)])
		}
	})
}

// Clients in other languages are written from the manual. If a decoder would
// read these payloads differently, the codec needs a new name.
func TestFormatsAreFixed(t *testing.T) {
	s, states := pinnedStates(t)
	for name, want := range map[string]string{"mask": "e6da39830997313ae5763c97", "fields": "a76efbaff3fe86db8065f864", "fields2": "b741d97c4b62f5cb8f9f14ce"} {
		c, sum := codecs[name](s), sha256.New()
		codectest.RoundTrip(t, c, states, 2)
		for _, payload := range payloads(t, c, states, 2) {
			sum.Write(binary.AppendUvarint(nil, uint64(len(payload))))
			sum.Write(payload)
		}
		if got := hex.EncodeToString(sum.Sum(nil)[:12]); got != want || c.Name() != name {
			t.Errorf("%s: the payloads hash to %s, want %s", c.Name(), got, want)
		}
	}
}
