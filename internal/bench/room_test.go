package bench

import (
	"fmt"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testenv"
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
	if err := result.AddRoom(t.Context(), subject, clients, 2, 1); err != nil || result.Mismatches > 0 {
		t.Fatalf("%+v, %v", result, err)
	}
	if result.SnapshotsPerTick != float64(clients) || result.HeapBytesPerClient <= 0 {
		t.Errorf("%+v", result.RoomResult)
	}
	return result.RoomResult
}

func TestClientsOfARoomSpanEightBaselines(t *testing.T) {
	if got := serveDemoWorld(t, fields.NewMask(demoworld.Schema()), 70).EncodesPerTick; got < 7.9 || got > 8 {
		t.Errorf("%v encodes a tick", got)
	}
}

func TestClientsOfARoomHaveMemosOfTheirOwn(t *testing.T) {
	if got := serveDemoWorld(t, fields.New(demoworld.Schema()), 28).EncodesPerTick; got < 27 {
		t.Errorf("%v encodes a tick for 28 clients", got)
	}
}

// BenchmarkRoom times the sender alone, on the first 400 frames of a crowded
// match. With -cpu 1,2 it shows how a tick scales over cores.
func BenchmarkRoom(b *testing.B) {
	recording, err := trace.Load(testenv.Data(b, "traces", "tw-ddnet-crowd.trace.zst"))
	if err != nil {
		b.Fatal(err)
	}
	recording.Frames = recording.Frames[:400]
	yardstick, err := Prepare(Yardstick, recording)
	if err != nil {
		b.Fatal(err)
	}
	separate, err := Measure(b.Context(), yardstick.Codec, yardstick.States, 3, 3)
	if err != nil {
		b.Fatal(err)
	}
	for _, name := range []string{"mask", "vcdiff", "zstd", "fields", "learned"} {
		for _, clients := range []int{100, 1000} {
			var rehearsed *script
			b.Run(fmt.Sprintf("%s/%d", name, clients), func(b *testing.B) {
				if rehearsed == nil {
					subject, err := Prepare(name, recording)
					if err != nil {
						b.Fatal(err)
					}
					if rehearsed, err = rehearse(b.Context(), subject, clients); err != nil {
						b.Fatal(err)
					}
				}
				var cpu, wall, heap float64
				for b.Loop() {
					result, err := rehearsed.measure(b.Context(), 3)
					if err != nil {
						b.Fatal(err)
					}
					cpu, wall, heap = cpu+result.TickNS, wall+result.TickWallNS, result.HeapBytesPerClient
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(wall/float64(b.N), "wall-ns/tick")
				b.ReportMetric(cpu/float64(b.N), "cpu-ns/tick")
				b.ReportMetric(cpu/float64(b.N*clients)/separate.EncodeNS, "vs-zstd")
				b.ReportMetric(heap, "heap-B/client")
			})
		}
	}
}
