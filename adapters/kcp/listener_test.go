package kcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

// hello is the first datagram of a client.
const hello = "\x01\x00\x00\x00\x00" + "\x00\x00\x00\x00\x51\x00\x80\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "\x01\x00\x00\x00\x01"

func Example() {
	ctx := context.Background()
	listener, _ := kcp.Listen("127.0.0.1:0", kcp.Config{})
	defer listener.Close()
	client, _ := kcp.Dial(ctx, listener.Addr().String(), kcp.Config{})
	defer client.Close()

	_ = client.Send(transport.Reliable, []byte("hello"))
	server, _ := listener.Accept(ctx)
	msg, lane, _ := server.Receive(ctx, nil)
	fmt.Println(string(msg), lane)
	// Output: hello reliable
}

func listen(tb testing.TB, cfg kcp.Config) *kcp.Listener {
	return testkit.Own(tb, testkit.Must(kcp.Listen("127.0.0.1:0", cfg)))
}

func connect(tb testing.TB, l *kcp.Listener, via net.Addr) (client, server transport.Channel) {
	client = testkit.Own(tb, testkit.Must(kcp.Dial(testkit.Context(tb), via.String(), kcp.Config{})))
	return client, testkit.Must(l.Accept(testkit.Context(tb)))
}

func TestKCP2KKeepsTheContract(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{
		Reliable: true, Unreliable: true,
		Listen: func(t *testing.T) transport.Listener { return listen(t, kcp.Config{}) },
		Dial: func(t *testing.T, address string) transport.Channel {
			return testkit.Must(kcp.Dial(testkit.Context(t), address, kcp.Config{}))
		},
	})
}

func TestS19ClosedAndAbandonedClientsAreReportedGone(t *testing.T) {
	t.Parallel()
	l := listen(t, kcp.Config{IdleTimeout: 2 * time.Second})
	relay := testkit.Must(netsim.NewUDPRelay(l.Addr().String(), netsim.Config{}))
	stays, ofStays := connect(t, l, l.Addr())
	closes, ofCloses := connect(t, l, l.Addr())
	_, ofVanishes := connect(t, l, relay.Addr())

	closes.Close()
	relay.Close()
	fixture.ExpectEnd(t, ofCloses, "by the peer")
	fixture.ExpectEnd(t, ofVanishes, "timed out")
	if got := l.Stats(); got.Peers != 1 || got.Malformed != 0 {
		t.Errorf("got %+v, want only the peer that stays", got)
	}
	fixture.Send(t, stays, transport.Reliable, []byte("idle all along"))
	fixture.Expect(t, ofStays, transport.Reliable, []byte("idle all along"))
}

func TestHandshakeSurvivesLoss(t *testing.T) {
	t.Parallel()
	l := listen(t, kcp.Config{})
	relay := testkit.Own(t, testkit.Must(netsim.NewUDPRelay(l.Addr().String(), netsim.Config{Seed: 3, Loss: 0.2, Duplicate: 0.2})))
	for range 5 {
		client, server := connect(t, l, relay.Addr())
		fixture.Send(t, server, transport.Reliable, []byte("welcome"))
		fixture.Expect(t, client, transport.Reliable, []byte("welcome"))
	}
}

func TestUnprovenAddressGetsFewerBytesAndNoPlace(t *testing.T) {
	t.Parallel()
	l := listen(t, kcp.Config{MaxPeers: 1})
	dial := func() net.Conn { return testkit.Own(t, testkit.Must(net.Dial("udp", l.Addr().String()))) }
	exchange := func(conn net.Conn, datagram string) string {
		testkit.Must(io.WriteString(conn, datagram))
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		buf := make([]byte, 2000)
		return string(buf[:testkit.Must(conn.Read(buf))])
	}
	first := dial()
	reply := exchange(first, hello)
	if len(reply) > len(hello) {
		t.Errorf("%d bytes answer %d", len(reply), len(hello))
	}
	withCookie := reply[:5] + hello[5:]
	for range 20 {
		other := dial()
		testkit.Must(io.WriteString(other, withCookie))
		testkit.Must(io.WriteString(other, hello[:29]))
		if got := exchange(other, hello); len(got) > len(hello) || got[:5] == reply[:5] {
			t.Errorf("another address got %x", got)
		}
	}
	if got := l.Stats(); got != (kcp.ListenerStats{Challenged: 21, Malformed: 20, Stray: 20}) {
		t.Errorf("got %+v", got)
	}
	if got := exchange(first, withCookie); !strings.HasPrefix(got[min(25, len(got)):], hello[25:]) || l.Stats().Peers != 1 {
		t.Errorf("the cookie came back and got %x, with %+v", got, l.Stats())
	}
}

func TestCapsRefuseUntilAPeerLeaves(t *testing.T) {
	for _, cfg := range []kcp.Config{{MaxPeers: 1}, {MaxPeersPerHost: 1}} {
		l := listen(t, cfg)
		_, server := connect(t, l, l.Addr())
		_, err := kcp.Dial(testkit.Context(t), l.Addr().String(), kcp.Config{})
		if err == nil || !strings.Contains(err.Error(), "refused") || l.Stats().Refused == 0 {
			t.Errorf("got %v and %+v", err, l.Stats())
		}
		server.Close()
		connect(t, l, l.Addr())
	}
}

func TestDialGivesUp(t *testing.T) {
	silent := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0"))).LocalAddr().String()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := kcp.Dial(ctx, silent, kcp.Config{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	for timeout, want := range map[time.Duration]string{20 * time.Millisecond: "timed out", -1: "negative", 10: "IdleTimeout is 10ns"} {
		if _, err := kcp.Dial(t.Context(), silent, kcp.Config{IdleTimeout: timeout}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
