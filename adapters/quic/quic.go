// Package quic makes a [transport.Channel] of QUIC, with a stream as the
// reliable lane and datagrams as the unreliable one. TLS encrypts and
// authenticates both.
package quic

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/adapters/internal/roster"
)

const (
	// protocol is the ALPN name, unless the caller's TLS configuration has one.
	protocol = "tickdelta"
	// receiveWindow bounds what a peer can make us hold: 5 MB/s at 100 ms.
	receiveWindow = 512 << 10

	codeClosed = 0
	codeFull   = 1
)

// ErrFraming ends a channel, together with [transport.ErrClosed], when the
// peer's stream does not hold length-framed messages.
var ErrFraming = framed.ErrFraming

// Config sets the limits of [Listen] and [Dial]. The zero value works.
type Config struct {
	// MaxPeers caps a listener's connections and handshakes. Zero means 4,096.
	MaxPeers int
	// MaxPeersPerHost caps those of one IPv4 address or IPv6 /64. Zero means 256.
	MaxPeersPerHost int
	// IdleTimeout ends a connection, or a handshake, when nothing comes from the
	// peer. Keep-alives prevent that while it is there. Zero means 10 s.
	IdleTimeout time.Duration
}

func (c Config) idleTimeout() time.Duration { return cmp.Or(c.IdleTimeout, roster.DefaultIdleTimeout) }

// settings returns copies, and leaves the caller's configuration alone.
func settings(tlsConfig *tls.Config, cfg Config) (*tls.Config, *quicgo.Config, error) {
	if tlsConfig == nil {
		return nil, nil, errors.New("quic: the TLS configuration is nil")
	}
	if min(cfg.MaxPeers, cfg.MaxPeersPerHost) < 0 || cfg.IdleTimeout < 0 {
		return nil, nil, fmt.Errorf("quic: Config has a negative value: %+v", cfg)
	}
	tlsConfig = tlsConfig.Clone()
	if len(tlsConfig.NextProtos) == 0 {
		tlsConfig.NextProtos = []string{protocol}
	}
	// QUIC's idle timer starts again with the first keep-alive that gets no
	// answer, so the two share the timeout.
	idle := cfg.idleTimeout()
	keepAlive := idle / 8
	return tlsConfig, &quicgo.Config{
		HandshakeIdleTimeout:           idle,
		MaxIdleTimeout:                 idle - keepAlive,
		KeepAlivePeriod:                keepAlive,
		EnableDatagrams:                true,
		MaxIncomingStreams:             -1,
		MaxIncomingUniStreams:          1,
		InitialStreamReceiveWindow:     receiveWindow,
		MaxStreamReceiveWindow:         receiveWindow,
		InitialConnectionReceiveWindow: receiveWindow,
		MaxConnectionReceiveWindow:     receiveWindow,
	}, nil
}

// Dial connects to a listener and returns when the handshake is done. Unless
// tlsConfig has a ServerName, the certificate must name the host of address.
func Dial(ctx context.Context, address string, tlsConfig *tls.Config, cfg Config) (*Channel, error) {
	tlsConfig, quicConfig, err := settings(tlsConfig, cfg)
	if err != nil {
		return nil, err
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		tlsConfig.ServerName = cmp.Or(tlsConfig.ServerName, host)
	}
	remote, sock, err := socketFor(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("quic: %w", err)
	}
	endpoint := &quicgo.Transport{Conn: sock}
	release := func() { closeEndpoint(endpoint) }
	conn, err := endpoint.Dial(ctx, remote, tlsConfig, quicConfig)
	if err != nil {
		release()
		return nil, fmt.Errorf("quic: dial %s: %w", address, err)
	}
	return newChannel(conn, cfg.idleTimeout(), release), nil
}

// socketFor resolves address and opens the unconnected socket that quic-go needs.
func socketFor(ctx context.Context, address string) (*net.UDPAddr, *net.UDPConn, error) {
	route, err := new(net.Dialer).DialContext(ctx, "udp", address) // sends nothing
	if err != nil {
		return nil, nil, err
	}
	defer route.Close()
	remote, local := route.RemoteAddr().(*net.UDPAddr), new(net.UDPAddr)
	if remote.IP.IsLoopback() {
		local.IP = route.LocalAddr().(*net.UDPAddr).IP
	}
	sock, err := net.ListenUDP("udp", local)
	return remote, sock, err
}

// closeEndpoint may be called twice, which is all that makes these fail.
func closeEndpoint(endpoint *quicgo.Transport) {
	_ = endpoint.Close()
	_ = endpoint.Conn.Close()
}
