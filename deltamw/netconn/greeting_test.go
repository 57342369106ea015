package netconn_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/internal/streamwire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestAnOldClientGetsExactlyItsBytes(t *testing.T) {
	for _, first := range []string{"login", streamwire.Magic[:1], streamwire.Magic[:6], streamwire.Magic[:6] + "x"} {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			serverSide, old := sockets(t)
			server := own(t, netconn.Server(serverSide, netconn.Config{}))
			write(t, server, "the server speaks first")
			expect(t, old, "the server speaks first")
			write(t, old, first)
			expect(t, server, first)

			// Only a client's first bytes can be a hello.
			hello := streamwire.AppendHello(nil, streamwire.ID{1})
			write(t, old, hello)
			expect(t, server, hello)
			write(t, server, "bye")
			testkit.NoError(t, server.Close())
			if rest, err := io.ReadAll(old); string(rest) != "bye" || err != nil {
				t.Errorf("the rest is %q, %v", rest, err)
			}
		})
	}
}

func TestANewClientGetsWhatTheServerSaidBeforeItsHello(t *testing.T) {
	serverSide, clientSide := sockets(t)
	server := own(t, netconn.Server(serverSide, netconn.Config{}))
	// Some of these endings begin the mark, whatever that is.
	var said []byte
	for b := range 256 {
		said = append(said, byte(b))
		write(t, server, said[b:])
	}
	client := own(t, netconn.Client(clientSide, netconn.Config{}))
	expect(t, client, said)
	write(t, client, "hi")
	expect(t, server, "hi")
	write(t, server, "and on")
	expect(t, client, "and on")
}

func TestALateHelloDoesNotDestroyWhatAClosedServerSaid(t *testing.T) {
	serverSide, clientSide := sockets(t)
	server := netconn.Server(serverSide, netconn.Config{})
	// This is more than the client's kernel takes unread, and less than the server's does.
	testkit.NoError(t, serverSide.SetWriteBuffer(1<<20))
	said := testkit.Noise(1, 200<<10)
	write(t, server, said)
	testkit.NoError(t, server.Close())
	write(t, clientSide, streamwire.AppendHello(nil, streamwire.ID{1}))
	if got, err := io.ReadAll(clientSide); err != nil || !bytes.Equal(got, said) {
		t.Errorf("read %d of %d bytes, %v", len(got), len(said), err)
	}
}

func TestAHelloMayComeByteByByte(t *testing.T) {
	serverSide, clientSide := net.Pipe()
	server := own(t, netconn.Server(serverSide, netconn.Config{}))
	client := own(t, netconn.Client(trickle{clientSide}, netconn.Config{}))
	write(t, client, "hi")
	expect(t, server, "hi")
	write(t, server, "hello")
	expect(t, client, "hello")
}

type trickle struct{ net.Conn }

func (c trickle) Read(p []byte) (int, error) { return c.Conn.Read(p[:1]) }

func (c trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestJunkAfterAHelloClosesTheConnection(t *testing.T) {
	for cause, junk := range map[string]string{
		"choice of codec": "GET / HTTP/1.1",
		"not offered":     "\xfd\x07",
		"header of":       "\xfd\x00\xff\x77",
		"size is not":     "\xfd\x00\xfc\xff\xff\xff\xff",
		"block":           "\xfd\x00\x05hello1234",
	} {
		serverSide, client := sockets(t)
		server := own(t, netconn.Server(serverSide, netconn.Config{}))
		write(t, client, append(streamwire.AppendHello(nil, streamwire.ID{1}), junk...))
		_, err := server.Read(make([]byte, 100))
		testkit.WantError(t, err, netconn.ErrCorrupt, cause)
		_, err = server.Write([]byte("x"))
		testkit.WantError(t, err, netconn.ErrCorrupt, cause)
		if _, err := io.ReadAll(client); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: the connection is still open", cause)
		}
	}
}

func TestHalfAHelloHoldsLittleMemoryAndObeysTheDeadline(t *testing.T) {
	const clients = 100
	half := streamwire.AppendHello(nil, streamwire.ID{1})[:streamwire.HelloSize-4]
	before := heap()
	var server, client net.Conn
	for range clients {
		var serverSide net.Conn
		serverSide, client = net.Pipe()
		server = own(t, netconn.Server(serverSide, netconn.Config{}))
		write(t, client, half)
	}
	if each := (heap() - before) / clients; each > 32<<10 {
		t.Errorf("each holds %d bytes", each)
	}
	testkit.NoError(t, server.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	_, err := server.Read(make([]byte, 1))
	testkit.WantError(t, err, os.ErrDeadlineExceeded)

	testkit.NoError(t, server.SetReadDeadline(time.Time{}), client.Close())
	_, err = server.Read(make([]byte, 1))
	testkit.WantError(t, err, io.ErrUnexpectedEOF, "hello")
}

func heap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestATimeoutDuringATLSHandshakeIsNotFinal(t *testing.T) {
	serverTLS, clientTLS := testkit.TLS()
	serverSide, clientSide := sockets(t)
	server := own(t, netconn.Server(tls.Server(serverSide, serverTLS), netconn.Config{}))
	testkit.NoError(t, server.SetDeadline(time.Now().Add(5*time.Millisecond)))
	_, err := server.Write([]byte("early"))
	testkit.WantError(t, err, os.ErrDeadlineExceeded)
	_, err = server.Read(make([]byte, 1))
	testkit.WantError(t, err, os.ErrDeadlineExceeded)

	own(t, server)
	old := tls.Client(clientSide, clientTLS)
	testkit.NoError(t, old.Handshake())
	write(t, server, "the server speaks first")
	expect(t, old, "the server speaks first")
}

// wordless reports a timeout as kcp-go did up to v5.6.18: with an error that has no Timeout method.
type wordless struct{ net.Conn }

func (c wordless) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errors.New("timeout")
	}
	return n, err
}

func TestATimeoutBeforeTheClientsFirstBytesIsNotFinal(t *testing.T) {
	for _, isNew := range []bool{false, true} {
		serverSide, clientSide := sockets(t)
		testkit.NoError(t, serverSide.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
		server := testkit.Own(t, netconn.Server(wordless{serverSide}, netconn.Config{}))
		for range 3 {
			_, err := server.Read(make([]byte, 1))
			testkit.WantError(t, err, nil, "timeout")
			testkit.NoError(t, server.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
		}
		testkit.NoError(t, server.SetReadDeadline(time.Now().Add(testkit.Patience)))
		var client net.Conn = clientSide
		if isNew {
			client = own(t, netconn.Client(clientSide, netconn.Config{}))
		}
		write(t, client, "late")
		expect(t, server, "late")
	}
}
