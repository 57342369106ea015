package kcp

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/shortcut"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// linger is how long Close waits for the last acks.
	linger = 500 * time.Millisecond
	// disconnectCopies are sent because none is ever sent again.
	disconnectCopies = 5
)

// wire is the way to the peer.
type wire interface {
	Send(datagram []byte) error
	RemoteAddr() net.Addr
}

// scratch lends buffers for whole messages, so that idle channels hold none.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Channel is a [transport.Channel] that speaks kcp2k. It has no goroutine of its
// own: a Send writes to the socket before it returns, and a timer does the rest.
type Channel struct {
	shortcutPoint
	wire    wire
	box     *mailbox.Box
	timeout time.Duration
	dialled bool
	behind  func() bool   // whether the listener is; nil for a dialled channel
	greeted chan struct{} // closed by the peer's hello
	ended   chan struct{}
	release func()         // frees the socket or the place at the listener; runs under mu
	reader  sync.WaitGroup // a dialled channel's

	mu          sync.Mutex
	kcp         machine
	cookie      uint32 // zero until a dialled channel has heard from the server
	dialect     dialect
	packet      []byte
	lastHeader  segmentHeader
	timer       *time.Timer
	wakeAt      time.Time // when the timer fires, or zero if it is not set
	resending   bool      // the timer is set for a resend
	muted       bool      // kcp's output is dropped
	established bool
	held        bool // messages wait in kcp for room in box
	refused     bool // a Send awaits Writable
	closing     bool
	saidGoodbye bool // on the reliable lane
	done        bool
	born        time.Time
	heard       time.Time
	spoke       time.Time // when the peer last got what it takes for a sign of life
	asked       time.Time // since when segments have waited with no word from the peer's KCP
	ticked      time.Time // when the timer last did its work
	queued      time.Time // when the last reliable message was
	keptAlive   time.Time
	ponged      time.Time

	bytesSent, bytesReceived         uint64
	datagramsSent, datagramsReceived uint64
}

type shortcutPoint = shortcut.Point

func newChannel(w wire, cookie uint32, cfg Config, release func()) *Channel {
	now := time.Now()
	c := &Channel{
		wire: w, box: mailbox.New(), timeout: cfg.IdleTimeout, release: release, cookie: cookie,
		greeted: make(chan struct{}), ended: make(chan struct{}),
		packet: make([]byte, 0, mtu), lastHeader: openingHeader, born: now, heard: now, spoke: now, ticked: now,
	}
	if cfg.NoOldPeers {
		c.dialect = current
	}
	shortcut.Open(&c.shortcutPoint, c)
	c.kcp = newMachine(func(segments []byte) {
		if !c.muted {
			mark(segments)
			copy(c.lastHeader[:], segments)
			c.emit(append(appendPrefix(c.packet, laneReliable, c.cookie), segments...))
		}
	})
	return c
}

// greet sends the hello and starts the timer. The caller holds mu.
func (c *Channel) greet() {
	c.timer = time.AfterFunc(c.timeout, c.tick)
	c.queue(kindHello, nil)
	c.advance()
}

// welcome is a server's greet. It takes the client's hello as read, which saves
// waiting for that to be sent again. The ack is dropped, because it would echo a
// time that the client never sent. Our own hello acknowledges without one.
func (c *Channel) welcome() {
	c.muted = true
	c.kcp.Input(helloSegment(), kcpgo.IKCP_PACKET_REGULAR, false)
	c.kcp.flush()
	c.muted = false
	c.greet()
}

// hasFallenSilent reports whether the peer has missed a keep-alive.
func (c *Channel) hasFallenSilent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.heard) > 2*c.keepAliveGap()
}

// giveUpAddress ends the channel without a word, which would only reach the address's new owner.
func (c *Channel) giveUpAddress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain(true)
	c.end(mailbox.Broken(errors.New("the peer fell silent, and another client has come from its address")))
}

// Limits implements [transport.Channel]: 148,716 bytes on the reliable lane and
// 1,194 on the unreliable one, as for a kcp2k peer with default settings.
func (c *Channel) Limits() transport.Limits {
	return transport.Limits{Reliable: maxReliable, Unreliable: maxUnreliable}
}

// Send implements [transport.Channel]. Until a stock peer has shown its version,
// unreliable messages take the reliable lane: see [Config.NoOldPeers].
func (c *Channel) Send(lane transport.Lane, msg []byte) error {
	if err := c.Limits().Check(lane, len(msg)); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closing || c.done:
		return c.box.Err()
	case lane == transport.Unreliable && c.dialect != unknown:
		c.sendUnreliable(msg)
	case c.kcp.WaitSnd() >= sendWindow:
		c.refused = true
		return c.box.Busy()
	default:
		c.queue(kindData, msg)
		c.flush()
	}
	return nil
}

// PeerTimeout implements [transport.Watcher]. It is Config.IdleTimeout.
func (c *Channel) PeerTimeout() time.Duration { return c.timeout }

// Writable implements [transport.Channel].
func (c *Channel) Writable() <-chan struct{} { return c.box.Writable() }

// Receive implements [transport.Channel].
func (c *Channel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	dst, lane, err := c.box.Receive(ctx, dst)
	if err == nil && lane == transport.Reliable {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held {
			c.advance()
		}
	}
	return dst, lane, err
}

// RemoteAddr implements [transport.Channel].
func (c *Channel) RemoteAddr() net.Addr { return c.wire.RemoteAddr() }

// Stats returns the counters.
func (c *Channel) Stats() Stats {
	stats := Stats(c.box.Stats())
	c.mu.Lock()
	defer c.mu.Unlock()
	stats.BytesSent, stats.BytesReceived = c.bytesSent, c.bytesReceived
	stats.DatagramsSent, stats.DatagramsReceived = c.datagramsSent, c.datagramsReceived
	return stats
}

// Close implements [transport.Channel]. It waits up to half a second for the
// last acks, then tells the peer.
func (c *Channel) Close() error {
	c.mu.Lock()
	c.closing = true
	c.box.Close()
	c.advance()
	c.mu.Unlock()
	select {
	case <-c.ended:
	case <-time.After(linger):
	}
	c.abort()
	return nil
}

// abort is Close without the wait for acks.
func (c *Channel) abort() {
	c.mu.Lock()
	c.disconnect(mailbox.ErrClosedHere)
	c.mu.Unlock()
	c.reader.Wait()
}
