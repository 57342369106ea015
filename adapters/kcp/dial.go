package kcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// Config sets the limits of [Listen] and [Dial]. The zero value works.
type Config struct {
	// MaxPeers caps a listener's connections. Zero means 4,096.
	MaxPeers int
	// MaxPeersPerHost caps those of one IPv4 address or IPv6 /64. Zero means 256.
	MaxPeersPerHost int
	// IdleTimeout ends a connection, or a handshake, when nothing comes from the
	// peer. Keep-alives prevent that while it is there. Zero means 10 s.
	IdleTimeout time.Duration
	// NoOldPeers promises that every peer that runs kcp2k's own library has version 1.40 or
	// later. Older versions frame unreliable messages differently, and nothing else tells
	// them apart. So without NoOldPeers, such a peer gets its unreliable messages on the
	// reliable lane until it has sent an unreliable message itself.
	NoOldPeers bool
	// ListenConfig, if set, opens the socket of [Listen], for options such as SO_REUSEPORT.
	ListenConfig *net.ListenConfig
}

func (c Config) checked() (Config, error) {
	if err := admit.CheckConfig(c.MaxPeers, c.MaxPeersPerHost, c.IdleTimeout); err != nil {
		return c, fmt.Errorf("kcp: %w", err)
	}
	c.IdleTimeout = cmp.Or(c.IdleTimeout, admit.DefaultIdleTimeout)
	if c.IdleTimeout < resendInterval {
		return c, fmt.Errorf("kcp: IdleTimeout is %v, less than KCP's interval of %v", c.IdleTimeout, resendInterval)
	}
	return c, nil
}

// Dial connects to a kcp2k server, at whichever address of its name answers
// first, and returns when the handshake is done.
func Dial(ctx context.Context, address string, cfg Config) (*Channel, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	attempt := func(ctx context.Context, address string) (*Channel, error) { return connect(ctx, address, cfg) }
	c, err := udpsock.Race(ctx, address, attempt, (*Channel).abort)
	switch {
	case err == nil:
		return c, nil
	case errors.Is(err, mailbox.ErrClosedByPeer):
		return nil, fmt.Errorf("kcp: %s refused the connection, it may be full: %w", address, err)
	}
	return nil, fmt.Errorf("kcp: no kcp2k handshake with %s, which needs version 1.38 or later: %w", address, err)
}

// connect runs the handshake with one address.
func connect(ctx context.Context, address string, cfg Config) (*Channel, error) {
	socket, err := udpsock.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	c := newChannel(udpsock.Path{Socket: socket, Route: socket.Peer()}, 0, cfg, socket.Close)
	c.dialled = true
	c.mu.Lock()
	c.greet()
	c.mu.Unlock()
	c.reader.Go(func() {
		socket.Serve(udpsock.EthernetDatagram, func(_ udpsock.Route, datagram []byte) { c.handle(datagram) })
	})
	select {
	case <-c.greeted:
	case <-c.ended:
	case <-ctx.Done():
	}
	// A server may say hello, its last words and goodbye before this wakes.
	select {
	case <-c.greeted:
		return c, nil
	default:
	}
	err = cmp.Or(c.box.Err(), ctx.Err())
	c.abort()
	return nil, err
}
