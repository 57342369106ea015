package machine

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

type state uint8

const (
	connecting state = iota
	open
	draining      // sending what is queued, before it disconnects
	disconnecting // waiting for the ack of its disconnect
	ended
)

// Peer is one connection.
type Peer struct {
	// OnChange, if set, is called when the peer may have become open, readable,
	// writable or ended. It may only ask the peer those questions.
	OnChange func()

	host    *Host
	route   route
	link    link
	session uint8 // of incoming datagrams

	state       state
	connectData uint32
	endData     uint32
	cause       error
	unconfirmed wire.Command // a client's last step of the handshake, until the server shows that it came
	lastWord    wire.Command // sent by the first flush after the end

	dirty   bool
	wakeAt  time.Duration
	heardAt time.Duration // the last ack: only that shows that both directions work
	rtt     roundTrip

	limitSeq uint16 // of the peer's newest bandwidth limit

	acks    []ack
	control control
	sender  sender
	inbox   inbox
	stats   PeerStats
}

type ack struct {
	channel   uint8
	seq, time uint16
}

func (a ack) command() wire.Command {
	return wire.Command{Kind: wire.Acknowledge, Channel: a.channel, Seq: a.seq, EchoedTime: a.time}
}

func (h *Host) addPeer(at route, l link, now time.Duration) *Peer {
	p := &Peer{host: h, route: at, link: l, heardAt: now}
	h.peers[at] = p
	h.caps.Reserve(at.addr.Remote.Addr()) // the caller has seen that there is room
	h.all = append(h.all, p)
	p.touch()
	return p
}

func (p *Peer) establish(channels, window, bandwidth uint32) {
	p.state = open
	p.sender = sender{
		numbers: make([]numbering, channels), positions: map[commandID]uint64{},
		window: newWindow(window), retryAt: never,
	}
	p.inbox.channels = make([]inChannel, channels)
	p.inbox.fragments.MaxPacket = p.host.cfg.MaxPacket
	p.setBandwidth(bandwidth)
}

// Addr returns the peer's address.
func (p *Peer) Addr() netip.AddrPort { return p.link.addr.Remote }

// Channels returns the agreed number of channels: zero before the handshake ends.
func (p *Peer) Channels() int { return len(p.inbox.channels) }

// ConnectData returns the number that the client connected with.
func (p *Peer) ConnectData() uint32 { return p.connectData }

// MaxUnfragmented returns the largest packet that neither we nor libenet would split.
func (p *Peer) MaxUnfragmented() int { return p.link.room() - wire.SendFragment.Size() }

// Ended reports whether nothing more will be sent or received.
func (p *Peer) Ended() bool { return p.state == ended && !p.dirty }

// Err returns why the peer takes no more packets, or nil if it does.
func (p *Peer) Err() error {
	if p.state == draining || p.state == disconnecting {
		return ErrLocal
	}
	return p.cause
}

// DisconnectData returns the number that came with [ErrRemote].
func (p *Peer) DisconnectData() uint32 { return p.endData }

// Stats returns the peer's counters.
func (p *Peer) Stats() PeerStats {
	s := p.stats
	s.RTT, s.Abandoned = p.rtt.smooth, s.Abandoned+p.inbox.fragments.Abandoned()
	return s
}

func (p *Peer) touch() {
	if !p.dirty {
		p.dirty = true
		p.host.dirty = append(p.host.dirty, p)
	}
}

func (p *Peer) changed() {
	if p.OnChange != nil {
		p.OnChange()
	}
}

func (p *Peer) handle(d *wire.Datagram, size int, now time.Duration) {
	p.stats.DatagramsReceived++
	p.stats.BytesReceived += uint64(size)
	for i := 0; i < len(d.Commands) && p.state != ended; i++ {
		c := &d.Commands[i]
		reply := ack{c.Channel, c.Seq, d.SentTime}
		if c.WantsAck && !d.Timed {
			p.stats.Invalid++
		} else if p.obey(c, reply, now) && c.WantsAck {
			p.queueAck(reply)
		}
	}
	p.changed()
}

// obey carries out a command, and reports whether to acknowledge it now.
func (p *Peer) obey(c *wire.Command, reply ack, now time.Duration) bool {
	switch {
	case c.Kind == wire.VerifyConnect:
		return p.verified(c, reply, now)
	case c.Kind == wire.Disconnect:
		if p.releaseWithheld(now); p.state == ended {
			return false
		}
		p.endData = c.UserData
		p.end(ErrRemote)
		if c.WantsAck && p.link.id != wire.NoPeer {
			p.lastWord = reply.command()
		}
		return false
	case p.state == connecting:
		return false
	}
	switch c.Kind {
	case wire.Acknowledge:
		p.acknowledged(c, now)
	case wire.BandwidthLimit:
		p.limitChanged(c)
	case wire.Ping, wire.ThrottleConfigure:
		// There is no throttle here to configure: unreliable packets are never discarded on a guess.
	case wire.Connect:
		p.stats.Invalid++
		return false
	default:
		return p.receive(c, reply, now)
	}
	return true
}

func (p *Peer) queueAck(a ack) {
	// More than a sender can have in flight: it will ask again.
	if len(p.acks) == halfSeqSpace {
		p.stats.Overflowed++
		return
	}
	p.acks = append(p.acks, a)
	p.touch()
}

// flush emits what is due, and returns when the next thing will be.
func (p *Peer) flush(out *packer, now time.Duration) time.Duration {
	timeout := p.host.cfg.IdleTimeout
	if p.state != ended && now-p.heardAt >= timeout {
		p.abort(fmt.Errorf("%w for %v", ErrTimeout, timeout), 0)
	}
	for _, a := range p.acks {
		c := a.command()
		out.add(&c)
	}
	p.acks = p.acks[:0]

	if p.state == ended {
		for i := 0; i < lastWords && p.lastWord.Kind != 0; i++ {
			out.add(&p.lastWord)
			out.finish()
		}
		p.lastWord = wire.Command{}
		return never
	}
	next := p.heardAt + timeout
	if p.state == open || p.state == draining {
		next = min(next, p.flushPackets(out, now))
	}
	if p.state == draining && p.sender.empty() {
		p.Disconnect(p.endData)
	}
	return min(next, p.flushControl(out, now))
}

// DisconnectLater delivers what is queued, and then disconnects.
func (p *Peer) DisconnectLater(data uint32) {
	p.stopReceiving()
	switch p.state {
	case connecting:
		p.DisconnectNow(data)
	case open:
		p.state, p.endData = draining, data
		p.touch()
	}
}

// Disconnect drops what is queued and tells the peer until it acknowledges.
func (p *Peer) Disconnect(data uint32) {
	p.stopReceiving()
	switch p.state {
	case connecting:
		p.DisconnectNow(data)
	case open, draining:
		p.state, p.sender = disconnecting, sender{}
		p.control = control{seq: p.control.seq}
		p.sendControl(wire.Command{Kind: wire.Disconnect, UserData: data})
	}
}

// DisconnectNow drops what is queued and ends with a notice that may be lost.
func (p *Peer) DisconnectNow(data uint32) {
	p.stopReceiving()
	p.abort(ErrLocal, data)
}

func (p *Peer) abort(cause error, data uint32) {
	if p.state == ended {
		return
	}
	p.end(cause)
	if p.link.id != wire.NoPeer {
		p.lastWord = wire.Command{Kind: wire.Disconnect, Channel: controlChannel, UserData: data}
	}
}

// end frees the slot, and all but the packets that are ready to be received.
func (p *Peer) end(cause error) {
	p.state, p.cause = ended, cause
	p.sender, p.control = sender{}, control{}
	p.dropUnfinished()
	delete(p.host.peers, p.route)
	p.host.caps.Release(p.route.addr.Remote.Addr())
	p.touch()
}
