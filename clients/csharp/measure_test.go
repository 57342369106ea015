package csharp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const lag = 3

func TestSteadyStateAllocatesNothing(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	for _, c := range []codec.Codec{learned.New(), protobuf.New(), vcdiff.New(), fields.New(demoworld.Schema()), fields.NewMask(demoworld.Schema())} {
		t.Run(c.Name(), func(t *testing.T) { t.Log(run(t, "steady", record(t, c, 2))) })
	}
	t.Run("version 1", func(t *testing.T) { t.Log(run(t, "steady", record(t, learned.New(), 1))) })
}

// record writes, in the format of the golden vectors, six rounds of a match on a stream of each contract. Acks are late,
// large deltas go in parts, and the datagrams of every tenth tick are lost.
func record(t *testing.T, c codec.Codec, version int) string {
	const clientID, ticksInRound = 1<<63 | 1, 100
	config := deltamw.Config{MaxVersion: version, Codecs: []codec.Codec{c}, Lanes: transport.Limits{Reliable: 256, Unreliable: 256}}
	server := testkit.Must(deltamw.NewEndpoint(config))
	config.Rand = bytes.NewReader(testkit.Must(binary.Append(nil, binary.LittleEndian, []uint64{clientID, clientID + 1})))
	client := testkit.Must(deltamw.NewEndpoint(config))
	client.Connect()

	script := fmt.Appendf(nil, "ids %x 2\ncodec * %s schema.toml\n", uint64(clientID), c.Name())
	state := (*demoworld.World).AppendBytes
	if _, ok := c.(codec.Structured); ok {
		state = (*demoworld.World).AppendSnapshot
		script = append(script, "entities 1 schema.toml\n"...)
	}
	script = append(script, "connect 0\n"...)

	var world *demoworld.World
	var acks [lag][][]byte
	for tick := range 6 * ticksInRound {
		if tick%ticksInRound == 0 {
			world = demoworld.New(1, 32)
		}
		world.Step()
		ms := 33 * tick
		now := time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond)
		for _, packet := range acks[tick%lag] {
			testkit.Must(0, server.Handle(packet, now))
		}
		if client.Connected() {
			testkit.Must(0, server.Publish(1, uint32(tick), state(world, nil)))
			testkit.Must(0, server.Post(2, uint32(tick), state(world, nil)))
			testkit.Must(0, server.Send(3, state(world, nil)))
		}
		for packet := range server.Outgoing(now) {
			if packet.Lane == transport.Reliable || tick%10 != 9 {
				script = fmt.Appendf(script, "packet %d %x\n", ms, packet.Bytes)
				testkit.Must(0, client.Handle(packet.Bytes, now))
			}
			for m := range client.Incoming() {
				_ = m
			}
		}
		acks[tick%lag] = nil
		for packet := range client.Outgoing(now) {
			acks[tick%lag] = append(acks[tick%lag], bytes.Clone(packet.Bytes))
		}
	}
	path := save(t, "steady.txt", script)
	testkit.Must(0, os.WriteFile(filepath.Join(filepath.Dir(path), "schema.toml"), demoworld.Schema().Marshal(), 0o600))
	return path
}

// BenchmarkDecode decodes each frame against the third before it, in both languages, and reports the mean of
// each frame's best time. Give it -benchtime 50x.
func BenchmarkDecode(b *testing.B) {
	for _, c := range [][2]string{
		{"tw-ddnet-crowd", "fields"}, {"tw-ddnet-crowd", "mask"}, {"q3-tdm-dm7", "fields"},
		{"protobuf-q3-tdm", "learned"}, {"dirty-ddnet-crowd", "learned"}, {"protobuf-q3-tdm", "vcdiff"},
	} {
		b.Run(c[1]+"/"+c[0], func(b *testing.B) {
			s := load(b, c[0], c[1])
			payloads := s.encode()
			best := slices.Repeat([]time.Duration{math.MaxInt64}, len(payloads))
			b.ResetTimer()
			for range b.N {
				s.decode(payloads, best)
			}
			var total time.Duration
			for _, took := range best {
				total += took
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(s.decodeInCSharp(b, payloads, lag, b.N)), "csharp-ns/frame")
			b.ReportMetric(float64(total)/float64(len(payloads)), "go-ns/frame")
		})
	}
}

// decodeInCSharp checks that the payloads decode to the states, and returns the nanoseconds that one takes.
func (s subject) decodeInCSharp(tb testing.TB, payloads [][]byte, lag, passes int) (ns int64) {
	var sum uint32
	testkit.Must(fmt.Sscan(run(tb, "decode", s.Codec.Name(), s.schemaFile, saveFrames(tb, payloads), strconv.Itoa(lag), strconv.Itoa(passes)), &ns, &sum))
	if sum != crc32.Checksum(slices.Concat(s.States...), crc32.MakeTable(crc32.Castagnoli)) {
		tb.Error("C# decoded other states")
	}
	return ns
}

func (s subject) encode() (payloads [][]byte) {
	var bases [lag]codec.Baseline
	for i, state := range s.States {
		payload, memo, err := s.Codec.Encode(nil, bases[i%lag], state)
		bases[i%lag].Release()
		bases[i%lag] = codec.Baseline{State: state, Memo: memo}
		payloads = append(payloads, testkit.Must(payload, err))
	}
	return payloads
}

func (s subject) decode(payloads [][]byte, best []time.Duration) {
	var bases [lag]codec.Baseline
	var spare []byte
	for i, payload := range payloads {
		start, base := time.Now(), bases[i%lag]
		state, memo, err := s.Codec.Decode(spare[:0], base, payload, 1<<20)
		base.Release()
		spare = base.State
		bases[i%lag] = codec.Baseline{State: testkit.Must(state, err), Memo: memo}
		best[i] = min(best[i], time.Since(start))
	}
}
