package bridge_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

// Games for the tests, which know nothing of the bridge.

// serveStreams runs handle for each connection of a listener, until the test ends.
func serveStreams(tb testing.TB, listener net.Listener, handle func(net.Conn)) {
	var running sync.WaitGroup
	var conns []net.Conn
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conns = append(conns, conn)
			running.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	}()
	tb.Cleanup(func() {
		listener.Close()
		<-accepted
		for _, conn := range conns {
			conn.Close()
		}
		running.Wait()
	})
}

func tcpGame(tb testing.TB, handle func(net.Conn)) (url string) {
	listener := testkit.Must(net.Listen("tcp", anyPort))
	serveStreams(tb, listener, handle)
	return "tcp://" + listener.Addr().String()
}

// echo sends each read back in one write.
func echo(conn net.Conn) {
	_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
}

func udpEcho(tb testing.TB) (url string, socket net.PacketConn) {
	socket = testkit.Must(net.ListenPacket("udp", anyPort))
	var running sync.WaitGroup
	running.Go(func() {
		buf := make([]byte, 64<<10)
		for {
			n, from, err := socket.ReadFrom(buf)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(buf[:n], from)
		}
	})
	tb.Cleanup(func() {
		socket.Close()
		running.Wait()
	})
	return "udp://" + socket.LocalAddr().String(), socket
}

func dial(tb testing.TB, network string, addr net.Addr) net.Conn {
	conn := testkit.Must(net.Dial(network, addr.String()))
	tb.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

// wantEcho sends a message to an echoing game, and expects it back.
func wantEcho(tb testing.TB, conn net.Conn, message []byte) {
	tb.Helper()
	testkit.Must(conn.Write(message))
	got := make([]byte, len(message)+1)
	var n int
	var err error
	if _, datagrams := conn.(*net.UDPConn); datagrams {
		n, err = conn.Read(got)
	} else {
		n, err = io.ReadFull(conn, got[:len(message)])
	}
	if err != nil || !bytes.Equal(got[:n], message) {
		tb.Fatalf("a message of %d bytes came back as %d other bytes: %v", len(message), n, err)
	}
}

// wantClosed expects the end of a TCP connection.
func wantClosed(tb testing.TB, conn net.Conn) {
	tb.Helper()
	if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 {
		tb.Fatalf("the connection gave %d more bytes and %v, want its end", len(rest), err)
	}
}

// player connects to an echoing TCP game, and makes sure that it is through.
func player(tb testing.TB, c client) net.Conn {
	tb.Helper()
	conn := dial(tb, "tcp", c.Addr())
	wantEcho(tb, conn, []byte("hello"))
	return conn
}
