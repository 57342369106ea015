// Package webtransport makes a [transport.Channel] of a WebTransport session,
// which gives a browser both lanes. The reliable lane is one bidirectional stream
// that the client opens, with a length before each message. The unreliable lane
// is the session's datagrams.
//
// A server without a certificate from an authority can use a [Pinned] one.
package webtransport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/tickdelta/tickdelta/adapters/internal/duplex"
	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// ErrFraming ends a channel, together with [transport.ErrClosed], when the
// peer's stream does not hold length-framed messages.
var ErrFraming = framed.ErrFraming

// Config sets the limits of [Listen] and [Dial]. The zero value works.
type Config struct {
	// MaxPeers caps a listener's connections and handshakes. Zero means 4,096.
	MaxPeers int
	// MaxPeersPerHost caps the connections and handshakes from one IPv4 address or IPv6 /64.
	// Zero means 256.
	MaxPeersPerHost int
	// IdleTimeout ends a connection when nothing has come from the peer for this long. The
	// channel sends keep-alives, so a peer that is merely idle stays connected. It is also
	// the time that a client has to open its session and its stream. Zero means 10 s.
	IdleTimeout time.Duration
	// Origins lists the origins of the web pages that may connect, besides the server's own
	// host and port. An entry looks like "https://game.example", "*.game.example" or
	// "localhost:*", and a lone "*" allows all. A client that is not a browser sends no
	// origin, and is always allowed.
	Origins []string
	// Authorize, if set, sees each request whose origin is allowed, before a listener opens
	// a session for it. An error refuses the request with status 401.
	Authorize func(*http.Request) error
	// Header is added to the request of Dial.
	Header http.Header
}

func (c Config) checked() (Config, error) {
	if err := admit.CheckConfig(c.MaxPeers, c.MaxPeersPerHost, c.IdleTimeout); err != nil {
		return c, fmt.Errorf("webtransport: %w", err)
	}
	c.IdleTimeout = cmp.Or(c.IdleTimeout, admit.DefaultIdleTimeout)
	return c, nil
}

func (c Config) quic() *quicgo.Config {
	// QUIC's idle timer starts again with the first keep-alive that gets no
	// answer, so the two share the timeout.
	keepAlive := c.IdleTimeout / 8
	return &quicgo.Config{
		HandshakeIdleTimeout:             c.IdleTimeout,
		MaxIdleTimeout:                   c.IdleTimeout - keepAlive,
		KeepAlivePeriod:                  keepAlive,
		InitialPacketSize:                duplex.PacketSize,
		DisablePathMTUDiscovery:          true,
		EnableDatagrams:                  true,
		EnableStreamResetPartialDelivery: true,
		RequireStreamCreditRelease:       true,
		MaxIncomingStreams:               2, // the request and the lane
		MaxIncomingUniStreams:            8, // HTTP/3 needs three, and may add some of no meaning
		InitialStreamReceiveWindow:       duplex.ReceiveWindow,
		MaxStreamReceiveWindow:           duplex.ReceiveWindow,
		// A full lane must leave room for the streams of HTTP/3.
		InitialConnectionReceiveWindow: 2 * duplex.ReceiveWindow,
		MaxConnectionReceiveWindow:     2 * duplex.ReceiveWindow,
	}
}

// Dial connects to a URL such as "https://game.example:4433/play", at whichever
// address of its host answers first, and returns when the server has taken the
// session. tlsConfig may be nil. For a [Pinned] certificate, see [TrustHashes].
func Dial(ctx context.Context, rawURL string, tlsConfig *tls.Config, cfg Config) (*Channel, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(rawURL)
	if err != nil || target.Scheme != "https" || target.Hostname() == "" {
		public, _, _ := strings.Cut(rawURL, "?") // the query may hold a token
		return nil, fmt.Errorf("webtransport: %q is not a URL of the form https://host:port/path", public)
	}
	tlsConfig = cmp.Or(tlsConfig, new(tls.Config)).Clone()
	tlsConfig.NextProtos = []string{http3.NextProtoH3}
	tlsConfig.ServerName = cmp.Or(tlsConfig.ServerName, target.Hostname())

	ctx, cancel := context.WithTimeout(ctx, cfg.IdleTimeout)
	defer cancel()
	address := net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443"))
	attempt := func(ctx context.Context, address string) (link, error) { return connect(ctx, address, tlsConfig, cfg) }
	// Only the handshakes race, so that the game sees one session.
	l, err := udpsock.Race(ctx, address, attempt, link.close)
	if err != nil {
		return nil, fmt.Errorf("webtransport: dial %s: %w", address, printable.Error(err))
	}
	stop := context.AfterFunc(ctx, l.close) // the library waits for a response without ctx
	c, err := openSession(ctx, l, rawURL, cfg)
	inTime := stop()
	if err == nil && inTime {
		return c, nil
	}
	l.close()
	if c != nil {
		_ = c.Close()
	}
	return nil, fmt.Errorf("webtransport: dial %s: %w", address, printable.Error(cmp.Or(ctx.Err(), err)))
}

// link is a QUIC connection, with its socket if it has one of its own.
type link struct {
	conn     *quicgo.Conn
	endpoint *quicgo.Transport
}

func connect(ctx context.Context, address string, tlsConfig *tls.Config, cfg Config) (link, error) {
	socket, remote, err := udpsock.Unconnected(ctx, address)
	if err != nil {
		return link{}, err
	}
	endpoint := &quicgo.Transport{Conn: socket}
	conn, err := endpoint.Dial(ctx, remote, tlsConfig, cfg.quic())
	if err != nil {
		closeEndpoint(endpoint)
		return link{}, err
	}
	return link{conn, endpoint}, nil
}

func (l link) close() {
	_ = l.conn.CloseWithError(codeClosed, "") // never fails
	if l.endpoint != nil {
		closeEndpoint(l.endpoint)
	}
}

// closeEndpoint may be called twice, which is all that makes these fail.
func closeEndpoint(endpoint *quicgo.Transport) {
	_ = endpoint.Close()
	_ = endpoint.Conn.Close()
}

func openSession(ctx context.Context, l link, rawURL string, cfg Config) (*Channel, error) {
	client, err := new(wt.Transport).NewClientConn(l.conn)
	if err != nil {
		return nil, err
	}
	response, session, err := client.Dial(ctx, rawURL, cfg.Header) //nolint:bodyclose // the body is the session
	if err != nil && response != nil && response.StatusCode >= http.StatusBadRequest {
		return nil, errors.New("the server refused with " + response.Status)
	}
	if err != nil {
		return nil, err
	}
	stream, err := session.OpenStreamSync(ctx)
	if err != nil {
		return nil, err
	}
	// The library sends the stream's header with the first write, and the server waits for it.
	if _, err := stream.Write(nil); err != nil {
		return nil, err
	}
	return newChannel(l, session, stream, cfg.IdleTimeout, nil), nil
}
