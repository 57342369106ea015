package c_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const decodeLimit = 1 << 20

func codecNumber(name string) int {
	return slices.Index([]string{"learned", "protobuf", "fields2", "fields", "mask", "vcdiff"}, name)
}

// useCodec starts the driver over with a codec. It fails if the one before left memory behind.
func (d *driver) useCodec(name string, s *schema.Schema) {
	var canonical []byte
	if s != nil {
		canonical = s.CanonicalBytes()
	}
	if results := d.do("codec", codecNumber(name), canonical); len(results) > 0 {
		d.fatal(results)
	}
}

// chain is a sequence of any codec's own vectors.
type chain struct {
	Name          string
	Stream        bool
	Steps, Blocks []struct {
		Payload, State, Bytes string
		Entries               [][3]int
		Messages              []struct {
			Stream, Tick, Repeat int
			Bytes                string
		}
	}
}

var chainFiles = []struct{ codec, path string }{
	{"learned", "../../deltamw/codec/learned/testdata/vectors.json"},
	{"learned", "../../deltamw/codec/learned/internal/stream/testdata/vectors.json"},
	{"protobuf", "../../deltamw/codec/protobuf/testdata/vectors.json"},
}

func loadChains(path string) (chains []chain) {
	testkit.Must(0, json.Unmarshal(testkit.Must(os.ReadFile(path)), &chains))
	return chains
}

func entryLine(stream, tick int, message []byte) string {
	return fmt.Sprintf("entry %d %d %s", stream, tick, toHex(message))
}

func entryLines(block *codec.Block) (lines []string) {
	rest := block.Bytes
	for _, entry := range block.Entries {
		lines = append(lines, entryLine(int(entry.Stream), int(entry.Tick), rest[:entry.Size]))
		rest = rest[entry.Size:]
	}
	return lines
}

func playChain(t *testing.T, d *driver, c chain) {
	t.Helper()
	for i, step := range append(c.Steps, c.Blocks...) {
		var want []string
		rest := fromHex(step.State + step.Bytes)
		for _, entry := range step.Entries {
			want = append(want, entryLine(entry[0], entry[1], rest[:entry[2]]))
			rest = rest[entry[2]:]
		}
		for _, m := range step.Messages {
			want = append(want, entryLine(m.Stream, m.Tick, bytes.Repeat(fromHex(m.Bytes), max(m.Repeat, 1))))
		}
		command := "decode-block"
		if want == nil {
			command = "decode 0 0"
			want = []string{"state " + toHex(rest)}
		}
		if got := d.do(command, decodeLimit, fromHex(step.Payload)); !slices.Equal(got, want) {
			t.Fatalf("%s, step %d: got %.200q, want %.200q", c.Name, i, got, want)
		}
	}
}

func TestCodecVectors(t *testing.T) {
	onEachBuild(t, func(t *testing.T, b *build) {
		d := b.driver(t)
		for _, file := range chainFiles {
			for _, c := range loadChains(file.path) {
				d.useCodec(file.codec, nil)
				playChain(t, d, c)
			}
		}
	})
}

type subject struct {
	codec  codec.Codec
	schema *schema.Schema
	states [][]byte
}

func demoStates(count int, state func(*demoworld.World, []byte) []byte) (states [][]byte) {
	world := demoworld.New(1, 8)
	for range count {
		world.Step()
		states = append(states, state(world, nil))
	}
	return states
}

// subjects returns a game for each codec.
func subjects(tb testing.TB, count int) []subject {
	tb.Helper()
	nested := nestedStates(tb, 1, count)
	plain := demoStates(count, (*demoworld.World).AppendBytes)
	var messages [][]byte
	for _, c := range loadChains(chainFiles[2].path) {
		for _, step := range c.Steps {
			messages = append(messages, fromHex(step.Bytes))
		}
	}
	return []subject{
		{learned.New(), nil, plain},
		{vcdiff.New(), nil, plain},
		{protobuf.New(), nil, messages[:min(count, len(messages))]},
		{fields.New(nestedSchema), nestedSchema, nested},
		{fields.New(nestedSchema).(interface{ Successor() codec.Codec }).Successor(), nestedSchema, nested},
		{fields.NewMask(nestedSchema), nestedSchema, nested},
	}
}

func damaged(rng *rand.Rand, payload []byte) []byte {
	if len(payload) == 0 || rng.IntN(4) == 0 {
		return payload[:rng.IntN(len(payload)+1)]
	}
	payload = slices.Clone(payload)
	payload[rng.IntN(len(payload))] ^= 1 << rng.IntN(8)
	return payload
}

// A damaged payload mostly decodes to something, so this compares the two decoders far from what an encoder makes.
func TestDecodersAgreeWithGoOnSoundAndDamagedPayloads(t *testing.T) {
	const limit = 1 << 14
	d := sanitized.driver(t)
	rng := rand.New(rand.NewPCG(1, 2))
	for _, s := range subjects(t, 120) {
		d.useCodec(s.codec.Name(), s.schema)
		var base codec.Baseline
		for i, sound := range encodeStates(s.codec, s.states, 1) {
			for round, payload := range [][]byte{damaged(rng, sound), damaged(rng, sound), sound} {
				state, memo, err := s.codec.Decode(nil, base, payload, limit)
				got := d.do("decode", i%2, (i+1)%2, limit, payload)[0]
				if (err == nil && got != "state "+toHex(state)) || (err != nil && !strings.HasPrefix(got, "error ")) {
					t.Fatalf("%s, state %d, payload %x: C gives %.80s, Go %.40x and %v", s.codec.Name(), i, payload, got, state, err)
				}
				if isSound := round == 2; isSound {
					base = codec.Baseline{State: state, Memo: memo}
				}
			}
		}
	}
	d.useCodec("learned", nil)
}

// A copy would cost each new entity the size of its neighbour, so that a short payload could keep the client busy for minutes.
func TestNewEntityDoesNotCopyTheNeighbourThatItStartsFrom(t *testing.T) {
	const nameSize = 1 << 18
	small := hero{Position: [3]float32{1, 2, 3}, Speed: [3]float32{4, 5, 6}, Depth: 7, Health: 8}
	large := small
	large.Name = strings.Repeat("x", nameSize)
	bind := testkit.Must(schema.Bind[hero](nestedSchema))
	state := func(heroes map[uint64]*hero) []byte {
		builder := schema.NewBuilder(nestedSchema)
		for id, h := range heroes {
			bind.Add(builder, id, 0, h)
		}
		return testkit.Must(builder.Finish(nil))
	}
	states := [][]byte{state(map[uint64]*hero{2: &large}), state(map[uint64]*hero{1: &small, 2: &large})}
	payloads := encodeStates(fields.New(nestedSchema), states, 1)

	d := release.driver(t)
	d.useCodec("fields", nestedSchema)
	d.do("decode 0 1", decodeLimit, payloads[0])
	d.do("growth")
	wantLines(t, "the state", d.do("decode 1 2", decodeLimit, payloads[1]), []string{"state " + toHex(states[1])})
	testkit.WantBetween(t, "the memory that decoding took", toInt(d.do("growth")[0]), nameSize, nameSize*3/2)
}

func (d *driver) encodeBlock(block *codec.Block) []byte {
	words := []any{"encode-block", len(block.Entries)}
	for _, line := range entryLines(block) {
		words = append(words, strings.TrimPrefix(line, "entry "))
	}
	results := d.do(words...)
	if len(results) != 1 {
		d.fatal(results)
	}
	return lastHex(results[0])
}

func TestGoDecodesWhatTheStreamEncoderMakes(t *testing.T) {
	d := sanitized.driver(t)
	d.useCodec("learned", nil)
	streamer := learned.New().(codec.Streamer)
	encoder, decoder := streamer.NewEncoder(), streamer.NewDecoder()
	var sent, received codec.Block
	var bytesOfC, bytesOfGo int
	for i, message := range chatter(1, 1500) {
		sent.Add(uint16(len(message)%3*700), uint32(i/4*(i%2)), message)
		if i%5 < 2 {
			continue
		}
		payload := d.encodeBlock(&sent)
		if err := decoder.Decode(&received, payload, len(sent.Bytes)); err != nil || !slices.Equal(entryLines(&received), entryLines(&sent)) {
			t.Fatalf("the block that ends with message %d comes back changed: %v", i, err)
		}
		bytesOfC += len(payload)
		bytesOfGo += len(testkit.Must(encoder.Encode(nil, &sent)))
		sent.Reset()
	}
	t.Logf("C takes %d bytes, and Go %d", bytesOfC, bytesOfGo)
	testkit.WantBetween(t, "the bytes of C's encoder", bytesOfC, 0, bytesOfGo*5/4)
}
