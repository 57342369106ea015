package enet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet/internal/machine"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// Packet is one ENet packet. Its fields are:
//
//	Channel  uint8
//	Delivery Delivery
//	Data     []byte // may be empty
type Packet = wire.Packet

// Delivery is the guarantee of a packet.
type Delivery = wire.Delivery

// The deliveries, and the packet flags that libenet has for them.
const (
	Reliable    = wire.Reliable    // ENET_PACKET_FLAG_RELIABLE
	Sequenced   = wire.Sequenced   // none, or ENET_PACKET_FLAG_UNRELIABLE_FRAGMENT
	Unsequenced = wire.Unsequenced // ENET_PACKET_FLAG_UNSEQUENCED
)

// Conn is a connection to one ENet peer, and a [transport.Channel]. It is not
// named Channel, since ENet has channels of its own inside a connection.
// Every method may be called from any goroutine, but only one at a time may be
// in Receive or ReceivePacket.
type Conn struct {
	socket *socket
	onEnd  func(*Conn)

	readable, writable signal
	opened, ended      chan struct{}

	// Under socket.mu.
	peer                         *machine.Peer
	busyReliable, busyUnreliable bool
	isOpen, isEnded              bool

	// Fixed when opened is closed.
	limits   transport.Limits
	channels int
}

var _ transport.Channel = (*Conn)(nil)

func newConn(s *socket, peer *machine.Peer, onEnd func(*Conn)) *Conn {
	c := &Conn{
		socket: s, peer: peer, onEnd: onEnd,
		readable: newSignal(), writable: newSignal(), opened: make(chan struct{}), ended: make(chan struct{}),
	}
	peer.OnChange = c.changed
	return c
}

// changed wakes whoever waits for the peer's present state.
func (c *Conn) changed() {
	p := c.peer
	if !c.isOpen && p.Channels() > 0 {
		c.isOpen, c.channels = true, p.Channels()
		c.limits = transport.Limits{Reliable: c.socket.cfg.MaxPacket, Unreliable: min(c.socket.cfg.MaxPacket, p.MaxUnfragmented())}
		close(c.opened)
	}
	over := p.Err() != nil
	if over || p.Readable() {
		c.readable.raise()
	}
	if over || c.busyReliable && p.Writable(true) || c.busyUnreliable && p.Writable(false) {
		c.busyReliable = c.busyReliable && !p.Writable(true)
		c.busyUnreliable = c.busyUnreliable && !p.Writable(false)
		c.writable.raise()
	}
	if !c.isEnded && p.Ended() {
		c.isEnded = true
		c.onEnd(c)
		close(c.ended)
	}
}

func (c *Conn) cause() error {
	if errors.Is(c.peer.Err(), machine.ErrRemote) {
		return &DisconnectError{Data: c.peer.DisconnectData()}
	}
	return c.peer.Err()
}

// err returns the error of a connection that takes no more packets, or nil.
func (c *Conn) err() error {
	if c.peer.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", transport.ErrClosed, c.cause())
}

// Channels returns the number of channels that the two ends agreed on.
func (c *Conn) Channels() int { return c.channels }

// ConnectData returns the number that the client connected with.
func (c *Conn) ConnectData() uint32 { return c.peer.ConnectData() }

// RemoteAddr implements [transport.Channel].
func (c *Conn) RemoteAddr() net.Addr { return net.UDPAddrFromAddrPort(c.peer.Addr()) }

// LocalAddr returns the address of this end's socket.
func (c *Conn) LocalAddr() net.Addr { return c.socket.udp.LocalAddr() }

// Limits implements [transport.Channel]. An unreliable message has to fit one datagram.
func (c *Conn) Limits() transport.Limits { return c.limits }

// PeerTimeout implements [transport.Watcher]. It is Config.IdleTimeout.
func (c *Conn) PeerTimeout() time.Duration { return c.socket.cfg.IdleTimeout }

// Writable implements [transport.Channel]. It serves SendPacket too.
func (c *Conn) Writable() <-chan struct{} { return c.writable }

// Stats returns the connection's counters.
func (c *Conn) Stats() Stats {
	c.socket.mu.Lock()
	defer c.socket.mu.Unlock()
	return Stats(c.peer.Stats())
}

// Send implements [transport.Channel]. If the peer granted only one channel,
// both lanes use it.
func (c *Conn) Send(lane transport.Lane, msg []byte) error {
	if err := c.limits.Check(lane, len(msg)); err != nil {
		return err
	}
	if lane == transport.Reliable {
		return c.SendPacket(Packet{Data: msg})
	}
	return c.SendPacket(Packet{Channel: uint8(min(1, c.channels-1)), Delivery: Unsequenced, Data: msg})
}

// SendPacket is Send for any channel and delivery, and for packets of zero to
// MaxPacket bytes. A channel that does not exist gives [transport.ErrNoLane].
//
// An unreliable packet that is too large for a datagram goes in unreliable
// fragments, and so arrives as [Sequenced]. After 65,535 sequenced packets in a
// row on one channel the protocol needs a reliable one, so the next is promoted,
// as it is by libenet.
func (c *Conn) SendPacket(p Packet) error {
	c.socket.mu.Lock()
	defer c.socket.unlock()
	if err := c.err(); err != nil {
		return err
	}
	err := c.peer.Send(p)
	if errors.Is(err, transport.ErrBusy) {
		if p.Delivery == Reliable {
			c.busyReliable = true
		} else {
			c.busyUnreliable = true
		}
	}
	return err
}

// Receive implements [transport.Channel]. It takes the packets of every channel,
// and skips empty ones.
func (c *Conn) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	for {
		p, err := c.ReceivePacket(ctx, dst)
		switch {
		case err != nil:
			return dst, 0, err
		case len(p.Data) == len(dst):
		case p.Delivery == Reliable:
			return p.Data, transport.Reliable, nil
		default:
			return p.Data, transport.Unreliable, nil
		}
	}
}

// ReceivePacket is Receive with the packet's channel and delivery. The packet's
// Data is dst with its bytes appended. After the packets of a peer that has
// disconnected comes an error that wraps a [*DisconnectError].
func (c *Conn) ReceivePacket(ctx context.Context, dst []byte) (Packet, error) {
	for {
		c.socket.mu.Lock()
		p, ok := c.peer.Receive(dst, c.socket.now())
		var err error
		if !ok {
			err = c.err()
		}
		c.socket.unlock()
		if ok || err != nil {
			return p, err
		}
		select {
		case <-c.readable:
		case <-ctx.Done():
			return Packet{}, ctx.Err()
		}
	}
}

// LimitBandwidth declares the bytes a second that this end takes. A peer keeps its
// unreliable packets to that, and narrows its window for reliable ones. Zero
// lifts the limit.
func (c *Conn) LimitBandwidth(bytesPerSecond uint32) {
	c.socket.mu.Lock()
	defer c.socket.unlock()
	c.peer.LimitBandwidth(bytesPerSecond)
}

// Close implements [transport.Channel]. It is DisconnectLater with data 0 and
// two seconds of time.
func (c *Conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	_ = c.DisconnectLater(ctx, 0) // the connection has ended either way
	return nil
}

// DisconnectLater delivers the queued packets and then does as Disconnect.
func (c *Conn) DisconnectLater(ctx context.Context, data uint32) error {
	return c.leave(ctx, (*machine.Peer).DisconnectLater, data)
}

// Disconnect drops the queued packets, gives the peer data, and waits for its
// acknowledgement. If ctx ends first it does as DisconnectNow and returns
// ctx.Err(). It also returns an error if the connection failed. Whatever it
// returns, the connection is closed.
func (c *Conn) Disconnect(ctx context.Context, data uint32) error {
	return c.leave(ctx, (*machine.Peer).Disconnect, data)
}

// DisconnectNow drops the queued packets and closes the connection without
// waiting for the network. If its notice is lost, the peer times out.
func (c *Conn) DisconnectNow(data uint32) {
	_ = c.leave(context.Background(), (*machine.Peer).DisconnectNow, data) // only an earlier failure
}

func (c *Conn) leave(ctx context.Context, how func(*machine.Peer, uint32), data uint32) error {
	c.socket.mu.Lock()
	how(c.peer, data)
	c.changed()
	c.socket.unlock()
	select {
	case <-c.ended:
	case <-ctx.Done():
		c.DisconnectNow(data)
		return ctx.Err()
	}
	if c.socket.connected {
		c.socket.close()
	}
	c.socket.mu.Lock()
	defer c.socket.mu.Unlock()
	if err := c.peer.Err(); errors.Is(err, machine.ErrLocal) || errors.Is(err, machine.ErrRemote) {
		return nil
	}
	return c.err()
}
