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

	"github.com/tickdelta/tickdelta/adapters/internal/duplex"
	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

const (
	// protocol is the ALPN name, unless the caller's TLS configuration has one.
	protocol = "tickdelta"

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
	// ListenConfig, if set, opens the socket of [Listen], for options such as SO_REUSEPORT.
	ListenConfig *net.ListenConfig
}

func (c Config) idleTimeout() time.Duration { return cmp.Or(c.IdleTimeout, admit.DefaultIdleTimeout) }

// settings returns copies, and leaves the caller's configuration alone.
func settings(tlsConfig *tls.Config, cfg Config) (*tls.Config, *quicgo.Config, error) {
	if tlsConfig == nil {
		return nil, nil, errors.New("quic: the TLS configuration is nil")
	}
	if err := admit.CheckConfig(cfg.MaxPeers, cfg.MaxPeersPerHost, cfg.IdleTimeout); err != nil {
		return nil, nil, fmt.Errorf("quic: %w", err)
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
		InitialPacketSize:              duplex.PacketSize,
		DisablePathMTUDiscovery:        true,
		EnableDatagrams:                true,
		MaxIncomingStreams:             -1,
		MaxIncomingUniStreams:          1,
		InitialStreamReceiveWindow:     duplex.ReceiveWindow,
		MaxStreamReceiveWindow:         duplex.ReceiveWindow,
		InitialConnectionReceiveWindow: duplex.ReceiveWindow,
		MaxConnectionReceiveWindow:     duplex.ReceiveWindow,
	}, nil
}

// Dial connects to a listener, at whichever address of its name answers first,
// and returns when the handshake is done. Unless tlsConfig has a ServerName, the
// certificate must name the host of address.
func Dial(ctx context.Context, address string, tlsConfig *tls.Config, cfg Config) (*Channel, error) {
	tlsConfig, quicConfig, err := settings(tlsConfig, cfg)
	if err != nil {
		return nil, err
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		tlsConfig.ServerName = cmp.Or(tlsConfig.ServerName, host)
	}
	attempt := func(ctx context.Context, address string) (*Channel, error) {
		socket, remote, err := udpsock.Unconnected(ctx, address)
		if err != nil {
			return nil, err
		}
		endpoint := &quicgo.Transport{Conn: socket}
		conn, err := endpoint.Dial(ctx, remote, tlsConfig, quicConfig)
		if err != nil {
			closeEndpoint(endpoint)
			return nil, err
		}
		return newChannel(conn, cfg.idleTimeout(), func() { closeEndpoint(endpoint) }), nil
	}
	c, err := udpsock.Race(ctx, address, attempt, func(c *Channel) { _ = c.Close() })
	if err != nil {
		// A server that refuses may give a reason in its own words.
		return nil, fmt.Errorf("quic: dial %s: %w", address, printable.Error(err))
	}
	return c, nil
}

// closeEndpoint may be called twice, which is all that makes these fail.
func closeEndpoint(endpoint *quicgo.Transport) {
	_ = endpoint.Close()
	_ = endpoint.Conn.Close()
}
