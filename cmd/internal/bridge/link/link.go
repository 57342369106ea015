// Package link is the bridge's side that faces the other bridge: the two
// transports, their certificates, and the greeting that opens a channel.
// docs/bridge-protocol.md specifies what it sends.
package link

import (
	"context"
	"crypto/tls"
	"fmt"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/adapters/quic"
	"github.com/tickdelta/tickdelta/transport"
)

// The transports of a link, named as in its address.
const (
	KCP2K = "kcp2k"
	QUIC  = "quic"
)

// Config describes one end of a link.
type Config struct {
	Transport string
	Address   string
	// TLS is for QUIC.
	TLS *tls.Config
	// MaxChannels and MaxChannelsPerHost cap a listener.
	MaxChannels, MaxChannelsPerHost int
}

// Dial opens a channel to a server bridge.
func Dial(ctx context.Context, cfg Config) (transport.Channel, error) {
	switch cfg.Transport {
	case KCP2K:
		return widen[transport.Channel](kcp.Dial(ctx, cfg.Address, kcp.Config{}))
	case QUIC:
		return widen[transport.Channel](quic.Dial(ctx, cfg.Address, cfg.TLS, quic.Config{}))
	}
	return nil, fmt.Errorf("no link transport %q", cfg.Transport)
}

// Listen waits for client bridges.
func Listen(cfg Config) (transport.Listener, error) {
	switch cfg.Transport {
	case KCP2K:
		return widen[transport.Listener](kcp.Listen(cfg.Address,
			kcp.Config{MaxPeers: cfg.MaxChannels, MaxPeersPerHost: cfg.MaxChannelsPerHost}))
	case QUIC:
		return widen[transport.Listener](quic.Listen(cfg.Address, cfg.TLS,
			quic.Config{MaxPeers: cfg.MaxChannels, MaxPeersPerHost: cfg.MaxChannelsPerHost}))
	}
	return nil, fmt.Errorf("no link transport %q", cfg.Transport)
}

// widen keeps a nil pointer from becoming an interface that is not nil.
func widen[T any](value T, err error) (T, error) {
	if err != nil {
		var none T
		return none, err
	}
	return value, nil
}

// Ignored returns how many datagrams a listener has ignored, as junk or at a cap.
func Ignored(listener transport.Listener) uint64 {
	switch l := listener.(type) {
	case *kcp.Listener:
		stats := l.Stats()
		return stats.Malformed + stats.Refused
	case *quic.Listener:
		stats := l.Stats()
		return stats.Malformed + stats.Refused
	}
	return 0
}

// Bytes returns the UDP payload that a channel has sent and received.
func Bytes(channel transport.Channel) (sent, received uint64) {
	switch c := channel.(type) {
	case *kcp.Channel:
		stats := c.Stats()
		return stats.BytesSent, stats.BytesReceived
	case *quic.Channel:
		stats := c.Stats()
		return stats.BytesSent, stats.BytesReceived
	}
	return 0, 0
}
