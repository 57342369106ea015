package netsim

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

const (
	// maxRelayClients bounds the sockets that one relay opens.
	maxRelayClients = 4096
	maxDatagram     = 64 << 10
	// socketBuffer keeps the kernel from adding losses of its own to a burst.
	socketBuffer = 4 << 20
)

// RelayStats counts the traffic of all of a relay's clients.
type RelayStats struct {
	// Up is towards the server, Down towards the clients.
	Up, Down Stats
	// Refused counts new clients' datagrams or connections that could not be
	// passed on: the relay has 4,096 clients, or could open no socket.
	Refused uint64
}

// UDPRelay stands between UDP clients and a server on loopback. Each client
// gets a link of its own in each direction. Its methods may be called from any
// goroutine.
type UDPRelay struct {
	front  *net.UDPConn
	server *net.UDPAddr
	wg     waitgroup.Group

	mu       sync.Mutex
	up, down Config
	clients  map[netip.AddrPort]*relayClient
	refused  uint64
	closed   bool
}

type relayClient struct {
	back     *net.UDPConn
	up, down *liveLink
}

// NewUDPRelay relays to server, a loopback address, with cfg in both directions.
func NewUDPRelay(server string, cfg Config) (*UDPRelay, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	target, err := loopback(server)
	if err != nil {
		return nil, err
	}
	front, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(target.Addr(), 0)))
	if err != nil {
		return nil, fmt.Errorf("netsim: %w", err)
	}
	_ = front.SetReadBuffer(socketBuffer) // the system's default also works
	cfg.Outages = slices.Clone(cfg.Outages)
	r := &UDPRelay{
		front: front, server: net.UDPAddrFromAddrPort(target), up: cfg, down: cfg,
		clients: make(map[netip.AddrPort]*relayClient),
	}
	r.wg.Go(r.readClients)
	return r, nil
}

func loopback(address string) (netip.AddrPort, error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil || !target.Addr().IsLoopback() {
		return target, fmt.Errorf("netsim: a relay's server must be a loopback IP address and port, not %q", address)
	}
	return target, nil
}

// Addr returns the address that clients dial in place of the server's.
func (r *UDPRelay) Addr() net.Addr { return r.front.LocalAddr() }

// Configure changes the conditions towards the server (up) and towards the
// clients (down), for present and future clients.
func (r *UDPRelay) Configure(up, down Config) error {
	if err := errors.Join(up.validate(), down.validate()); err != nil {
		return err
	}
	up.Outages, down.Outages = slices.Clone(up.Outages), slices.Clone(down.Outages)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.up, r.down = up, down
	for _, c := range r.clients {
		c.up.configure(up)
		c.down.configure(down)
	}
	return nil
}

// Stats counts datagrams and their payload bytes, without IP and UDP headers.
func (r *UDPRelay) Stats() RelayStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := RelayStats{Refused: r.refused}
	for _, c := range r.clients {
		stats.Up.add(c.up.stats())
		stats.Down.add(c.down.stats())
	}
	return stats
}

// Close drops what is under way and waits for the relay's goroutines.
func (r *UDPRelay) Close() error {
	r.mu.Lock()
	r.closed = true
	_ = r.front.Close()
	for _, c := range r.clients {
		_ = c.back.Close()
		c.up.stop()
		c.down.stop()
	}
	r.mu.Unlock()
	r.wg.Wait()
	return nil
}

func (r *UDPRelay) readClients() {
	readDatagrams(r.front, func(from netip.AddrPort, datagram []byte) {
		if c := r.client(from); c != nil {
			c.up.send(datagram)
		}
	})
}

func (r *UDPRelay) client(addr netip.AddrPort) *relayClient {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.clients[addr]; c != nil || r.closed {
		return c
	}
	if len(r.clients) == maxRelayClients {
		r.refused++
		return nil
	}
	back, err := net.DialUDP("udp", nil, r.server)
	if err != nil {
		r.refused++
		return nil
	}
	_ = back.SetReadBuffer(socketBuffer) // the system's default also works
	stream := 2 * uint64(len(r.clients))
	// A write that fails is one more lost datagram.
	c := &relayClient{
		back: back,
		up:   newLiveLink(newLink(r.up, stream), func(d []byte) { _, _ = back.Write(d) }),
		down: newLiveLink(newLink(r.down, stream+1), func(d []byte) { _, _ = r.front.WriteToUDPAddrPort(d, addr) }),
	}
	r.clients[addr] = c
	r.wg.Go(func() {
		readDatagrams(back, func(_ netip.AddrPort, datagram []byte) { c.down.send(datagram) })
	})
	return c
}

// readDatagrams runs until conn is closed. Other errors only say that an
// earlier datagram met a closed port.
func readDatagrams(conn *net.UDPConn, handle func(netip.AddrPort, []byte)) {
	buf := make([]byte, maxDatagram)
	for {
		n, from, err := conn.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			handle(from, buf[:n])
		}
	}
}

// liveLink runs a Link on the real clock.
type liveLink struct {
	mu      sync.Mutex
	link    *Link
	deliver func([]byte)
	timer   *time.Timer
	stopped bool
}

func newLiveLink(link *Link, deliver func([]byte)) *liveLink {
	l := &liveLink{link: link, deliver: deliver}
	l.timer = time.AfterFunc(time.Hour, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.deliverDue()
	})
	return l
}

func (l *liveLink) send(msg []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.link.Send(time.Now(), msg)
	l.deliverDue()
}

func (l *liveLink) deliverDue() {
	for !l.stopped {
		msg, ok := l.link.Receive(time.Now())
		if !ok {
			if due, ok := l.link.Deadline(); ok {
				l.timer.Reset(time.Until(due))
			}
			return
		}
		l.deliver(msg)
	}
}

func (l *liveLink) configure(cfg Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.link.configure(cfg)
}

func (l *liveLink) stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.link.Stats()
}

func (l *liveLink) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	l.timer.Stop()
}
