package quic

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/tickdelta/tickdelta/adapters/internal/duplex"
	"github.com/tickdelta/tickdelta/transport"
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
	// DatagramsSent and DatagramsReceived count the datagrams that held those bytes.
	DatagramsSent, DatagramsReceived uint64
}

// Channel is a [transport.Channel] over one QUIC connection.
type Channel struct {
	conn    *quicgo.Conn
	lanes   *duplex.Lanes
	timeout time.Duration
	release func() // closes a dialled channel's socket
}

func newChannel(conn *quicgo.Conn, timeout time.Duration, release func()) *Channel {
	return &Channel{conn: conn, lanes: duplex.Start(conn, &streams{conn: conn}, datagramLimit(conn)), timeout: timeout, release: release}
}

// oversized is a datagram that no packet holds.
var oversized [4096]byte

// datagramLimit is zero if the peer takes no datagrams. quic-go tells the limit
// only when it refuses one.
func datagramLimit(conn *quicgo.Conn) int {
	if tooLarge, ok := errors.AsType[*quicgo.DatagramTooLargeError](conn.SendDatagram(oversized[:])); ok {
		return int(min(tooLarge.MaxDatagramPayloadSize, duplex.MaxDatagram))
	}
	return 0
}

// Limits implements [transport.Channel]: 2 MiB on the reliable lane, and up to
// 1,163 bytes on the unreliable one, on whatever path.
func (c *Channel) Limits() transport.Limits { return c.lanes.Limits }

// Send implements [transport.Channel]. Both lanes obey QUIC's congestion control.
func (c *Channel) Send(lane transport.Lane, msg []byte) error { return c.lanes.Send(lane, msg) }

// UseShortFrames implements [transport.ShortFramer].
func (c *Channel) UseShortFrames() { c.lanes.Reliable.UseShortFrames() }

// PeerTimeout implements [transport.Watcher]. It is Config.IdleTimeout.
func (c *Channel) PeerTimeout() time.Duration { return c.timeout }

// Writable implements [transport.Channel].
func (c *Channel) Writable() <-chan struct{} { return c.lanes.Box.Writable() }

// Receive implements [transport.Channel].
func (c *Channel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	return c.lanes.Box.Receive(ctx, dst)
}

// RemoteAddr implements [transport.Channel]. It changes if the client moves.
func (c *Channel) RemoteAddr() net.Addr { return c.conn.RemoteAddr() }

// TLS returns the outcome of the handshake, such as the peer's certificates.
func (c *Channel) TLS() tls.ConnectionState { return c.conn.ConnectionState().TLS }

// Stats returns the counters.
func (c *Channel) Stats() Stats {
	stats := Stats(c.lanes.Box.Stats())
	traffic := c.conn.ConnectionStats()
	stats.BytesSent = traffic.BytesSent
	stats.BytesReceived = traffic.BytesReceived
	stats.DatagramsSent = traffic.PacketsSent
	stats.DatagramsReceived = traffic.PacketsReceived
	return stats
}

// Close implements [transport.Channel]. It tells the peer, and waits up to half
// a second for it to confirm.
func (c *Channel) Close() error {
	c.lanes.Close()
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
