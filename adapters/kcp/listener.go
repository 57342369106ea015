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
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport"
)

// cookiePeriod is how often new cookies change. One opens a connection during
// its own period and the two beside it.
const cookiePeriod = 10 * time.Second

// ListenerStats counts a listener's peers and what it has turned away.
type ListenerStats struct {
	// Peers is the number of connections.
	Peers int
	// Challenged counts the hellos that were answered with a cookie.
	Challenged uint64
	// Refused counts handshakes that met a cap or a full backlog.
	Refused uint64
	// Malformed counts datagrams from outside any connection that are not kcp2k. While a
	// connection is silent, those from its address that lack its cookie count as from outside.
	Malformed uint64
	// Stray counts those that are, such as the last few of a peer that has left.
	Stray uint64
	// Outdated counts the hellos from versions of kcp2k before 1.38, which get no answer.
	Outdated uint64
	// LastOutdated names the address and the version in the latest of those hellos, and
	// wraps [ErrOldPeer]. It is nil before the first.
	LastOutdated error
}

// Listener is a [transport.Listener] for kcp2k clients.
//
// It answers a hello with a cookie, in fewer bytes than the hello had, and keeps
// nothing. A connection begins when the cookie comes back, which proves that the
// address receives.
type Listener struct {
	socket   *udpsock.Socket
	cfg      Config
	caps     *admit.Caps
	channels *admit.Table[*Channel]
	queue    *admit.Queue[transport.Channel]
	secret   [16]byte
	born     time.Time
	reader   sync.WaitGroup

	challenged, malformed, stray, outdated atomic.Uint64
	lastOutdated                           atomic.Pointer[error]
}

// Listen listens on a UDP address such as ":7777".
func Listen(address string, cfg Config) (*Listener, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	socket, err := udpsock.ListenWith(cfg.ListenConfig, address)
	if err != nil {
		return nil, fmt.Errorf("kcp: %w", err)
	}
	caps := admit.NewCaps(cfg.MaxPeers, cfg.MaxPeersPerHost)
	l := &Listener{
		socket: socket, cfg: cfg, born: time.Now(),
		caps: caps, channels: admit.NewTable[*Channel](caps), queue: admit.NewQueue[transport.Channel](caps),
	}
	_, _ = rand.Read(l.secret[:]) // never fails
	l.reader.Go(func() { socket.Serve(udpsock.EthernetDatagram, l.handle) })
	return l, nil
}

func (l *Listener) handle(from udpsock.Route, b []byte) {
	// The address of a client that has vanished may pass to another, which has no cookie yet or a new one.
	holder, held := l.channels.Find(from)
	if held && (hasCookie(b, holder.cookie) || !holder.hasFallenSilent()) {
		holder.handle(b)
		return
	}
	if versions := oldHello(b); versions != "" {
		err := fmt.Errorf("%v: %w: it is %s, and 1.38 or later is needed", from.Remote, ErrOldPeer, versions)
		l.lastOutdated.Store(&err)
		l.outdated.Add(1)
		return
	}
	period := uint64(time.Since(l.born) / cookiePeriod)
	switch d, ok := parseDatagram(b); {
	case !ok:
		l.malformed.Add(1)
	case d.cookie == 0 && d.isHello():
		l.challenged.Add(1)
		cookie := l.cookie(from.Remote, period)
		if held && cookie == holder.cookie {
			cookie = l.cookie(from.Remote, period+1)
		}
		l.answer(from, openingHeader.appendWindowProbe(nil, cookie))
	case d.isFresh() && l.isRecent(d.cookie, from.Remote, period):
		if held {
			holder.giveUpAddress()
		}
		l.admit(from, d)
	default:
		l.stray.Add(1)
	}
}

// answer sends a datagram outside any connection. If it is lost, the peer asks again.
func (l *Listener) answer(to udpsock.Route, datagram []byte) { _ = l.socket.Send(to, datagram) }

// cookie is never zero, which stands for none. The input has a fixed length and
// the hash is cut short, so a secret prefix makes it a sound keyed hash.
func (l *Listener) cookie(addr netip.AddrPort, period uint64) uint32 {
	ip := addr.Addr().As16()
	input := append(append(make([]byte, 0, 64), l.secret[:]...), ip[:]...)
	sum := sha256.Sum256(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint16(input, addr.Port()), period))
	return max(binary.LittleEndian.Uint32(sum[:]), 1)
}

func (l *Listener) isRecent(cookie uint32, addr netip.AddrPort, period uint64) bool {
	return cookie == l.cookie(addr, period) || cookie == l.cookie(addr, period-1) || cookie == l.cookie(addr, period+1)
}

func (l *Listener) admit(from udpsock.Route, proof datagram) {
	c, ok := l.channels.Add(from, func() *Channel { return l.newChannel(from, proof) })
	if !ok {
		l.answer(from, appendDisconnect(nil, proof.cookie))
		return
	}
	// The lock keeps whoever accepts the channel from sending before the hello.
	c.mu.Lock()
	defer c.mu.Unlock()
	queued := l.queue.Offer(c)
	if !queued {
		l.answer(from, appendDisconnect(nil, proof.cookie))
		c.end(mailbox.ErrClosedHere)
		return
	}
	c.welcome()
}

func (l *Listener) newChannel(from udpsock.Route, proof datagram) *Channel {
	var c *Channel
	c = newChannel(udpsock.Path{Socket: l.socket, Route: from}, proof.cookie, l.cfg, func() {
		l.queue.Forget(c)
		l.channels.Remove(from, c)
	})
	c.behind = l.socket.Behind
	if proof.isMarked() {
		c.dialect = own
	}
	return c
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
	stats := ListenerStats{
		Peers: peers, Challenged: l.challenged.Load(), Refused: refused, Malformed: l.malformed.Load(),
		Stray: l.stray.Load(), Outdated: l.outdated.Load(),
	}
	if last := l.lastOutdated.Load(); last != nil {
		stats.LastOutdated = *last
	}
	return stats
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	l.queue.Close(transport.Channel.Close)
	l.socket.Close()
	l.reader.Wait()
	return nil
}
