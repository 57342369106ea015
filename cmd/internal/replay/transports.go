package replay

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/adapters/quic"
	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/adapters/websocket"
	"github.com/tickdelta/tickdelta/adapters/webtransport"
	"github.com/tickdelta/tickdelta/transport"
)

const anyLoopbackPort = "127.0.0.1:0"

// dialer opens the client's channel to address, where the relay stands.
type dialer func(ctx context.Context, address string) (transport.Channel, error)

type adapter struct {
	name   string
	listen func() (transport.Listener, dialer, error)
}

const (
	tcp       = "tcp"
	webSocket = "websocket"
)

func overTCP(name string) bool { return name == tcp || name == webSocket }

var adapters = []adapter{
	// The out-of-band lane needs FEC, whatever its shards.
	{"kcp", func() (transport.Listener, dialer, error) { return listenKCP(10, 1) }},
	{"kcp-reliable", func() (transport.Listener, dialer, error) { return listenKCP(0, 0) }},
	{"kcp2k", listenKCP2K},
	{"udp", listenUDP},
	{tcp, listenTCP},
	{"enet", listenENet},
	{"quic", listenQUIC},
	{webSocket, listenWebSocket},
	{"webtransport", listenWebTransport},
}

// fecWorks is false where kcp-go's FEC encoder panics on an unaligned atomic.
const fecWorks = strconv.IntSize == 64

// DefaultTransport returns the KCP transport with an unreliable lane that works on this system.
func DefaultTransport() string {
	if fecWorks {
		return "kcp"
	}
	return "kcp2k"
}

// Transports returns the names that [Network] takes.
func Transports() []string {
	var names []string
	for _, a := range adapters {
		names = append(names, a.name)
	}
	return names
}

func findAdapter(name string) (adapter, bool) {
	if i := slices.IndexFunc(adapters, func(a adapter) bool { return a.name == name }); i >= 0 {
		return adapters[i], true
	}
	return adapter{}, false
}

func listenKCP2K() (transport.Listener, dialer, error) {
	listener, err := kcp.Listen(anyLoopbackPort, kcp.Config{})
	return listener, func(ctx context.Context, address string) (transport.Channel, error) {
		return kcp.Dial(ctx, address, kcp.Config{})
	}, err
}

func listenUDP() (transport.Listener, dialer, error) {
	listener, err := udp.Listen(anyLoopbackPort, udp.Config{})
	return listener, func(ctx context.Context, address string) (transport.Channel, error) {
		return udp.Dial(ctx, address)
	}, err
}

func listenENet() (transport.Listener, dialer, error) {
	listener, err := enet.Listen(anyLoopbackPort, enet.Config{})
	return listener, func(ctx context.Context, address string) (transport.Channel, error) {
		return enet.Dial(ctx, address, enet.Config{})
	}, err
}

func listenQUIC() (transport.Listener, dialer, error) {
	server, client, err := selfSigned()
	if err != nil {
		return nil, nil, err
	}
	listener, err := quic.Listen(anyLoopbackPort, server, quic.Config{})
	return listener, func(ctx context.Context, address string) (transport.Channel, error) {
		return quic.Dial(ctx, address, client, quic.Config{})
	}, err
}

func listenWebSocket() (transport.Listener, dialer, error) {
	listener, err := websocket.Listen(anyLoopbackPort, nil, websocket.Config{})
	return listener, func(ctx context.Context, address string) (transport.Channel, error) {
		return websocket.Dial(ctx, "ws://"+address, nil, websocket.Config{})
	}, err
}

func listenWebTransport() (transport.Listener, dialer, error) {
	var certificate webtransport.Pinned
	hashes, err := certificate.Hashes()
	if err != nil {
		return nil, nil, err
	}
	listener, err := webtransport.Listen(anyLoopbackPort, certificate.TLSConfig(), webtransport.Config{})
	return listener, func(ctx context.Context, address string) (transport.Channel, error) {
		return webtransport.Dial(ctx, "https://"+address, webtransport.TrustHashes(hashes...), webtransport.Config{})
	}, err
}

// selfSigned returns the configurations of a server on loopback and of a client that trusts it alone.
func selfSigned() (server, client *tls.Config, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, &tls.Config{RootCAs: roots}, nil
}

func listenTCP() (transport.Listener, dialer, error) {
	wrap := func(conn net.Conn) transport.Channel { return stream.Wrap(conn) }
	listener, err := net.Listen("tcp", anyLoopbackPort)
	return connListener{listener, wrap}, func(ctx context.Context, address string) (transport.Channel, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}, err
}

func listenKCP(dataShards, parityShards int) (transport.Listener, dialer, error) {
	if parityShards > 0 && !fecWorks {
		return nil, nil, errors.New("kcp-go's FEC, which its unreliable lane needs, panics on 32-bit systems: use kcp2k or kcp-reliable")
	}
	wrap := func(conn net.Conn) transport.Channel {
		session := conn.(*kcpgo.UDPSession)
		session.SetNoDelay(1, 10, 2, 1)
		session.SetWindowSize(256, 256)
		return kcp.Wrap(session)
	}
	listener, err := kcpgo.ListenWithOptions(anyLoopbackPort, nil, dataShards, parityShards)
	return connListener{listener, wrap}, func(_ context.Context, address string) (transport.Channel, error) {
		remote, err := net.ResolveUDPAddr("udp", address)
		if err != nil {
			return nil, err
		}
		// kcp-go's own Dial would bind every interface.
		socket, err := net.ListenPacket("udp", anyLoopbackPort)
		if err != nil {
			return nil, err
		}
		const conversation, ownsSocket = 1, true
		session, err := kcpgo.NewConn4(conversation, remote, nil, dataShards, parityShards, ownsSocket, socket)
		if err != nil {
			socket.Close()
			return nil, err
		}
		return wrap(session), nil
	}, err
}

// connListener accepts the one client of a replay from a [net.Listener].
type connListener struct {
	net.Listener
	wrap func(net.Conn) transport.Channel
}

func (l connListener) Accept(ctx context.Context) (transport.Channel, error) {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	conn, err := l.Listener.Accept()
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return l.wrap(conn), nil
}
