package link

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/mux"
	"github.com/tickdelta/tickdelta/transport"
)

// Muxed is a channel with a [mux.Mux] on it. deltamw sees only its own packets.
type Muxed struct {
	Channel
	born     time.Time
	limits   transport.Limits
	numbered bool

	mu  sync.Mutex
	mux *mux.Mux
	// timer fires at wakeAt, unless that is zero.
	timer  *time.Timer
	wakeAt time.Duration
	// writable gets a value when a packet that was refused has room.
	writable chan struct{}
	refused  bool
	closed   bool

	// These belong to Receive. arrived points into message.
	deliver func(datagram []byte)
	message []byte
	arrived []mux.Delivery
	next    int
}

// MuxConfig returns the settings of a Mux on a channel of the named transport, but for Send.
// QUIC's reliable lane is cheap enough as it is, and has congestion control.
func MuxConfig(name string, lanes transport.Limits, offers bool) mux.Config {
	return mux.Config{Lanes: lanes, Numbered: name == KCP2K, Offers: offers}
}

// WithMux wraps a channel. Its Receive calls deliver with each bare datagram, which deliver must not keep.
func WithMux(channel Channel, cfg mux.Config, deliver func(datagram []byte)) *Muxed {
	cfg.Send = channel.Send
	c := &Muxed{Channel: channel, born: time.Now(), numbered: cfg.Numbered, mux: mux.New(cfg), writable: make(chan struct{}, 1), deliver: deliver}
	c.limits = c.mux.Limits()
	c.timer = time.AfterFunc(time.Hour, c.tick)
	c.timer.Stop()
	return c
}

func (c *Muxed) now() time.Duration { return time.Since(c.born) }

// unlock ends each use of the Mux. It leaves a timer that fires too early as it is, since most deadlines pass unused.
func (c *Muxed) unlock() {
	if at, waiting := c.mux.Deadline(); waiting && !c.closed && (c.wakeAt == 0 || at < c.wakeAt) {
		c.wakeAt = at
		c.timer.Reset(at - c.now())
	}
	if c.refused && (c.closed || !c.mux.Busy()) {
		c.refused = false
		select {
		case c.writable <- struct{}{}:
		default:
		}
	}
	c.mu.Unlock()
}

func (c *Muxed) tick() {
	c.mu.Lock()
	defer c.unlock()
	c.wakeAt = 0
	c.mux.Tick(c.now())
}

// Cork holds back what is sent until each Cork has had its Uncork, so that it shares
// datagrams. A deltamw.Conn calls both around the packets that are ready at one time.
func (c *Muxed) Cork() {
	c.mu.Lock()
	defer c.unlock()
	c.mux.Cork()
}

// Uncork ends one Cork.
func (c *Muxed) Uncork() {
	c.mu.Lock()
	defer c.unlock()
	c.mux.Uncork()
}

// Offer is [mux.Mux.Offer].
func (c *Muxed) Offer(datagram []byte) (taken bool) {
	c.mu.Lock()
	defer c.unlock()
	return c.mux.Offer(c.now(), datagram)
}

// Limits implements [transport.Channel].
func (c *Muxed) Limits() transport.Limits { return c.limits }

// Send implements [transport.Channel].
func (c *Muxed) Send(lane transport.Lane, packet []byte) error {
	c.mu.Lock()
	defer c.unlock()
	if c.closed {
		return transport.ErrClosed
	}
	c.refused = c.refused || lane == transport.Reliable && c.mux.Busy()
	return c.mux.Send(c.now(), lane, packet)
}

// Writable implements [transport.Channel].
func (c *Muxed) Writable() <-chan struct{} {
	if !c.numbered {
		return c.Channel.Writable()
	}
	return c.writable
}

// Receive implements [transport.Channel].
func (c *Muxed) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	for {
		for c.next < len(c.arrived) {
			next := c.arrived[c.next]
			c.next++
			switch next.Kind {
			case mux.Bare:
				c.deliver(next.Bytes)
			case mux.Unreliable:
				return append(dst, next.Bytes...), transport.Unreliable, nil
			case mux.Reliable:
				return append(dst, next.Bytes...), transport.Reliable, nil
			}
		}
		if err := c.read(ctx); err != nil {
			return dst, 0, err
		}
	}
}

// read ends the channel at a malformed message, since the order of the reliable lane may be lost. The client then dials another.
func (c *Muxed) read(ctx context.Context) error {
	message, lane, err := c.Channel.Receive(ctx, c.message[:0])
	if err != nil {
		return err
	}
	c.message = message
	c.next = 0
	c.mu.Lock()
	defer c.unlock()
	c.arrived, err = c.mux.Receive(c.now(), lane, message, c.arrived[:0])
	if err != nil {
		return fmt.Errorf("%w: %w", transport.ErrClosed, err)
	}
	return nil
}

// UseShortFrames implements [transport.ShortFramer]. Having it on kcp2k is harmless,
// since the other end of such a link has no length frames either.
func (c *Muxed) UseShortFrames() {
	if framer, ok := c.Channel.(transport.ShortFramer); ok {
		framer.UseShortFrames()
	}
}

// Close implements [transport.Channel].
func (c *Muxed) Close() error {
	c.mu.Lock()
	c.mux.Close(c.now())
	c.closed = true
	c.timer.Stop()
	c.unlock()
	return c.Channel.Close()
}
