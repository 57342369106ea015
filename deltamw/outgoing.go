package deltamw

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// packetBuilder is what an Endpoint remembers from one packet to the next.
type packetBuilder struct {
	// firstSection is where each lane's next packet begins.
	firstSection [2]int
	// batches counts the calls of Conn.Batch under way, during which the game's messages wait.
	batches int
	// closing says that a Conn is sending its last packets, which no batch may hold back.
	closing bool
	// farewell has the last messages of a connection that has ended.
	farewell [][]byte
	// packer and riders are kept here so that a packet allocates nothing.
	packer wire.Packer
	riders wire.Riders
}

// The sections of a packet, in their usual order.
const (
	controlSection = iota
	streamSection
	everySection
	sections
)

// next builds one packet in buf, for a lane that is not busy. When it returns
// false, it has seen every timer, and the deadline is the earliest of them.
func (e *Endpoint) next(now time.Time, buf *store.Scratch, busy [2]bool) (Packet, bool) {
	e.beginTurn()
	defer e.endTurn()
	return e.nextInTurn(now, buf, busy)
}

func (e *Endpoint) nextInTurn(now time.Time, buf *store.Scratch, busy [2]bool) (Packet, bool) {
	e.env.Set(now)
	p := &e.packets.packer
	for e.env.PassDue() {
		e.env.Rearm()
		e.runTimers()
		for _, lane := range [...]transport.Lane{transport.Unreliable, transport.Reliable} {
			if busy[lane] || e.env.Lanes.Of(lane) == 0 {
				continue
			}
			p.Reset(buf.B, e.env.PacketSize(lane))
			e.pack(lane, p)
			e.fail(nil)
			if !p.Empty() {
				return e.finishPacket(lane, p, buf), true
			}
		}
		if lane := e.env.FastLane(); !busy[lane] {
			p.Reset(buf.B, e.env.PacketSize(lane))
			e.packCarrier(p)
			if !p.Empty() {
				return e.finishPacket(lane, p, buf), true
			}
		}
	}
	return Packet{}, false
}

func (e *Endpoint) runTimers() {
	if e.err == nil {
		e.fail(e.handshake.RunTimers(e.session))
	}
	if e.err == nil && e.session != nil {
		e.fail(e.session.RunTimers(e.watched && e.detached == nil))
	}
	if e.err == nil && e.session != nil {
		e.sender.RunTimers()
		e.receiver.RunTimers()
		e.fail(nil)
	}
}

func (e *Endpoint) pack(lane transport.Lane, p *wire.Packer) {
	fast := lane == e.env.FastLane()
	if fast {
		e.handshake.Pack(p)
	}
	switch {
	case fast && e.handshake.Sending():
	case e.err != nil:
		e.packFarewell(lane, p)
	case e.session != nil:
		e.packSections(lane, p)
	}
}

func (e *Endpoint) packSections(lane transport.Lane, p *wire.Packer) {
	first := &e.packets.firstSection[lane]
	next := p.InTurn(*first, sections, func(section int) {
		before := len(p.Packet())
		switch {
		case section == controlSection && lane == e.env.FastLane():
			e.receiver.PackAnswers(p)
			e.session.Control.Pack(p)
		case e.packets.batches > 0 && !e.packets.closing:
		case section == streamSection && e.session.Live():
			e.sender.PackStreams(lane, p)
		case section == everySection && lane == transport.Reliable:
			e.sender.PackEvery(p)
		}
		if section != controlSection && len(p.Packet()) > before {
			e.receiver.NoteCarrier()
		}
	})
	if p.Crowded() {
		*first = next
	} else if !p.Empty() {
		*first = controlSection
	}
}

// packCarrier adds an empty message, if riders have found no other and can wait no longer.
func (e *Endpoint) packCarrier(p *wire.Packer) {
	if e.err != nil || e.session == nil {
		return
	}
	at := e.receiver.RidersAloneAt()
	if at > e.env.Now() && !e.sender.WantsHurry() {
		e.env.Arm(path.TimerAck, at)
		return
	}
	p.Add(wire.AppendEmpty(e.session.Control.Scratch(), &e.session.Out))
}

func (e *Endpoint) finishPacket(lane transport.Lane, p *wire.Packer, buf *store.Scratch) Packet {
	if e.err == nil && e.session != nil {
		e.mountRiders(lane, p)
		e.session.NoteSent()
	}
	buf.B = p.Packet()
	e.env.Counters.SentPackets++
	e.env.Counters.SentBytes += uint64(len(buf.B))
	e.env.Poke()
	return Packet{Lane: lane, Bytes: buf.B}
}

func (e *Endpoint) mountRiders(lane transport.Lane, p *wire.Packer) {
	room := p.RiderRoom()
	if e.session.Version == 1 || room == 0 {
		return
	}
	riders := e.packets.riders[:0]
	if e.sender.WantsHurry() {
		riders = riders.WithHurry()
		e.sender.NoteHurried()
	}
	// Behind a large message, acks would be late where the other lane is quick.
	if lane == e.env.FastLane() || len(p.Packet()) <= defaultPacket && !p.Crowded() {
		riders = e.receiver.TakeRiders(riders, room)
	}
	p.Mount(riders)
	e.packets.riders = riders
}

// prepareFarewell keeps a last word for the peer. The receipt tells it which of its messages were taken.
func (e *Endpoint) prepareFarewell(reason string) {
	if e.session == nil || reason == "" {
		e.handshake.Hush()
		return
	}
	if e.receiver != nil {
		e.prepareLastAcks()
		if receipt := e.receiver.AppendLastReceipt(nil); len(receipt) > 0 {
			e.packets.farewell = append(e.packets.farewell, receipt)
		}
	}
	e.packets.farewell = append(e.packets.farewell, wire.AppendClose(nil, &e.session.Out, reason))
}

// prepareLastAcks adds acks to the farewell, since version 2 holds them back and the peer
// may be waiting for them in Flush. Each message is small enough for any lane.
func (e *Endpoint) prepareLastAcks() {
	if e.session.Version == 1 {
		return
	}
	e.receiver.OweLastAcks()
	for {
		var p wire.Packer
		p.Reset(nil, minPacket)
		p.Add(wire.AppendEmpty(e.session.Control.Scratch(), &e.session.Out))
		acks := e.receiver.TakeAcks(nil, p.RiderRoom())
		if len(acks) == 0 {
			return
		}
		p.Mount(acks)
		e.packets.farewell = append(e.packets.farewell, p.Packet())
	}
}

// packFarewell prefers the reliable lane, where the farewell overtakes no
// message. What is left of the hello goes first, so that a peer whose offer
// was turned down sees ours.
func (e *Endpoint) packFarewell(lane transport.Lane, p *wire.Packer) {
	if e.handshake.Sending() || lane != transport.Reliable && e.env.Lanes.Reliable != 0 {
		return
	}
	for len(e.packets.farewell) > 0 {
		if added := p.Add(e.packets.farewell[0]); !added {
			return
		}
		e.packets.farewell = e.packets.farewell[1:]
	}
}
