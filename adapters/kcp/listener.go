package kcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/adapters/internal/roster"
	"github.com/tickdelta/tickdelta/adapters/internal/socket"
	"github.com/tickdelta/tickdelta/transport"
)

// cookiePeriod is how often new cookies change. One opens a connection during
// its own period and the next.
const cookiePeriod = 10 * time.Second

// ListenerStats counts a listener's peers and what it has turned away.
type ListenerStats struct {
	// Peers is the number of connections.
	Peers int
	// Challenged counts the hellos that were answered with a cookie.
	Challenged uint64
	// Refused counts handshakes that met a cap or a full backlog.
	Refused uint64
	// Malformed counts datagrams from outside any connection that are not kcp2k.
	Malformed uint64
	// Stray counts those that are, such as the last few of a peer that has left.
	Stray uint64
}

// Listener is a [transport.Listener] for kcp2k clients.
//
// It answers a hello with a cookie, in fewer bytes than the hello had, and keeps
// nothing. A connection begins when the cookie comes back, which proves that the
// address receives.
type Listener struct {
	sock       socket.Socket
	roster     *roster.Roster
	timeout    time.Duration
	secret     [16]byte
	born       time.Time
	reader     sync.WaitGroup
	challenged atomic.Uint64
	malformed  atomic.Uint64
	stray      atomic.Uint64

	mu       sync.RWMutex
	channels map[netip.AddrPort]*Channel
}

// Listen listens on a UDP address such as ":7777".
func Listen(address string, cfg Config) (*Listener, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	sock, err := socket.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("kcp: %w", err)
	}
	l := &Listener{
		sock: sock, roster: roster.New(cfg.MaxPeers, cfg.MaxPeersPerHost), timeout: cfg.IdleTimeout,
		born: time.Now(), channels: make(map[netip.AddrPort]*Channel),
	}
	_, _ = rand.Read(l.secret[:]) // never fails
	l.reader.Go(func() { sock.Serve(l.handle) })
	return l, nil
}

func (l *Listener) handle(from netip.AddrPort, b []byte) {
	l.mu.RLock()
	c := l.channels[from]
	l.mu.RUnlock()
	if c != nil {
		c.handle(b)
		return
	}
	period := uint64(time.Since(l.born) / cookiePeriod)
	switch d, ok := parseDatagram(b); {
	case !ok:
		l.malformed.Add(1)
	case d.cookie == 0 && d.isHello():
		l.challenged.Add(1)
		l.sock.Peer(from).Send(openingHeader.appendWindowProbe(nil, l.cookie(from, period)))
	case d.isFresh() && (d.cookie == l.cookie(from, period) || d.cookie == l.cookie(from, period-1)):
		l.admit(from, d.cookie)
	default:
		l.stray.Add(1)
	}
}

// cookie is never zero, which stands for none. The input has a fixed length and
// the hash is cut short, so a secret prefix makes it a sound keyed hash.
func (l *Listener) cookie(addr netip.AddrPort, period uint64) uint32 {
	ip := addr.Addr().As16()
	input := append(append(make([]byte, 0, 64), l.secret[:]...), ip[:]...)
	sum := sha256.Sum256(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint16(input, addr.Port()), period))
	return max(binary.LittleEndian.Uint32(sum[:]), 1)
}

func (l *Listener) admit(from netip.AddrPort, cookie uint32) {
	peer := l.sock.Peer(from)
	if !l.roster.Reserve(from.Addr()) {
		peer.Send(appendDisconnect(nil, cookie))
		return
	}
	var c *Channel
	c = newChannel(peer, cookie, l.timeout, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.channels, from)
		l.roster.Forget(c)
		l.roster.Release(from.Addr())
	})
	l.mu.Lock()
	l.channels[from] = c
	l.mu.Unlock()
	// The lock keeps whoever accepts the channel from sending before the hello.
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.roster.Offer(c) {
		c.welcome()
	} else {
		c.disconnect(mailbox.ErrClosedHere)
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
	peers, refused := l.roster.Counts()
	return ListenerStats{
		Peers: peers, Challenged: l.challenged.Load(), Refused: refused, Malformed: l.malformed.Load(), Stray: l.stray.Load(),
	}
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	l.roster.Close()
	_ = l.sock.Close() // fails only the second time
	l.reader.Wait()
	return nil
}
