package machine

import (
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// window limits the reliable bytes in flight. It is the agreed size, as in
// libenet, until so much is lost that the cause must be our own sending: random
// loss does not slow a game down, and a narrow link is not flooded.
type window struct {
	granted            int // in the handshake
	agreed, size, used int
	outcomes, losses   int // in this round
}

// A round is long enough that 10% loss each way seldom looks like a third.
const roundLength = 32

func newWindow(agreed uint32) window {
	size := int(min(max(agreed, minWindow), maxWindow))
	return window{granted: size, agreed: size, size: size}
}

// limit changes the size that the window may grow to, and starts it there.
func (w *window) limit(size int) {
	if size != w.agreed {
		w.agreed = size
		w.size = size
	}
}

func (w *window) admits(size int) bool { return w.used+size <= w.size }

func (w *window) settle(size int, outcome fate) {
	w.used -= size
	if outcome == lost {
		w.losses++
	}
	if w.outcomes++; w.outcomes < roundLength {
		return
	}
	if 3*w.losses > w.outcomes {
		w.size = max(w.size/2, minWindow)
	} else {
		w.size = min(w.size+w.size/4, w.agreed)
	}
	w.outcomes, w.losses = 0, 0
}

func (p *Peer) transmit(out *packer, o *outgoing, now time.Duration) {
	s := &p.sender
	s.transmissions++
	o.transmission, o.serial, o.fate = transmission{now, o.tries + 1}, s.transmissions, inFlight
	s.window.used += o.size
	s.retryAt = min(s.retryAt, p.lostAt(o))
	out.addEncoded(s.reliable.encoding(o), true)
}

// lostAt returns when a command without an ack counts as lost.
func (p *Peer) lostAt(o *outgoing) time.Duration {
	wait := p.rtt.timeout(o.tries)
	if o.serial < p.sender.newestAcked {
		wait = min(wait, p.rtt.overtaken())
	}
	return o.sentAt + wait
}

func (p *Peer) findLost(now time.Duration) {
	s := &p.sender
	s.retryAt, s.scannedAt = never, now
	for i := range s.reliable.sent {
		o := &s.reliable.commands.items()[i]
		if o.fate != inFlight {
			continue
		}
		if due := p.lostAt(o); due > now {
			s.retryAt = min(s.retryAt, due)
			continue
		}
		o.fate = lost
		s.window.settle(o.size, lost)
		s.lost.push(s.reliable.commandsGone + uint64(i))
	}
}

func (p *Peer) retransmit(out *packer, now time.Duration) {
	for s := &p.sender; s.lost.len() > 0; s.lost.drop(1) {
		position := s.lost.items()[0]
		if position < s.reliable.commandsGone || s.reliable.at(position).fate == acked {
			continue // only late
		}
		o := s.reliable.at(position)
		if !s.window.admits(o.size) {
			return
		}
		p.stats.Retransmitted++
		p.transmit(out, o, now)
	}
}

func (p *Peer) acknowledged(c *wire.Command, now time.Duration) {
	p.heardAt, p.unconfirmed.Kind = now, 0
	p.touch()
	if c.Channel == controlChannel {
		p.controlAcknowledged(c, now)
		return
	}
	s, l := &p.sender, &p.sender.reliable
	position, ok := s.positions[idOf(c.Channel, c.Seq)]
	if !ok {
		return
	}
	o := l.at(position)
	delete(s.positions, o.id)
	if o.fate == inFlight {
		s.window.settle(o.size, acked)
	} else {
		// It was only late, or held back by the receiver, so the link had room for it.
		s.window.size = min(s.window.size+o.size, s.window.agreed)
	}
	o.fate = acked
	if p.measure(o.transmission, c.EchoedTime, now) {
		s.newestAcked = max(s.newestAcked, o.serial)
	}
	if position > l.commandsGone || o.tries > 1 {
		// It has overtaken others, which may now count as lost sooner.
		s.retryAt = min(s.retryAt, s.scannedAt+timerGrain)
	}
	for l.sent > 0 && l.commands.items()[0].fate == acked {
		l.dropFirst()
	}
	if l.sent == 0 {
		s.retryAt = never
	}
}
