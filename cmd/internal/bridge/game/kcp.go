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
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// firstMessageWait is how long a new session has to prove that it is one.
const firstMessageWait = 5 * time.Second

var errNoMessage = errors.New("no KCP message came of them: they are junk, an ended session, or have other kcp settings")

type kcpConn struct {
	cutter
	*datagramMeter
	session *kcpgo.UDPSession
	// settings.MTU grows with the messages. It belongs to Write.
	settings  KCPConfig
	oversized atomic.Bool
	born      time.Time
	// settledAt is when, since born, the last write has had its time to arrive.
	settledAt atomic.Int64
	close     sync.Once
	// forget, if set, is called at the end of Close.
	forget func()
}

func newKCPConn(session *kcpgo.UDPSession, cfg Config, meter *datagramMeter) *kcpConn {
	cfg.KCP.tune(session)
	// Each read has room for any message of kcp-go, so none is cut.
	return &kcpConn{cutter: newCutter(session, cfg, LargestMTU), datagramMeter: meter, session: session, settings: cfg.KCP, born: time.Now()}
}

func dialKCP(ctx context.Context, cfg Config, opening Opening) (Conn, error) {
	block, err := cfg.KCP.crypt()
	if err != nil {
		return nil, err
	}
	socket, err := dialSocket(ctx, cfg, opening)
	if err != nil {
		return nil, err
	}
	packets := dialledKCPSocket{dialledSocket: socket, game: socket.RemoteAddr()}
	session, err := kcpgo.NewConn4(opening.Data, packets.game, block, cfg.KCP.DataShards, cfg.KCP.ParityShards, true, packets)
	if err != nil {
		socket.Close()
		return nil, err
	}
	return newKCPConn(session, cfg, &socket.datagramMeter), nil
}

func (c *kcpConn) Read() (Message, error) {
	m, err := c.cutter.Read()
	if err != nil && c.oversized.Load() {
		err = ErrOversized
	}
	return m, err
}

// Write keeps a message whole if any MTU allows that. It came whole from the
// game's other end, whose kcp-go may fit more into the same MTU than ours does:
// older versions do not count the headers of FEC and the cipher.
func (c *kcpConn) Write(m tunnel.Message) error {
	if excess := len(m.Data) - c.settings.Segment(); excess > 0 && c.settings.MTU+excess <= LargestMTU {
		c.settings.MTU += excess
		c.session.SetMtu(c.settings.MTU)
	}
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
		if c.forget != nil {
			c.forget()
		}
	})
}

func (c *kcpConn) LocalAddr() net.Addr  { return c.session.LocalAddr() }
func (c *kcpConn) RemoteAddr() net.Addr { return c.session.RemoteAddr() }

// kcpListener accepts a session once it has delivered a message. kcp-go opens
// one for any plausible datagram, such as a repeat after a session has ended.
type kcpListener struct {
	socket   *listeningKCPSocket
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
	socket, err := udpsock.Listen(cfg.Address)
	if err != nil {
		return nil, err
	}
	l.socket = &listeningKCPSocket{PacketConn: socket.PacketConn(), buf: make([]byte, MaxDatagram)}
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
			l.prove(l.register(session))
			<-places
		})
	}
}

func (l *kcpListener) register(session *kcpgo.UDPSession) *kcpConn {
	c := newKCPConn(session, l.cfg, new(datagramMeter))
	addr := session.RemoteAddr()
	c.forget = func() { l.socket.sessions.CompareAndDelete(addr, c) }
	l.socket.sessions.Store(addr, c)
	return c
}

func (l *kcpListener) prove(c *kcpConn) {
	defer context.AfterFunc(l.closed, func() { c.Close(0) })()
	inTime := c.fillWithin(firstMessageWait)
	if inTime && c.err == nil {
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
	count := l.ignored.Load() + kcpgo.DefaultSnmp.Copy().InCsumErrors - l.corruptBefore
	if oversized := l.socket.oversized.Load(); oversized > 0 {
		return count + oversized, ErrOversized
	}
	return count, errNoMessage
}

func (l *kcpListener) Close() {
	l.close()
	_ = l.listener.Close()
	_ = l.socket.Close()
	l.running.Wait()
}
