package kcp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/transport"
)

// What a Channel does when a datagram arrives (handle) or time passes (tick).
// Those two take its lock, and the rest of this file runs under it.

// handle acts on one datagram from the peer's address.
func (c *Channel) handle(b []byte) {
	d, ok := parseDatagram(b)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done {
		return
	}
	c.bytesReceived += uint64(len(b))
	if ok && c.cookie == 0 {
		c.cookie = d.cookie
	}
	if !ok || d.cookie != c.cookie {
		// A client repeats its first hello until the cookie reaches it.
		if !ok || d.cookie != 0 || !d.isHello() {
			c.box.CountMalformed()
		}
		return
	}
	// Until the hello, nothing puts off the timeout.
	if c.established {
		c.heard = time.Now()
	}
	switch {
	case d.lane == laneReliable:
		c.kcp.Input(d.body, kcpgo.IKCP_PACKET_REGULAR, false)
		c.advance()
	case d.body[0] == kindDisconnect:
		c.drain(true)
		c.end(mailbox.ErrClosedByPeer)
	default:
		c.box.Put(transport.Unreliable, d.body[1:])
	}
}

func (c *Channel) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done {
		return
	}
	now := time.Now()
	if now.Sub(c.heard) >= c.timeout {
		c.drain(true)
		c.disconnect(mailbox.TimedOut(c.timeout))
		return
	}
	// Several pings fit in the timeout, so that losing some does no harm.
	every := min(pingInterval, c.timeout/8)
	if now.Sub(c.pinged) >= every {
		c.pinged = now
		c.ping(now)
	}
	c.resending = false
	c.timer.Reset(every - now.Sub(c.pinged))
	c.advance()
}

// ping falls back to a window probe while data is unacknowledged. A ping would
// wait behind that data, for as long as the peer does not receive.
func (c *Channel) ping(now time.Time) {
	switch {
	case !c.established:
	case c.kcp.WaitSnd() > 0:
		c.emit(c.lastHeader.appendWindowProbe(c.packet, c.cookie))
	default:
		c.queue(kindPing, binary.LittleEndian.AppendUint32(nil, uint32(now.Sub(c.born).Milliseconds())))
	}
}

// advance does all that has become possible: deliver, send, wake a sender, end.
func (c *Channel) advance() {
	if c.drain(false); c.done {
		return
	}
	c.flush()
	switch waiting := c.kcp.WaitSnd(); {
	case c.closing && waiting == 0:
		c.disconnect(mailbox.ErrClosedHere)
	case c.refused && waiting < sendWindow:
		c.refused = false
		c.box.WakeSender()
	}
}

func (c *Channel) flush() {
	c.kcp.flush()
	if c.kcp.WaitSnd() > 0 && !c.resending {
		c.resending = true
		c.timer.Reset(resendInterval)
	}
}

// drain moves whole messages out of kcp. Those that it leaves there shrink the
// window that the peer sees. At the end it takes all, since all were acked.
func (c *Channel) drain(all bool) {
	c.held = false
	for size := c.kcp.PeekSize(); size >= 0 && !c.done; size = c.kcp.PeekSize() {
		if c.held = !all && c.box.Full(); c.held {
			return
		}
		buf := scratch.Get().(*[]byte)
		*buf = slices.Grow((*buf)[:0], size)[:size]
		c.kcp.Recv(*buf)
		if err := c.dispatch(*buf); err != nil {
			c.disconnect(mailbox.Broken(fmt.Errorf("the peer broke the rules of kcp2k: %w", err)))
		}
		scratch.Put(buf)
	}
}

func (c *Channel) dispatch(msg []byte) error {
	if len(msg) == 0 {
		return errors.New("a message has no kind")
	}
	switch kind, payload := msg[0], msg[1:]; {
	case kind == kindHello && !c.established:
		c.established, c.heard = true, time.Now()
		close(c.greeted)
	case kind == kindData && c.established && len(payload) > 0:
		c.box.Put(transport.Reliable, payload)
	case kind == kindPing:
		// Older peers send pings without a time, and know no pong.
		if len(payload) == pingSize && time.Since(c.ponged) >= pingInterval/2 && c.kcp.WaitSnd() < sendWindow {
			c.ponged = time.Now()
			c.queue(kindPong, payload)
		}
	case kind != kindPong:
		return fmt.Errorf("unexpected message of kind %d with %d bytes", kind, len(payload))
	}
	return nil
}

func (c *Channel) queue(kind byte, payload []byte) {
	buf := scratch.Get().(*[]byte)
	*buf = append(append((*buf)[:0], kind), payload...)
	c.kcp.Send(*buf)
	scratch.Put(buf)
}

func (c *Channel) emit(packet []byte) {
	if c.wire.Send(packet) {
		c.bytesSent += uint64(len(packet))
	} else {
		c.box.CountUnsent()
	}
}

// disconnect tells the peer and ends the channel.
func (c *Channel) disconnect(reason error) {
	if !c.done {
		for range disconnectCopies {
			c.emit(appendDisconnect(c.packet, c.cookie))
		}
	}
	c.end(reason)
}

func (c *Channel) end(reason error) {
	if c.done {
		return
	}
	c.done = true
	if c.timer != nil {
		c.timer.Stop()
	}
	c.release()
	c.box.End(reason)
	close(c.ended)
}
