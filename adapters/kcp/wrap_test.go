package kcp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

var background = []string{
	"github.com/xtaci/kcp-go/v5.(*TimedSched).run",
	"github.com/xtaci/kcp-go/v5.postProcessWorker",
}

// sessions returns two tuned kcp-go sessions on loopback. Any shards turn FEC on.
func sessions(t *testing.T, shards int, faults netsim.Config) (a, b *kcpgo.UDPSession) {
	if shards > 0 && strconv.IntSize == 32 {
		t.Skip("kcp-go's FEC encoder panics on 32-bit systems")
	}
	left := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	listener := testkit.Own(t, testkit.Must(kcpgo.ListenWithOptions("127.0.0.1:0", nil, 10*shards, shards)))
	relay := testkit.Own(t, testkit.Must(netsim.NewUDPRelay(listener.Addr().String(), faults)))
	a = testkit.Own(t, testkit.Must(kcpgo.NewConn3(7, relay.Addr(), nil, 10*shards, shards, left)))
	// The game's own greeting makes the listener create the session.
	testkit.Must(a.Write([]byte{1}))
	_ = listener.SetDeadline(time.Now().Add(time.Minute))
	b = testkit.Own(t, testkit.Must(listener.AcceptKCP()))
	testkit.Must(b.Read(make([]byte, 1)))
	for _, session := range []*kcpgo.UDPSession{a, b} {
		session.SetNoDelay(1, 10, 2, 1)
		session.SetWindowSize(64, 64)
	}
	return a, b
}

func wrap(t *testing.T, conn net.Conn) *kcp.Session { return testkit.Own(t, kcp.Wrap(conn)) }

func TestWrapKeepsTheContract(t *testing.T) {
	serverTLS, clientTLS := testkit.TLS()
	for name, shards := range map[string]int{"Plain": 0, "OutOfBand": 1, "TLS": 1} {
		t.Run(name, func(t *testing.T) {
			transporttest.Run(t, transporttest.Adapter{
				Reliable: true, Unreliable: name == "OutOfBand", Background: background,
				Pair: func(t *testing.T) (transport.Channel, transport.Channel) {
					a, b := sessions(t, shards, netsim.Config{})
					if name == "TLS" {
						return kcp.Wrap(tls.Client(a, clientTLS)), kcp.Wrap(tls.Server(b, serverTLS))
					}
					return kcp.Wrap(a), kcp.Wrap(b)
				},
			})
		})
	}
}

func TestS17MessagesKeepTheirBoundaries(t *testing.T) {
	t.Parallel()
	for _, streamMode := range []bool{false, true} {
		left, right := sessions(t, 0, netsim.Config{Seed: 17, Loss: 0.05, Reorder: 0.1})
		left.SetStreamMode(streamMode) //nolint:staticcheck // deprecated, but games use it
		a, b := wrap(t, left), wrap(t, right)
		sizes := []int{1, 1400, 60000}
		for _, size := range sizes {
			fixture.Send(t, a, transport.Reliable, testkit.Pattern(size))
		}
		fixture.Send(t, a, transport.Reliable, []byte("no fourth before this"))
		for _, size := range sizes {
			fixture.Expect(t, b, transport.Reliable, testkit.Pattern(size))
		}
		fixture.Expect(t, b, transport.Reliable, []byte("no fourth before this"))
	}
}

func TestProbesGetThroughLoss(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		left, right := sessions(t, 1, netsim.Config{Seed: seed, Loss: 0.2, Delay: 5 * time.Millisecond})
		a, b := wrap(t, left), wrap(t, right)
		testkit.Eventually(t, "the lane", func() bool { return a.Limits().Unreliable == 1219 && b.Limits().Unreliable == 1219 })
	}
}

func TestBarePeerGetsTheReliableLaneOnly(t *testing.T) {
	left, bare := sessions(t, 1, netsim.Config{})
	var probes atomic.Int32
	_ = bare.SetOOBHandler(func(packet []byte) {
		if string(packet) == "\x01" {
			probes.Add(1)
		}
	})
	a := wrap(t, left)
	testkit.Eventually(t, "repeated probes", func() bool { return probes.Load() >= 3 })
	if err := a.Send(transport.Unreliable, []byte{1}); !errors.Is(err, transport.ErrNoLane) {
		t.Errorf("got %v before any answer", err)
	}

	testkit.Must(bare.Write([]byte("\x00\x00\x00\x02hi")))
	fixture.Expect(t, a, transport.Reliable, []byte("hi"))
	fixture.Send(t, a, transport.Reliable, []byte("ho"))
	got := make([]byte, 6)
	if testkit.Must(io.ReadFull(bare, got)); string(got) != "\x00\x00\x00\x02ho" {
		t.Errorf("got %q", got)
	}

	for _, packet := range []string{"", "\x00", "\x09", "\x02\x02", "\x02"} {
		_ = bare.SendOOB([]byte(packet))
	}
	testkit.Eventually(t, "the lane", func() bool { return a.Limits().Unreliable > 0 })
	if got := a.Stats().Malformed; got != 4 {
		t.Errorf("%d malformed packets, want 4", got)
	}

	testkit.Must(bare.Write([]byte("LOGIN")))
	fixture.ExpectEnd(t, a, kcp.ErrFraming.Error())
}

// layered has the out-of-band methods too, and could encrypt in Write.
type layered struct{ *kcpgo.UDPSession }

func TestLayerIsNeverBypassed(t *testing.T) {
	t.Parallel()
	left, bare := sessions(t, 1, netsim.Config{})
	a := wrap(t, layered{left})
	_ = bare.SendOOB([]byte("\x03"))
	_ = bare.SendOOB([]byte("\x00around"))
	testkit.Must(bare.Write([]byte("\x00\x00\x00\x07through")))
	fixture.Expect(t, a, transport.Reliable, []byte("through"))
	if limit := a.Limits().Unreliable; limit != 0 {
		t.Errorf("the unreliable lane opened with %d bytes", limit)
	}
}

func ExampleWrap() {
	// With FEC, such as 10 data shards and 1 parity shard, there is an unreliable lane too.
	listener, _ := kcpgo.ListenWithOptions("127.0.0.1:0", nil, 0, 0)
	defer listener.Close()
	socket, _ := net.ListenPacket("udp", "127.0.0.1:0")
	defer socket.Close()
	dialled, _ := kcpgo.NewConn2(listener.Addr(), nil, 0, 0, socket)
	dialled.SetNoDelay(1, 10, 2, 1)
	client := kcp.Wrap(dialled)
	defer client.Close()
	_ = client.Send(transport.Reliable, make([]byte, 60000))

	accepted, _ := listener.AcceptKCP()
	accepted.SetNoDelay(1, 10, 2, 1)
	server := kcp.Wrap(accepted)
	defer server.Close()
	msg, _, _ := server.Receive(context.Background(), nil)
	fmt.Println(len(msg))
	// Output: 60000
}
