package websocket

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/transport"
)

// Stats counts a channel's traffic and refusals. A WebSocket loses nothing.
type Stats struct {
	// Busy counts the sends that returned ErrBusy.
	Busy uint64
	// Malformed counts empty messages, which are skipped.
	Malformed uint64
	// BytesSent and BytesReceived count the messages, without any header.
	BytesSent, BytesReceived uint64
}

// Channel is a [transport.Channel] over one WebSocket.
type Channel struct {
	socket  *socket
	lane    *framed.Lane
	remote  net.Addr
	request *http.Request
}

// Limits implements [transport.Channel]: 2 MiB on the reliable lane.
func (c *Channel) Limits() transport.Limits { return transport.Limits{Reliable: framed.MaxMessage} }

// Send implements [transport.Channel].
func (c *Channel) Send(lane transport.Lane, msg []byte) error {
	if err := c.Limits().Check(lane, len(msg)); err != nil {
		return err
	}
	return c.lane.Send(msg)
}

// PeerTimeout implements [transport.Watcher]. It is Config.IdleTimeout.
func (c *Channel) PeerTimeout() time.Duration { return c.socket.timeout }

// Writable implements [transport.Channel].
func (c *Channel) Writable() <-chan struct{} { return c.socket.box.Writable() }

// Receive implements [transport.Channel]. A text message arrives as its UTF-8.
func (c *Channel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	return c.socket.box.Receive(ctx, dst)
}

// RemoteAddr implements [transport.Channel].
func (c *Channel) RemoteAddr() net.Addr { return c.remote }

// Request returns the request that a [Handler] has upgraded to this channel, for its URL,
// its cookies and the values of its context. It is nil for a channel from [Dial] or [Wrap].
func (c *Channel) Request() *http.Request { return c.request }

// Stats returns the counters.
func (c *Channel) Stats() Stats {
	stats := c.socket.box.Stats()
	return Stats{Busy: stats.Busy, Malformed: stats.Malformed, BytesSent: c.socket.sent.Load(), BytesReceived: c.socket.received.Load()}
}

// Close implements [transport.Channel]. It tells the peer, and waits up to half a second for
// the peer to confirm. For a channel from [Wrap], the WebSocket library may extend that wait
// to 5 s.
func (c *Channel) Close() error {
	c.lane.Close()
	c.socket.watcher.Wait()
	return nil
}

// textAddr is an address that is not an IP address.
type textAddr string

func (a textAddr) Network() string { return "websocket" }
func (a textAddr) String() string  { return string(a) }

// parseAddr also takes an address without a port, as middleware for proxies leaves it.
func parseAddr(text string) net.Addr {
	if addr, err := netip.ParseAddrPort(text); err == nil {
		return net.TCPAddrFromAddrPort(addr)
	}
	if ip, err := netip.ParseAddr(text); err == nil {
		return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
	}
	return textAddr(text)
}

// ipOf returns the zero address for one that is not TCP's.
func ipOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr()
}
