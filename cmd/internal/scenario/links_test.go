package scenario

import (
	"cmp"
	"context"
	"crypto/ed25519"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/adapters/quic"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	// patience is far more than anything takes, even on an overloaded machine.
	patience = time.Minute
	loopback = "127.0.0.1:0"
	frame    = 16 * time.Millisecond
)

// ends is two channels with a relay between them.
type ends struct {
	server, client transport.Channel
	relay          *netsim.UDPRelay
}

// service is an adapter that listens and dials.
type service struct {
	listen func() (transport.Listener, error)
	dial   func(ctx context.Context, address string) (transport.Channel, error)
}

var serverTLS, clientTLS = certificates()

var services = map[string]service{
	"kcp2k": {
		func() (transport.Listener, error) { return kcp.Listen(loopback, kcp.Config{IdleTimeout: patience}) },
		func(ctx context.Context, address string) (transport.Channel, error) {
			return kcp.Dial(ctx, address, kcp.Config{IdleTimeout: patience})
		},
	},
	"enet": {
		func() (transport.Listener, error) { return enet.Listen(loopback, enet.Config{IdleTimeout: patience}) },
		func(ctx context.Context, address string) (transport.Channel, error) {
			return enet.Dial(ctx, address, enet.Config{IdleTimeout: patience})
		},
	},
	"quic": {
		func() (transport.Listener, error) {
			return quic.Listen(loopback, serverTLS, quic.Config{IdleTimeout: patience})
		},
		func(ctx context.Context, address string) (transport.Channel, error) {
			return quic.Dial(ctx, address, clientTLS, quic.Config{IdleTimeout: patience})
		},
	},
	"udp": {
		func() (transport.Listener, error) { return udp.Listen(loopback, udp.Config{IdleTimeout: patience}) },
		func(ctx context.Context, address string) (transport.Channel, error) { return udp.Dial(ctx, address) },
	},
}

// link opens ends over a perfect network, which the test may then spoil.
type link func(t testing.TB) ends

var links = map[string]link{
	"kcp": sessions(1), "kcp-reliable": sessions(0),
	"kcp2k": services["kcp2k"].open, "enet": services["enet"].open, "quic": services["quic"].open, "udp": services["udp"].open,
}

// eachLink runs a test on all links at once, since they mostly wait.
func eachLink(t *testing.T, run func(*testing.T, link)) {
	var all sync.WaitGroup
	for name, open := range links {
		all.Go(func() { t.Run(name, func(t *testing.T) { run(t, open) }) })
	}
	all.Wait()
}

func (s service) open(t testing.TB) ends {
	listener := own(t, testkit.Must(s.listen()))
	e := ends{relay: own(t, testkit.Must(netsim.NewUDPRelay(listener.Addr().String(), netsim.Config{})))}
	e.client = own(t, testkit.Must(s.dial(patient(t), e.relay.Addr().String())))
	// A listener of bare UDP learns of a client only from its first message.
	check(t, e.client.Send(transport.Unreliable, []byte{0}))
	e.server = own(t, testkit.Must(listener.Accept(patient(t))))
	_, _, err := e.server.Receive(patient(t), nil)
	check(t, err)
	return e
}

// sessions wraps two kcp-go sessions. A parity shard gives them the unreliable lane.
func sessions(parity int) link {
	return func(t testing.TB) ends {
		if parity > 0 && strconv.IntSize == 32 {
			t.Skip("kcp-go's FEC encoder panics on 32-bit systems")
		}
		listener := own(t, testkit.Must(kcpgo.ListenWithOptions(loopback, nil, 10*parity, parity)))
		relay := own(t, testkit.Must(netsim.NewUDPRelay(listener.Addr().String(), netsim.Config{})))
		client := testkit.Must(kcpgo.NewConn2(relay.Addr(), nil, 10*parity, parity, own(t, testkit.Must(net.ListenPacket("udp", loopback)))))
		testkit.Must(client.Write([]byte{0}))
		check(t, listener.SetDeadline(time.Now().Add(patience)))
		server := testkit.Must(listener.AcceptKCP())
		testkit.Must(server.Read(make([]byte, 1)))
		for _, session := range []*kcpgo.UDPSession{server, client} {
			session.SetNoDelay(1, 10, 2, 1)
			session.SetWindowSize(256, 256)
		}
		return ends{own(t, kcp.Wrap(server)), own(t, kcp.Wrap(client)), relay}
	}
}

func wrap(t testing.TB, channel transport.Channel, limits deltamw.Limits) *deltamw.Conn {
	return own(t, testkit.Must(deltamw.Wrap(channel, deltamw.Config{Limits: limits})))
}

// join puts deltamw on both ends, and then applies faults in both directions.
func (e ends) join(t testing.TB, limits deltamw.Limits, faults netsim.Config) (server, client *deltamw.Conn) {
	limits.Silence = cmp.Or(limits.Silence, patience)
	server = wrap(t, e.server, limits)
	client = wrap(t, e.client, limits)
	check(t, server.Handshake(patient(t)))
	check(t, client.Handshake(patient(t)))
	check(t, e.relay.Configure(faults, faults))
	t.Cleanup(func() { check(t, e.relay.Configure(netsim.Config{}, netsim.Config{})) }) // so that no Close lingers
	return server, client
}

// noise returns size bytes that only this n gives, and that do not compress.
func noise(n, size int) []byte {
	b := make([]byte, size)
	testkit.Must(rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(b))
	return b
}

func certificates() (server, client *tls.Config) {
	key := ed25519.NewKeyFromSeed(noise(0, ed25519.SeedSize))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := testkit.Must(x509.CreateCertificate(cryptorand.Reader, template, template, key.Public(), key))
	client = &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(testkit.Must(x509.ParseCertificate(der)))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, client
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func own[T io.Closer](t testing.TB, c T) T {
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}
