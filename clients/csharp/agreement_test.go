package csharp

import (
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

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
)

var damageSeed = flag.Uint64("damage-seed", 1, "the seed of the damaged payloads that both languages decode")

// outcomeLimit is as in Tests/Outcomes.cs.
const outcomeLimit = 1 << 15

// outcomes are the steps for Tests/Outcomes.cs, and what Go makes of each.
type outcomes struct {
	rng   *rand.Rand
	steps [][]byte
	ofGo  []string
}

func newOutcomes() *outcomes { return &outcomes{rng: rand.New(rand.NewPCG(*damageSeed, 1))} }

func (o *outcomes) add(number int, payload, decoded []byte, err error) {
	outcome := "refused"
	if err == nil {
		outcome = fmt.Sprint(crc32.Checksum(decoded, crc32.MakeTable(crc32.Castagnoli)))
	}
	o.steps = append(o.steps, append(binary.AppendUvarint(nil, uint64(number)), payload...))
	o.ofGo = append(o.ofGo, outcome)
}

// damage flips a bit of a payload, cuts it, or ends it with noise.
func (o *outcomes) damage(payload []byte) []byte {
	damaged, at := slices.Clone(payload), o.rng.IntN(len(payload)+1)
	if at < len(payload) && o.rng.IntN(3) > 0 {
		damaged[at] ^= 1 << o.rng.IntN(8)
		return damaged
	}
	damaged = damaged[:at]
	for range o.rng.IntN(1 << o.rng.IntN(6)) {
		damaged = append(damaged, byte(o.rng.IntN(1<<(1+o.rng.IntN(8)))))
	}
	return damaged
}

// ofStates decodes a chain of payloads, and at each of them branches off with damaged ones. A branch
// goes on from whatever decodes, so that baselines and memos get into states that no encoder makes.
func (o *outcomes) ofStates(c codec.Codec, chains ...[][]byte) {
	baselines := []codec.Baseline{{}}
	decode := func(base int, payload []byte) (next int) {
		state, memo, err := c.Decode(nil, baselines[base], payload, outcomeLimit)
		o.add(base, payload, state, err)
		if err != nil {
			return base
		}
		baselines = append(baselines, codec.Baseline{State: state, Memo: memo})
		return len(baselines) - 1
	}
	for _, chain := range chains {
		trunk := 0
		for _, payload := range chain {
			branch := trunk
			for range 6 {
				branch = decode(branch, o.damage(payload))
			}
			trunk = decode(trunk, payload)
		}
	}
}

// ofBlocks decodes sequences that turn to damaged payloads at some point, each until its first error.
func (o *outcomes) ofBlocks(c codec.Codec, chains ...[][]byte) {
	for i := range 300 {
		chain, decoder, sound := chains[i%len(chains)], c.(codec.Streamer).NewDecoder(), o.rng.IntN(12)
		for number, payload := range chain[:min(len(chain), 20)] {
			if number >= sound {
				payload = o.damage(payload)
			}
			var block codec.Block
			err := decoder.Decode(&block, payload, outcomeLimit)
			if err != nil {
				o.add(number, payload, nil, err)
				break
			}
			o.add(number, payload, spell(block), nil)
		}
	}
}

func (o *outcomes) compare(t *testing.T, args ...string) {
	t.Helper()
	// Once the two disagree, later steps name baselines that C# lacks, so the first difference says more than its exit code.
	out, err := present.command(t, append(args, saveFrames(t, o.steps))...).CombinedOutput()
	ofCSharp := strings.SplitN(string(out), "\n", len(o.ofGo)+1)
	for i, want := range o.ofGo {
		if i >= len(ofCSharp) || strings.TrimSpace(ofCSharp[i]) != want {
			t.Fatalf("step %d, %.200x, gives %s in Go, and in C# (%v):\n%.1000s", i, o.steps[i], want, err, strings.Join(ofCSharp[min(i, len(ofCSharp)):], " "))
		}
	}
	if refused := strings.Count(string(out), "refused"); refused == 0 || refused == len(o.ofGo) {
		t.Errorf("%d of %d payloads were refused, which shows nothing", refused, len(o.ofGo))
	}
}

func chainOf(c codec.Codec, states [][]byte) [][]byte {
	return subject{Subject: bench.Subject{Codec: c, States: states}}.encode(1)
}

func TestBothLanguagesTreatDamagedStatesAlike(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	opaque, entities := demoStates((*demoworld.World).AppendBytes)[:100], demoStates((*demoworld.World).AppendSnapshot)[:100]
	demo := save(t, "demo.toml", demoworld.Schema().Marshal())
	nested := testkit.Must(schema.Load("../../deltamw/schema/testdata/nested.toml"))
	nestedFile := save(t, "nested.bin", nested.CanonicalBytes())
	// A high first byte makes a payload of fields create entities.
	noise, rng := [][][]byte{nil}, rand.New(rand.NewPCG(*damageSeed, 2))
	for range 300 {
		noise[0] = append(noise[0], binary.LittleEndian.AppendUint64([]byte{0xFF}, rng.Uint64()))
	}
	for _, c := range []struct {
		name, schemaFile string
		codec            codec.Codec
		chains           [][][]byte
	}{
		{"learned", "-", learned.New(), [][][]byte{chainOf(learned.New(), opaque)}},
		{"vcdiff", "-", vcdiff.New(), [][][]byte{chainOf(vcdiff.New(), opaque)}},
		{"protobuf", "-", protobuf.New(), protobufPayloads(false)},
		{"fields", demo, fields.New(demoworld.Schema()), [][][]byte{chainOf(fields.New(demoworld.Schema()), entities)}},
		{"mask", demo, fields.NewMask(demoworld.Schema()), [][][]byte{chainOf(fields.NewMask(demoworld.Schema()), entities)}},
		{"nested fields", nestedFile, fields.New(nested), noise},
		{"nested fields2", nestedFile, fields.New(nested).(interface{ Successor() codec.Codec }).Successor(), noise},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := newOutcomes()
			o.ofStates(c.codec, c.chains...)
			o.compare(t, "outcomes", c.codec.Name(), c.schemaFile)
		})
	}
}

func TestBothLanguagesTreatDamagedBlocksAlike(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	var ofLearned [][][]byte
	for _, sequence := range learnedSequences() {
		ofLearned = append(ofLearned, sequence.payloads)
	}
	for c, chains := range map[codec.Codec][][][]byte{learned.New(): ofLearned, protobuf.New(): protobufPayloads(true)} {
		t.Run(c.Name(), func(t *testing.T) {
			o := newOutcomes()
			o.ofBlocks(c, chains...)
			o.compare(t, "block-outcomes", c.Name())
		})
	}
}

func protobufPayloads(ofStreams bool) (chains [][][]byte) {
	for _, chain := range protobufChains() {
		if chain.isStream == ofStreams {
			chains = append(chains, chain.payloads)
		}
	}
	return chains
}
