package udp

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// Config sets a listener's limits. The zero value works.
type Config struct {
	// MaxPeers caps the open channels. Zero means 4,096.
	MaxPeers int
	// MaxPeersPerHost caps those of one IPv4 address or IPv6 /64. Zero means 256.
	MaxPeersPerHost int
	// IdleTimeout ends a channel whose peer sends nothing. Zero means 10 s.
	IdleTimeout time.Duration
}

// ListenerStats counts a listener's peers and what it has turned away.
type ListenerStats struct {
	// Peers is the number of open channels.
	Peers int
	// Refused counts datagrams of new peers that met a cap or a full backlog.
	Refused uint64
	// Expired counts channels that IdleTimeout has ended.
	Expired uint64
	// Malformed counts datagrams of new peers that were empty or too large.
	Malformed uint64
}

// Listener is a [transport.Listener] that opens a channel for each new address.
type Listener struct {
	socket *udpsock.Socket
	caps   *admit.Caps
	peers  *admit.Table[*member]
	queue  *admit.Queue[transport.Channel]
	idle   time.Duration
	reader waitgroup.Group

	expired, malformed atomic.Uint64
}

// member is a channel with the watch on its peer's silence.
type member struct {
	channel *Channel
	route   udpsock.Route

	mu    sync.Mutex
	heard time.Time
	timer *time.Timer
}

// Listen listens on a UDP address such as ":7777".
func Listen(address string, cfg Config) (*Listener, error) {
	if err := admit.CheckConfig(cfg.MaxPeers, cfg.MaxPeersPerHost, cfg.IdleTimeout); err != nil {
		return nil, fmt.Errorf("udp: %w", err)
	}
	socket, err := udpsock.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("udp: %w", err)
	}
	caps := admit.NewCaps(cfg.MaxPeers, cfg.MaxPeersPerHost)
	l := &Listener{
		socket: socket, caps: caps, peers: admit.NewTable[*member](caps), queue: admit.NewQueue[transport.Channel](caps),
		idle: cmp.Or(cfg.IdleTimeout, admit.DefaultIdleTimeout),
	}
	l.reader.Go(func() { socket.Serve(maxMessage, l.handle) })
	return l, nil
}

func (l *Listener) handle(from udpsock.Route, datagram []byte) {
	m, known := l.peers.Find(from)
	switch {
	case known:
		m.mu.Lock()
		m.heard = time.Now()
		m.mu.Unlock()
		m.channel.handle(datagram)
	case isMessage(datagram):
		l.admit(from, datagram)
	default:
		l.malformed.Add(1)
	}
}

func (l *Listener) admit(from udpsock.Route, first []byte) {
	m, ok := l.peers.Add(from, func() *member { return &member{route: from, heard: time.Now()} })
	if !ok {
		return
	}
	m.channel = newChannel(udpsock.Path{Socket: l.socket, Route: from}, func() { l.remove(m) })
	m.channel.handle(first)
	m.mu.Lock()
	m.timer = time.AfterFunc(l.idle, func() { l.checkIdle(m) })
	queued := l.queue.Offer(m.channel)
	m.mu.Unlock()
	if !queued {
		l.remove(m)
	}
}

func (l *Listener) checkIdle(m *member) {
	m.mu.Lock()
	left := l.idle - time.Since(m.heard)
	if left > 0 && m.channel.box.Err() == nil {
		m.timer.Reset(left)
	}
	m.mu.Unlock()
	if left > 0 {
		return
	}
	removed := l.remove(m)
	if removed {
		l.expired.Add(1)
		m.channel.box.End(mailbox.TimedOut(l.idle))
	}
}

// remove reports whether the member was still there.
func (l *Listener) remove(m *member) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer.Stop()
	l.queue.Forget(m.channel)
	return l.peers.Remove(m.route, m)
}

// Accept implements [transport.Listener]. The channel is a [*Channel].
func (l *Listener) Accept(ctx context.Context) (transport.Channel, error) {
	return l.queue.Accept(ctx)
}

// Addr implements [transport.Listener].
func (l *Listener) Addr() net.Addr { return l.socket.LocalAddr() }

// Stats returns the counters.
func (l *Listener) Stats() ListenerStats {
	peers, refused := l.caps.Counts()
	return ListenerStats{Peers: peers, Refused: refused, Expired: l.expired.Load(), Malformed: l.malformed.Load()}
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	l.queue.Close(transport.Channel.Close)
	l.socket.Close()
	l.reader.Wait()
	return nil
}
