package game

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// tcpRoom lets most states arrive in one read, and so be coded as one message.
	tcpRoom = 32 << 10
	// acceptPause spares the CPU while the process is out of file descriptors.
	acceptPause = 100 * time.Millisecond
)

// A TCP segment on an Ethernet path has a header with timestamps, and at most so much payload.
const (
	tcpHeader  = 32
	tcpPayload = 1448
)

type tcpConn struct {
	cutter
	socket   *net.TCPConn
	from, to counter
	// lastInfo holds the segments in and out, where the system counts them.
	lastInfo atomic.Pointer[[2]uint64]
	close    sync.Once
}

func newTCPConn(socket net.Conn, cfg Config) *tcpConn {
	return &tcpConn{socket: socket.(*net.TCPConn), cutter: newCutter(socket, cfg, tcpRoom)}
}

func dialTCP(ctx context.Context, cfg Config, opening Opening) (Conn, error) {
	socket, err := originOf(cfg, opening.Player.Addr()).dialer("tcp", 0).DialContext(ctx, "tcp", cfg.Address)
	if err != nil {
		return nil, err
	}
	if header := proxyHeader(cfg.Source, opening.Player, socket.RemoteAddr()); header != nil {
		if _, err := socket.Write(header); err != nil {
			_ = socket.Close()
			return nil, err
		}
	}
	return newTCPConn(socket, cfg), nil
}

func (c *tcpConn) Read() (Message, error) {
	m, err := c.cutter.Read()
	if err == nil {
		c.from.add(len(m.Data))
	}
	return m, err
}

func (c *tcpConn) Write(m tunnel.Message) error {
	n, err := c.socket.Write(m.Data)
	c.to.add(n)
	return err
}

// Wire allows for loopback, whose segments are larger than a network's.
func (c *tcpConn) Wire() Wire {
	volume := func(segments, payload uint64) Volume {
		segments = max(segments, payload/tcpPayload)
		return Volume{Packets: segments, Bytes: payload + segments*tcpHeader}
	}
	from, to := c.segments()
	return Wire{FromGame: volume(from, c.from.bytes.Load()), ToGame: volume(to, c.to.bytes.Load())}
}

// CloseWrite fails only on a broken connection, which Read reports.
func (c *tcpConn) CloseWrite() { _ = c.socket.CloseWrite() }

// Close reads on until the game has closed too. Closing with unread bytes would
// send a reset, and that makes the game's system discard what was written last.
func (c *tcpConn) Close(uint32) {
	c.close.Do(func() {
		c.CloseWrite()
		// A timer stands in for a deadline, which Read may be changing.
		giveUp := time.AfterFunc(linger, func() { _ = c.socket.Close() })
		defer giveUp.Stop()
		_, _ = io.Copy(io.Discard, c.socket)
		c.segments()
		_ = c.socket.Close()
	})
}

func (c *tcpConn) LocalAddr() net.Addr  { return c.socket.LocalAddr() }
func (c *tcpConn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

type tcpListener struct {
	socket net.Listener
	cfg    Config
}

func listenTCP(cfg Config) (Listener, error) {
	socket, err := net.Listen("tcp", cfg.Address)
	if err != nil {
		return nil, err
	}
	return &tcpListener{socket: socket, cfg: cfg}, nil
}

func (l *tcpListener) Accept() (Conn, Opening, error) {
	for {
		socket, err := l.socket.Accept()
		if err == nil {
			return newTCPConn(socket, l.cfg), Opening{}, nil
		}
		if errors.Is(err, net.ErrClosed) {
			return nil, Opening{}, err
		}
		time.Sleep(acceptPause)
	}
}

func (l *tcpListener) Addr() net.Addr           { return l.socket.Addr() }
func (l *tcpListener) Ignored() (uint64, error) { return 0, nil }
func (l *tcpListener) Close()                   { _ = l.socket.Close() }
