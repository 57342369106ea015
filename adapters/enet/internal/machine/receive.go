package machine

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// inbox holds what has arrived. Three budgets bound it: MaxWaiting for packets
// that are ready, MaxWaiting for commands that are early, and twice MaxPacket
// for reliable packets that are being joined.
type inbox struct {
	channels    []inChannel
	unsequenced recent
	fragments   wire.Assembler // unreliable ones

	ready      fifo[readyPacket]
	readyBytes fifo[byte]
	closed     bool // nobody will receive again

	early    int  // bytes
	reserved int  // bytes
	blocked  bool // some channel waits for its reservation
	spare    []byte
	withheld []withheldAck
}

type readyPacket struct {
	channel  uint8
	delivery wire.Delivery
	size     int
}

// withheldAck is the back-pressure of a protocol that has no receive window:
// the sender's window fills with commands that we keep but do not acknowledge.
type withheldAck struct {
	ack
	since time.Duration
}

type inChannel struct {
	numbering                       // of the last packets let through
	early     map[uint16]segment    // by Seq
	followers map[uint16][]follower // by the Seq that they wait for
	joined    []byte
	expected  wire.Fragment // the next fragment; Count is zero between packets
}

// segment is a reliable command. A whole packet has a fragment count of zero.
type segment struct {
	data     []byte
	fragment wire.Fragment
	withheld bool
}

// follower is a sequenced packet that has overtaken a reliable one.
type follower struct {
	order uint16
	data  []byte
}

func (in *inbox) waiting() int { return in.readyBytes.len() + entryCost*in.ready.len() }

func (p *Peer) backedUp() bool {
	return len(p.inbox.withheld) > 0 || p.inbox.waiting() >= p.host.cfg.MaxWaiting
}

// Readable reports whether Receive has a packet.
func (p *Peer) Readable() bool { return p.inbox.ready.len() > 0 }

// Receive appends the data of the next packet to dst.
func (p *Peer) Receive(dst []byte, now time.Duration) (wire.Packet, bool) {
	in := &p.inbox
	if !p.Readable() {
		return wire.Packet{}, false
	}
	next := in.ready.items()[0]
	dst = append(dst, in.readyBytes.items()[:next.size]...)
	in.ready.drop(1)
	in.readyBytes.drop(next.size)
	if in.waiting() <= p.host.cfg.MaxWaiting/2 {
		p.releaseWithheld(now)
	}
	return wire.Packet{Channel: next.channel, Delivery: next.delivery, Data: dst}, true
}

// releaseWithheld lets the sender go on at once, not after its backed-off timer.
func (p *Peer) releaseWithheld(now time.Duration) {
	in := &p.inbox
	if len(in.withheld) == 0 {
		return
	}
	for _, w := range in.withheld {
		// Leave our delay out of the sender's round trip. Stay a little short,
		// since libenet ignores an ack from its future.
		held := now - w.since
		w.time += stamp(max(held-held/128-time.Millisecond, 0))
		p.queueAck(w.ack)
		if s, ok := in.channels[w.channel].early[w.seq]; ok {
			s.withheld = false
			in.channels[w.channel].early[w.seq] = s
		}
	}
	in.withheld = in.withheld[:0]
	p.advanceAll()
}

func (p *Peer) deliver(channel uint8, delivery wire.Delivery, data []byte) {
	if in := &p.inbox; !in.closed {
		in.ready.push(readyPacket{channel, delivery, len(data)})
		in.readyBytes.push(data...)
	}
}

// stopReceiving discards packets from now on, but still acknowledges them, so
// that two peers that leave together do not wait for each other.
func (p *Peer) stopReceiving() {
	in := &p.inbox
	in.closed, in.ready, in.readyBytes = true, fifo[readyPacket]{}, fifo[byte]{}
	p.releaseWithheld(0)
}

func (p *Peer) dropUnfinished() {
	in := &p.inbox
	clear(in.channels)
	p.stats.Abandoned += in.fragments.Abandoned()
	in.fragments, in.withheld, in.spare = wire.Assembler{}, nil, nil
}

// receive takes a command that carries data, and reports whether to acknowledge it now.
func (p *Peer) receive(c *wire.Command, reply ack, now time.Duration) bool {
	if int(c.Channel) >= len(p.inbox.channels) {
		p.stats.Invalid++
		return false
	}
	if c.Kind == wire.SendReliable || c.Kind == wire.SendFragment {
		return p.receiveReliable(c, reply, now)
	}
	switch {
	case len(c.Data) > p.host.cfg.MaxPacket:
		p.stats.Invalid++
	// The filter also sees what overflows, or it would fall half a lap behind.
	case c.Kind == wire.SendUnsequenced && !p.inbox.unsequenced.add(c.Order):
		p.stats.Late++
	case p.backedUp():
		p.stats.Overflowed++
	case c.Kind == wire.SendUnsequenced:
		p.deliver(c.Channel, wire.Unsequenced, c.Data)
	default:
		p.receiveSequenced(c)
	}
	return true
}

func (p *Peer) receiveReliable(c *wire.Command, reply ack, now time.Duration) bool {
	in, ch := &p.inbox, &p.inbox.channels[c.Channel]
	ahead := c.Seq - ch.seq
	if ahead == 0 || ahead >= halfSeqSpace {
		return true // our ack was lost
	}
	if s, ok := ch.early[c.Seq]; ok {
		return !s.withheld
	}
	// Unlike an unreliable packet it cannot be skipped, so the channel would hang.
	if size, limit := max(c.Fragment.Total, uint32(len(c.Data))), p.host.cfg.MaxPacket; size > uint32(limit) || c.Fragment.Count > wire.MaxFragments {
		p.abort(fmt.Errorf("enet: the peer sends %d bytes in %d fragments, the limits are %d (MaxPacket) and %d: %w",
			size, max(c.Fragment.Count, 1), limit, wire.MaxFragments, transport.ErrTooLarge), 0)
		return false
	}
	s := segment{data: c.Data, fragment: c.Fragment, withheld: p.backedUp()}
	if ahead == 1 && !s.withheld && p.consume(c.Channel, s) {
		p.advance(c.Channel)
		if in.blocked && c.Kind == wire.SendFragment {
			p.advanceAll()
		}
		return p.state != ended
	}
	if p.state == ended || !p.keepEarly(len(s.data)) {
		return false
	}
	if ch.early == nil {
		ch.early = map[uint16]segment{}
	}
	s.data = bytes.Clone(s.data)
	ch.early[c.Seq] = s
	if s.withheld {
		p.stats.Withheld++
		in.withheld = append(in.withheld, withheldAck{reply, now})
	}
	return !s.withheld
}

func (p *Peer) keepEarly(size int) bool {
	if p.inbox.early >= p.host.cfg.MaxWaiting {
		p.stats.Overflowed++
		return false
	}
	p.inbox.early += size + entryCost
	return true
}

// advance consumes the early segments of a channel whose turn has come.
func (p *Peer) advance(channel uint8) {
	for ch := &p.inbox.channels[channel]; ; {
		s, ok := ch.early[ch.seq+1]
		if !ok || s.withheld || !p.consume(channel, s) {
			return
		}
		delete(ch.early, ch.seq)
		p.inbox.early -= len(s.data) + entryCost
	}
}

// advanceAll repeats while one channel may have freed room that another needs.
func (p *Peer) advanceAll() {
	for in := &p.inbox; ; {
		before := in.early
		in.blocked = false
		for channel := range in.channels {
			p.advance(uint8(channel))
		}
		if !in.blocked || in.early == before {
			return
		}
	}
}

// consume takes the next segment of a channel, and reports whether it could.
func (p *Peer) consume(channel uint8, s segment) bool {
	in, ch := &p.inbox, &p.inbox.channels[channel]
	if ch.expected.Count == 0 && s.fragment.Count > 0 {
		// Reserving the whole packet means that one that has begun can always finish.
		total := int(s.fragment.Total)
		if in.reserved+total > 2*p.host.cfg.MaxPacket {
			in.blocked = true
			return false
		}
		in.reserved += total
		ch.expected = wire.Fragment{Count: s.fragment.Count, Total: s.fragment.Total}
		ch.joined, in.spare = slices.Grow(in.spare[:0], total), nil
	}
	last := s.fragment.Index+1 == s.fragment.Count
	if s.fragment != ch.expected || last && len(ch.joined)+len(s.data) != int(s.fragment.Total) {
		p.abort(fmt.Errorf("%w: channel %d has fragment %+v of %d bytes in place of %+v", ErrProtocol, channel, s.fragment, len(s.data), ch.expected), 0)
		return false
	}
	ch.numbering = numbering{seq: ch.seq + 1}
	in.fragments.Reached(channel, ch.seq)
	switch {
	case s.fragment.Count == 0:
		p.deliver(channel, wire.Reliable, s.data)
	case last:
		in.spare = append(ch.joined, s.data...) //nolint:gocritic // the buffer changes hands
		p.deliver(channel, wire.Reliable, in.spare)
		in.reserved -= len(in.spare)
		ch.joined, ch.expected = nil, wire.Fragment{}
	default:
		ch.joined = append(ch.joined, s.data...)
		ch.expected.Index++
		ch.expected.Offset = uint32(len(ch.joined))
	}
	if followers, ok := ch.followers[ch.seq]; ok {
		delete(ch.followers, ch.seq)
		slices.SortFunc(followers, func(a, b follower) int { return cmp.Compare(a.order, b.order) })
		for _, f := range followers {
			in.early -= len(f.data) + entryCost
			p.deliverSequenced(channel, f)
		}
	}
	return true
}

func (p *Peer) receiveSequenced(c *wire.Command) {
	ch := &p.inbox.channels[c.Channel]
	ahead := c.Seq - ch.seq
	if ahead >= halfSeqSpace || ahead == 0 && c.Order <= ch.order {
		p.stats.Late++
		return
	}
	packet, whole, err := p.inbox.fragments.Add(c)
	switch {
	case err != nil:
		p.stats.Invalid++
	case !whole:
	case ahead == 0:
		p.deliverSequenced(c.Channel, follower{c.Order, packet.Data})
	case p.keepEarly(len(packet.Data)):
		if ch.followers == nil {
			ch.followers = map[uint16][]follower{}
		}
		ch.followers[c.Seq] = append(ch.followers[c.Seq], follower{c.Order, bytes.Clone(packet.Data)})
	}
}

func (p *Peer) deliverSequenced(channel uint8, f follower) {
	ch := &p.inbox.channels[channel]
	if f.order <= ch.order {
		p.stats.Late++
		return
	}
	ch.order = f.order
	p.deliver(channel, wire.Sequenced, f.data)
}

// recent filters copies among the last 1024 unsequenced packets. Older ones
// cannot be told from copies, and are refused too.
type recent struct {
	newest uint16
	seen   [1024]bool
}

func (r *recent) add(n uint16) bool {
	const size = uint16(len(r.seen))
	if ahead := n - r.newest; ahead < halfSeqSpace {
		for i := range min(ahead, size) {
			r.seen[(n-i)%size] = false
		}
		r.newest = n
	}
	if r.newest-n >= size || r.seen[n%size] {
		return false
	}
	r.seen[n%size] = true
	return true
}
