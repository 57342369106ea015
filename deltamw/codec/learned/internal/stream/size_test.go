package stream_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned/internal/stream"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// packetHeader is what the protocol adds to each block.
const packetHeader = 5

// recordings are real games. The first few are those of the mean, and the others hardly compress.
var recordings = []string{
	"msgs-channeld-inputs", "msgs-ddnet", "msgs-goworld", "msgs-q3", "bzflag-tcp-down", "stk-race8-udp", "dirty-ddnet-crowd",
	"teeworlds-udp-down", "minetest-udp-down",
}

const recordingsInMean = 7

// madeUp are kinds of traffic that the recordings lack, with the greatest ratio that each may have.
var madeUp = []struct {
	name    string
	traffic traffic
	blocks  int
	most    float64
}{
	{"1000-entities-in-rounds", entities(1000, inOrder), 20, 0.2},
	{"200-entities-in-any-order", entities(200, tenAtRandom), 1000, 0.31},
	{"300-types-binary", events(300, false, false), 2000, 1.09},
	{"300-types-on-300-streams", events(300, false, true), 2000, 0.86},
	{"300-types-json", events(300, true, false), 2000, 0.69},
	{"chat", chat, 1000, 0.91},
	{"sealed", sealed, 1000, 0.93},
}

// recorded returns a trace with one block for the messages of each tick.
func recorded(tb testing.TB, name string) []codec.Block {
	tb.Helper()
	recording, err := trace.Load(testenv.Data(tb, "traces", name+".trace.zst"))
	if err != nil {
		tb.Fatal(err)
	}
	var blocks []codec.Block
	for i, frame := range recording.Frames {
		if i == 0 || frame.Time != recording.Frames[i-1].Time {
			blocks = append(blocks, codec.Block{})
		}
		blocks[len(blocks)-1].Add(0, 0, frame.Data)
	}
	return blocks
}

// framed returns each block as a game would write it to a compressor: its
// messages behind their lengths, and their streams and ticks if it has any.
func framed(blocks []codec.Block) [][]byte {
	writes := make([][]byte, len(blocks))
	for i, block := range blocks {
		rest := block.Bytes
		for _, entry := range block.Entries {
			if entry.Stream != 0 || entry.Tick != 0 {
				writes[i] = binary.AppendUvarint(binary.AppendUvarint(writes[i], uint64(entry.Stream)), uint64(entry.Tick))
			}
			writes[i] = append(binary.AppendUvarint(writes[i], uint64(entry.Size)), rest[:entry.Size]...)
			rest = rest[entry.Size:]
		}
	}
	return writes
}

type flusher interface {
	io.Writer
	Flush() error
}

func flushEach(w flusher, writes [][]byte) error {
	for _, write := range writes {
		if _, err := w.Write(write); err != nil {
			return err
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

const deflateLevel = 7

// rivalSize returns the bytes of the smaller of a deflate and a zstd stream.
func rivalSize(tb testing.TB, blocks []codec.Block) int {
	tb.Helper()
	// WebSocket leaves out the bytes that end each flush of deflate.
	const flushMarker = 4
	var deflated, zstded bytes.Buffer
	d, deflateErr := flate.NewWriter(&deflated, deflateLevel)
	z, zstdErr := zstd.NewWriter(&zstded, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<18))
	if err := errors.Join(deflateErr, zstdErr); err != nil {
		tb.Fatal(err)
	}
	writes := framed(blocks)
	if err := errors.Join(flushEach(d, writes), flushEach(z, writes)); err != nil {
		tb.Fatal(err)
	}
	return min(deflated.Len()-flushMarker*len(blocks), zstded.Len())
}

// wireSize returns the bytes of the packets for blocks, once it has checked that they decode.
func wireSize(tb testing.TB, blocks []codec.Block) int {
	tb.Helper()
	payloads := encodeAll(tb, blocks)
	if err := decodeAll(stream.NewDecoder(), payloads, blocks); err != nil {
		tb.Fatal(err)
	}
	return len(bytes.Join(payloads, nil)) + packetHeader*len(blocks)
}

func streamRatio(tb testing.TB, blocks []codec.Block) float64 {
	tb.Helper()
	return float64(wireSize(tb, blocks)) / float64(rivalSize(tb, blocks))
}

func TestRecordedGamesTakeFewerBytesThanDeflateOrZstd(t *testing.T) {
	testenv.NothingToRace(t)
	const mostOfOne, mostInMean = 1.05, 0.55
	product := 1.0
	for i, name := range recordings {
		ratio := streamRatio(t, recorded(t, name))
		if ratio > mostOfOne {
			t.Errorf("%s has a ratio of %.3f, and may have %v", name, ratio, mostOfOne)
		}
		if i < recordingsInMean {
			product *= ratio
		}
	}
	if mean := math.Pow(product, 1.0/recordingsInMean); mean > mostInMean {
		t.Errorf("the mean ratio is %.3f, and may be %v", mean, mostInMean)
	}
}

func TestMadeUpTrafficKeepsItsRatio(t *testing.T) {
	testenv.NothingToRace(t)
	for _, kind := range madeUp {
		if ratio := streamRatio(t, kind.traffic(seeded(1), kind.blocks)); ratio > kind.most {
			t.Errorf("%s has a ratio of %.3f, and may have %v", kind.name, ratio, kind.most)
		}
	}
}

func TestABurstOnANewStreamCompressesFromItsSecondMessage(t *testing.T) {
	rng := seeded(1)
	blocks := chat(rng, 200)
	message := testkit.NoiseFrom(rng, 100)
	for i := range byte(5) {
		message[10] = i
		var block codec.Block
		block.Add(4321, 0, message)
		blocks = append(blocks, block)
	}
	for i, payload := range encodeAll(t, blocks)[201:] {
		if len(payload) > 10 {
			t.Errorf("message %d of the burst took %d bytes for a change of one", i+2, len(payload))
		}
	}
}

func TestEachEndHoldsAbout200KB(t *testing.T) {
	const most = 205 << 10
	if e, d := stream.NewEncoder().Size(), stream.NewDecoder().Size(); e > most || d > most {
		t.Errorf("an encoder holds %d bytes and a decoder %d, and each may hold %d", e, d, most)
	}
}
