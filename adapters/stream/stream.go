// Package stream makes a [transport.Channel] of any [net.Conn]: TCP, TLS, a Unix
// socket. It has a reliable lane only, with a length before each message.
package stream

import (
	"context"
	"net"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/transport"
)

// ErrFraming ends a channel, together with [transport.ErrClosed], when the
// peer's bytes are not length-framed messages.
var ErrFraming = framed.ErrFraming

// Stats counts a channel's refusals. A stream drops nothing.
type Stats struct {
	// Busy counts the sends that returned ErrBusy.
	Busy uint64
}

// Channel is a [transport.Channel] over a connection.
type Channel struct {
	remote net.Addr
	box    *mailbox.Box
	lane   *framed.Lane
}

// Wrap takes over conn and clears its deadlines. Close the channel, not conn,
// also after the channel has ended.
func Wrap(conn net.Conn) *Channel {
	framed.ShortenQueue(conn)
	box := mailbox.New()
	return &Channel{remote: conn.RemoteAddr(), box: box, lane: framed.StartConn(conn, box)}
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

// UseShortFrames implements [transport.ShortFramer].
func (c *Channel) UseShortFrames() { c.lane.UseShortFrames() }

// Writable implements [transport.Channel].
func (c *Channel) Writable() <-chan struct{} { return c.box.Writable() }

// Receive implements [transport.Channel].
func (c *Channel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	return c.box.Receive(ctx, dst)
}

// RemoteAddr implements [transport.Channel].
func (c *Channel) RemoteAddr() net.Addr { return c.remote }

// Stats returns the counters.
func (c *Channel) Stats() Stats { return Stats{Busy: c.box.Stats().Busy} }

// Close implements [transport.Channel]. It tells the peer, and waits up to half
// a second for it to confirm.
func (c *Channel) Close() error {
	c.lane.Close()
	return nil
}
