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
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const lag = 3

func TestSteadyStateAllocatesNothing(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	opaque, entities := demoStates((*demoworld.World).AppendBytes), demoStates((*demoworld.World).AppendSnapshot)
	demo := demoworld.Schema()
	withLists, edited := editedStates()
	for _, c := range []struct {
		name    string
		codec   codec.Codec
		schema  *schema.Schema
		states  [][]byte
		version int
	}{
		{"learned", learned.New(), nil, opaque, 2},
		{"learned in version 1", learned.New(), nil, opaque, 1},
		{"vcdiff", vcdiff.New(), nil, opaque, 2},
		{"raw", codec.Raw(), nil, opaque, 2},
		{"fields", fields.New(demo), demo, entities, 2},
		{"fields2", fields.New(withLists).(interface{ Successor() codec.Codec }).Successor(), withLists, edited, 2},
		{"mask", fields.NewMask(demo), demo, entities, 2},
		{"protobuf on every route", protobuf.New(), nil, mixedStates(t, opaque), 2},
	} {
		t.Run(c.name, func(t *testing.T) { t.Log(run(t, "steady", record(t, c.codec, c.schema, c.states, c.version))) })
	}
	t.Run("protobuf on a recording", func(t *testing.T) {
		s := load(t, "protobuf-q3-tdm", "protobuf")
		t.Log(run(t, "steady", record(t, s.Codec, nil, s.States[:600], 2)))
	})
}

// demoStates returns six rounds of a match.
func demoStates(state func(*demoworld.World, []byte) []byte) (states [][]byte) {
	for range 6 {
		world := demoworld.New(1, 32)
		for range 100 {
			world.Step()
			states = append(states, state(world, nil))
		}
	}
	return states
}

// editedStates returns a match in which strings and lists change a little with each tick.
func editedStates() (s *schema.Schema, states [][]byte) {
	type hero struct {
		Status string
		Path   []uint16
		Items  []string
	}
	s = testkit.Must(schema.FromStructs(hero{}))
	binding, builder := testkit.Must(schema.Bind[hero](s)), schema.NewBuilder(s)
	for tick := range 600 {
		for id := tick / 20; id < tick/20+16; id++ {
			h := hero{Status: fmt.Sprintf("on step %d of the quest", tick/(1+id%4)), Items: []string{"sword", strconv.Itoa((tick + id) / 7)}}
			for step := range 5 + (tick+id)%10 {
				h.Path = append(h.Path, uint16(id*(tick+step)))
			}
			binding.Add(builder, uint64(id), 0, &h)
		}
		states = append(states, testkit.Must(builder.Finish(nil)))
	}
	return s, states
}

// mixedStates starts with opaque states, and goes on with protobuf messages, later also with an opaque
// field. It checks that the codec takes its routes for records, without and with loose values.
func mixedStates(t *testing.T, opaque [][]byte) [][]byte {
	field := func(dst []byte, number byte, value []byte) []byte {
		return append(binary.AppendUvarint(append(dst, number<<3|2), uint64(len(value))), value...)
	}
	s := subject{bench.Subject{Codec: protobuf.New(), States: slices.Clone(opaque)}, "-"}
	for tick := 100; tick < len(opaque); tick++ {
		var state []byte
		for id := tick / 2; id < tick/2+40; id++ {
			var entity []byte
			for number, value := range []int{id, 5000 + (id%7)*tick, 9000 - (id%5)*tick, (tick + id) / 30} {
				entity = binary.AppendUvarint(append(entity, byte(number+1)<<3), uint64(value))
			}
			state = field(state, 1, field(entity, 5, fmt.Appendf(nil, "unit %d", id)))
		}
		if tick >= 400 {
			state = field(state, 2, opaque[tick])
		}
		s.States[tick] = state
	}
	const recordsMarker, bothMarker = 0xA5, 0xA6
	payloads := s.encode(lag)
	for _, marker := range []byte{recordsMarker, bothMarker} {
		if !slices.ContainsFunc(payloads, func(payload []byte) bool { return bytes.HasPrefix(payload, []byte{marker}) }) {
			t.Errorf("no payload takes the route %#x", marker)
		}
	}
	return s.States
}

// record writes, in the format of the golden vectors, a match on a stream of each contract. Acks are late,
// large deltas go in parts, and the datagrams of every tenth tick are lost.
func record(t *testing.T, c codec.Codec, entities *schema.Schema, states [][]byte, version int) string {
	const clientID = 1<<63 | 1
	config := deltamw.Config{MaxVersion: version, Codecs: []codec.Codec{c}, Lanes: transport.Limits{Reliable: 256, Unreliable: 256}}
	server := testkit.Must(deltamw.NewEndpoint(config))
	config.Rand = bytes.NewReader(testkit.Must(binary.Append(nil, binary.LittleEndian, []uint64{clientID, clientID + 1})))
	client := testkit.Must(deltamw.NewEndpoint(config))
	client.Connect()

	script := fmt.Appendf(nil, "ids %x 2\ncodec * %s schema.toml\n", uint64(clientID), c.Name())
	if entities != nil {
		script = append(script, "entities 1 schema.toml\n"...)
	}
	script = append(script, "connect 0\n"...)

	var acks [lag][][]byte
	for tick, state := range states {
		ms := 33 * tick
		now := time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond)
		for _, packet := range acks[tick%lag] {
			testkit.Must(0, server.Handle(packet, now))
		}
		if client.Connected() {
			testkit.Must(0, server.Publish(1, uint32(tick), state))
			testkit.Must(0, server.Post(2, uint32(tick), state))
			testkit.Must(0, server.Send(3, state))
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
	if entities != nil {
		testkit.Must(0, os.WriteFile(filepath.Join(filepath.Dir(path), "schema.toml"), entities.Marshal(), 0o600))
	}
	return path
}

// BenchmarkDecode decodes each frame against the third before it, in both languages, and reports the mean of
// each frame's best time. With -dotnet it measures C# under both runtimes. Give it -benchtime 20x.
func BenchmarkDecode(b *testing.B) {
	for _, c := range [][2]string{
		{"tw-ddnet-crowd", "fields"}, {"tw-ddnet-crowd", "mask"}, {"q3-tdm-dm7", "fields"},
		{"protobuf-q3-tdm", "learned"}, {"dirty-ddnet-crowd", "learned"}, {"protobuf-q3-tdm", "protobuf"}, {"protobuf-q3-tdm", "vcdiff"},
	} {
		// A benchmark first runs for one pass, which need not load and encode again, nor start C#.
		var s subject
		var payloads [][]byte
		b.Run(c[1]+"/"+c[0], func(sub *testing.B) {
			if payloads == nil {
				s = load(b, c[0], c[1])
				s.States = s.States[:min(len(s.States), 2000)]
				payloads = s.encode(lag)
			}
			s.benchmark(sub, payloads)
		})
	}
}

func (s subject) benchmark(b *testing.B, payloads [][]byte) {
	best := slices.Repeat([]time.Duration{math.MaxInt64}, len(payloads))
	for range b.N {
		s.decode(payloads, best)
	}
	var total time.Duration
	for _, took := range best {
		total += took
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(total)/float64(len(payloads))/1000, "go-µs/frame")
	if b.N == 1 {
		return
	}
	b.ReportMetric(s.timeInCSharp(b, "", payloads, lag, b.N)/1000, "mono-µs/frame")
	if *dotnet != "" {
		b.ReportMetric(s.timeInCSharp(b, *dotnet, payloads, lag, b.N)/1000, "dotnet-µs/frame")
	}
}

// decodeInCSharp checks that each payload decodes to its state, against the state before it.
func (s subject) decodeInCSharp(t *testing.T, payloads [][]byte) {
	s.timeInCSharp(t, *dotnet, payloads, 1, 1)
}

// timeInCSharp checks that the payloads decode to the states, and returns the nanoseconds that one takes.
func (s subject) timeInCSharp(tb testing.TB, dotnet string, payloads [][]byte, lag, passes int) (ns float64) {
	var sum uint32
	command := present.commandUnder(tb, dotnet, "decode", s.Codec.Name(), s.schemaFile, saveFrames(tb, payloads), strconv.Itoa(lag), strconv.Itoa(passes))
	testkit.Must(fmt.Sscan(output(tb, command), &ns, &sum))
	if sum != crc32.Checksum(slices.Concat(s.States...), crc32.MakeTable(crc32.Castagnoli)) {
		tb.Error("C# decoded other states")
	}
	return ns
}

func (s subject) encode(lag int) (payloads [][]byte) {
	bases := make([]codec.Baseline, lag)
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
