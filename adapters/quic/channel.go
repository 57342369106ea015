package quic

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// maxDatagram fits in QUIC's packets before it has measured the path.
	maxDatagram = 1200
	// datagramQueue messages wait in front of the 32 that quic-go holds itself.
	datagramQueue = 8
)

// Stats counts a channel's traffic, refusals and drops.
type Stats struct {
	// Busy counts the sends that returned ErrBusy.
	Busy uint64
	// Overflowed counts unreliable messages that waited too long for Receive.
	Overflowed uint64
	// Unsent counts unreliable messages that quic-go would not take.
	Unsent uint64
	// Malformed counts empty datagrams.
	Malformed uint64
	// BytesSent and BytesReceived count UDP payload, with the handshake, acks and pings.
	BytesSent, BytesReceived uint64
}

// Channel is a [transport.Channel] over one QUIC connection.
type Channel struct {
	conn      *quicgo.Conn
	limits    transport.Limits
	timeout   time.Duration
	box       *mailbox.Box
	reliable  *framed.Lane
	datagrams chan []byte
	refused   atomic.Bool // an unreliable Send awaits Writable
	workers   sync.WaitGroup
	release   func() // closes a dialled channel's socket
}

func newChannel(conn *quicgo.Conn, timeout time.Duration, release func()) *Channel {
	c := &Channel{
		conn: conn, box: mailbox.New(), datagrams: make(chan []byte, datagramQueue), release: release, timeout: timeout,
		limits: transport.Limits{Reliable: framed.MaxMessage, Unreliable: datagramLimit(conn)},
	}
	c.reliable = framed.Start(&streams{conn: conn}, c.box)
	c.workers.Go(c.sendDatagrams)
	c.workers.Go(c.receiveDatagrams)
	return c
}

// oversized is a datagram that no packet holds.
var oversized [4096]byte

// datagramLimit is zero if the peer takes no datagrams. quic-go tells the limit
// only when it refuses one.
func datagramLimit(conn *quicgo.Conn) int {
	if tooLarge, ok := errors.AsType[*quicgo.DatagramTooLargeError](conn.SendDatagram(oversized[:])); ok {
		return int(min(tooLarge.MaxDatagramPayloadSize, maxDatagram))
	}
	return 0
}

// sendDatagrams does the waiting for Send: SendDatagram blocks under congestion.
func (c *Channel) sendDatagrams() {
	for {
		select {
		case msg := <-c.datagrams:
			if len(c.datagrams) == 0 && c.refused.Swap(false) {
				c.box.WakeSender()
			}
			if c.conn.SendDatagram(msg) != nil {
				c.box.CountUnsent()
			}
		case <-c.conn.Context().Done():
			c.box.WakeSender()
			c.box.TakeTheRest()
			return
		}
	}
}

func (c *Channel) receiveDatagrams() {
	for {
		switch msg, err := c.conn.ReceiveDatagram(context.Background()); {
		case err != nil:
			return
		case len(msg) == 0:
			c.box.CountMalformed()
		default:
			c.box.Put(transport.Unreliable, msg)
		}
	}
}

// Limits implements [transport.Channel]: 2 MiB on the reliable lane, and up to
// 1,200 bytes on the unreliable one.
func (c *Channel) Limits() transport.Limits { return c.limits }

// Send implements [transport.Channel]. Both lanes obey QUIC's congestion control.
func (c *Channel) Send(lane transport.Lane, msg []byte) error {
	if err := c.limits.Check(lane, len(msg)); err != nil {
		return err
	}
	if err := c.box.Err(); err != nil {
		return err
	}
	if cause := context.Cause(c.conn.Context()); cause != nil {
		return mailbox.Broken(cause)
	}
	if lane == transport.Reliable {
		return c.reliable.Send(msg)
	}
	select {
	case c.datagrams <- bytes.Clone(msg):
		return nil
	default:
	}
	c.refused.Store(true)
	// The queue may have emptied before the flag was set.
	if len(c.datagrams) == 0 {
		c.box.WakeSender()
	}
	return c.box.Busy()
}

// UseShortFrames implements [transport.ShortFramer].
func (c *Channel) UseShortFrames() { c.reliable.UseShortFrames() }

// PeerTimeout implements [transport.Watcher]. It is Config.IdleTimeout.
func (c *Channel) PeerTimeout() time.Duration { return c.timeout }

// Writable implements [transport.Channel].
func (c *Channel) Writable() <-chan struct{} { return c.box.Writable() }

// Receive implements [transport.Channel].
func (c *Channel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	return c.box.Receive(ctx, dst)
}

// RemoteAddr implements [transport.Channel]. It changes if the client moves.
func (c *Channel) RemoteAddr() net.Addr { return c.conn.RemoteAddr() }

// TLS returns the outcome of the handshake, such as the peer's certificates.
func (c *Channel) TLS() tls.ConnectionState { return c.conn.ConnectionState().TLS }

// Stats returns the counters.
func (c *Channel) Stats() Stats {
	stats, traffic := Stats(c.box.Stats()), c.conn.ConnectionStats()
	stats.BytesSent, stats.BytesReceived = traffic.BytesSent, traffic.BytesReceived
	return stats
}

// Close implements [transport.Channel]. It tells the peer, and waits up to half
// a second for it to confirm.
func (c *Channel) Close() error {
	c.reliable.Close()
	c.workers.Wait()
	c.release()
	return nil
}

// streams joins one unidirectional stream from each end. Each opens with its
// first message, so neither end has to speak first.
type streams struct {
	conn *quicgo.Conn
	in   *quicgo.ReceiveStream
	out  *quicgo.SendStream
}

func (s *streams) Read(p []byte) (n int, err error) {
	if s.in == nil {
		s.in, err = s.conn.AcceptUniStream(context.Background())
	}
	if err == nil {
		n, err = s.in.Read(p)
	}
	if closed, ok := errors.AsType[*quicgo.ApplicationError](err); ok && closed.Remote && closed.ErrorCode == codeClosed {
		err = io.EOF
	}
	return n, err
}

func (s *streams) Write(p []byte) (n int, err error) {
	if s.out == nil {
		if s.out, err = s.conn.OpenUniStream(); err != nil {
			return 0, err
		}
	}
	return s.out.Write(p)
}

func (s *streams) Close() error { return s.conn.CloseWithError(codeClosed, "") }
