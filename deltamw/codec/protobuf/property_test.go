package protobuf_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var seeds = flag.Uint64("seeds", 40, "how many seeds each property test tries")

// node is a field of a message that follows no schema: its number, its type and its place may all change.
type node struct {
	field, wire int
	value       uint64
	content     []byte
	children    []*node
}

func randomNode(rng *rand.Rand, depth int) *node {
	n := &node{field: 1 + rng.IntN(5), wire: []int{0, 0, 1, 2, 2, 2, 5}[rng.IntN(7)], value: rng.Uint64() >> rng.IntN(65)}
	if rng.IntN(30) == 0 {
		n.field = 1 + rng.IntN(1<<29-1)
	}
	switch {
	case n.wire != 2:
	case depth > 0 && rng.IntN(3) > 0:
		for range rng.IntN(7) {
			n.children = append(n.children, randomNode(rng, depth-1))
		}
	case rng.IntN(2) == 0:
		n.content = fmt.Append(nil, "text ", rng.IntN(5))
	default:
		n.content = testkit.NoiseFrom(rng, rng.IntN(1<<rng.IntN(9)))
	}
	return n
}

func (n *node) body() message {
	m := slices.Clone(n.content)
	for _, child := range n.children {
		m = child.appendTo(m)
	}
	return m
}

func (n *node) appendTo(m message) message {
	switch n.wire {
	case 0:
		return binary.AppendUvarint(m.key(n.field, 0), n.value)
	case 1:
		return binary.LittleEndian.AppendUint64(m.key(n.field, 1), n.value)
	case 5:
		return binary.LittleEndian.AppendUint32(m.key(n.field, 5), uint32(n.value))
	}
	return m.bytes(n.field, n.body())
}

// drift changes about one node in rarity, mostly a little.
func (n *node) drift(rng *rand.Rand, rarity, depth int) {
	for _, child := range n.children {
		child.drift(rng, rarity, depth-1)
	}
	if rng.IntN(rarity) > 0 {
		return
	}
	n.value += uint64(rng.IntN(5))
	at := rng.IntN(len(n.children) + 1)
	switch roll := rng.IntN(8); {
	case roll == 0 && depth > 0:
		n.children = slices.Insert(n.children, at, randomNode(rng, depth-1))
	case roll == 1 && at < len(n.children):
		n.children = slices.Delete(n.children, at, at+1)
	case roll == 2:
		rng.Shuffle(len(n.children), func(i, j int) { n.children[i], n.children[j] = n.children[j], n.children[i] })
	case roll == 3 && len(n.content) > 0:
		n.content[rng.IntN(len(n.content))]++
	}
}

// lawless returns states that return to earlier ones, and are now and then damaged or not protobuf.
func lawless(rng *rand.Rand, n int) (states [][]byte) {
	const depth = 4
	root := &node{}
	for range 4 + rng.IntN(8) {
		root.children = append(root.children, randomNode(rng, depth-1))
	}
	rarity := 1 << rng.IntN(7)
	for len(states) < n {
		root.drift(rng, rarity, depth)
		state := root.body()
		switch roll := rng.IntN(60); {
		case roll == 0:
			state = testkit.NoiseFrom(rng, rng.IntN(40))
		case roll == 1:
			state = state[:rng.IntN(len(state)+1)]
		case roll < 4 && len(state) > 0:
			state[rng.IntN(len(state))] = byte(rng.Uint32())
		case roll < 8 && len(states) > 0:
			state = states[rng.IntN(len(states))]
		}
		states = append(states, state)
	}
	return states
}

func TestMessagesWithoutASchemaComeBack(t *testing.T) {
	testenv.NothingToRace(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := seeded(seed)
			states := lawless(rng, 60)
			codectest.RoundTrip(t, protobuf.New(), states, 1+rng.IntN(3))

			others := [][][]byte{states, lawless(rng, 60), games[rng.IntN(len(games))].states(rng, 3, 60)}
			blocks := make([]codec.Block, 60)
			for i := range blocks {
				for range 1 + rng.IntN(3) {
					source := rng.IntN(len(others))
					blocks[i].Add(uint16(source*int(seed%3)*8), uint32(i*rng.IntN(2)), others[source][i])
				}
			}
			codectest.StreamRoundTrip(t, streamer(), blocks)
		})
	}
}

func TestSpellingsThatProtobufAllowsComeBack(t *testing.T) {
	ordinary := games[0].states(seeded(1), 10, 3)
	for name, odd := range map[string][]byte{
		"padded value":     {0x08, 0x81, 0x00},
		"padded key":       {0x88, 0x00, 0x01},
		"padded length":    {0x1A, 0x81, 0x00, 'x'},
		"overflowing":      {0x08, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F},
		"group":            {0x1B, 0x08, 0x01, 0x1C},
		"explicit zero":    {0x20, 0x00, 0x2A, 0x00},
		"negative zero":    {0x25, 0x00, 0x00, 0x00, 0x80},
		"signalling NaN":   {0x25, 0x01, 0x00, 0x80, 0x7F},
		"packed, and not":  {0x22, 0x02, 0x01, 0x02, 0x20, 0x03},
		"merged messages":  ordinary[0],
		"field number nil": {0x00, 0x00},
	} {
		t.Run(name, func(t *testing.T) {
			bothForms(t, [][]byte{ordinary[0], slices.Concat(ordinary[1], odd), message(ordinary[1]).bytes(2, odd), ordinary[2]})
		})
	}
}

func TestOtherBytesCostWhatTheDefaultCodecTakes(t *testing.T) {
	for name, state := range map[string]func(*world) []byte{
		"json": func(w *world) []byte {
			return w.batch(func(b []byte, u *unit) []byte { return fmt.Appendf(b, `{"id":%d,"x":%.1f},`, u.id, u.x) })
		},
		"structs": func(w *world) []byte {
			return w.batch(func(b []byte, u *unit) []byte {
				return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, uint32(u.id)), uint32(int32(u.x)))
			})
		},
		"noise":        func(w *world) []byte { return testkit.NoiseFrom(w.rng, 100) },
		"wrapped blob": func(w *world) []byte { return message{}.int(1, w.tick).text(2, "fog of war").bytes(3, w.fog) },
	} {
		t.Run(name, func(t *testing.T) { compareForms(t, game{state: state}.states(seeded(1), 20, 300), 1.02) })
	}
}

func compareForms(t *testing.T, states [][]byte, most float64) {
	t.Helper()
	wantRatio(t, "states", codectest.RoundTrip(t, protobuf.New(), states, lag), codectest.RoundTrip(t, learned.New(), states, lag), most)
	wantRatio(t, "stream", streamBytes(t, protobuf.New(), alone(states)), streamBytes(t, learned.New(), alone(states)), most)
}

// Records take several times the default codec's bytes here, so the race must end them early.
func TestTheDefaultCodecTakesOverWhereItDoesBetter(t *testing.T) {
	testenv.NothingToRace(t)
	compareForms(t, slidingWindow(seeded(1), 3000), 1.25)
}

// Each new table costs a full snapshot.
func TestStatesThatAreProtobufOnlyNowAndThenCostLittleMore(t *testing.T) {
	testenv.NothingToRace(t)
	states := games[0].states(seeded(1), 30, 1500)
	for i := range states {
		if i/lag%4 == 3 {
			states[i] = append(states[i], 0)
		}
	}
	wantRatio(t, "states", codectest.RoundTrip(t, protobuf.New(), states, lag), codectest.RoundTrip(t, learned.New(), states, lag), 1.15)
}

func TestAStreamFindsProtobufAfterALongLogin(t *testing.T) {
	rng := seeded(1)
	var blocks []codec.Block
	for range 200 {
		blocks = append(blocks, alone([][]byte{[]byte("waiting for the match")})...)
	}
	blocks = append(blocks, chatters[0].blocks(rng, 30, 400)...)
	wantRatio(t, "stream", streamBytes(t, protobuf.New(), blocks), streamBytes(t, learned.New(), blocks), 0.8)
}

func TestAStreamHoldsBoundedMemoryWhileEntitiesComeAndGo(t *testing.T) {
	testenv.NothingToRace(t)
	rng := seeded(1)
	encoder, decoder := streamer().NewEncoder(), streamer().NewDecoder()
	var block, got codec.Block
	for i := range 3000 {
		block.Reset()
		for id := i; id < i+8; id++ {
			block.Add(0, 0, message{}.int(1, id).text(2, fmt.Sprint("player ", id*id)).int(3, id*1000+i).int(4+rng.IntN(20), 1))
		}
		payload, err := encoder.Encode(nil, &block)
		if err == nil {
			err = decoder.Decode(&got, payload, len(block.Bytes))
		}
		if err != nil || !slices.Equal(got.Bytes, block.Bytes) {
			t.Fatalf("block %d: %x, %v", i, got.Bytes, err)
		}
	}
	if most := 512 << 10; encoder.Size() > most || decoder.Size() > most {
		t.Errorf("the ends hold %d and %d bytes, want at most %d", encoder.Size(), decoder.Size(), most)
	}
}

func TestAnEncoderNamesWhatIsWrongWithABlock(t *testing.T) {
	for want, block := range map[string]codec.Block{
		"protobuf: the block has 0 messages, and must have 1 to 1024":    {},
		"protobuf: message 0 of the block has size 2, with 1 bytes left": {Entries: []codec.Entry{{Size: 2}}, Bytes: []byte{1}},
		"protobuf: 1 bytes of the block belong to no message":            {Entries: []codec.Entry{{}}, Bytes: []byte{1}},
	} {
		if _, err := streamer().NewEncoder().Encode(nil, &block); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
