package quic_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/quic"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

var serverTLS, clientTLS = testkit.TLS()

func Example() {
	ctx := context.Background()
	listener, _ := quic.Listen("127.0.0.1:0", serverTLS, quic.Config{})
	defer listener.Close()
	client, _ := quic.Dial(ctx, listener.Addr().String(), clientTLS, quic.Config{})
	defer client.Close()

	_ = client.Send(transport.Reliable, []byte("hello"))
	server, _ := listener.Accept(ctx)
	msg, _, _ := server.Receive(ctx, nil)
	fmt.Println(string(msg), client.TLS().NegotiatedProtocol)
	// Output: hello tickdelta
}

func listen(t *testing.T, cfg quic.Config) *quic.Listener {
	return testkit.Own(t, testkit.Must(quic.Listen("127.0.0.1:0", serverTLS, cfg)))
}

func connect(t *testing.T, l *quic.Listener, via net.Addr) (client *quic.Channel, server transport.Channel) {
	client = testkit.Own(t, testkit.Must(quic.Dial(testkit.Context(t), via.String(), clientTLS, quic.Config{})))
	return client, testkit.Must(l.Accept(testkit.Context(t)))
}

func TestContract(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{
		Reliable: true, Unreliable: true,
		Listen: func(t *testing.T) transport.Listener { return listen(t, quic.Config{}) },
		Dial: func(t *testing.T, address string) transport.Channel {
			return testkit.Must(quic.Dial(testkit.Context(t), address, clientTLS, quic.Config{}))
		},
	})
}

func TestS19CutLinkIsBusyAndThenReportedGone(t *testing.T) {
	l := listen(t, quic.Config{IdleTimeout: 2 * time.Second})
	relay := testkit.Own(t, testkit.Must(netsim.NewUDPRelay(l.Addr().String(), netsim.Config{})))
	closes, ofCloses := connect(t, l, l.Addr())
	vanishes, ofVanishes := connect(t, l, relay.Addr())
	closes.Close()
	_ = relay.Configure(netsim.Config{Loss: 1}, netsim.Config{Loss: 1})

	for _, lane := range []transport.Lane{transport.Unreliable, transport.Reliable} {
		testkit.Eventually(t, "ErrBusy", func() bool { return errors.Is(vanishes.Send(lane, make([]byte, 1163)), transport.ErrBusy) })
	}
	fixture.ExpectEnd(t, ofCloses, "by the peer")
	fixture.ExpectEnd(t, ofVanishes, "timeout")
	testkit.Eventually(t, "their places", func() bool { return l.Stats().Peers == 0 })
	if got := l.Stats(); got.Malformed != 0 {
		t.Errorf("peers that left were counted as junk: %+v", got)
	}
	if busy := vanishes.Stats().Busy; busy != 2 {
		t.Errorf("%d busy sends were counted, want 2", busy)
	}
}

func TestChannelThatNobodyReadsEndsWithItsConnection(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	l := listen(t, quic.Config{})
	client := testkit.Must(quic.Dial(testkit.Context(t), l.Addr().String(), clientTLS, quic.Config{}))
	for range 4 {
		fixture.Send(t, client, transport.Reliable, make([]byte, 64<<10))
	}
	client.Close()
	testkit.Eventually(t, "its place", func() bool { return l.Stats().Peers == 0 })
	l.Close()
}

func TestCapRefusesAndFailedHandshakesKeepNoPlace(t *testing.T) {
	l := listen(t, quic.Config{MaxPeers: 1})
	_, stranger := testkit.TLS()
	_, err := quic.Dial(testkit.Context(t), l.Addr().String(), stranger, quic.Config{})
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("got %v from a server that the client does not trust", err)
	}
	testkit.Eventually(t, "its place", func() bool { return l.Stats().Peers == 0 })
	connect(t, l, l.Addr())
	_, err = quic.Dial(testkit.Context(t), l.Addr().String(), clientTLS, quic.Config{})
	if err == nil || !strings.Contains(err.Error(), "REFUSED") || l.Stats().Refused == 0 {
		t.Errorf("got %v and %+v", err, l.Stats())
	}
}

func TestBytesAreThoseOnTheWire(t *testing.T) {
	l := listen(t, quic.Config{})
	relay := testkit.Own(t, testkit.Must(netsim.NewUDPRelay(l.Addr().String(), netsim.Config{})))
	client, server := connect(t, l, relay.Addr())
	fixture.Send(t, client, transport.Reliable, testkit.Pattern(100_000))
	fixture.Expect(t, server, transport.Reliable, testkit.Pattern(100_000))
	// Two ends may differ by what is under way, and by the first round of the handshake.
	testkit.Eventually(t, "the counts to agree", func() bool {
		got, wire := client.Stats(), relay.Stats()
		near := func(a, b uint64) bool { return a > 0 && max(a, b)-min(a, b) < 500 }
		return near(got.BytesSent, wire.Up.SentBytes) && near(got.BytesReceived, wire.Down.SentBytes)
	})
}

func TestJunkIsCountedAndHarmsNobody(t *testing.T) {
	l := listen(t, quic.Config{})
	junk := testkit.Own(t, testkit.Must(net.Dial("udp", l.Addr().String())))
	// The first byte makes it another protocol, a short header, or a long one.
	for _, datagram := range []string{"\x01not quic", "\x40too short", "\x40long enough, but for no connection", "\xc0\x00\x00\x00\x01\x00\x00"} {
		for range 40 {
			testkit.Must(junk.Write([]byte(datagram)))
		}
	}
	testkit.Eventually(t, "the count", func() bool { return l.Stats() == quic.ListenerStats{Malformed: 120, Stray: 40} })
	client, server := connect(t, l, l.Addr())
	fixture.Send(t, client, transport.Reliable, []byte("hi"))
	fixture.Expect(t, server, transport.Reliable, []byte("hi"))
}

func TestPeerWithoutDatagramsHasTheReliableLane(t *testing.T) {
	l := listen(t, quic.Config{})
	bareTLS := clientTLS.Clone()
	bareTLS.NextProtos = []string{"tickdelta"}
	sock := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	bare := testkit.Must(quicgo.Dial(testkit.Context(t), sock, l.Addr(), bareTLS, nil))
	testkit.Must(testkit.Must(bare.OpenUniStream()).Write([]byte("\x00\x00\x00\x02hiGET /")))
	server := testkit.Own(t, testkit.Must(l.Accept(testkit.Context(t))))
	if limit := server.Limits().Unreliable; limit != 0 {
		t.Errorf("the unreliable lane has %d bytes", limit)
	}
	fixture.Expect(t, server, transport.Reliable, []byte("hi"))
	fixture.ExpectEnd(t, server, quic.ErrFraming.Error())
}

func TestNonsenseIsRefusedByName(t *testing.T) {
	for want, tlsConfig := range map[string]*tls.Config{"nil": nil, "no certificate": {}} {
		if _, err := quic.Listen("127.0.0.1:0", tlsConfig, quic.Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := quic.Listen("127.0.0.1:0", serverTLS, quic.Config{MaxPeers: -1}); err == nil {
		t.Error("Listen took a negative cap")
	}
}

func TestAPeersCloseReasonArrivesAsText(t *testing.T) {
	l := listen(t, quic.Config{})
	bareTLS := clientTLS.Clone()
	bareTLS.NextProtos = []string{"tickdelta"}
	sock := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	bare := testkit.Must(quicgo.Dial(testkit.Context(t), sock, l.Addr(), bareTLS, nil))
	server := testkit.Own(t, testkit.Must(l.Accept(testkit.Context(t))))
	testkit.NoError(t, bare.CloseWithError(7, "\x1b[2Jkicked\n"))
	fixture.ExpectEnd(t, server, `\x1b[2Jkicked\n`)
	testkit.WantError(t, server.Send(transport.Reliable, []byte("hi")), transport.ErrClosed, `\x1b[2Jkicked\n`)
}
