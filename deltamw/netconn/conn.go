package netconn

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

const (
	// closeWait is how long Close waits for accepted bytes to reach the connection underneath.
	closeWait = 100 * time.Millisecond
	// linger is how long those bytes may take after that, as a kernel's would after close.
	linger = 30 * time.Second
	// helloWait is how long a closed server keeps its socket for a hello that may be on its way.
	helloWait = 2 * time.Second
)

// conn joins the two directions, and owns the connection underneath.
type conn struct {
	net.Conn
	tap *metering.Tap

	in       *inbox
	received *counter
	reader   waitgroup.Group
	out      *outbox
	side     *sideChannel

	// greeted is closed once it is known whether the peer has tickdelta, which upgraded then says.
	greeted  chan struct{}
	upgraded bool
	closed   atomic.Bool
}

func newConn(inner net.Conn, config Config) *conn {
	tap := (*metering.Meter)(config.Meter).Open()
	out := newOutbox(inner, newCounter(tap, metering.Sent, config.Split))
	return &conn{
		Conn:     inner,
		tap:      tap,
		in:       newInbox(inner),
		received: newCounter(tap, metering.Received, config.Split),
		out:      out,
		side:     newSideChannel(out, inner.RemoteAddr()),
		greeted:  make(chan struct{}),
	}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.read(p)
	if errors.Is(err, errReadDirectly) {
		n, err = c.Conn.Read(p)
		c.received.plain(p[:n])
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) { return c.out.write(p) }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error {
	if c.closed.Load() {
		return closedError(c, "set")
	}
	return c.in.setDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	if c.closed.Load() {
		return closedError(c, "set")
	}
	return c.out.setDeadline(t)
}

// NetConn returns the connection underneath, for its settings.
func (c *conn) NetConn() net.Conn { return c.Conn }

type writeCloser interface{ CloseWrite() error }

// CloseWrite ends this direction, after all that Write has accepted.
func (c *conn) CloseWrite() error {
	half, ok := c.Conn.(writeCloser)
	if !ok {
		return opError(c, "close", errors.ErrUnsupported)
	}
	if c.closed.Load() {
		return closedError(c, "close")
	}
	drained := c.out.finish(closedError(c, "write"))
	if wait(drained, closeWait) {
		return half.CloseWrite()
	}
	go func() {
		// Close ends this wait at the latest.
		<-drained
		_ = half.CloseWrite()
	}()
	return nil
}

// CloseRead ends the peer's direction.
func (c *conn) CloseRead() error {
	half, ok := c.Conn.(interface{ CloseRead() error })
	if !ok {
		return opError(c, "close", errors.ErrUnsupported)
	}
	c.in.end(io.EOF)
	return half.CloseRead()
}

// Close wakes blocked calls, and closes the connection underneath once that has all that Write accepted.
func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return closedError(c, "close")
	}
	c.in.close(closedError(c, "read"))
	c.side.closeStreams()
	drained := c.out.finish(closedError(c, "write"))
	until := drained
	patience := linger
	if c.halfCloseBeforeHello() {
		until = c.greeted
		patience = helloWait
	} else if wait(drained, closeWait) {
		return c.release(drained)
	}
	go func() {
		wait(until, patience)
		_ = c.release(drained)
	}()
	return nil
}

// halfCloseBeforeHello ends only this direction, if the client has yet to speak. TCP would
// answer its hello to a closed socket with a reset, which destroys what it has not read.
func (c *conn) halfCloseBeforeHello() bool {
	select {
	case <-c.greeted:
		return false
	default:
	}
	half, ok := c.Conn.(writeCloser)
	return ok && c.out.plainAndIdle() && half.CloseWrite() == nil
}

func (c *conn) release(drained <-chan struct{}) error {
	err := c.Conn.Close()
	<-drained
	c.reader.Wait()
	c.tap.Close()
	return err
}

// wait reports whether done was closed within patience.
func wait(done <-chan struct{}, patience time.Duration) bool {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}

// errClosed matches what TCP returns after Close, and what kcp-go and net.Pipe do.
var errClosed = fmt.Errorf("%w (%w)", net.ErrClosed, io.ErrClosedPipe)

func closedError(c net.Conn, op string) error { return opError(c, op, errClosed) }

func opError(c net.Conn, op string, err error) error {
	return &net.OpError{Op: op, Net: "tickdelta", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
