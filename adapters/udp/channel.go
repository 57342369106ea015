// Package udp makes a [transport.Channel] of bare datagrams. It has an
// unreliable lane only, and adds no byte of its own.
//
// There is no handshake, so a forged source address passes for a peer and gets
// whatever is sent to it. On an open network, use the kcp or quic adapter.
package udp

import (
	"context"
	"fmt"
	"net"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/shortcut"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// maxMessage crosses any IPv6 path, and nearly any tunnel, in one piece.
const maxMessage = 1200

// Stats counts what a channel has dropped. It is never busy.
type Stats struct {
	// Overflowed counts received messages that waited too long for Receive.
	Overflowed uint64
	// Unsent counts messages that the system would not take.
	Unsent uint64
	// Malformed counts received datagrams that were empty or too large.
	Malformed uint64
}

// Channel is a [transport.Channel] to one address.
type Channel struct {
	shortcutPoint
	box     *mailbox.Box
	peer    wire
	release func()
}

type shortcutPoint = shortcut.Point

// wire is the way to the peer.
type wire interface {
	Send(datagram []byte) error
	RemoteAddr() net.Addr
}

func newChannel(peer wire, release func()) *Channel {
	c := &Channel{box: mailbox.New(), peer: peer, release: release}
	shortcut.Open(&c.shortcutPoint, c)
	return c
}

// Dial opens a channel to address. It sends nothing, so the listener learns of
// it with its first message. ctx bounds the name lookup.
//
// If the name has several addresses, the first to answer is kept. Until then,
// messages also go to the next address whenever one refuses or stays silent.
func Dial(ctx context.Context, address string) (*Channel, error) {
	client, err := udpsock.Dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("udp: %w", err)
	}
	var reader waitgroup.Group
	c := newChannel(client, func() {
		client.Close()
		reader.Wait()
	})
	reader.Go(func() { client.Serve(maxMessage, func(_ udpsock.Route, datagram []byte) { c.handle(datagram) }) })
	return c, nil
}

func isMessage(datagram []byte) bool { return len(datagram) > 0 && len(datagram) <= maxMessage }

func (c *Channel) handle(datagram []byte) {
	if !isMessage(datagram) {
		c.box.CountMalformed()
		return
	}
	taken := shortcut.Take(&c.shortcutPoint, datagram)
	if !taken {
		c.box.Put(transport.Unreliable, datagram)
	}
}

// Limits implements [transport.Channel]: 1,200 bytes on the unreliable lane.
func (c *Channel) Limits() transport.Limits { return transport.Limits{Unreliable: maxMessage} }

// Send implements [transport.Channel]. A reliable send returns ErrNoLane.
func (c *Channel) Send(lane transport.Lane, msg []byte) error {
	if err := c.Limits().Check(lane, len(msg)); err != nil {
		return fmt.Errorf("udp: %w", err)
	}
	if err := c.box.Err(); err != nil {
		return err
	}
	if err := c.peer.Send(msg); err != nil {
		c.box.CountUnsent()
	}
	return nil
}

// Writable implements [transport.Channel].
func (c *Channel) Writable() <-chan struct{} { return c.box.Writable() }

// Receive implements [transport.Channel].
func (c *Channel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	return c.box.Receive(ctx, dst)
}

// RemoteAddr implements [transport.Channel].
func (c *Channel) RemoteAddr() net.Addr { return c.peer.RemoteAddr() }

// Stats returns the counters.
func (c *Channel) Stats() Stats {
	s := c.box.Stats()
	return Stats{Overflowed: s.Overflowed, Unsent: s.Unsent, Malformed: s.Malformed}
}

// Close implements [transport.Channel]. It does not tell the peer, whose next
// message to a listener opens a new channel.
func (c *Channel) Close() error {
	c.box.Close()
	c.release()
	return nil
}
