package netsim_test

import (
	"io"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(t *testing.T, addr net.Addr) net.Conn {
	conn := testkit.Must(net.Dial(addr.Network(), addr.String()))
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

func echo(t *testing.T, conn net.Conn, text string, atLeast time.Duration) {
	t.Helper()
	start := time.Now()
	testkit.Must(conn.Write([]byte(text)))
	got := make([]byte, len(text))
	testkit.Must(io.ReadFull(conn, got))
	if took := time.Since(start); string(got) != text || took < atLeast {
		t.Errorf("got %q after %v, want %q after %v", got, took, text, atLeast)
	}
}

func TestUDPRelayKeepsClientsApartAndChangesWhileRunning(t *testing.T) {
	server := testkit.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer server.Close()
	go func() {
		buf := make([]byte, 100)
		for n, from, err := server.ReadFrom(buf); err == nil; n, from, err = server.ReadFrom(buf) {
			_, _ = server.WriteTo(buf[:n], from)
		}
	}()
	relay := testkit.Must(netsim.NewUDPRelay(server.LocalAddr().String(), netsim.Config{Delay: 10 * ms}))
	defer relay.Close()
	a, b := dial(t, relay.Addr()), dial(t, relay.Addr())
	echo(t, a, "aa", 20*ms)
	echo(t, b, "bbb", 20*ms)

	if err := relay.Configure(netsim.Config{}, netsim.Config{Loss: 1}); err != nil {
		t.Fatal(err)
	}
	testkit.Must(a.Write([]byte("lost")))
	for start := time.Now(); relay.Stats().Down.Lost == 0 && time.Since(start) < time.Minute; {
		time.Sleep(ms)
	}
	want := netsim.RelayStats{
		Up:   netsim.Stats{Sent: 3, SentBytes: 9, Delivered: 3, DeliveredBytes: 9},
		Down: netsim.Stats{Sent: 3, SentBytes: 9, Delivered: 2, DeliveredBytes: 5, Lost: 1},
	}
	if got := relay.Stats(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTCPRelayDelaysCountsAndPassesTheEnd(t *testing.T) {
	server := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	go func() {
		conn := testkit.Must(server.Accept())
		_, _ = io.Copy(conn, conn)
		conn.Close()
	}()
	relay := testkit.Must(netsim.NewTCPRelay(server.Addr().String(), 10*ms))
	defer relay.Close()
	conn := dial(t, relay.Addr())
	echo(t, conn, "hello", 20*ms)
	_ = conn.(*net.TCPConn).CloseWrite()
	testkit.Must(io.ReadAll(conn))
	if s := relay.Stats(); s.Up.SentBytes != 5 || s.Down.DeliveredBytes != 5 {
		t.Errorf("got %+v, want 5 bytes each way", s)
	}
}

func TestRelaysNeedALoopbackAddress(t *testing.T) {
	if _, err := netsim.NewUDPRelay("no address", netsim.Config{}); err == nil {
		t.Error("the UDP relay started")
	}
	if _, err := netsim.NewTCPRelay(":0", 0); err == nil {
		t.Error("the TCP relay started")
	}
}
