package netconn_test

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counted is a TCP connection that counts what is written to it.
type counted struct {
	*net.TCPConn
	writes, bytes atomic.Int64
}

func (c *counted) Write(p []byte) (int, error) {
	c.writes.Add(1)
	c.bytes.Add(int64(len(p)))
	return c.TCPConn.Write(p)
}

func sockets(tb testing.TB) (server, client *counted) {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client = &counted{TCPConn: testkit.Must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)}
	server = &counted{TCPConn: testkit.Must(listener.Accept()).(*net.TCPConn)}
	return own(tb, server), own(tb, client)
}

// own keeps a test from hanging on a connection, and closes it in the end.
func own[C net.Conn](tb testing.TB, conn C) C {
	testkit.NoError(tb, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return testkit.Own(tb, conn)
}

// upgrade wraps both ends, and returns once the server has seen the hello.
func upgrade(tb testing.TB, serverSide, clientSide net.Conn, config netconn.Config) (server, client net.Conn) {
	server = own(tb, netconn.Server(serverSide, config))
	client = own(tb, netconn.Client(clientSide, netconn.Config{}))
	write(tb, client, "hi")
	expect(tb, server, "hi")
	return server, client
}

func pair(tb testing.TB) (server, client net.Conn) {
	serverSide, clientSide := sockets(tb)
	return upgrade(tb, serverSide, clientSide, netconn.Config{})
}

func write[T ~string | ~[]byte](tb testing.TB, conn net.Conn, text T) {
	tb.Helper()
	n, err := conn.Write([]byte(text))
	if n != len(text) || err != nil {
		tb.Fatalf("wrote %d of %d bytes: %v", n, len(text), err)
	}
}

func expect[T ~string | ~[]byte](tb testing.TB, conn net.Conn, want T) {
	tb.Helper()
	got := make([]byte, len(want))
	n, err := io.ReadFull(conn, got)
	if err != nil || !bytes.Equal(got, []byte(want)) {
		tb.Fatalf("read %.60q (%d bytes), %v; want %.60q", got[:n], n, err, want)
	}
}
