// Package link is the bridge's side that faces the other bridge: the two
// transports, their certificates, and the greeting that opens a channel.
// docs/spec/bridge-protocol.md specifies what it sends.
package link

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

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
	// Socket opens a listener's.
	Socket net.ListenConfig
}

// URL returns the link's address as the settings have it.
func (c Config) URL() string { return c.Transport + "://" + c.Address }

// Channel is a channel of either transport.
type Channel interface {
	transport.Channel
	transport.Watcher
}

// Dial opens a channel to a server bridge.
func Dial(ctx context.Context, cfg Config) (Channel, error) {
	switch cfg.Transport {
	case KCP2K:
		return widen[Channel](kcp.Dial(ctx, cfg.Address, kcp.Config{}))
	case QUIC:
		return widen[Channel](quic.Dial(ctx, cfg.Address, cfg.TLS, quic.Config{}))
	}
	return nil, fmt.Errorf("no link transport %q", cfg.Transport)
}

// Listen waits for client bridges.
func Listen(cfg Config) (transport.Listener, error) {
	switch cfg.Transport {
	case KCP2K:
		return widen[transport.Listener](kcp.Listen(cfg.Address,
			kcp.Config{MaxPeers: cfg.MaxChannels, MaxPeersPerHost: cfg.MaxChannelsPerHost, ListenConfig: &cfg.Socket}))
	case QUIC:
		return widen[transport.Listener](quic.Listen(cfg.Address, cfg.TLS,
			quic.Config{MaxPeers: cfg.MaxChannels, MaxPeersPerHost: cfg.MaxChannelsPerHost, ListenConfig: &cfg.Socket}))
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

// Volume is datagrams and their UDP payload.
type Volume struct{ Datagrams, Bytes uint64 }

// Traffic is what a channel has carried, with all its headers, acks and pings.
type Traffic struct{ Sent, Received Volume }

// Plus returns the traffic of two channels together.
func (t Traffic) Plus(other Traffic) Traffic {
	return Traffic{
		Sent:     Volume{t.Sent.Datagrams + other.Sent.Datagrams, t.Sent.Bytes + other.Sent.Bytes},
		Received: Volume{t.Received.Datagrams + other.Received.Datagrams, t.Received.Bytes + other.Received.Bytes},
	}
}

// Challenge returns what a server has exchanged with a client before it has a channel to count that.
// On kcp2k the client says hello, is given a cookie, and shows it.
func Challenge(name string) Traffic {
	const bareSegment = 29
	if name != KCP2K {
		return Traffic{}
	}
	return Traffic{Sent: Volume{1, bareSegment}, Received: Volume{2, 2*bareSegment + 1}}
}

// TrafficOf returns the traffic of a channel that Dial or Listen has made.
func TrafficOf(channel Channel) Traffic {
	switch c := channel.(type) {
	case *kcp.Channel:
		s := c.Stats()
		return Traffic{Sent: Volume{s.DatagramsSent, s.BytesSent}, Received: Volume{s.DatagramsReceived, s.BytesReceived}}
	case *quic.Channel:
		s := c.Stats()
		return Traffic{Sent: Volume{s.DatagramsSent, s.BytesSent}, Received: Volume{s.DatagramsReceived, s.BytesReceived}}
	}
	return Traffic{}
}
