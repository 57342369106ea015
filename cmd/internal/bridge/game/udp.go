package game

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

const (
	// MaxDatagram is more than any UDP payload.
	MaxDatagram = 64 << 10
	// A player's datagrams wait while the link is dialled: at most so many, and so many bytes.
	queueLength = 512
	queueBytes  = 1 << 20
	// backlog is how many new players may wait for Accept.
	backlog = 256
	// holdDown keeps a game that goes on sending from opening a session with every datagram.
	holdDown = time.Second
)

var errOverflow = errors.New("a player's queue is full, or max-players is reached")

type dialledUDP struct {
	*dialledSocket
	// out begins with the PROXY header, of headerSize bytes, that each datagram to the game has.
	out        []byte
	headerSize int
}

func dialUDP(ctx context.Context, cfg Config, opening Opening) (Conn, error) {
	socket, err := dialSocket(ctx, cfg, opening)
	if err != nil {
		return nil, err
	}
	header := proxyHeader(cfg.Source, opening.Player, socket.RemoteAddr())
	return &dialledUDP{dialledSocket: socket, out: header, headerSize: len(header)}, nil
}

func (c *dialledUDP) Read() (Message, error) {
	datagram, err := c.receive()
	return Message{Message: tunnel.Message{Data: datagram}}, err
}

func (c *dialledUDP) Write(m tunnel.Message) error {
	c.out = append(c.out[:c.headerSize], m.Data...)
	return c.send(c.out, c.headerSize)
}

func (c *dialledUDP) CloseWrite()  {}
func (c *dialledUDP) Close(uint32) { c.dialledSocket.Close() }

// undeliverable makes a lost datagram of one that the system would not take.
func undeliverable(err error) error {
	if err == nil || errors.Is(err, net.ErrClosed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUndeliverable, err)
}

// udpListener makes a connection of each source address.
type udpListener struct {
	socket  *udpsock.Socket
	limit   int
	arrived chan *acceptedUDP
	done    chan struct{}
	ignored atomic.Uint64

	mu      sync.Mutex
	players map[udpsock.Route]*acceptedUDP
}

func listenUDP(cfg Config) (Listener, error) {
	socket, err := udpsock.Listen(cfg.Address)
	if err != nil {
		return nil, err
	}
	l := &udpListener{
		socket: socket, limit: cfg.MaxPlayers + backlog,
		arrived: make(chan *acceptedUDP, backlog), done: make(chan struct{}),
		players: map[udpsock.Route]*acceptedUDP{},
	}
	go l.read()
	return l, nil
}

func (l *udpListener) read() {
	defer close(l.done)
	l.socket.Serve(MaxDatagram, func(from udpsock.Route, datagram []byte) {
		if !l.player(from).offer(datagram) {
			l.ignored.Add(1)
		}
	})
}

// player returns an address's connection, or nil if there is no room for a new one.
func (l *udpListener) player(from udpsock.Route) *acceptedUDP {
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

func (l *udpListener) forget(remote udpsock.Route) {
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
	l.socket.Close()
	<-l.done
}

type acceptedUDP struct {
	datagramMeter
	listener *udpListener
	remote   udpsock.Route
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

func (c *acceptedUDP) Read() (Message, error) {
	select {
	case datagram := <-c.queue:
		c.queued.Add(-int64(len(datagram)))
		c.from.add(len(datagram))
		return Message{Message: tunnel.Message{Data: datagram}}, nil
	case <-c.closed:
		return Message{}, net.ErrClosed
	}
}

func (c *acceptedUDP) Write(m tunnel.Message) error {
	c.to.add(len(m.Data))
	return undeliverable(c.listener.socket.Send(c.remote, m.Data))
}

func (c *acceptedUDP) CloseWrite() {}

func (c *acceptedUDP) Close(uint32) {
	c.close.Do(func() {
		close(c.closed)
		time.AfterFunc(holdDown, func() { c.listener.forget(c.remote) })
	})
}

// Release closes a UDP listener's connection so that the very next datagram
// from its address opens another. Any other connection it just closes.
func Release(conn Conn) {
	if c, ok := conn.(*acceptedUDP); ok {
		c.close.Do(func() {
			c.listener.forget(c.remote)
			close(c.closed)
		})
	}
	conn.Close(0)
}

func (c *acceptedUDP) LocalAddr() net.Addr  { return c.listener.Addr() }
func (c *acceptedUDP) RemoteAddr() net.Addr { return c.remote.RemoteAddr() }
