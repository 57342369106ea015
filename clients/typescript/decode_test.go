package typescript

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// lag is as in test/decode.c.
const lag = 3

// BenchmarkDecode decodes each frame against the third before it, in Go and in Node, and reports the mean of
// each frame's best time. Give it -benchtime 20x.
func BenchmarkDecode(b *testing.B) {
	build(b)
	run(b, inPackage("."), "node", "build.js", "benchmark")
	for _, c := range [][2]string{
		{"fields", "tw-ddnet-crowd"}, {"fields", "q3-tdm-dm7"}, {"mask", "tw-ddnet-crowd"},
		{"learned", "protobuf-q3-tdm"}, {"learned", "dirty-ddnet-crowd"}, {"protobuf", "protobuf-q3-tdm"},
	} {
		b.Run(c[0]+"/"+c[1], func(b *testing.B) {
			s, schemaFile := load(b, c[1], c[0])
			payloads := encode(s)
			inGo := decodeInGo(s.Codec, payloads, b.N)

			var spelled []string
			for _, payload := range payloads {
				spelled = append(spelled, hex.EncodeToString(payload))
			}
			var inNode float64
			var hash string
			out := script(b, "decode", s.Codec.Name(), schemaFile, testkit.File(b, "payloads", strings.Join(spelled, " ")), strconv.Itoa(b.N))
			testkit.Must(fmt.Sscan(out, &inNode, &hash))
			if hash != fmt.Sprintf("%x", sha256.Sum256(slices.Concat(s.States...))) {
				b.Error("the module decoded other states")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(inGo, "go-ns/frame")
			b.ReportMetric(inNode, "wasm-ns/frame")
			b.ReportMetric(inNode/inGo, "wasm/go")
		})
	}
}

func encode(s bench.Subject) (payloads [][]byte) {
	var bases [lag]codec.Baseline
	for i, state := range s.States {
		payload, memo, err := s.Codec.Encode(nil, bases[i%lag], state)
		bases[i%lag].Release()
		bases[i%lag] = codec.Baseline{State: state, Memo: memo}
		payloads = append(payloads, testkit.Must(payload, err))
	}
	return payloads
}

func decodeInGo(c codec.Codec, payloads [][]byte, passes int) (nanoseconds float64) {
	best := slices.Repeat([]time.Duration{math.MaxInt64}, len(payloads))
	for range passes {
		var bases [lag]codec.Baseline
		var spare []byte
		for i, payload := range payloads {
			start := time.Now()
			base := bases[i%lag]
			state, memo, err := c.Decode(spare[:0], base, payload, 1<<20)
			base.Release()
			spare = base.State
			bases[i%lag] = codec.Baseline{State: testkit.Must(state, err), Memo: memo}
			best[i] = min(best[i], time.Since(start))
		}
	}
	for _, took := range best {
		nanoseconds += float64(took) / float64(len(best))
	}
	return nanoseconds
}
