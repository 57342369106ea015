package game

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// MaxDatagram is more than any UDP payload.
	MaxDatagram = 64 << 10
	// socketBuffer holds the bursts of many players. The system may grant less.
	socketBuffer = 4 << 20
	// A player's datagrams wait while the link is dialled: at most so many, and so many bytes.
	queueLength = 512
	queueBytes  = 1 << 20
	// backlog is how many new players may wait for Accept.
	backlog = 256
	// holdDown keeps a game that goes on sending from opening a session with every datagram.
	holdDown = time.Second
)

var errOverflow = errors.New("a player's queue is full, or max-players is reached")

// dialedUDP is a connected socket, so the system reports a game that is not there.
type dialedUDP struct {
	*net.UDPConn
	buf []byte
	// refusal is the error that a write took from the socket before Read could.
	refusal atomic.Pointer[error]
}

func connectUDP(ctx context.Context, address string) (*net.UDPConn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return nil, err
	}
	return socket.(*net.UDPConn), nil
}

func dialUDP(ctx context.Context, cfg Config) (Conn, error) {
	socket, err := connectUDP(ctx, cfg.Address)
	if err != nil {
		return nil, err
	}
	return &dialedUDP{UDPConn: socket, buf: make([]byte, MaxDatagram)}, nil
}

func (c *dialedUDP) Read(tunnel.Framing) (tunnel.Message, error) {
	n, err := c.UDPConn.Read(c.buf)
	if refusal := c.refusal.Load(); err != nil && refusal != nil {
		err = *refusal
	}
	return tunnel.Message{Data: c.buf[:n]}, err
}

func (c *dialedUDP) Write(m tunnel.Message) error {
	_, err := c.UDPConn.Write(m.Data)
	if err != nil && refused(err) {
		c.refusal.Store(&err)
		c.Close(0)
		return err
	}
	return undeliverable(err)
}

func (c *dialedUDP) CloseWrite()  {}
func (c *dialedUDP) Close(uint32) { _ = c.UDPConn.Close() }

// undeliverable makes a lost datagram of one that the system would not take.
func undeliverable(err error) error {
	if err == nil || errors.Is(err, net.ErrClosed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUndeliverable, err)
}

// udpListener makes a connection of each source address.
type udpListener struct {
	socket  *net.UDPConn
	limit   int
	arrived chan *acceptedUDP
	done    chan struct{}
	ignored atomic.Uint64

	mu      sync.Mutex
	players map[netip.AddrPort]*acceptedUDP
}

func bindUDP(address string) (*net.UDPConn, error) {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	udp := socket.(*net.UDPConn)
	_ = udp.SetReadBuffer(socketBuffer) // a smaller one only loses more of a burst
	return udp, nil
}

func listenUDP(cfg Config) (Listener, error) {
	socket, err := bindUDP(cfg.Address)
	if err != nil {
		return nil, err
	}
	l := &udpListener{
		socket: socket, limit: cfg.MaxPlayers + backlog,
		arrived: make(chan *acceptedUDP, backlog), done: make(chan struct{}),
		players: map[netip.AddrPort]*acceptedUDP{},
	}
	go l.read()
	return l, nil
}

func (l *udpListener) read() {
	defer close(l.done)
	buf := make([]byte, MaxDatagram)
	for {
		n, from, err := l.socket.ReadFromUDPAddrPort(buf)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Some systems report here that one player's port has closed.
		case !l.player(from).offer(buf[:n]):
			l.ignored.Add(1)
		}
	}
}

// player returns an address's connection, or nil if there is no room for a new one.
func (l *udpListener) player(from netip.AddrPort) *acceptedUDP {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.players[from]
	if c == nil && len(l.players) < l.limit && len(l.arrived) < backlog {
		c = &acceptedUDP{listener: l, remote: from, queue: make(chan []byte, queueLength), closed: make(chan struct{})}
		l.players[from] = c
		l.arrived <- c
	}
	return c
}

func (l *udpListener) forget(remote netip.AddrPort) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.players, remote)
}

func (l *udpListener) Accept() (Conn, Opening, error) {
	select {
	case c := <-l.arrived:
		return c, Opening{}, nil
	case <-l.done:
		return nil, Opening{}, net.ErrClosed
	}
}

func (l *udpListener) Addr() net.Addr           { return l.socket.LocalAddr() }
func (l *udpListener) Ignored() (uint64, error) { return l.ignored.Load(), errOverflow }

func (l *udpListener) Close() {
	_ = l.socket.Close()
	<-l.done
}

type acceptedUDP struct {
	listener *udpListener
	remote   netip.AddrPort
	queue    chan []byte
	queued   atomic.Int64
	closed   chan struct{}
	close    sync.Once
}

// offer queues a copy of a datagram. A nil connection takes none.
func (c *acceptedUDP) offer(datagram []byte) bool {
	if c == nil || len(c.queue) == queueLength || c.queued.Load() > queueBytes {
		return false
	}
	c.queued.Add(int64(len(datagram)))
	c.queue <- bytes.Clone(datagram)
	return true
}

func (c *acceptedUDP) Read(tunnel.Framing) (tunnel.Message, error) {
	select {
	case datagram := <-c.queue:
		c.queued.Add(-int64(len(datagram)))
		return tunnel.Message{Data: datagram}, nil
	case <-c.closed:
		return tunnel.Message{}, net.ErrClosed
	}
}

func (c *acceptedUDP) Write(m tunnel.Message) error {
	_, err := c.listener.socket.WriteToUDPAddrPort(m.Data, c.remote)
	return undeliverable(err)
}

func (c *acceptedUDP) CloseWrite() {}

func (c *acceptedUDP) Close(uint32) {
	c.close.Do(func() {
		close(c.closed)
		time.AfterFunc(holdDown, func() { c.listener.forget(c.remote) })
	})
}

func (c *acceptedUDP) LocalAddr() net.Addr  { return c.listener.Addr() }
func (c *acceptedUDP) RemoteAddr() net.Addr { return net.UDPAddrFromAddrPort(c.remote) }
