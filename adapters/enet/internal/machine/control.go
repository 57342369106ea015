package machine

import (
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// control holds the commands about the connection itself. They pass by the
// window, so pings go on while the peer holds data back. They are sent one at a
// time, because a receiver does not put them in order.
type control struct {
	seq   uint16
	queue []wire.Command // only the first has been sent
	timer transmission
}

func (c *control) pop() {
	c.queue, c.timer = slices.Delete(c.queue, 0, 1), transmission{}
}

func (p *Peer) sendControl(c wire.Command) {
	p.control.seq++
	c.WantsAck, c.Channel, c.Seq = true, controlChannel, p.control.seq
	p.control.queue = append(p.control.queue, c)
	p.touch()
}

// LimitBandwidth asks the peer to send at most so many bytes a second.
func (p *Peer) LimitBandwidth(bytesPerSecond uint32) {
	if p.state != open {
		return
	}
	if q := p.control.queue; len(q) > 1 && q[len(q)-1].Kind == wire.BandwidthLimit {
		q[len(q)-1].Bandwidth.Incoming = bytesPerSecond // not sent yet
		return
	}
	p.sendControl(wire.Command{Kind: wire.BandwidthLimit, Bandwidth: wire.Bandwidth{Incoming: bytesPerSecond}})
}

// limitChanged ignores a limit that a newer one has overtaken. Pings share the
// numbers, so only one that is a little behind is taken for old.
func (p *Peer) limitChanged(c *wire.Command) {
	const reach = 256
	if p.limitSeq != 0 && p.limitSeq-c.Seq < reach {
		return
	}
	p.limitSeq = c.Seq
	p.setBandwidth(c.Bandwidth.Incoming)
	p.touch()
}

// setBandwidth follows the bytes a second that the peer declares. As in libenet,
// they narrow the window of reliable packets, and hold back only unreliable ones.
func (p *Peer) setBandwidth(declared uint32) {
	s := &p.sender
	p.stats.PeerBandwidth = declared
	s.paidUntil = 0
	s.rate = 0
	switch {
	case declared == 0:
		s.window.limit(s.window.granted)
	case declared < leastBandwidth:
		// The window that the peer has granted came from the same mistake.
		s.window.limit(maxWindow)
	default:
		s.rate = declared
		s.window.limit(min(s.window.granted, max(int(declared/bandwidthPerWindow), 1)*minWindow))
	}
}

func (p *Peer) flushControl(out *packer, now time.Duration) time.Duration {
	c := &p.control
	if len(c.queue) == 0 {
		if due := p.heardAt + min(pingInterval, p.host.cfg.IdleTimeout/4); now < due {
			return due
		}
		p.sendControl(wire.Command{Kind: wire.Ping})
		p.trimBuffers()
	}
	if c.timer.tries == 0 || now >= p.controlDue() {
		if c.timer.tries > 0 {
			p.stats.Retransmitted++
			if p.unconfirmed.Kind != 0 {
				out.add(&p.unconfirmed)
			}
		}
		out.add(&c.queue[0])
		if p.state == connecting && c.timer.tries > 0 {
			p.probe(out, &c.queue[0], c.timer.tries)
		}
		c.timer = transmission{now, c.timer.tries + 1}
	}
	return p.controlDue()
}

// controlDue backs off no further than to the pace of pings, since the
// connection lives by these few bytes.
func (p *Peer) controlDue() time.Duration {
	t := p.control.timer
	return t.sentAt + min(p.rtt.timeout(t.tries), max(p.rtt.timeout(1), pingInterval))
}

func (p *Peer) controlAcknowledged(c *wire.Command, now time.Duration) {
	if p.control.timer.tries == 0 || p.control.queue[0].Seq != c.Seq {
		return
	}
	p.measure(p.control.timer, c.EchoedTime, now)
	p.control.pop()
	if p.state == disconnecting {
		p.end(ErrLocal)
	}
}

// trimBuffers runs when the connection is idle enough to ping.
func (p *Peer) trimBuffers() {
	p.sender.reliable.bytes.trim(keepBytes)
	p.sender.unreliable.bytes.trim(keepBytes)
	p.inbox.readyBytes.trim(keepBytes)
	if cap(p.inbox.spare) > keepBytes {
		p.inbox.spare = nil
	}
}
