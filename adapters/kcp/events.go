package kcp

import (
	"errors"
	"fmt"
	"slices"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/shortcut"
	"github.com/tickdelta/tickdelta/transport"
)

// What a Channel does when a datagram arrives. handle takes its lock, and the
// rest of this file runs under it.

// handle acts on one datagram from the peer's address.
func (c *Channel) handle(b []byte) {
	d, ok := parseDatagram(b)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done {
		return
	}
	c.datagramsReceived++
	c.bytesReceived += uint64(len(b))
	// Other datagrams may be meant for an earlier client that had this address.
	if ok && c.cookie == 0 && d.isOpening() {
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
	if d.lane == laneUnreliable {
		c.handleUnreliable(d.body)
		return
	}
	if d.isMarked() {
		c.dialect = own
	}
	c.asked = time.Now()
	c.kcp.Input(d.body, kcpgo.IKCP_PACKET_REGULAR, false)
	c.advance()
}

func (c *Channel) handleUnreliable(body []byte) {
	c.dialect = c.dialect.afterUnreliable(body)
	switch {
	case c.dialect == bare:
		c.deliverUnreliable(body)
	case body[0] == kindDatagram && len(body) > 1:
		c.deliverUnreliable(body[1:])
	case body[0] == kindDisconnect && (len(body) == 1 || c.dialect != presumed):
		c.drain(true)
		c.end(mailbox.ErrClosedByPeer)
	case c.dialect == presumed:
		c.dialect = bare
		c.disconnect(mailbox.Broken(fmt.Errorf("%w: it is before 1.40, but its first unreliable messages looked like those of a later one", ErrOldPeer)))
	default:
		c.box.CountMalformed()
	}
}

func (c *Channel) deliverUnreliable(msg []byte) {
	taken := shortcut.Take(&c.shortcutPoint, msg)
	if !taken {
		c.box.Put(transport.Unreliable, msg)
	}
}

func (c *Channel) sendUnreliable(msg []byte) {
	// A shared buffer is still in the cache from the last peer, and the channel's own is not.
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	packet := appendPrefix((*buf)[:0], laneUnreliable, c.cookie)
	if c.dialect.hasKinds() {
		packet = append(packet, kindDatagram)
	}
	c.spoke = time.Now()
	packet = append(packet, msg...)
	c.emit(packet)
	*buf = packet
}

// advance does all that has become possible: deliver, send, wake a sender, end.
func (c *Channel) advance() {
	c.drain(false)
	if c.done {
		return
	}
	c.flush()
	switch waiting := c.kcp.WaitSnd(); {
	case c.closing && waiting == 0 && !c.dialect.hasKinds() && !c.saidGoodbye:
		c.sayGoodbye()
	case c.closing && waiting == 0:
		// An old peer has left by now, so only a newer one can still get the notices.
		if c.dialect == unknown {
			c.dialect = presumed
		}
		c.disconnect(mailbox.ErrClosedHere)
	case c.refused && waiting < sendWindow:
		c.refused = false
		c.box.WakeSender()
	}
}

func (c *Channel) flush() { c.schedule(c.kcp.flush()) }

// drain moves whole messages out of kcp. Those that it leaves there shrink the
// window that the peer sees. At the end it takes all, since all were acked.
func (c *Channel) drain(all bool) {
	c.held = false
	for size := c.kcp.PeekSize(); size >= 0 && !c.done; size = c.kcp.PeekSize() {
		c.held = !all && c.box.Full()
		if c.held {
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
		c.established = true
		c.heard = time.Now()
		close(c.greeted)
		if c.dialect == unknown {
			c.ping() // a peer that knows pongs shows itself by answering
		}
	case kind == kindData && c.established && len(payload) > 0:
		c.box.Put(transport.Reliable, payload)
	case kind == kindGoodbye && len(payload) == 0 && !c.established:
		c.end(mailbox.Broken(fmt.Errorf("%w: it turned our hello down, as versions 1.35 to 1.37 do; 1.38 or later is needed", ErrOldPeer)))
	case kind == kindGoodbye && len(payload) == 0:
		c.kcp.flush() // the ack
		c.end(mailbox.ErrClosedByPeer)
	case kind == kindPing && len(payload) == pingSize:
		c.dialect = max(c.dialect, current)
		if time.Since(c.ponged) >= pingInterval/2 && c.kcp.WaitSnd() < sendWindow {
			c.ponged = time.Now()
			c.queue(kindPong, payload)
		}
	case kind == kindPong:
		c.dialect = max(c.dialect, current)
	case kind != kindPing:
		return fmt.Errorf("unexpected message of kind %d with %d bytes", kind, len(payload))
	}
	return nil
}

func (c *Channel) queue(kind byte, payload []byte) {
	buf := scratch.Get().(*[]byte)
	*buf = append(append((*buf)[:0], kind), payload...)
	c.kcp.Send(*buf)
	c.queued = time.Now()
	c.spoke = c.queued
	scratch.Put(buf)
}

func (c *Channel) emit(packet []byte) {
	if c.dialect == own && packet[0] == laneReliable {
		c.spoke = time.Now()
	}
	if err := c.wire.Send(packet); err != nil {
		c.box.CountUnsent()
		return
	}
	c.datagramsSent++
	c.bytesSent += uint64(len(packet))
}

func (c *Channel) sayGoodbye() {
	c.saidGoodbye = true
	c.queue(kindGoodbye, nil)
	c.flush()
}

// disconnect tells the peer and ends the channel.
func (c *Channel) disconnect(reason error) {
	switch {
	case c.done:
	case c.dialect.hasKinds():
		for range disconnectCopies {
			c.emit(appendDisconnect(c.packet, c.cookie))
		}
	case !c.saidGoodbye:
		// An old peer would hand an unreliable notice to its game as a message.
		c.sayGoodbye()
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
