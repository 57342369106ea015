package stream_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned/internal/stream"
	"github.com/tickdelta/tickdelta/internal/bench"
)

func BenchmarkRecorded(b *testing.B) {
	heldOut := []string{"minetest-udp-up", "protobuf-q3-tdm", "shape-sc2", "shape-robocup", "godot-arena64-state", "tw-ddnet-group"}
	for _, name := range slices.Concat(recordings, heldOut) {
		b.Run(name, func(b *testing.B) { measure(b, recorded(b, name)) })
	}
}

func BenchmarkMadeUp(b *testing.B) {
	for _, kind := range madeUp {
		b.Run(kind.name, func(b *testing.B) { measure(b, kind.traffic(seeded(1), kind.blocks)) })
	}
}

// BenchmarkHardInputs looks for the most time that a byte can take.
func BenchmarkHardInputs(b *testing.B) {
	for _, input := range []struct {
		name    string
		message func(rng *rand.Rand) []byte
	}{
		{"noise", drawn(256, 1200)},
		{"2-symbols", drawn(2, 1200)},
		{"4-symbols", drawn(4, 1200)},
		{"16-symbols", drawn(16, 1200)},
		{"4-symbols-in-8-bytes", drawn(4, 8)},
		{"1-byte", drawn(256, 1)},
	} {
		b.Run(input.name, func(b *testing.B) {
			rng := seeded(1)
			measure(b, alone(300, func(int) []byte { return input.message(rng) }))
		})
	}
}

// drawn returns messages of one size, whose bytes are drawn from an alphabet.
func drawn(alphabet, size int) func(*rand.Rand) []byte {
	return func(rng *rand.Rand) []byte {
		message := make([]byte, size)
		for i := range message {
			message[i] = byte(rng.IntN(alphabet) * 37)
		}
		return message
	}
}

// measure reports sizes for each block, and the least CPU time of several
// passes. The passes take turns, so that a busy spell slows all three alike.
func measure(b *testing.B, blocks []codec.Block) {
	payloads := encodeAll(b, blocks)
	writes := framed(blocks)
	encode, decode, deflate := time.Hour, time.Hour, time.Hour
	for range max(b.N, 3) {
		w, err := flate.NewWriter(io.Discard, deflateLevel)
		if err != nil {
			b.Fatal(err)
		}
		deflate = min(deflate, cpuTime(b, func() error { return flushEach(w, writes) }))
		encode = min(encode, cpuTime(b, encoding(blocks)))
		decode = min(decode, cpuTime(b, decoding(payloads)))
	}
	raw := 0
	for _, block := range blocks {
		raw += len(block.Bytes)
	}
	wire, rival := wireSize(b, blocks), rivalSize(b, blocks)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(raw)/float64(len(blocks)), "raw-B")
	b.ReportMetric(float64(rival)/float64(len(blocks)), "rival-B")
	b.ReportMetric(float64(wire)/float64(len(blocks)), "wire-B")
	b.ReportMetric(float64(wire)/float64(rival), "wire/rival")
	b.ReportMetric(float64(encode)/float64(raw), "encode-ns/B")
	b.ReportMetric(float64(decode)/float64(raw), "decode-ns/B")
	b.ReportMetric(float64(encode)/float64(deflate), "encode/deflate")
}

func cpuTime(b *testing.B, work func() error) time.Duration {
	took, err := bench.Time(work)
	if err != nil {
		b.Fatal(err)
	}
	return took
}

func encoding(blocks []codec.Block) func() error {
	e := stream.NewEncoder()
	var payload []byte
	return func() (err error) {
		for i := 0; i < len(blocks) && err == nil; i++ {
			payload, err = e.Encode(payload[:0], &blocks[i])
		}
		return err
	}
}

func decoding(payloads [][]byte) func() error {
	d := stream.NewDecoder()
	var block codec.Block
	return func() (err error) {
		for i := 0; i < len(payloads) && err == nil; i++ {
			err = d.Decode(&block, payloads[i], 1<<20)
		}
		return err
	}
}
