package machine

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// libenet's default throttle, but for a deceleration of zero: it never closes.
var openThrottle = wire.Throttle{Interval: 5000, Acceleration: 2, Deceleration: 0}

// halfOpen is a client that has not shown yet that it receives. It holds no
// slot, and is answered only when it speaks.
type halfOpen struct {
	route   route
	link    link
	session uint8
	proof   ack // 32 secret bits: the answer's sequence number and sent time, as its ack must echo them

	channels, window    uint32
	bandwidth, userData uint32
	throttle            wire.Throttle

	born, answeredAt time.Duration
}

// draw derives bytes that nobody can predict without the host's secret.
func (h *Host) draw(addr udpsock.Route, n uint32) [sha256.Size]byte {
	ip := addr.Remote.Addr().As16()
	input := append(append(make([]byte, 0, 64), h.secret[:]...), ip[:]...)
	input = binary.BigEndian.AppendUint16(input, addr.Remote.Port())
	return sha256.Sum256(binary.BigEndian.AppendUint32(input, n))
}

// Connect starts the one outgoing connection of a host.
func (h *Host) Connect(addr udpsock.Route, now time.Duration) *Peer {
	random := h.draw(addr, 0)
	at := route{addr, binary.BigEndian.Uint16(random[:]) % wire.NoPeer}
	p := h.addPeer(at, link{
		addr: addr, id: wire.NoPeer, checksum: h.cfg.Checksum, mtu: h.cfg.MTU,
		connectID: binary.BigEndian.Uint32(random[2:]),
	}, now)
	p.connectData = h.cfg.ConnectData
	throttle := openThrottle
	if h.cfg.KeepPeerThrottle {
		throttle.Deceleration = throttle.Acceleration
	}
	p.sendControl(wire.Command{Kind: wire.Connect, UserData: p.connectData, Throttle: throttle, Handshake: wire.Handshake{
		Peer: at.id, SessionToClient: noSession, SessionToServer: noSession,
		MTU: uint32(h.cfg.MTU), Window: maxWindow, Channels: uint32(h.cfg.Channels), ConnectID: p.link.connectID,
	}})
	return p
}

// verified takes the server's answer, and reports whether it is one to us.
func (p *Peer) verified(c *wire.Command, reply ack, now time.Duration) bool {
	granted := &c.Handshake
	if granted.ConnectID != p.link.connectID {
		return false
	}
	if p.state != connecting {
		return true // our ack was lost
	}
	if !validConnect(c) {
		p.abort(fmt.Errorf("%w: it grants %+v", ErrProtocol, *granted), 0)
		return false
	}
	p.link.id = granted.Peer
	p.link.session = granted.SessionToServer & 3
	p.link.csharp = p.host.in.CSharp
	p.session = granted.SessionToClient & 3
	p.link.mtu = p.host.agreeMTU(granted.MTU)
	if p.control.timer.tries == 1 {
		p.rtt.sample(now - p.control.timer.sentAt)
	}
	p.control.pop()
	p.heardAt, p.unconfirmed = now, reply.command()
	p.establish(min(granted.Channels, uint32(p.host.cfg.Channels)), granted.Window, c.Bandwidth.Incoming)
	return true
}

// probe repeats an unanswered connect in other forms: under the header of
// ENet-CSharp, and later with the other checksum setting too. A server ignores a
// wrong form in silence, so an answer to one of these is the only way to tell.
func (p *Peer) probe(out *packer, connect *wire.Command, tries int) {
	marked := *connect
	marked.Seq = probeSeq
	out.finish()
	own := p.link
	send := func(csharp, checksum bool) {
		p.link.csharp = csharp
		p.link.checksum = checksum
		out.add(&marked)
		out.finish()
	}
	send(true, own.checksum)
	if tries >= checksumProbeAfter {
		send(false, !own.checksum)
		send(true, !own.checksum)
	}
	p.link = own
}

func validConnect(c *wire.Command) bool {
	return c.Handshake.Channels >= 1 && c.Handshake.Channels <= MaxChannels && c.Handshake.Peer < wire.NoPeer
}

func (h *Host) agreeMTU(theirs uint32) int {
	return int(min(max(theirs, MinMTU), uint32(h.cfg.MTU)))
}

// nextSession differs from the client's last one, so that it can tell the
// datagrams of its last connection from ours.
func nextSession(last, random uint8) uint8 {
	if last == noSession {
		return random & 3
	}
	return (last + 1) & 3
}

func (h *Host) full(from udpsock.Route) bool {
	return len(h.accepted) >= h.cfg.MaxPeers || !h.caps.HasRoom(from.Remote.Addr())
}

func (h *Host) beginHandshake(from udpsock.Route, c *wire.Command, now time.Duration, emit Emit) {
	if !validConnect(c) {
		h.stats.Malformed++
		return
	}
	asked := &c.Handshake
	random := h.draw(from, asked.ConnectID)
	at, known, free := h.place(from, asked.ConnectID, random[8:])
	if known {
		if half := h.halfOpen[at]; half != nil { // or it is a late copy
			h.verify(half, now, emit)
		}
		return
	}
	half := &halfOpen{
		route: at, born: now,
		link: link{
			addr: from, id: asked.Peer, session: nextSession(asked.SessionToClient, random[2]),
			checksum: h.cfg.Checksum, csharp: h.in.CSharp, mtu: h.agreeMTU(asked.MTU), connectID: asked.ConnectID,
		},
		session:  nextSession(asked.SessionToServer, random[3]),
		proof:    ack{controlChannel, binary.BigEndian.Uint16(random[4:]), binary.BigEndian.Uint16(random[6:])},
		channels: min(asked.Channels, uint32(h.cfg.Channels)), window: min(max(asked.Window, minWindow), maxWindow),
		bandwidth: c.Bandwidth.Incoming, userData: c.UserData, throttle: c.Throttle,
	}
	if h.full(from) || !free {
		h.refuse(half, emit)
		return
	}
	if h.arrivals.len() == maxHalfOpen && h.forgetOldest() {
		h.stats.Evicted++
	}
	h.halfOpen[at] = half
	h.knocking[from]++
	h.arrivals.push(half)
	h.wakeAt = min(h.wakeAt, now+h.cfg.IdleTimeout)
	h.verify(half, now, emit)
}

// place finds the id of a connect among those that random spells: the one that
// it is known by already, or a free one. One socket may open many connections.
func (h *Host) place(from udpsock.Route, connectID uint32, random []byte) (at route, known, free bool) {
	for ; len(random) >= 2; random = random[2:] {
		candidate := route{from, binary.BigEndian.Uint16(random) % wire.NoPeer}
		p, half := h.peers[candidate], h.halfOpen[candidate]
		switch {
		case p != nil && p.link.connectID == connectID, half != nil && half.link.connectID == connectID:
			return candidate, true, false
		case p == nil && half == nil && !free:
			at, free = candidate, true
		}
	}
	return at, false, free
}

// verify answers a connect, in four bytes fewer than it had.
func (h *Host) verify(half *halfOpen, now time.Duration, emit Emit) {
	half.answeredAt = now
	h.out.alone(&half.link, &wire.Command{
		Kind: wire.VerifyConnect, WantsAck: true, Channel: controlChannel, Seq: half.proof.seq, Throttle: half.throttle,
		Handshake: wire.Handshake{
			Peer: half.route.id, SessionToClient: half.link.session, SessionToServer: half.session,
			MTU: uint32(half.link.mtu), Window: half.window, Channels: half.channels, ConnectID: half.link.connectID,
		},
	}, half.proof.time, emit)
}

func (h *Host) refuse(half *halfOpen, emit Emit) {
	h.stats.Refused++
	h.out.alone(&half.link, &wire.Command{Kind: wire.Disconnect, Channel: controlChannel}, 0, emit)
}

func (h *Host) finishHandshake(half *halfOpen, size int, now time.Duration, emit Emit) {
	proved := false
	for i := range h.in.Commands {
		c := &h.in.Commands[i]
		if c.Kind == wire.Acknowledge && (ack{c.Channel, c.Seq, c.EchoedTime}) == half.proof {
			proved = true
		}
	}
	if !proved {
		// The client knows its id, so it was its ack that got lost. An address with
		// a crowd of ids may have guessed, and gets no more bytes than it sent.
		earned := h.knocking[half.route.addr] <= crowd || size >= maxHeader+wire.VerifyConnect.Size()
		if earned && now-half.answeredAt >= verifyInterval {
			h.verify(half, now, emit)
		}
		return
	}
	h.forget(half)
	if h.full(half.route.addr) {
		h.refuse(half, emit)
		return
	}
	p := h.addPeer(half.route, half.link, now)
	p.session, p.connectData, p.control.seq = half.session, half.userData, half.proof.seq
	if half.answeredAt == half.born {
		p.rtt.sample(now - half.born)
	}
	p.establish(half.channels, maxWindow, half.bandwidth)
	if !h.cfg.KeepPeerThrottle && half.throttle.Deceleration != 0 {
		p.sendControl(wire.Command{Kind: wire.ThrottleConfigure, Throttle: openThrottle})
	}
	h.accepted = append(h.accepted, p)
	p.handle(&h.in, size, now)
}

// forgetOldest reports whether the oldest handshake was still unfinished.
func (h *Host) forgetOldest() bool {
	oldest := h.arrivals.items()[0]
	h.arrivals.items()[0] = nil
	h.arrivals.drop(1)
	if h.halfOpen[oldest.route] != oldest {
		return false
	}
	h.forget(oldest)
	return true
}

func (h *Host) forget(half *halfOpen) {
	from := half.route.addr
	delete(h.halfOpen, half.route)
	if h.knocking[from]--; h.knocking[from] == 0 {
		delete(h.knocking, from)
	}
}

// expireHandshakes returns when the next one is due.
func (h *Host) expireHandshakes(now time.Duration) time.Duration {
	for h.arrivals.len() > 0 {
		if due := h.arrivals.items()[0].born + h.cfg.IdleTimeout; due > now {
			return due
		}
		h.forgetOldest()
	}
	return never
}
