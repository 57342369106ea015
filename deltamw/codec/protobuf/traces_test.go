package protobuf_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/trace"
)

const lag = 3

func load(tb testing.TB, name string) *trace.Trace {
	tb.Helper()
	recording, err := trace.Load(testenv.Data(tb, "traces", name+".trace.zst"))
	if err != nil {
		tb.Fatal(err)
	}
	return recording
}

// ticks makes a block of the messages that share a time.
func ticks(frames []trace.Frame) (blocks []codec.Block) {
	for i, frame := range frames {
		if i == 0 || frame.Time != frames[i-1].Time || len(blocks[len(blocks)-1].Entries) == codec.MaxEntries {
			blocks = append(blocks, codec.Block{})
		}
		blocks[len(blocks)-1].Add(0, 0, frame.Data)
	}
	return blocks
}

func streamBytes(tb testing.TB, c codec.Codec, blocks []codec.Block) (total int) {
	tb.Helper()
	for _, size := range codectest.StreamRoundTrip(tb, c.(codec.Streamer), blocks) {
		total += size
	}
	return total
}

func TestRecordingsStaySmall(t *testing.T) {
	testenv.NothingToRace(t)
	// The first three are 0.28 of what zstd takes. The others are under 0.6 of the default codec's.
	for name, most := range map[string]float64{
		"protobuf-ddnet-crowd": 253.2, "protobuf-q3-tdm": 53.2, "shuffled-ddnet-crowd": 495.6,
		"shape-mirra": 400, "shape-robocup": 80, "shape-sc2": 265,
	} {
		states := load(t, name).States()
		if mean := float64(codectest.RoundTrip(t, protobuf.New(), states, lag)) / float64(len(states)); mean > most {
			t.Errorf("%s: %.1f bytes a state, want at most %.1f", name, mean, most)
		}
	}
	for name, most := range map[string]float64{"msgs-ddnet": 130, "msgs-q3": 54, "msgs-channeld-inputs": 15} {
		blocks := ticks(load(t, name).Frames)
		if mean := float64(streamBytes(t, protobuf.New(), blocks)) / float64(len(blocks)); mean > most {
			t.Errorf("%s: %.1f bytes a tick, want at most %.1f", name, mean, most)
		}
	}
}

func eachTrace(b *testing.B, measure func(*testing.B, *trace.Trace)) {
	paths, err := filepath.Glob(filepath.Join(testenv.Data(b, "traces"), "*.trace.zst"))
	if err != nil {
		b.Fatal(err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".trace.zst")
		b.Run(name, func(b *testing.B) { measure(b, load(b, name)) })
	}
}

// compare reports the size and the least CPU time of encode, each over that of the default codec.
func compare(b *testing.B, payloads int, encode func(codec.Codec) (int, error)) {
	var sizes [2]int
	least := [2]time.Duration{time.Hour, time.Hour}
	for range max(b.N, 3) {
		for i, c := range []codec.Codec{protobuf.New(), learned.New()} {
			took, err := bench.Time(func() (err error) {
				sizes[i], err = encode(c)
				return err
			})
			if err != nil {
				b.Fatal(err)
			}
			least[i] = min(least[i], took)
		}
	}
	b.ReportMetric(float64(least[0])/float64(payloads), "ns/op")
	b.ReportMetric(float64(sizes[0])/float64(payloads), "B/payload")
	b.ReportMetric(float64(sizes[0])/float64(sizes[1]), "size/learned")
	b.ReportMetric(float64(least[0])/float64(least[1]), "time/learned")
}

// BenchmarkStates encodes each frame of each trace against the third before it.
func BenchmarkStates(b *testing.B) {
	eachTrace(b, func(b *testing.B, recording *trace.Trace) {
		compare(b, len(recording.Frames), func(c codec.Codec) (size int, err error) {
			var held [lag]codec.Baseline
			var payload []byte
			for i, frame := range recording.Frames {
				next := codec.Baseline{State: frame.Data}
				payload, next.Memo, err = c.Encode(payload[:0], held[i%lag], frame.Data)
				if err != nil {
					return 0, err
				}
				held[i%lag].Release()
				held[i%lag] = next
				size += len(payload)
			}
			return size, nil
		})
	})
}

// BenchmarkStream encodes each trace as a stream, with a block for each tick.
func BenchmarkStream(b *testing.B) {
	eachTrace(b, func(b *testing.B, recording *trace.Trace) {
		blocks := ticks(recording.Frames)
		compare(b, len(blocks), func(c codec.Codec) (size int, err error) {
			encoder := c.(codec.Streamer).NewEncoder()
			var payload []byte
			for i := range blocks {
				payload, err = encoder.Encode(payload[:0], &blocks[i])
				if err != nil {
					return 0, err
				}
				size += len(payload)
			}
			return size, nil
		})
	})
}
