package enet

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/tickdelta/tickdelta/adapters/enet/internal/machine"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// Listener is an ENet server. Its methods may be called from any goroutine.
type Listener struct {
	socket *socket
	conns  map[*Conn]struct{} // accepted and not ended; under socket.mu
	closed chan struct{}
	once   sync.Once
}

var _ transport.Listener = (*Listener)(nil)

// Listen serves ENet on a UDP address such as ":7777".
func Listen(address string, cfg Config) (*Listener, error) {
	resolved, err := cfg.resolve(machine.MaxChannels)
	if err != nil {
		return nil, err
	}
	udp, err := udpsock.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("enet: %w", err)
	}
	l := &Listener{socket: newSocket(udp, resolved), conns: map[*Conn]struct{}{}, closed: make(chan struct{})}
	l.socket.run()
	return l, nil
}

// Accept implements [transport.Listener]. The channel is a [*Conn].
func (l *Listener) Accept(ctx context.Context) (transport.Channel, error) {
	c, err := l.AcceptConn(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// AcceptConn is Accept with the concrete type.
func (l *Listener) AcceptConn(ctx context.Context) (*Conn, error) {
	for {
		l.socket.mu.Lock()
		c := l.next()
		l.socket.mu.Unlock()
		if c != nil {
			return c, nil
		}
		select {
		case <-l.socket.acceptable:
		case <-l.closed:
			return nil, fmt.Errorf("enet: accept: %w", transport.ErrClosed)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *Listener) next() *Conn {
	peer := l.socket.host.Accept()
	if peer == nil {
		return nil
	}
	if l.socket.host.Backlog() > 0 {
		l.socket.acceptable.raise()
	}
	c := newConn(l.socket, peer, func(c *Conn) { delete(l.conns, c) })
	l.conns[c] = struct{}{}
	c.changed()
	return c
}

// Addr implements [transport.Listener].
func (l *Listener) Addr() net.Addr { return l.socket.udp.LocalAddr() }

// Stats returns the listener's counters.
func (l *Listener) Stats() ListenerStats {
	l.socket.mu.Lock()
	defer l.socket.mu.Unlock()
	return ListenerStats(l.socket.host.Stats())
}

// Close implements [transport.Listener]. All connections share the two seconds
// of [Conn.Close].
func (l *Listener) Close() error {
	l.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), linger)
		defer cancel()
		var leaving waitgroup.Group
		l.socket.mu.Lock()
		l.socket.host.StopListening()
		for l.socket.host.Backlog() > 0 {
			l.next()
		}
		for c := range l.conns {
			leaving.Go(func() { _ = c.DisconnectLater(ctx, 0) })
		}
		l.socket.mu.Unlock()
		close(l.closed)
		leaving.Wait()
		l.socket.close()
	})
	return nil
}

// Dial connects to an ENet server, at whichever address of its name answers
// first. It gives up when ctx ends, or after Config.IdleTimeout. The context has
// no effect on the connection afterwards.
func Dial(ctx context.Context, address string, cfg Config) (*Conn, error) {
	resolved, err := cfg.resolve(2)
	if err != nil {
		return nil, err
	}
	attempt := func(ctx context.Context, address string) (*Conn, error) {
		return connect(ctx, cfg.Dialer, address, resolved)
	}
	c, err := udpsock.Race(ctx, address, attempt, func(c *Conn) { c.DisconnectNow(0) })
	if err != nil {
		return nil, fmt.Errorf("enet: dial %s: %w", address, err)
	}
	return c, nil
}

// connect runs the handshake with one address.
func connect(ctx context.Context, dialer *net.Dialer, address string, cfg machine.Config) (*Conn, error) {
	udp, err := udpsock.ConnectWith(ctx, dialer, address)
	if err != nil {
		return nil, err
	}
	s := newSocket(udp, cfg)
	s.host.StopListening()
	peer := s.host.Connect(udp.Peer(), s.now())
	c := newConn(s, peer, func(*Conn) { s.stop() })
	s.run()
	select {
	case <-c.opened:
		return c, nil
	case <-c.ended:
		select {
		case <-c.opened: // it has said its piece and left; that is for Receive to tell
			return c, nil
		default:
		}
		s.mu.Lock()
		err = c.cause()
		s.mu.Unlock()
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.DisconnectNow(0)
	return nil, err
}
