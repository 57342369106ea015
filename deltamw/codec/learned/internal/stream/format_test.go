package stream_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned/internal/stream"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type vector struct {
	Name   string        `json:"name"`
	Blocks []vectorBlock `json:"blocks"`
}

type vectorBlock struct {
	Payload  hexBytes        `json:"payload"`
	Messages []vectorMessage `json:"messages"`
}

type vectorMessage struct {
	Stream uint16   `json:"stream,omitempty"`
	Tick   uint32   `json:"tick,omitempty"`
	Bytes  hexBytes `json:"bytes"`
	Repeat int      `json:"repeat,omitempty"`
}

type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type decoder interface {
	Decode(block *codec.Block, payload []byte, limit int) error
}

func equalBlocks(a, b *codec.Block) bool {
	return slices.Equal(a.Entries, b.Entries) && bytes.Equal(a.Bytes, b.Bytes)
}

func encodeAll(tb testing.TB, blocks []codec.Block) [][]byte {
	tb.Helper()
	e := stream.NewEncoder()
	payloads := make([][]byte, len(blocks))
	for i := range blocks {
		payload, err := e.Encode(nil, &blocks[i])
		if err != nil {
			tb.Fatal(err)
		}
		payloads[i] = payload
	}
	return payloads
}

func decodeAll(d decoder, payloads [][]byte, want []codec.Block) error {
	var got codec.Block
	for i, payload := range payloads {
		if err := d.Decode(&got, payload, len(want[i].Bytes)); err != nil {
			return fmt.Errorf("%T, block %d: %w", d, i, err)
		}
		if !equalBlocks(&got, &want[i]) {
			return fmt.Errorf("%T rebuilt block %d wrongly", d, i)
		}
	}
	return nil
}

// The encoder is free to find other payloads, but these must decode for good.
func TestVectorsDecodeAndUseEverySymbol(t *testing.T) {
	text, err := os.ReadFile("testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	if err := json.Unmarshal(text, &vectors); err != nil {
		t.Fatal(err)
	}
	used := map[usage]bool{}
	for _, v := range vectors {
		blocks := make([]codec.Block, len(v.Blocks))
		var payloads [][]byte
		for i, block := range v.Blocks {
			payloads = append(payloads, block.Payload)
			for _, m := range block.Messages {
				blocks[i].Add(m.Stream, m.Tick, bytes.Repeat(m.Bytes, max(m.Repeat, 1)))
			}
		}
		p := newPlain()
		p.used = used
		if err := errors.Join(decodeAll(stream.NewDecoder(), payloads, blocks), decodeAll(p, payloads, blocks)); err != nil {
			t.Errorf("%s: %v", v.Name, err)
		}
	}
	for table, size := range map[string]int{"reference": 16, "stream": 4, "tick": 4, "kind": 16, "place": 16, "change": 16, "number": 16, "literals": 2, "stored": 2} {
		for symbol := range size {
			if !used[usage{table, symbol}] {
				t.Errorf("no vector uses %s %d", table, symbol)
			}
		}
	}
}

func TestBothDecodersRebuildWhatWasEncoded(t *testing.T) {
	testenv.NothingToRace(t)
	kinds := []traffic{entities(30, someInOrder), events(300, false, true), events(40, true, false), chat, sealed, edits(40), edits(400), edits(5000)}
	for seed := range uint64(8) {
		rng := seeded(seed)
		var blocks []codec.Block
		for range 8 {
			blocks = append(blocks, kinds[rng.IntN(len(kinds))](rng, 1+rng.IntN(100))...)
			// A stored block makes the encoder take back what it has coded, even after its window has slid.
			blocks = append(blocks, alone(1, func(int) []byte { return testkit.NoiseFrom(rng, favoured(rng, 100<<10)) })...)
		}
		blocks = append(blocks, edits(70<<10)(rng, 3)...)
		payloads := encodeAll(t, blocks)
		if err := errors.Join(decodeAll(stream.NewDecoder(), payloads, blocks), decodeAll(newPlain(), payloads, blocks)); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

// agree gives both decoders the same payloads, and returns how many they accepted.
func agree(t *testing.T, payloads [][]byte, limit int) int {
	t.Helper()
	d, p := stream.NewDecoder(), newPlain()
	var got, want codec.Block
	for i, payload := range payloads {
		err, plainErr := d.Decode(&got, payload, limit), p.Decode(&want, payload, limit)
		if (err == nil) != (plainErr == nil) || err == nil && !equalBlocks(&got, &want) {
			t.Fatalf("payload %d, %x: the decoder gave %x, %v; the specification %x, %v", i, payload, got.Bytes, err, want.Bytes, plainErr)
		}
		if err != nil {
			return i
		}
	}
	return len(payloads)
}

// Damage reaches the corners of the format that the encoder never uses.
func TestBothDecodersMakeTheSameOfDamage(t *testing.T) {
	testenv.NothingToRace(t)
	const sound, tries = 6, 1500
	accepted := 0
	for seed := range uint64(tries) {
		rng := seeded(seed)
		payloads := encodeAll(t, edits(100)(rng, 3*sound))
		payloads[sound] = edit(rng, payloads[sound], payloads[0], 8)
		accepted += is(agree(t, payloads, 1<<14) > sound)
	}
	if accepted < tries/10 || accepted > tries*9/10 {
		t.Errorf("%d of %d damaged payloads were accepted, so one of the two outcomes was hardly compared", accepted, tries)
	}
}

func FuzzDecoderFollowsTheSpecification(f *testing.F) {
	payloads := encodeAll(f, edits(100)(seeded(1), 12))
	for i := range len(payloads) - 1 {
		f.Add(uint8(i), payloads[i], payloads[i+1])
	}
	f.Fuzz(func(t *testing.T, sound uint8, first, second []byte) {
		agree(t, append(slices.Clone(payloads[:int(sound)%len(payloads)]), first, second), 1<<16)
	})
}
