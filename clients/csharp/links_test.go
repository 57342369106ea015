package csharp

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

func portOf(address net.Addr) string {
	_, port, _ := net.SplitHostPort(address.String())
	return port
}

type tcpListener struct{ net.Listener }

func (l tcpListener) Accept(ctx context.Context) (transport.Channel, error) {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, transport.ErrClosed
	}
	return stream.Wrap(socket), nil
}

// echoSessions serves the first player, and reports how that session ended.
func echoSessions(t *testing.T, config session.Config) (port string, ended <-chan error) {
	sockets := tcpListener{testkit.Must(net.Listen("tcp", "127.0.0.1:0"))}
	listener := testkit.Must(session.Listen(sockets, config))
	t.Cleanup(func() { listener.Close() })
	result := make(chan error, 1)
	go func(ctx context.Context) {
		player, err := listener.Accept(ctx)
		for err == nil {
			var m deltamw.Message
			if m, err = player.Receive(ctx); err == nil {
				err = player.Send(m.Stream, m.Bytes)
			}
		}
		result <- err
	}(testkit.Lifetime(t))
	return portOf(sockets.Addr()), result
}

func TestASessionComesBackAndQuitsCleanly(t *testing.T) {
	t.Parallel()
	port, ended := echoSessions(t, session.Config{})
	run(t, "session", port)
	var closed *deltamw.CloseError
	if err := <-ended; !errors.As(err, &closed) || closed.Reason != "gute Nacht 🌙" {
		t.Errorf("the session ended with %v", err)
	}
}

func TestASessionSaysWhyItWasTurnedAway(t *testing.T) {
	t.Parallel()
	first, _ := echoSessions(t, session.Config{MaxSessions: 1})
	restarted, _ := echoSessions(t, session.Config{})
	for _, want := range []string{"SessionRefused", "ServerFull"} {
		if got := run(t, "turned-away", first, restarted); got != want {
			t.Errorf("the session ended with %s, want %s", got, want)
		}
	}
}

func TestAFlushSucceedsWhenThePlayerQuitsAtOnce(t *testing.T) {
	t.Parallel()
	sockets := tcpListener{testkit.Must(net.Listen("tcp", "127.0.0.1:0"))}
	listener := testkit.Own(t, testkit.Must(session.Listen(sockets, session.Config{})))
	flushed := make(chan error, 1)
	go func(ctx context.Context) {
		player, err := listener.Accept(ctx)
		if err == nil {
			err = errors.Join(player.Publish(worldStream, 0, []byte("game over")), player.Flush(ctx))
		}
		flushed <- err
	}(testkit.Lifetime(t))
	if got := run(t, "quit", portOf(sockets.Addr())); got != "Closed" {
		t.Fatalf("the session ended with %s", got)
	}
	testkit.NoError(t, <-flushed)
}

func TestASessionNamesAServerWithoutSessions(t *testing.T) {
	t.Parallel()
	sockets := tcpListener{testkit.Must(net.Listen("tcp", "127.0.0.1:0"))}
	go func(ctx context.Context) {
		for {
			channel, err := sockets.Accept(ctx)
			if err != nil {
				return
			}
			defer testkit.Must(deltamw.Wrap(channel, deltamw.Config{})).Close()
		}
	}(testkit.Lifetime(t))
	port := portOf(sockets.Addr())
	testkit.WantEqual(t, "the session's end", run(t, "turned-away", port, port), "Incompatible")
}

func TestNetconnCarriesBytesBothWays(t *testing.T) {
	t.Parallel()
	const greeting = "welcome"
	world := demoworld.New(1, 8)
	writes := [][]byte{make([]byte, 200<<10)}
	for range 300 {
		world.Step()
		writes = append(writes, world.AppendBytes(nil))
	}
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		conn := netconn.Server(socket, netconn.Config{})
		defer conn.Close()
		// The client notices whatever goes wrong here.
		_, _ = io.WriteString(conn, greeting)
		_, _ = io.Copy(conn, conn)
	}()
	run(t, "netconn", portOf(listener.Addr()), greeting, saveFrames(t, writes))
}
