package protobuf_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const vectorsFile = "testdata/vectors.json"

var newFormat = flag.Bool("new-format", false, "rewrite "+vectorsFile+"; the codec then needs a new name")

type vectorChain struct {
	Name   string       `json:"name"`
	Stream bool         `json:"stream,omitempty"`
	Steps  []vectorStep `json:"steps"`
}

type vectorStep struct {
	Payload hexBytes   `json:"payload"`
	Bytes   hexBytes   `json:"bytes"`
	Entries [][3]int64 `json:"entries,omitempty"`
	Loose   []hexBytes `json:"loose,omitempty"`
}

type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

func entriesOf(block *codec.Block) (entries [][3]int64) {
	for _, e := range block.Entries {
		entries = append(entries, [3]int64{int64(e.Stream), int64(e.Tick), int64(e.Size)})
	}
	return entries
}

// The encoder is free to find other payloads, but the stored ones must decode for good.
func TestStoredPayloadsStillDecode(t *testing.T) {
	if *newFormat {
		writeChains(t, vectorsFile, vectorChains(t))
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
		decoder := streamer().NewDecoder()
		for i, step := range c.Steps {
			var got codec.Block
			if c.Stream {
				err = decoder.Decode(&got, step.Payload, len(step.Bytes))
			} else {
				base.State, base.Memo, err = protobuf.New().Decode(nil, base, step.Payload, len(step.Bytes))
				got.Bytes = base.State
			}
			if err != nil || !bytes.Equal(got.Bytes, step.Bytes) || !slices.Equal(entriesOf(&got), step.Entries) {
				t.Fatalf("%s, step %d: got %x, %v, error %v; want %x, %v", c.Name, i, got.Bytes, got.Entries, err, []byte(step.Bytes), step.Entries)
			}
		}
	}
}

// runSpecification fails unless the code of the format's page decodes the chains in a file, with at least so many payloads of records.
func runSpecification(t *testing.T, path string, least int) {
	t.Helper()
	testenv.NothingToRace(t)
	out, err := exec.Command(testenv.Program(t, "python3"), "testdata/run_specification.py", "../../../docs/codecs/protobuf-format.md", path).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if checked, err := strconv.Atoi(strings.TrimSpace(string(out))); err != nil || checked < least {
		t.Errorf("it checked %q payloads, want at least %d", out, least)
	}
}

func TestTheSpecificationDecodesTheVectors(t *testing.T) { runSpecification(t, vectorsFile, 400) }

// Real play has far more columns than the vectors.
func TestTheSpecificationDecodesRealPlay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chains.json")
	writeChains(t, path, []vectorChain{
		stateChain(t, "states", load(t, "protobuf-q3-tdm").States()[:60]),
		streamChain(t, "messages", ticks(load(t, "msgs-ddnet").Frames)[:15]),
	})
	runSpecification(t, path, 75)
}

// writeChains gives each step a line.
func writeChains(t *testing.T, path string, chains []vectorChain) {
	text, err := json.Marshal(chains)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.NewReplacer(`{"name"`, "\n"+`{"name"`, `{"payload"`, "\n "+`{"payload"`).Replace(string(text))
	if err := os.WriteFile(path, []byte(lines+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func (c vectorChain) withLoose(t *testing.T) vectorChain {
	read := protobuf.LooseReader(c.Stream)
	for i, step := range c.Steps {
		values, err := read(step.Payload)
		if err != nil {
			t.Fatal(err)
		}
		for _, value := range values {
			c.Steps[i].Loose = append(c.Steps[i].Loose, value)
		}
	}
	return c
}

func stateChain(t *testing.T, name string, states [][]byte) vectorChain {
	c := vectorChain{Name: name}
	var base codec.Baseline
	for _, state := range states {
		payload, memo, err := protobuf.New().Encode(nil, base, state)
		if err != nil {
			t.Fatal(err)
		}
		c.Steps = append(c.Steps, vectorStep{Payload: payload, Bytes: state})
		base = codec.Baseline{State: state, Memo: memo}
	}
	return c.withLoose(t)
}

func streamChain(t *testing.T, name string, blocks []codec.Block) vectorChain {
	c := vectorChain{Name: name, Stream: true}
	encoder := streamer().NewEncoder()
	for _, block := range blocks {
		payload, err := encoder.Encode(nil, &block)
		if err != nil {
			t.Fatal(err)
		}
		c.Steps = append(c.Steps, vectorStep{Payload: payload, Bytes: block.Bytes, Entries: entriesOf(&block)})
	}
	return c.withLoose(t)
}

func vectorChains(t *testing.T) (chains []vectorChain) {
	rng := seeded(1)
	for _, g := range games {
		chains = append(chains, stateChain(t, g.name, g.states(rng, 4, 10)))
	}
	for _, c := range chatters {
		chains = append(chains, streamChain(t, c.name, c.blocks(rng, 12, 14)))
	}
	flat := games[0].states(rng, 4, 4)
	mixed := [][]byte{{}, flat[0], flat[0], {}, message(flat[1]).bytes(3, testkit.NoiseFrom(rng, 40)), []byte("no protobuf at all"), testkit.NoiseFrom(rng, 30), flat[2], flat[3]}
	return append(chains,
		stateChain(t, "routes", mixed),
		streamChain(t, "routes", alone(slices.Concat(flat, mixed, mixed))),
		stateChain(t, "long", games[0].states(rng, 3, 120)),
		stateChain(t, "numbers", oddNumbers(rng, 50)),
		stateChain(t, "comings-and-goings", comingsAndGoings(rng, 70)),
		stateChain(t, "sleepers", sleepers(40)),
		stateChain(t, "lawless", lawless(seeded(5), 12)),
		stateChain(t, "outrun", slidingWindow(rng, 20)),
		stateChain(t, "lengths", lengthStyles(rng)),
	)
}

// oddNumbers has each scale of float, and integers at their ends.
func oddNumbers(rng *rand.Rand, n int) (states [][]byte) {
	ends := []uint64{0, 1, 1 << 31, 1<<32 - 1, 1<<63 - 1, 1 << 63, 1<<64 - 1, 0x7FF0 << 48, 0x7FF8<<48 | 1, 0x7F80 << 16}
	end := func() uint64 { return ends[rng.IntN(len(ends))] }
	for i := range n {
		x := float64(rng.IntN(4000) - 2000)
		m := message{}.int(1, 1+i).float(2, x).float(3, x/10).double(4, x/1000).float(5, x*360/65536).double(6, float64(float32(x/7)))
		m = m.double(7, 100+float64(i)*math.Pi).int(8, 5000+i%2*77).int(9, 1000+int(x)).int(10, 1000+int(x)).double(11, x/10000)
		m = binary.AppendUvarint(m.key(12, 0), end())
		m = binary.LittleEndian.AppendUint64(m.key(13, 1), end())
		m = binary.LittleEndian.AppendUint32(m.key(14, 5), uint32(end()))
		m = binary.LittleEndian.AppendUint32(m.key(15, 5), uint32(i*3-20))
		states = append(states, m.text(1<<29-1, fmt.Sprintf("round %03d", i/3)))
	}
	return states
}

// comingsAndGoings has records that sleep, wake and are forgotten. One wide record makes all of them heavy.
func comingsAndGoings(rng *rand.Rand, n int) (states [][]byte) {
	var wide message
	for field := range 90 {
		wide = wide.int(1+field, 1)
	}
	states = append(states, message{}.bytes(1, wide).bytes(1, wide))
	for i := range n {
		var m message
		for _, k := range rng.Perm(14)[:4] {
			id := 2 + k + i/20*14
			m = m.bytes(1, message{}.int(1, id).int(2, id*37%100).text(91, fmt.Sprint("n", id%17)).bytes(92, []byte{8, 1}).bytes(92, []byte{8, 2}))
		}
		states = append(states, m)
	}
	return states
}

// sleepers has a record that is away for long, and lists that outlast a sweep in which a field is new and a kind is gone.
func sleepers(n int) (states [][]byte) {
	for i := range n {
		m := message{}
		for id := range 6 {
			if id != 2 || i < 2 || i > 14 {
				m = m.bytes(1, message{}.int(1, 100+id).int(2, id*id*999).int(3, 7*id).int(4, i/20))
			}
		}
		m = m.bytes(1, wrap("Kept", message{}.int(1, i)))
		switch i {
		case 0:
			m = m.bytes(1, wrap("Gone", message{}.int(1, 1))).bytes(1, message{}.int(1, 7))
		case 18:
			m = m.bytes(1, message{}.int(1, 8))
		case 21:
			// So many records that the next payload must forget them.
			m = append(m, bytes.Repeat([]byte{0x12, 0}, 1000)...)
		}
		states = append(states, m)
	}
	return states
}

// slidingWindow suits the default codec far better: its values move from each field to the one before.
func slidingWindow(rng *rand.Rand, n int) (states [][]byte) {
	const fields = 12
	values := testkit.NoiseFrom(rng, 12*(n+fields))
	for i := range n {
		var m message
		for field := range fields {
			m = m.text(1+field, fmt.Sprint(i%7, hex.EncodeToString(values[12*(i+field):][:12])[:16], i/7))
		}
		states = append(states, m)
	}
	return states
}

// lengthStyles has a state in each width and byte order of length.
func lengthStyles(rng *rand.Rand) (states [][]byte) {
	w := newWorld(rng, 3)
	for width := 1; width <= 4; width++ {
		for _, bigEndian := range []bool{false, true} {
			states = append(states, w.batch(func(b []byte, u *unit) []byte {
				size := binary.LittleEndian.AppendUint32(nil, uint32(len(u.flat())))[:width]
				if bigEndian {
					slices.Reverse(size)
				}
				return slices.Concat(b, size, u.flat())
			}))
		}
	}
	return states
}
