package game

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// tcpRoom lets most states arrive in one read, and so be coded as one message.
	tcpRoom = 32 << 10
	// acceptPause spares the CPU while the process is out of file descriptors.
	acceptPause = 100 * time.Millisecond
)

type tcpConn struct {
	cutter
	socket *net.TCPConn
	close  sync.Once
}

func newTCPConn(socket net.Conn, cfg Config) *tcpConn {
	return &tcpConn{socket: socket.(*net.TCPConn), cutter: cutter{source: socket, limit: cfg.MaxMessage, room: tcpRoom}}
}

func dialTCP(ctx context.Context, cfg Config) (Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", cfg.Address)
	if err != nil {
		return nil, err
	}
	return newTCPConn(socket, cfg), nil
}

func (c *tcpConn) Write(m tunnel.Message) error {
	_, err := c.socket.Write(m.Data)
	return err
}

// CloseWrite fails only on a broken connection, which Read reports.
func (c *tcpConn) CloseWrite() { _ = c.socket.CloseWrite() }

// Close reads on until the game has closed too. Closing with unread bytes would
// send a reset, and that makes the game's system discard what was written last.
func (c *tcpConn) Close(uint32) {
	c.close.Do(func() {
		c.CloseWrite()
		_ = c.socket.SetDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, c.socket)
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
