package quic

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"

	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/transport"
)

var errFull = errors.New("the server is full")

// ListenerStats counts a listener's peers and those it has turned away.
type ListenerStats struct {
	// Peers is the number of connections and handshakes.
	Peers int
	// Refused counts handshakes that met a cap or a full backlog.
	Refused uint64
	// Malformed counts datagrams from outside any connection that are not QUIC.
	Malformed uint64
	// Stray counts those that may be, such as the last few of a peer that has left.
	// An encrypted packet looks like noise, so some junk is counted here too.
	Stray uint64
}

// shortestPacket is a byte of flags, our connection id, and the 20 bytes that
// header protection needs.
const shortestPacket = 1 + 4 + 20

// drops counts the packets that quic-go drops outside any connection, which it
// tells only its tracer.
type drops struct{ malformed, stray atomic.Uint64 }

func (d *drops) RecordEvent(event qlogwriter.Event) {
	switch packet, dropped := event.(qlog.PacketDropped); {
	case !dropped:
	case packet.Trigger == qlog.PacketDropHeaderParseError || packet.Raw.Length < shortestPacket:
		d.malformed.Add(1)
	default:
		d.stray.Add(1)
	}
}

func (*drops) Close() error { return nil }

// Listener is a [transport.Listener] for QUIC clients. Each must first prove its
// address, at the cost of one round trip, so that forged ones take no place.
type Listener struct {
	endpoint *quicgo.Transport
	caps     *admit.Caps
	queue    *admit.Queue[transport.Channel]
	timeout  time.Duration
	drops    drops
	workers  sync.WaitGroup
}

// Listen listens on a UDP address such as ":7777". A configuration that
// tlsConfig.GetConfigForClient returns must set NextProtos itself.
func Listen(address string, tlsConfig *tls.Config, cfg Config) (*Listener, error) {
	tlsConfig, quicConfig, err := settings(tlsConfig, cfg)
	if err != nil {
		return nil, err
	}
	if len(tlsConfig.Certificates) == 0 && tlsConfig.GetCertificate == nil && tlsConfig.GetConfigForClient == nil {
		return nil, errors.New("quic: the TLS configuration has no certificate")
	}
	sock, err := cmp.Or(cfg.ListenConfig, new(net.ListenConfig)).ListenPacket(context.Background(), "udp", address)
	if err != nil {
		return nil, fmt.Errorf("quic: %w", err)
	}
	caps := admit.NewCaps(cfg.MaxPeers, cfg.MaxPeersPerHost)
	l := &Listener{caps: caps, queue: admit.NewQueue[transport.Channel](caps), timeout: cfg.idleTimeout()}
	l.endpoint = &quicgo.Transport{
		Conn: sock, VerifySourceAddress: func(net.Addr) bool { return true }, ConnContext: l.reserve, Tracer: &l.drops,
	}
	inner, err := l.endpoint.Listen(tlsConfig, quicConfig)
	if err != nil {
		closeEndpoint(l.endpoint)
		return nil, fmt.Errorf("quic: %w", err)
	}
	l.countOtherProtocols()
	l.workers.Go(func() {
		// A socket that breaks ends the listener too.
		defer l.queue.Close(transport.Channel.Close)
		for conn, err := inner.Accept(context.Background()); err == nil; conn, err = inner.Accept(context.Background()) {
			l.admit(conn)
		}
	})
	return l, nil
}

// countOtherProtocols reads the datagrams that are not QUIC. quic-go keeps them
// only after a first attempt, so that one is made before Listen returns.
func (l *Listener) countOtherProtocols() {
	count := func(ctx context.Context) bool {
		_, _, err := l.endpoint.ReadNonQUICPacket(ctx, nil)
		if err == nil {
			l.drops.malformed.Add(1)
		}
		return err == nil
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	count(ended)
	l.workers.Go(func() {
		for more := true; more; {
			more = count(context.Background())
		}
	})
}

// reserve holds a place until ctx ends, with the handshake or the connection.
func (l *Listener) reserve(ctx context.Context, client *quicgo.ClientInfo) (context.Context, error) {
	reserved := l.caps.ReserveUntil(ctx, client.RemoteAddr.(*net.UDPAddr).AddrPort().Addr())
	if !reserved {
		return nil, errFull
	}
	return ctx, nil
}

func (l *Listener) admit(conn *quicgo.Conn) {
	c := newChannel(conn, l.timeout, func() {})
	queued := l.queue.Offer(c)
	if !queued {
		_ = conn.CloseWithError(codeFull, errFull.Error())
		_ = c.Close()
		return
	}
	context.AfterFunc(conn.Context(), func() { l.queue.Forget(c) })
}

// Accept implements [transport.Listener]. The channel is a [*Channel].
func (l *Listener) Accept(ctx context.Context) (transport.Channel, error) {
	return l.queue.Accept(ctx)
}

// Addr implements [transport.Listener].
func (l *Listener) Addr() net.Addr { return l.endpoint.Conn.LocalAddr() }

// Stats returns the counters.
func (l *Listener) Stats() (stats ListenerStats) {
	stats.Peers, stats.Refused = l.caps.Counts()
	stats.Malformed, stats.Stray = l.drops.malformed.Load(), l.drops.stray.Load()
	return stats
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	l.queue.Close(transport.Channel.Close)
	closeEndpoint(l.endpoint)
	l.workers.Wait()
	return nil
}
