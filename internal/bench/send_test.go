package bench

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
)

// BenchmarkSend gives the sender's CPU time for Send and Outgoing, as a multiple of that of a
// deflate stream at level 7 which is flushed for the same messages. The two take turns, and
// the fastest of five runs counts.
func BenchmarkSend(b *testing.B) {
	names := []string{"msgs-channeld-inputs", "msgs-ddnet", "msgs-goworld", "msgs-q3", "bzflag-tcp-down", "stk-race8-udp", "dirty-ddnet-crowd"}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for range b.N {
		logs := 0.0
		for _, name := range names {
			ticks := groupByTime(testkit.Must(trace.Load(testenv.Data(b, "traces", name+".trace.zst"))).Frames)
			ours, theirs := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
			for range 5 {
				ours = min(ours, timeSend(b, ticks))
				theirs = min(theirs, timeDeflate(b, ticks))
			}
			b.ReportMetric(float64(ours)/float64(theirs), name)
			logs += math.Log(float64(ours) / float64(theirs))
		}
		b.ReportMetric(math.Exp(logs/float64(len(names))), "geomean")
	}
	b.ReportMetric(0, "ns/op")
}

func groupByTime(frames []trace.Frame) (ticks [][]trace.Frame) {
	start := 0
	for i := range frames {
		if i+1 == len(frames) || frames[i+1].Time != frames[i].Time {
			ticks = append(ticks, frames[start:i+1])
			start = i + 1
		}
	}
	return ticks
}

// timeSend plays the match twice: once to record what the receiver answers, and once
// more with the same instance ids, so that the sender can be timed alone.
func timeSend(b *testing.B, ticks [][]trace.Frame) time.Duration {
	newEnd := func(id byte) *deltamw.Endpoint {
		ids := bytes.NewReader(bytes.Repeat([]byte{id, 0, 0, 0, 0, 0, 0, 0, id + 1, 0, 0, 0, 0, 0, 0, 0}, 2))
		return testkit.Must(deltamw.NewEndpoint(deltamw.Config{Lanes: transport.Limits{Reliable: 1 << 20}, Rand: ids, Watched: true}))
	}
	const handshakeRounds = 4
	answers := make([][][]byte, handshakeRounds+len(ticks))
	play := func(receiver *deltamw.Endpoint) (took time.Duration) {
		sender := newEnd(1)
		defer sender.Close()
		sender.Connect()
		now := time.Unix(1e9, 0).Add(ticks[0][0].Time)
		for round := range answers {
			if round == handshakeRounds {
				took = threadClock()
			}
			if round >= handshakeRounds {
				for _, f := range ticks[round-handshakeRounds] {
					now = time.Unix(1e9, 0).Add(f.Time)
					if err := sender.Send(1, f.Data); err != nil {
						b.Fatal(err)
					}
				}
			}
			for packet := range sender.Outgoing(now) {
				if receiver != nil {
					testkit.NoError(b, receiver.Handle(packet.Bytes, now))
				}
			}
			if receiver != nil {
				answers[round] = answer(receiver, now)
			}
			for _, packet := range answers[round] {
				testkit.NoError(b, sender.Handle(packet, now))
			}
		}
		return threadClock() - took
	}
	play(newEnd(3))
	return play(nil)
}

func answer(receiver *deltamw.Endpoint, now time.Time) (packets [][]byte) {
	for range receiver.Incoming() {
		continue
	}
	for packet := range receiver.Outgoing(now) {
		packets = append(packets, bytes.Clone(packet.Bytes))
	}
	return packets
}

func timeDeflate(b *testing.B, ticks [][]trace.Frame) time.Duration {
	var out bytes.Buffer
	var message []byte
	writer := testkit.Must(flate.NewWriter(&out, 7))
	start := threadClock()
	for _, tick := range ticks {
		for _, f := range tick {
			message = append(binary.AppendUvarint(message[:0], uint64(len(f.Data))), f.Data...)
			if _, err := writer.Write(message); err != nil {
				b.Fatal(err)
			}
		}
		if err := writer.Flush(); err != nil {
			b.Fatal(err)
		}
		out.Reset()
	}
	return threadClock() - start
}
