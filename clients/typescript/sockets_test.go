package typescript

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These are as in test/match.ts.
const worldStream, inputStream, resultStream = 1, 2, 3

// against runs a script, whose first argument is the port, while serve plays the server.
func against(t *testing.T, address net.Addr, serve func(context.Context) error, name string, args ...string) {
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- serve(ctx) }()
	_, port, _ := net.SplitHostPort(address.String())
	_, err := execute(".", "node", append([]string{scriptPath(name), port}, args...)...)
	stop()
	testkit.NoError(t, err, <-served)
}

// load returns a recording in the form that a codec takes, and a file with its schema's canonical bytes, if any.
func load(tb testing.TB, name, codecName string) (s bench.Subject, schemaFile string) {
	recording := testkit.Must(trace.Load(testenv.Data(tb, "traces", name+".trace.zst")))
	s = testkit.Must(bench.Prepare(codecName, recording))
	var canonical []byte
	if _, ok := s.Codec.(codec.Structured); ok {
		canonical = testkit.Must(entitytrace.New(recording.Meta)).Schema.CanonicalBytes()
	}
	return s, testkit.File(tb, "schema", canonical)
}

// lossyLanes is bare UDP that passes for a reliable lane too.
type lossyLanes struct{ transport.Channel }

func (lossyLanes) Limits() transport.Limits {
	return transport.Limits{Reliable: 1200, Unreliable: 1200}
}

func (c lossyLanes) Send(_ transport.Lane, msg []byte) error {
	return c.Channel.Send(transport.Unreliable, msg)
}

func TestRecordingsAtTenPercentLoss(t *testing.T) {
	t.Parallel()
	build(t)
	for codecName, name := range map[string]string{"fields": "tw-ddnet-crowd", "mask": "q3-tdm-dm7", "learned": "json-q3-team", "protobuf": "protobuf-q3-tdm"} {
		t.Run(codecName, func(t *testing.T) {
			s, schemaFile := load(t, name, codecName)
			s.States = s.States[:min(len(s.States), 400)]
			var hashes []string
			for _, state := range s.States {
				hashes = append(hashes, fmt.Sprintf("%x", sha256.Sum256(state)))
			}
			listener := testkit.Own(t, testkit.Must(udp.Listen("127.0.0.1:0", udp.Config{IdleTimeout: time.Minute})))
			faults := netsim.Config{Seed: 1, Loss: 0.1, Delay: 2 * time.Millisecond, Reorder: 0.1, ReorderDelay: 10 * time.Millisecond}
			relay := testkit.Own(t, testkit.Must(netsim.NewUDPRelay(listener.Addr().String(), faults)))

			serve := func(ctx context.Context) error { return serveMatch(ctx, listener, s) }
			against(t, relay.Addr(), serve, "match", testkit.File(t, "hashes", strings.Join(hashes, " ")), schemaFile)
			if stats := relay.Stats(); stats.Down.Lost == 0 || stats.Up.Lost == 0 {
				t.Errorf("nothing was lost: %+v", stats)
			}
		})
	}
}

func serveMatch(ctx context.Context, listener transport.Listener, s bench.Subject) error {
	channel, err := listener.Accept(ctx)
	if err != nil {
		return err
	}
	conn := testkit.Must(deltamw.Wrap(lossyLanes{channel}, deltamw.Config{
		StreamCodecs: map[deltamw.StreamID][]codec.Codec{worldStream: {s.Codec}},
		Limits:       deltamw.Limits{Silence: time.Minute},
	}))
	defer conn.Close()
	for i, state := range s.States {
		err := conn.Publish(worldStream, uint32(i), state)
		// Letting the client catch up keeps a busy machine from skipping most states.
		if err == nil && i%24 == 0 {
			err = conn.Flush(ctx)
		}
		if err != nil {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
	inputs, err := takeInputs(ctx, conn)
	if err == nil && inputs < len(s.States)/4 {
		err = fmt.Errorf("only %d of %d states arrived", inputs, len(s.States))
	}
	err = errors.Join(err, conn.Send(resultStream, []byte("over")))
	<-ctx.Done()
	return err
}

// takeInputs checks the inputs, until it has as many as the client says that it has sent.
func takeInputs(ctx context.Context, conn *deltamw.Conn) (taken int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for sent := -1; taken != sent; {
		m, err := conn.Receive(ctx)
		switch {
		case err != nil:
			return taken, fmt.Errorf("after %d of %d inputs: %w", taken, sent, err)
		case m.Stream == resultStream:
			sent = testkit.Must(strconv.Atoi(string(m.Bytes)))
		case m.Stream != inputStream || m.Tick != uint32(taken) || string(m.Bytes) != fmt.Sprint("input ", taken):
			return taken, fmt.Errorf("input %d is %q at tick %d", taken, m.Bytes, m.Tick)
		default:
			taken++
		}
	}
	return taken, nil
}

// cuttable is a TCP listener whose latest socket a test can close.
type cuttable struct {
	net.Listener
	latest atomic.Value
}

func (l *cuttable) Accept(ctx context.Context) (transport.Channel, error) {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, transport.ErrClosed
	}
	l.latest.Store(socket)
	return stream.Wrap(socket), nil
}

func TestASessionOutlivesCutsByTheServer(t *testing.T) {
	t.Parallel()
	build(t)
	const lines = 30
	sockets := &cuttable{Listener: testkit.Must(net.Listen("tcp", "127.0.0.1:0"))}
	listener := testkit.Own(t, testkit.Must(session.Listen(sockets, session.Config{})))
	serve := func(ctx context.Context) error {
		player, err := listener.Accept(ctx)
		if err != nil {
			return err
		}
		defer player.Close()
		for i := range lines {
			m, err := player.Receive(ctx)
			if err != nil {
				return err
			}
			if i == 10 || i == 20 {
				sockets.latest.Load().(net.Conn).Close()
			}
			if err := player.Send(1, m.Bytes); err != nil {
				return err
			}
		}
		_, err = player.Receive(ctx)
		return errors.Join(err, player.CloseWith("game over ✓"))
	}
	against(t, sockets.Addr(), serve, "session", strconv.Itoa(lines))
}

func TestNetconn(t *testing.T) {
	t.Parallel()
	build(t)
	listener := netconn.Listen(testkit.Must(net.Listen("tcp", "127.0.0.1:0")), netconn.Config{})
	serve := func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { listener.Close() })
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		_, _ = io.Copy(conn, conn) // The script checks the echoes, and then hangs up.
		return nil
	}
	against(t, listener.Addr(), serve, "netconn")
}
