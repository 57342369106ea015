package udp

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/adapters/internal/roster"
	"github.com/tickdelta/tickdelta/adapters/internal/socket"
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
	sock   socket.Socket
	roster *roster.Roster
	idle   time.Duration
	reader waitgroup.Group

	mu    sync.Mutex
	peers map[netip.AddrPort]*member
	stats ListenerStats
}

type member struct {
	channel *Channel
	heard   time.Time
	timer   *time.Timer
}

// Listen listens on a UDP address such as ":7777".
func Listen(address string, cfg Config) (*Listener, error) {
	if cfg.MaxPeers < 0 || cfg.MaxPeersPerHost < 0 || cfg.IdleTimeout < 0 {
		return nil, fmt.Errorf("udp: Config has a negative value: %+v", cfg)
	}
	sock, err := socket.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("udp: %w", err)
	}
	l := &Listener{
		sock: sock, roster: roster.New(cfg.MaxPeers, cfg.MaxPeersPerHost),
		idle: cmp.Or(cfg.IdleTimeout, roster.DefaultIdleTimeout), peers: make(map[netip.AddrPort]*member),
	}
	l.reader.Go(func() { sock.Serve(l.handle) })
	return l, nil
}

func (l *Listener) handle(from netip.AddrPort, datagram []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch m := l.peers[from]; {
	case m != nil:
		m.heard = time.Now()
		m.channel.handle(datagram)
	case !isMessage(datagram):
		l.stats.Malformed++
	case l.roster.Reserve(from.Addr()):
		l.admit(from, datagram)
	}
}

func (l *Listener) admit(from netip.AddrPort, first []byte) {
	m := &member{heard: time.Now()}
	m.channel = &Channel{box: mailbox.New(), peer: l.sock.Peer(from), release: func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(from, m)
	}}
	m.timer = time.AfterFunc(l.idle, func() { l.checkIdle(from, m) })
	l.peers[from] = m
	m.channel.handle(first)
	if !l.roster.Offer(m.channel) {
		l.remove(from, m)
	}
}

func (l *Listener) checkIdle(addr netip.AddrPort, m *member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peers[addr] != m {
		return
	}
	if left := l.idle - time.Since(m.heard); left > 0 {
		m.timer.Reset(left)
		return
	}
	l.stats.Expired++
	l.remove(addr, m)
	m.channel.box.End(mailbox.TimedOut(l.idle))
}

func (l *Listener) remove(addr netip.AddrPort, m *member) {
	if l.peers[addr] == m {
		delete(l.peers, addr)
		m.timer.Stop()
		l.roster.Forget(m.channel)
		l.roster.Release(addr.Addr())
	}
}

// Accept implements [transport.Listener]. The channel is a [*Channel].
func (l *Listener) Accept(ctx context.Context) (transport.Channel, error) {
	return l.roster.Accept(ctx)
}

// Addr implements [transport.Listener].
func (l *Listener) Addr() net.Addr { return l.sock.LocalAddr() }

// Stats returns the counters.
func (l *Listener) Stats() ListenerStats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.stats
	stats.Peers, stats.Refused = l.roster.Counts()
	return stats
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	l.roster.Close()
	_ = l.sock.Close() // fails only the second time
	l.reader.Wait()
	return nil
}
