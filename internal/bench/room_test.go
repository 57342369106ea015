package bench

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func serveDemoWorld(t *testing.T, c codec.Codec, clients int) *RoomResult {
	t.Helper()
	subject, world := Subject{Codec: c}, demoworld.New(1, 16)
	for range 300 {
		world.Step()
		subject.States = append(subject.States, world.AppendSnapshot(nil))
	}
	var result Result
	if err := result.AddRoom(testkit.Lifetime(t), subject, clients, 2, 1); err != nil || result.Mismatches > 0 {
		t.Fatalf("%+v, %v", result, err)
	}
	if result.SnapshotsPerTick != float64(clients) || result.HeapBytesPerClient <= 0 {
		t.Errorf("%+v", result.RoomResult)
	}
	return result.RoomResult
}

// The clients' round trips span eight ticks, and all ack the same ticks, about every other one.
func TestClientsOfARoomShareBaselines(t *testing.T) {
	if got := serveDemoWorld(t, fields.NewMask(demoworld.Schema()), 70).EncodesPerTick; got < 4 || got > 5 {
		t.Errorf("%v encodes a tick", got)
	}
}

func TestClientsOfARoomHaveMemosOfTheirOwn(t *testing.T) {
	if got := serveDemoWorld(t, fields.New(demoworld.Schema()), 28).EncodesPerTick; got < 20 {
		t.Errorf("%v encodes a tick for 28 clients", got)
	}
}

// BenchmarkRoom times the sender alone, on the first 400 frames of a crowded match.
func BenchmarkRoom(b *testing.B) {
	recording, err := trace.Load(testenv.Data(b, "traces", "tw-ddnet-crowd.trace.zst"))
	if err != nil {
		b.Fatal(err)
	}
	recording.Frames = recording.Frames[:400]
	for _, name := range []string{"mask", "vcdiff", "zstd", "fields", "learned"} {
		for _, clients := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", name, clients), func(b *testing.B) {
				subject, err := Prepare(name, recording)
				if err != nil {
					b.Fatal(err)
				}
				rehearsed, err := rehearse(testkit.Lifetime(b), subject, clients)
				if err != nil {
					b.Fatal(err)
				}
				b.ResetTimer()
				for range b.N {
					one := measureOnCores(b, rehearsed, 1)
					two := measureOnCores(b, rehearsed, 2)
					perClient := two.TickNS / float64(clients)
					b.ReportMetric(perClient, "cpu-ns/client")
					b.ReportMetric(perClient/separateEncodeNS(b, recording), "vs-zstd")
					b.ReportMetric(one.TickWallNS/two.TickWallNS, "two-core-gain")
					b.ReportMetric(two.EncodesPerTick, "encodes/tick")
					b.ReportMetric(two.HeapBytesPerClient, "heap-B/client")
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// measureOnCores sets the cores itself, because -cpu does not apply to a benchmark's first run.
func measureOnCores(b *testing.B, rehearsed *script, cores int) RoomResult {
	b.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	result, err := rehearsed.measure(testkit.Lifetime(b), 3)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

// separateEncodeNS is measured beside each case, because the machine's speed drifts.
func separateEncodeNS(b *testing.B, recording *trace.Trace) float64 {
	b.Helper()
	yardstick, err := Prepare(Yardstick, recording)
	if err != nil {
		b.Fatal(err)
	}
	separate, err := Measure(testkit.Lifetime(b), yardstick.Codec, yardstick.States, 3, 10)
	if err != nil {
		b.Fatal(err)
	}
	return separate.EncodeNS
}
