package csharp

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These are as in Tests/Client.cs.
const (
	worldStream, echoStream = 1, 2
	echoEvery, echoSize     = 100, 1500
	inputStream, inputCount = 3, 150
)

// subject is a recording in the form that a codec takes.
type subject struct {
	bench.Subject
	schemaFile string
}

func load(tb testing.TB, name, codecName string) subject {
	recording := testkit.Must(trace.Load(testenv.Data(tb, "traces", name+".trace.zst")))
	s := subject{testkit.Must(bench.Prepare(codecName, recording)), "-"}
	if _, ok := s.Codec.(codec.Structured); ok {
		s.schemaFile = save(tb, "schema.toml", testkit.Must(entitytrace.New(recording.Meta)).Schema.Marshal())
	}
	return s
}

func (s subject) config() deltamw.Config {
	return deltamw.Config{
		StreamCodecs: map[deltamw.StreamID][]codec.Codec{worldStream: {s.Codec}},
		Limits:       deltamw.Limits{Silence: time.Minute},
	}
}

type report struct{ received, mismatches, errors int }

// receive runs the console client against a server, which it stops when the client has ended.
func (s subject) receive(t *testing.T, from program, network string, address net.Addr, serve func(context.Context)) (r report) {
	client := from.command(t, network, portOf(address), s.Codec.Name(), s.schemaFile, saveFrames(t, s.States))
	ctx, stop := context.WithCancel(testkit.Lifetime(t))
	var server waitgroup.Group
	server.Go(func() { serve(ctx) })
	out, err := client.CombinedOutput()
	stop()
	server.Wait()
	if err == nil {
		_, err = fmt.Sscanf(string(out), "received %d mismatches %d errors %d", &r.received, &r.mismatches, &r.errors)
	}
	if err != nil || r.mismatches != 0 || r.errors != 0 {
		t.Fatalf("the client: %v\n%s", err, out)
	}
	t.Logf("%d states: %s", len(s.States), out)
	return r
}

// checkEchoes takes what the client sends, and then waits for the test to end.
func (s subject) checkEchoes(ctx context.Context, t *testing.T, conn *deltamw.Conn, wantInputs uint32) {
	var inputs uint32
	for i := 0; i < len(s.States) || inputs < wantInputs; {
		m, err := conn.Receive(ctx)
		if err == nil && m.Stream == inputStream {
			if m.Tick != inputs || !bytes.Equal(m.Bytes, binary.LittleEndian.AppendUint32(nil, inputs*inputs)) {
				t.Errorf("input %d came as %x at tick %d", inputs, m.Bytes, m.Tick)
			}
			inputs++
			continue
		}
		if i >= len(s.States) {
			t.Errorf("%d of %d inputs came: %v", inputs, wantInputs, err)
			return
		}
		if want := s.States[i]; err != nil || m.Stream != echoStream || !bytes.Equal(m.Bytes, want[:min(len(want), echoSize)]) {
			t.Errorf("the client's echo of state %d is wrong or missing: %v", i, err)
			return
		}
		i += echoEvery
	}
	<-ctx.Done()
}

// bothLanes is bare UDP that passes for a reliable lane too, so that the client's Send must make up for loss by itself.
type bothLanes struct{ transport.Channel }

func (bothLanes) Limits() transport.Limits { return transport.Limits{Reliable: 1200, Unreliable: 1200} }

func (c bothLanes) Send(_ transport.Lane, msg []byte) error {
	return c.Channel.Send(transport.Unreliable, msg)
}

func TestRecordingsOverLossyUDP(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, trace, codec string
		client             program
		inputs             uint32
	}{
		{"fields", "tw-ddnet-crowd", "fields", present, inputCount},
		{"mask", "q3-tdm-dm7", "mask", present, inputCount},
		{"learned", "protobuf-q3-tdm", "learned", present, inputCount},
		{"protobuf", "protobuf-q3-tdm", "protobuf", present, inputCount},
		{"the first release", "protobuf-q3-tdm", "learned", firstRelease, 0},
		{"entities for the first release", "q3-tdm-dm7", "fields", firstRelease, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := load(t, c.trace, c.codec)
			s.States = s.States[:800]
			listener := testkit.Must(udp.Listen("127.0.0.1:0", udp.Config{IdleTimeout: time.Minute}))
			defer listener.Close()
			faults := netsim.Config{Seed: 1, Loss: 0.1, Delay: 2 * time.Millisecond, Reorder: 0.1, ReorderDelay: 10 * time.Millisecond}
			relay := testkit.Must(netsim.NewUDPRelay(listener.Addr().String(), faults))
			defer relay.Close()

			r := s.receive(t, c.client, "udp", relay.Addr(), func(ctx context.Context) {
				channel, err := listener.Accept(ctx)
				if err != nil {
					return
				}
				conn := testkit.Must(deltamw.Wrap(bothLanes{channel}, s.config()))
				defer conn.Close()
				var publisher waitgroup.Group
				defer publisher.Wait()
				publisher.Go(func() { s.publish(ctx, t, conn) })
				s.checkEchoes(ctx, t, conn, c.inputs)
			})
			link := relay.Stats()
			if r.received < len(s.States)/4 || link.Down.Lost == 0 || link.Down.Reordered == 0 || link.Up.Lost == 0 {
				t.Errorf("%d of %d states arrived over %+v", r.received, len(s.States), link)
			}
		})
	}
}

// publish goes at many times the recording's pace, but lets the client catch up, so that a busy machine skips no more states.
func (s subject) publish(ctx context.Context, t *testing.T, conn *deltamw.Conn) {
	for i, state := range s.States {
		err := conn.Publish(worldStream, uint32(i), state)
		if err == nil && i%24 == 0 {
			err = conn.Flush(ctx)
		}
		if err != nil {
			if ctx.Err() == nil {
				t.Errorf("publishing state %d: %v", i, err)
			}
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// choppedConn writes in pieces of any size. The client reads that way too.
type choppedConn struct {
	net.Conn
	rng *rand.Rand
}

func (c choppedConn) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		var n int
		n, err = c.Conn.Write(b[written:min(len(b), written+1+c.rng.IntN(1<<c.rng.IntN(12)))])
		written += n
	}
	return written, err
}

func TestChangeListsOverAChoppedStream(t *testing.T) {
	t.Parallel()
	s := load(t, "dirty-ddnet-crowd", "learned")
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	r := s.receive(t, present, "tcp", listener.Addr(), func(ctx context.Context) {
		defer context.AfterFunc(ctx, func() { listener.Close() })()
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		conn := testkit.Must(deltamw.Wrap(stream.Wrap(choppedConn{socket, rand.New(rand.NewPCG(1, 1))}), s.config()))
		defer conn.Close()
		for i, state := range s.States {
			// Waiting now and then gives the sender baselines to code against.
			if err := conn.SendContext(ctx, worldStream, state); err != nil || i%8 == 0 && conn.Flush(ctx) != nil {
				break
			}
		}
		s.checkEchoes(ctx, t, conn, inputCount)
		if stats := conn.Stats(); stats.Deltas < uint64(len(s.States)/2) {
			t.Errorf("only %d of %d messages went as deltas", stats.Deltas, len(s.States))
		}
	})
	if r.received != len(s.States) {
		t.Errorf("the client got %d of %d messages", r.received, len(s.States))
	}
}
