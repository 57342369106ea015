package game

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// firstMessageWait is how long a new session has to prove that it is one.
	firstMessageWait = 5 * time.Second
)

var errNoMessage = errors.New("no KCP message came of them: they are junk, an ended session, or have other kcp settings")

type kcpConn struct {
	cutter
	session *kcpgo.UDPSession
	born    time.Time
	// settledAt is when, since born, the last write has had its time to arrive.
	settledAt atomic.Int64
	close     sync.Once
}

func newKCPConn(session *kcpgo.UDPSession, cfg Config) *kcpConn {
	cfg.KCP.tune(session)
	// Each read has room for any message of kcp-go, so none is cut.
	return &kcpConn{session: session, born: time.Now(), cutter: cutter{source: session, limit: cfg.MaxMessage, room: largestMTU}}
}

// connectedPackets lets kcp-go use a connected socket, on which the system reports a game that is not there.
type connectedPackets struct {
	net.PacketConn
	socket *net.UDPConn
}

func (c connectedPackets) WriteTo(b []byte, _ net.Addr) (int, error) {
	_, err := c.socket.Write(b)
	if refused(err) {
		// The write has taken the error that would have ended the reader.
		_ = c.socket.SetReadDeadline(time.Now())
	}
	// kcp-go never recovers from a failed write, although KCP would from a lost datagram.
	return len(b), nil
}

func (c connectedPackets) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := c.socket.ReadFrom(b)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		err = errors.New("connection refused by " + c.socket.RemoteAddr().String())
	}
	return n, from, err
}

func dialKCP(ctx context.Context, cfg Config, opening Opening) (Conn, error) {
	block, err := cfg.KCP.crypt()
	if err != nil {
		return nil, err
	}
	socket, err := connectUDP(ctx, cfg.Address)
	if err != nil {
		return nil, err
	}
	session, err := kcpgo.NewConn4(opening.Data, socket.RemoteAddr(), block, cfg.KCP.DataShards, cfg.KCP.ParityShards,
		true, connectedPackets{PacketConn: socket, socket: socket})
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newKCPConn(session, cfg), nil
}

func (c *kcpConn) Write(m tunnel.Message) error {
	_, err := c.session.Write(m.Data)
	c.settledAt.Store(int64(time.Since(c.born) + linger))
	return err
}

func (c *kcpConn) CloseWrite() {}

// Close waits blindly, because kcp-go drops what is unsent and does not say whether anything is.
func (c *kcpConn) Close(uint32) {
	c.close.Do(func() {
		time.Sleep(time.Duration(c.settledAt.Load()) - time.Since(c.born))
		_ = c.session.Close()
	})
}

func (c *kcpConn) LocalAddr() net.Addr  { return c.session.LocalAddr() }
func (c *kcpConn) RemoteAddr() net.Addr { return c.session.RemoteAddr() }

// kcpListener accepts a session once it has delivered a message. kcp-go opens
// one for any plausible datagram, such as a repeat after a session has ended.
type kcpListener struct {
	socket   *net.UDPConn
	listener *kcpgo.Listener
	cfg      Config
	proven   chan *kcpConn
	ignored  atomic.Uint64
	// corruptBefore is kcp-go's count of failed checks when the listener began.
	corruptBefore uint64

	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

func listenKCP(cfg Config) (Listener, error) {
	block, err := cfg.KCP.crypt()
	if err != nil {
		return nil, err
	}
	l := &kcpListener{cfg: cfg, proven: make(chan *kcpConn), corruptBefore: kcpgo.DefaultSnmp.Copy().InCsumErrors}
	l.socket, err = bindUDP(cfg.Address)
	if err != nil {
		return nil, err
	}
	l.listener, err = kcpgo.ServeConn(block, cfg.KCP.DataShards, cfg.KCP.ParityShards, l.socket)
	if err != nil {
		_ = l.socket.Close()
		return nil, err
	}
	l.closed, l.close = context.WithCancel(context.Background())
	l.running.Go(l.screen)
	return l, nil
}

func (l *kcpListener) screen() {
	places := make(chan struct{}, backlog)
	for {
		session, err := l.listener.AcceptKCP()
		if err != nil {
			l.close()
			return
		}
		places <- struct{}{}
		l.running.Go(func() {
			l.prove(newKCPConn(session, l.cfg))
			<-places
		})
	}
}

func (l *kcpListener) prove(c *kcpConn) {
	defer context.AfterFunc(l.closed, func() { c.Close(0) })()
	_ = c.session.SetReadDeadline(time.Now().Add(firstMessageWait))
	c.fill()
	if c.err == nil {
		_ = c.session.SetReadDeadline(time.Time{})
		select {
		case l.proven <- c:
			return
		case <-l.closed.Done():
		}
	}
	l.ignored.Add(1)
	c.Close(0)
}

func (l *kcpListener) Accept() (Conn, Opening, error) {
	select {
	case c := <-l.proven:
		return c, Opening{Data: c.session.GetConv()}, nil
	case <-l.closed.Done():
		return nil, Opening{}, net.ErrClosed
	}
}

func (l *kcpListener) Addr() net.Addr { return l.socket.LocalAddr() }

// Ignored includes what failed the cipher's check. kcp-go counts that for the
// whole process, in which a client bridge has no other kcp-go session.
func (l *kcpListener) Ignored() (uint64, error) {
	return l.ignored.Load() + kcpgo.DefaultSnmp.Copy().InCsumErrors - l.corruptBefore, errNoMessage
}

func (l *kcpListener) Close() {
	l.close()
	_ = l.listener.Close()
	_ = l.socket.Close()
	l.running.Wait()
}
