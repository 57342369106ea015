package webtransport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/tickdelta/tickdelta/adapters/internal/duplex"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	codeClosed = quicgo.ApplicationErrorCode(http3.ErrCodeNoError)
	// sessionPrefix is room for the number that names a datagram's session.
	sessionPrefix = 4
	// hangUpTime is how long a server leaves it to the client to close the session.
	// Chromium reports a close by the library, or of the connection, as a failure.
	hangUpTime = 250 * time.Millisecond
)

// Stats counts a channel's traffic, refusals and drops.
type Stats struct {
	// Busy counts the sends that returned ErrBusy.
	Busy uint64
	// Overflowed counts unreliable messages that waited too long for Receive.
	Overflowed uint64
	// Unsent counts unreliable messages that the library would not take.
	Unsent uint64
	// Malformed counts empty datagrams.
	Malformed uint64
	// BytesSent and BytesReceived count UDP payload, with the handshake, acks and pings.
	BytesSent, BytesReceived uint64
	// DatagramsSent and DatagramsReceived count the datagrams that held those bytes.
	DatagramsSent, DatagramsReceived uint64
}

// Channel is a [transport.Channel] over one session, which has a QUIC connection to itself.
type Channel struct {
	conn    *quicgo.Conn
	lanes   *duplex.Lanes
	timeout time.Duration
	request *http.Request
}

func newChannel(l link, session *wt.Session, stream *wt.Stream, timeout time.Duration, request *http.Request) *Channel {
	lanes := duplex.Start(session, laneStream{stream, session, l}, datagramLimit(l.conn))
	return &Channel{conn: l.conn, lanes: lanes, timeout: timeout, request: request}
}

// oversized is a datagram that no packet holds.
var oversized [4096]byte

// datagramLimit is zero if the peer takes no datagrams. quic-go tells the limit
// only when it refuses one.
func datagramLimit(conn *quicgo.Conn) int {
	if tooLarge, ok := errors.AsType[*quicgo.DatagramTooLargeError](conn.SendDatagram(oversized[:])); ok {
		return max(int(min(tooLarge.MaxDatagramPayloadSize, duplex.MaxDatagram))-sessionPrefix, 0)
	}
	return 0
}

// Limits implements [transport.Channel]: 2 MiB on the reliable lane, and up to
// 1,159 bytes on the unreliable one, on whatever path.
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

// Request returns the request that opened an accepted channel, for its URL and
// headers. It is nil for a dialled one.
func (c *Channel) Request() *http.Request { return c.request }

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

// Close implements [transport.Channel]. It tells the peer, and waits up to three
// quarters of a second for it to confirm.
func (c *Channel) Close() error {
	c.lanes.Close()
	return nil
}

// laneStream is the reliable lane's stream, whose Close ends all that lies below it.
type laneStream struct {
	*wt.Stream
	session *wt.Session
	link    link
}

func (s laneStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if err != nil && s.session.Context().Err() != nil {
		// The end of the connection may have overtaken the peer's reason, which a
		// closed session tells only when it refuses a stream.
		_, refusal := s.session.OpenStream()
		if closed, ok := errors.AsType[*wt.SessionError](refusal); ok {
			err = closed
		}
	}
	if isOrderly(err) {
		return n, io.EOF
	}
	return n, err
}

// isOrderly reports whether the peer has closed with no complaint, at any layer.
func isOrderly(err error) bool {
	if closed, ok := errors.AsType[*wt.SessionError](err); ok {
		return closed.Remote && closed.ErrorCode == 0 && closed.Message == ""
	}
	if closed, ok := errors.AsType[*http3.Error](err); ok {
		return closed.Remote && closed.ErrorCode == http3.ErrCodeNoError
	}
	closed, ok := errors.AsType[*quicgo.ApplicationError](err)
	return ok && closed.Remote && closed.ErrorCode == codeClosed
}

func (s laneStream) Close() error {
	if accepted := s.link.endpoint == nil; accepted {
		select {
		case <-s.session.Context().Done():
		case <-time.After(hangUpTime):
		}
	}
	s.link.close()
	return nil
}
