package zstd

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func TestContract(t *testing.T)  { codectest.Run(t, New(), codectest.Options{}) }
func FuzzDecode(f *testing.F)    { codectest.FuzzDecode(f, New(), codectest.Options{}) }
func FuzzRoundTrip(f *testing.F) { codectest.FuzzRoundTrip(f, New(), codectest.Options{}) }

func TestFixedPayloads(t *testing.T) {
	base := codec.Baseline{State: []byte("abc")}
	for name, c := range map[string]struct{ payload, want string }{
		"unchanged":    {"", "abc"},
		"emptied":      {"\x17", ""},
		"raw block":    {"\x08wxyz", "wxyz"},
		"run block":    {"\x12z", "zzzzz"},
		"with headers": {"\x0e" + "\x08\x00\x00w" + "\x1b\x00\x00z", "wzzz"},
	} {
		if got, _, err := New().Decode(nil, base, []byte(c.payload), 100); err != nil || string(got) != c.want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestSizeThatTheBodyCannotBackIsRefused(t *testing.T) {
	for shape := range blocksWithHeaders + 1 {
		payload := append(appendLead(nil, 1<<30, shape), "12345678"...)
		if _, _, err := New().Decode(nil, codec.Baseline{}, payload, math.MaxInt); !errors.Is(err, codec.ErrMalformed) {
			t.Errorf("form %d: %v", shape, err)
		}
	}
}

func TestLargeBaselineIsUsed(t *testing.T) {
	base := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(base)
	target := slices.Clone(base)
	for i := 0; i < len(target); i += 5000 {
		target[i]++
	}
	delta := codectest.RoundTrip(t, New(), [][]byte{base, target}, 1) - len(base)
	if delta > len(target)/10 {
		t.Errorf("%d bytes for a few changes in 1 MiB", delta)
	}
}

// recipe is the cheapest way to call the library with a new dictionary for
// each frame, with nothing around it. It is the yardstick for the codec.
type recipe struct {
	encoder *zstd.Encoder
	frame   bytes.Buffer
}

func newRecipe(tb testing.TB) *recipe {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true), zstd.WithSingleSegment(true))
	if err != nil {
		tb.Fatal(err)
	}
	return &recipe{encoder: encoder}
}

// size leaves out 9 bytes of framing.
func (r *recipe) size(tb testing.TB, base, target []byte) int {
	r.frame.Reset()
	reset := r.encoder.ResetWithOptions(&r.frame, zstd.WithEncoderDictRaw(0, base))
	_, write := r.encoder.Write(target)
	if err := errors.Join(reset, write, r.encoder.Close()); err != nil {
		tb.Fatal(err)
	}
	return r.frame.Len() - 9
}

func recording(tb testing.TB, name string) [][]byte {
	tr, err := trace.Load(testenv.Data(tb, "traces", name+".trace.zst"))
	if err != nil {
		tb.Fatal(err)
	}
	return tr.States()
}

func TestNoLargerThanTheRecipe(t *testing.T) {
	states := recording(t, "tw-ddnet-solo")
	bare := newRecipe(t)
	want := 0
	for i, target := range states {
		var base []byte
		if i >= 3 {
			base = states[i-3]
		}
		want += bare.size(t, base, target)
	}
	if got := codectest.RoundTrip(t, New(), states, 3); got > want*105/100 {
		t.Errorf("%d bytes, the recipe takes %d", got, want)
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, name := range []string{"slippi-singles", "q3-ctf-ojfc09", "tw-ddnet-crowd"} {
		states := recording(b, name)
		bare := newRecipe(b)
		run := func(kind string, size func(base, target []byte) int) {
			b.Run(name+"/"+kind, func(b *testing.B) {
				b.ReportAllocs()
				total := 0
				b.ResetTimer()
				for n := range b.N {
					i := n % (len(states) - 3)
					total += size(states[i], states[i+3])
				}
				b.ReportMetric(float64(total)/float64(b.N), "payload-B/op")
			})
		}
		var payload []byte
		run("recipe", func(base, target []byte) int { return bare.size(b, base, target) })
		run("codec", func(base, target []byte) int {
			payload, _, _ = New().Encode(payload[:0], codec.Baseline{State: base}, target)
			return len(payload)
		})
	}
}

func Example() {
	base := codec.Baseline{State: []byte(`{"map":"harbour","players":[{"name":"red","x":10},{"name":"blue","x":52}]}`)}
	target := []byte(`{"map":"harbour","players":[{"name":"red","x":11},{"name":"blue","x":52}]}`)

	c := New()
	payload, _, err := c.Encode(nil, base, target)
	if err != nil {
		log.Fatal(err)
	}
	state, _, err := c.Decode(nil, base, payload, 1<<20)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", state)
	fmt.Println("under a third:", len(payload) < len(target)/3)
	// Output:
	// {"map":"harbour","players":[{"name":"red","x":11},{"name":"blue","x":52}]}
	// under a third: true
}
