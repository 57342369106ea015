package csharp

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func unhex(text string) []byte { return testkit.Must(hex.DecodeString(text)) }

func addMessage(block *codec.Block, stream uint16, tick uint32, message []byte) {
	block.Entries = append(block.Entries, codec.Entry{Stream: stream, Tick: tick, Size: len(message)})
	block.Bytes = append(block.Bytes, message...)
}

// spell is as in Tests/Blocks.cs.
func spell(block codec.Block) (spelled []byte) {
	for _, entry := range block.Entries {
		for _, number := range []uint64{uint64(entry.Stream), uint64(entry.Tick), uint64(entry.Size)} {
			spelled = binary.AppendUvarint(spelled, number)
		}
		spelled = append(spelled, block.Bytes[:entry.Size]...)
		block.Bytes = block.Bytes[entry.Size:]
	}
	return spelled
}

func convert(t *testing.T, command string, c codec.Codec, inputs [][]byte) (outputs [][]byte) {
	t.Helper()
	for _, line := range strings.Fields(run(t, command, c.Name(), saveFrames(t, inputs))) {
		outputs = append(outputs, unhex(line[1:]))
	}
	if len(outputs) != len(inputs) || len(inputs) == 0 {
		t.Fatalf("%d blocks became %d", len(inputs), len(outputs))
	}
	return outputs
}

func decodeBlocksInCSharp(t *testing.T, c codec.Codec, payloads [][]byte, blocks []codec.Block) {
	t.Helper()
	for i, got := range convert(t, "unblock", c, payloads) {
		if !bytes.Equal(got, spell(blocks[i])) {
			t.Fatalf("C# decodes block %d wrongly", i)
		}
	}
}

// exchangeBlocks codes the blocks in each language and decodes them in the other. It returns the sizes of the payloads.
func exchangeBlocks(t *testing.T, c codec.Codec, blocks []codec.Block) (ofGo, ofCSharp int) {
	t.Helper()
	encoder, decoder := c.(codec.Streamer).NewEncoder(), c.(codec.Streamer).NewDecoder()
	var payloads, spelled [][]byte
	for i := range blocks {
		payloads = append(payloads, testkit.Must(encoder.Encode(nil, &blocks[i])))
		spelled = append(spelled, spell(blocks[i]))
		ofGo += len(payloads[i])
	}
	decodeBlocksInCSharp(t, c, payloads, blocks)
	for i, payload := range convert(t, "block", c, spelled) {
		var got codec.Block
		if err := decoder.Decode(&got, payload, 1<<22); err != nil || !bytes.Equal(spell(got), spelled[i]) {
			t.Fatalf("C# encodes block %d wrongly: %v", i, err)
		}
		ofCSharp += len(payload)
	}
	return ofGo, ofCSharp
}

// chain is a vector of a codec: payloads, and the blocks or states that they decode to.
type chain struct {
	name     string
	isStream bool
	payloads [][]byte
	blocks   []codec.Block
}

func learnedSequences() (chains []chain) {
	var sequences []struct {
		Name   string
		Blocks []struct {
			Payload  string
			Messages []struct {
				Stream uint16
				Tick   uint32
				Bytes  string
				Repeat int
			}
		}
	}
	testkit.Must(0, json.Unmarshal(testkit.Must(os.ReadFile("../../deltamw/codec/learned/internal/stream/testdata/vectors.json")), &sequences))
	for _, sequence := range sequences {
		var payloads [][]byte
		blocks := make([]codec.Block, len(sequence.Blocks))
		for i, block := range sequence.Blocks {
			payloads = append(payloads, unhex(block.Payload))
			for _, m := range block.Messages {
				addMessage(&blocks[i], m.Stream, m.Tick, bytes.Repeat(unhex(m.Bytes), max(m.Repeat, 1)))
			}
		}
		chains = append(chains, chain{sequence.Name, true, payloads, blocks})
	}
	return chains
}

func TestVectorsOfLearnedStreams(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	chains := learnedSequences()
	if len(chains) == 0 {
		t.Fatal("no sequences")
	}
	for _, c := range chains {
		t.Run(c.name, func(t *testing.T) {
			decodeBlocksInCSharp(t, learned.New(), c.payloads, c.blocks)
			exchangeBlocks(t, learned.New(), c.blocks)
		})
	}
}

func protobufChains() (chains []chain) {
	var vectors []struct {
		Name   string
		Stream bool
		Steps  []struct {
			Payload, Bytes string
			Entries        [][3]uint32
		}
	}
	testkit.Must(0, json.Unmarshal(testkit.Must(os.ReadFile("../../deltamw/codec/protobuf/testdata/vectors.json")), &vectors))
	for _, vector := range vectors {
		c := chain{name: vector.Name, isStream: vector.Stream}
		for _, step := range vector.Steps {
			c.payloads = append(c.payloads, unhex(step.Payload))
			block := codec.Block{Bytes: unhex(step.Bytes)}
			for _, entry := range step.Entries {
				block.Entries = append(block.Entries, codec.Entry{Stream: uint16(entry[0]), Tick: entry[1], Size: int(entry[2])})
			}
			c.blocks = append(c.blocks, block)
		}
		chains = append(chains, c)
	}
	return chains
}

func TestVectorsOfProtobuf(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	chains := protobufChains()
	if len(chains) == 0 {
		t.Fatal("no chains")
	}
	for _, c := range chains {
		t.Run(c.name, func(t *testing.T) {
			s := subject{bench.Subject{Codec: protobuf.New()}, "-"}
			if c.isStream {
				decodeBlocksInCSharp(t, s.Codec, c.payloads, c.blocks)
				return
			}
			for _, block := range c.blocks {
				s.States = append(s.States, block.Bytes)
			}
			s.decodeInCSharp(t, c.payloads)
		})
	}
}

// Messages of a few types drift, grow and shrink, on streams and at ticks of every size.
func TestMadeUpBlocksCrossInBothDirections(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 1))
	types := make([][]byte, 12)
	blocks := make([]codec.Block, 1500)
	for i := range blocks {
		for range 1 + rng.IntN(3) {
			kind := rng.IntN(len(types))
			message := slices.Clone(types[kind])
			if rng.IntN(10) == 0 {
				message = append(message, make([]byte, 2<<kind)...)[:rng.IntN(2<<kind)]
			}
			for range min(len(message), rng.IntN(1<<rng.IntN(8))) {
				message[rng.IntN(1+rng.IntN(len(message)))] += byte(rng.IntN(1 << rng.IntN(9)))
			}
			types[kind] = message
			addMessage(&blocks[i], uint16(kind*kind*kind*kind), []uint32{0, uint32(i), rng.Uint32() >> rng.IntN(32)}[kind%3], message)
		}
	}
	exchangeBlocks(t, learned.New(), blocks)
	exchangeBlocks(t, protobuf.New(), blocks)
}

func TestRecordedBlocksCrossInBothDirections(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	for _, c := range []struct {
		trace, codec string
		// most bounds the size of the client's payloads, as a multiple of Go's.
		most float64
	}{
		{"msgs-channeld-inputs", "learned", 1.1}, {"msgs-goworld", "learned", 1.3}, {"msgs-ddnet", "learned", 1.3}, {"msgs-q3", "learned", 1.3},
		{"msgs-channeld-inputs", "protobuf", 1.1}, {"protobuf-q3-tdm", "protobuf", 2},
	} {
		t.Run(c.trace+"/"+c.codec, func(t *testing.T) {
			s := load(t, c.trace, c.codec)
			blocks, plain := make([]codec.Block, min(len(s.States), 2000)), 0
			for i := range blocks {
				addMessage(&blocks[i], 1, 0, s.States[i])
				plain += len(s.States[i])
			}
			ofGo, ofCSharp := exchangeBlocks(t, s.Codec, blocks)
			t.Logf("%d bytes become %d in Go and %d in C#", plain, ofGo, ofCSharp)
			if float64(ofCSharp) > c.most*float64(ofGo) {
				t.Errorf("the client's payloads are more than %v times as large", c.most)
			}
		})
	}
}
