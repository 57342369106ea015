package c_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func threadTime() int64 {
	var now unix.Timespec
	testkit.Must(0, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return now.Nano()
}

func encodeBlocks(messages [][]byte) (payloads [][]byte) {
	encoder := learned.New().(codec.Streamer).NewEncoder()
	for some := range slices.Chunk(messages, 4) {
		var block codec.Block
		for _, message := range some {
			block.Add(0, 0, message)
		}
		payloads = append(payloads, testkit.Must(encoder.Encode(nil, &block)))
	}
	return payloads
}

// decodeInGo does what tests/bench.c does.
func decodeInGo(c codec.Codec, lag int, payloads [][]byte) (total int) {
	if lag == 0 {
		var block codec.Block
		decoder := c.(codec.Streamer).NewDecoder()
		for _, payload := range payloads {
			_ = decoder.Decode(&block, payload, decodeLimit)
			total += len(block.Bytes)
		}
		return total
	}
	held := make([]codec.Baseline, lag)
	var spare []byte
	for i, payload := range payloads {
		base := held[i%lag]
		state, memo, _ := c.Decode(spare[:0], base, payload, decodeLimit)
		base.Release()
		spare = base.State
		held[i%lag] = codec.Baseline{State: state, Memo: memo}
		total += len(state)
	}
	return total
}

// timeOfCOverGo compares the fastest of nine passes of each, which take turns.
func timeOfCOverGo(b *testing.B, s subject, lag int) float64 {
	b.Helper()
	var payloads [][]byte
	if lag == 0 {
		payloads = encodeBlocks(s.states)
	} else {
		payloads = encodeStates(s.codec, s.states, lag)
	}
	var canonical, file []byte
	if s.schema != nil {
		canonical = s.schema.CanonicalBytes()
	}
	for _, blob := range append([][]byte{canonical, {byte(codecNumber(s.codec.Name())), byte(lag)}}, payloads...) {
		file = append(binary.AppendUvarint(file, uint64(len(blob))), blob...)
	}
	command := append(release.program(b, "tests/bench.c"), testkit.File(b, "payloads", file))

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var inC, inGo []int64
	for range 3 {
		var nanoseconds int64
		var total int
		testkit.Must(fmt.Sscan(string(testkit.Must(exec.Command(command[0], command[1]).Output())), &nanoseconds, &total))
		inC = append(inC, nanoseconds)
		for range 3 {
			started := threadTime()
			rebuilt := decodeInGo(s.codec, lag, payloads)
			inGo = append(inGo, threadTime()-started)
			testkit.WantEqual(b, "the bytes rebuilt", total, rebuilt)
		}
	}
	return float64(slices.Min(inC)) / float64(slices.Min(inGo))
}

func BenchmarkDecodeBesideGo(b *testing.B) {
	entities := []string{"q3-ctf-wcp23", "tw-ddnet-crowd", "q3-duel-dm6", "slippi-doubles", "stk-race8-state"}
	var logs, count float64
	for _, group := range []struct {
		name        string
		newCodec    any
		lag, frames int
		recordings  []string
	}{
		{"learned", learned.New, 3, 300, append([]string{"godot-arena64-state", "json-q3-team"}, entities...)},
		{"stream", learned.New, 0, 4000, []string{"msgs-q3", "msgs-ddnet", "msgs-goworld", "bzflag-tcp-down"}},
		{"fields", fields.New, 3, 300, entities[:3]},
		{"mask", fields.NewMask, 3, 300, entities[:3]},
		{"protobuf", protobuf.New, 3, 300, []string{"protobuf-q3-tdm", "protobuf-ddnet-crowd"}},
	} {
		b.Run(group.name, func(b *testing.B) {
			var sum float64
			for _, name := range group.recordings {
				ratio := timeOfCOverGo(b, recording(b, name, group.newCodec, group.frames), group.lag)
				b.Logf("%s: %.2f", name, ratio)
				sum += math.Log(ratio)
			}
			b.ReportMetric(math.Exp(sum/float64(len(group.recordings))), "C/Go")
			logs += sum
			count += float64(len(group.recordings))
		})
	}
	b.Logf("all: %.2f", math.Exp(logs/count))
}
