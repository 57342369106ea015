package learned

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const vectorsFile = "testdata/vectors.json"

var newFormat = flag.Bool("new-format", false, "rewrite "+vectorsFile+"; the codec then needs a new name")

type vectorChain struct {
	Name  string       `json:"name"`
	Steps []vectorStep `json:"steps"`
}

type vectorStep struct {
	Payload hexBytes `json:"payload"`
	State   hexBytes `json:"state"`
}

type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// The encoder is free to find other payloads, but the stored ones must decode for good.
func TestStoredPayloadsStillDecode(t *testing.T) {
	if *newFormat {
		writeVectors(t)
	}
	text, err := os.ReadFile(vectorsFile)
	if err != nil {
		t.Fatal(err)
	}
	var chains []vectorChain
	if err := json.Unmarshal(text, &chains); err != nil || len(chains) == 0 {
		t.Fatalf("%d chains, error %v", len(chains), err)
	}
	for _, c := range chains {
		var base codec.Baseline
		for i, step := range c.Steps {
			state, memo, err := New().Decode(nil, base, step.Payload, len(step.State))
			if err != nil || !bytes.Equal(state, step.State) {
				t.Fatalf("%s, step %d: got %x, %v; want %x", c.Name, i, state, err, []byte(step.State))
			}
			base = codec.Baseline{State: state, Memo: memo}
		}
	}
}

func writeVectors(t *testing.T) {
	rng := seeded(1)
	var chains []vectorChain
	add := func(name string, states [][]byte) {
		c := vectorChain{Name: name}
		var base codec.Baseline
		for _, state := range states {
			payload, memo, err := New().Encode(nil, base, state)
			if err != nil {
				t.Fatal(err)
			}
			c.Steps, base = append(c.Steps, vectorStep{payload, state}), codec.Baseline{State: state, Memo: memo}
		}
		chains = append(chains, c)
	}
	add("tiny", [][]byte{{}, {}, {7}, {7}, {8}, {9}, {9, 9, 9}, {}, []byte("door=shut"), []byte("door=open"), []byte("door=shut")})
	add("fixed", match(rng, fixedLayout, 8, 40, false))
	add("varint", match(rng, varintLayout, 10, 30, false))
	add("text", match(rng, textLayout, 5, 20, false))
	add("shuffled", match(rng, varintLayout, 14, 10, true))
	add("edits", chain(testkit.NoiseFrom(rng, 400), 24, func(s []byte) []byte { return edited(rng, s, 4, 8) }))
	add("sparse", chain(testkit.NoiseFrom(rng, 300), 60, func(s []byte) []byte { return flipped(rng, s, 2) }))
	add("sealed", chain(testkit.NoiseFrom(rng, 160), 3, func(s []byte) []byte { return slices.Concat(s[:40], testkit.NoiseFrom(rng, 80), s[120:]) }))
	add("patterns", [][]byte{slices.Concat(testkit.NoiseFrom(rng, 40), bytes.Repeat([]byte("abc"), 30), bytes.Repeat([]byte("defgh"), 20))})
	add("long", [][]byte{make([]byte, 4500)})
	text, err := json.MarshalIndent(chains, "", " ")
	if err == nil {
		err = os.WriteFile(vectorsFile, append(text, '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
