package machine

import (
	"fmt"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// sender holds packets as encoded commands, from Send until they are done with.
type sender struct {
	numbers     []numbering // by channel
	unsequenced uint16
	packets     uint64
	encoded     []byte

	reliable, unreliable lane
	positions            map[commandID]uint64 // of unacknowledged commands, in reliable
	lost                 fifo[uint64]         // positions that wait to be sent again
	window               window

	transmissions uint64 // counts every sending of a reliable command
	newestAcked   uint64 // the latest of them that is known to have arrived
	retryAt       time.Duration
	scannedAt     time.Duration
	rate          uint32        // the bytes a second of unreliable packets, or zero for any
	paidUntil     time.Duration // when that rate will have carried what was sent
}

type numbering struct{ seq, order uint16 }

type commandID uint32

func idOf(channel uint8, seq uint16) commandID { return commandID(channel)<<16 | commandID(seq) }

type outgoing struct {
	transmission
	offset uint64 // among all bytes that the lane has ever held
	size   int
	packet uint64 // keeps the order of Send between the lanes
	serial uint64 // sender.transmissions when it was last sent
	id     commandID
	fate   fate
}

type fate uint8

const (
	inFlight fate = iota
	lost
	acked
)

// lane is a queue of commands, of which the first few have been sent.
type lane struct {
	commands fifo[outgoing]
	bytes    fifo[byte]
	sent     int
	unsent   int // bytes

	commandsGone, bytesGone uint64
}

func (l *lane) next() *outgoing {
	if l.sent == l.commands.len() {
		return nil
	}
	return &l.commands.items()[l.sent]
}

func (l *lane) at(position uint64) *outgoing { return &l.commands.items()[position-l.commandsGone] }

func (l *lane) encoding(o *outgoing) []byte {
	return l.bytes.items()[o.offset-l.bytesGone:][:o.size]
}

func (l *lane) dropFirst() {
	size := l.commands.items()[0].size
	l.commands.drop(1)
	l.bytes.drop(size)
	l.sent--
	l.commandsGone++
	l.bytesGone += uint64(size)
}

func (s *sender) empty() bool { return s.reliable.commands.len()+s.unreliable.commands.len() == 0 }

func (s *sender) lane(reliable bool) *lane {
	if reliable {
		return &s.reliable
	}
	return &s.unreliable
}

// Writable reports whether Send would not say busy.
func (p *Peer) Writable(reliable bool) bool {
	limit := uint32(maxQueued)
	if rate := p.sender.rate; rate > 0 && !reliable {
		limit = min(limit, 1+rate/uint32(time.Second/queueTime))
	}
	return p.sender.lane(reliable).unsent < int(limit)
}

// Send queues a copy of a packet on a peer that has connected. An unreliable
// packet that is too large for a datagram goes in unreliable fragments.
func (p *Peer) Send(packet wire.Packet) error {
	s, size := &p.sender, len(packet.Data)
	switch {
	case p.Err() != nil:
		return p.Err()
	case int(packet.Channel) >= len(s.numbers):
		return fmt.Errorf("enet: send on channel %d of %d: %w", packet.Channel, len(s.numbers), transport.ErrNoLane)
	case packet.Delivery > wire.Unsequenced:
		return fmt.Errorf("enet: send with %v: %w", packet.Delivery, transport.ErrNoLane)
	case size > p.host.cfg.MaxPacket:
		return fmt.Errorf("enet: the packet is %d bytes, MaxPacket is %d: %w", size, p.host.cfg.MaxPacket, transport.ErrTooLarge)
	}
	n := &s.numbers[packet.Channel]
	kind := kindFor(packet.Delivery, size, p.link.room())
	// Only a reliable packet restarts a channel's unreliable numbers. libenet
	// does the same, so a game expects it.
	promoted := n.order == math.MaxUint16 && (kind == wire.SendUnreliable || kind == wire.SendUnreliableFragment)
	if promoted {
		kind = kindFor(wire.Reliable, size, p.link.room())
	}
	c := wire.Command{Kind: kind, WantsAck: kind == wire.SendReliable || kind == wire.SendFragment, Channel: packet.Channel}
	if !promoted && !p.Writable(c.WantsAck) {
		p.stats.Busy++
		return transport.ErrBusy
	}
	if promoted {
		p.stats.Promoted++
	}

	switch {
	case c.WantsAck:
		c.Order, n.order = n.seq+1, 0
	case kind == wire.SendUnsequenced:
		s.unsequenced++
		c.Order = s.unsequenced
	default:
		n.order++
		c.Seq, c.Order = n.seq, n.order
	}
	s.packets++
	step := p.link.room() - kind.Size()
	c.Fragment = wire.Fragment{Count: uint32(max(1, (size+step-1)/step)), Total: uint32(size)}
	for offset := 0; c.Fragment.Index < c.Fragment.Count; offset += step {
		if c.WantsAck {
			n.seq++
			c.Seq = n.seq
		}
		c.Data, c.Fragment.Offset = packet.Data[offset:min(offset+step, size)], uint32(offset)
		s.queue(&c)
		c.Fragment.Index++
	}
	p.touch()
	return nil
}

func kindFor(delivery wire.Delivery, size, room int) wire.Kind {
	whole, split := wire.SendReliable, wire.SendFragment
	switch delivery {
	case wire.Sequenced:
		whole, split = wire.SendUnreliable, wire.SendUnreliableFragment
	case wire.Unsequenced:
		whole, split = wire.SendUnsequenced, wire.SendUnreliableFragment
	}
	if whole.Size()+size <= room {
		return whole
	}
	return split
}

func (s *sender) queue(c *wire.Command) {
	l := s.lane(c.WantsAck)
	s.encoded = c.Append(s.encoded[:0])
	l.commands.push(outgoing{
		offset: l.bytesGone + uint64(l.bytes.len()), size: len(s.encoded), packet: s.packets, id: idOf(c.Channel, c.Seq),
	})
	l.bytes.push(s.encoded...)
	l.unsent += len(s.encoded)
}

// nextLane returns the lane with the oldest command that the window or the rate lets out.
func (s *sender) nextLane(now time.Duration) *lane {
	r, u := s.reliable.next(), s.unreliable.next()
	if s.paidUntil > now+pacingBurst {
		u = nil
	}
	if r != nil && (s.lost.len() > 0 || !s.window.admits(r.size) || s.reliable.sent == maxSpanCommands || r.offset-s.reliable.bytesGone > maxSpanBytes) {
		r = nil
	}
	switch {
	case r != nil && (u == nil || r.packet < u.packet):
		return &s.reliable
	case u != nil:
		return &s.unreliable
	}
	return nil
}

// flushPackets returns when it next has something to send without an ack coming.
func (p *Peer) flushPackets(out *packer, now time.Duration) time.Duration {
	s := &p.sender
	if now >= s.retryAt {
		p.findLost(now)
	}
	p.retransmit(out, now)
	for l := s.nextLane(now); l != nil; l = s.nextLane(now) {
		o := l.next()
		l.unsent -= o.size
		l.sent++
		if l == &s.unreliable {
			out.addEncoded(l.encoding(o), false)
			p.pay(o.size, now)
			l.dropFirst()
			continue
		}
		s.positions[o.id] = l.commandsGone + uint64(l.sent-1)
		p.transmit(out, o, now)
	}
	if s.unreliable.next() != nil {
		return min(s.retryAt, s.paidUntil-pacingBurst)
	}
	return s.retryAt
}

func (p *Peer) pay(size int, now time.Duration) {
	if rate := p.sender.rate; rate > 0 {
		p.sender.paidUntil = max(p.sender.paidUntil, now) + time.Duration(size)*time.Second/time.Duration(rate)
	}
}
