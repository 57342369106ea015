package kcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/adapters/internal/roster"
	"github.com/tickdelta/tickdelta/adapters/internal/socket"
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
}

func (c Config) checked() (Config, error) {
	if c.MaxPeers < 0 || c.MaxPeersPerHost < 0 || c.IdleTimeout < 0 {
		return c, fmt.Errorf("kcp: Config has a negative value: %+v", c)
	}
	c.IdleTimeout = cmp.Or(c.IdleTimeout, roster.DefaultIdleTimeout)
	if c.IdleTimeout < resendInterval {
		return c, fmt.Errorf("kcp: IdleTimeout is %v, less than KCP's interval of %v", c.IdleTimeout, resendInterval)
	}
	return c, nil
}

// Dial connects to a kcp2k server and returns when the handshake is done.
func Dial(ctx context.Context, address string, cfg Config) (*Channel, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	sock, peer, err := socket.Dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("kcp: %w", err)
	}
	c := newChannel(peer, 0, cfg.IdleTimeout, func() { _ = sock.Close() })
	c.mu.Lock()
	c.greet()
	c.mu.Unlock()
	c.reader.Go(func() { sock.Serve(func(_ netip.AddrPort, datagram []byte) { c.handle(datagram) }) })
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
	if errors.Is(err, mailbox.ErrClosedByPeer) {
		return nil, fmt.Errorf("kcp: %s refused the connection, it may be full: %w", address, err)
	}
	return nil, fmt.Errorf("kcp: no kcp2k handshake with %s: %w", address, err)
}
