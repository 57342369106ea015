package deltamw

import (
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// fastLane carries all but Every messages. Nothing on it waits behind a lost packet, if the channel allows.
func (e *Endpoint) fastLane() transport.Lane {
	if e.lanes.Unreliable > 0 {
		return transport.Unreliable
	}
	return transport.Reliable
}

func (e *Endpoint) packetSize(lane transport.Lane) int { return min(e.lanes.Of(lane), maxPacket) }

// next builds one packet in buf, for a lane that is not busy. When it returns
// false, it has seen every timer, and the deadline is the earliest of them.
func (e *Endpoint) next(now time.Time, buf *store.Scratch, busy [2]bool) (Packet, bool) {
	e.mu.Lock()
	defer e.unlock()
	e.path.Set(now)
	var p wire.Packer
	for e.path.Poked() {
		e.path.Rearm()
		e.runTimers()
		for _, lane := range [...]transport.Lane{transport.Unreliable, transport.Reliable} {
			if busy[lane] || e.lanes.Of(lane) == 0 {
				continue
			}
			p.Reset(buf.B, e.packetSize(lane))
			e.pack(lane, &p)
			if buf.B = p.Packet(); len(buf.B) > 0 {
				e.noteSent(len(buf.B))
				return Packet{Lane: lane, Bytes: buf.B}, true
			}
		}
	}
	return Packet{}, false
}

func (e *Endpoint) noteSent(size int) {
	e.stats.SentPackets++
	e.stats.SentBytes += uint64(size)
	if e.session != nil {
		e.session.sentAt = e.path.Now
	}
	e.path.Poke()
}

func (e *Endpoint) runTimers() {
	if e.err != nil {
		return
	}
	if e.repeatHello(); e.session == nil {
		return
	}
	e.keepAlive()
	e.outbox.runTimers(e)
	for _, s := range e.senders.all {
		if s.runTimers(); e.err != nil {
			return
		}
	}
	for _, r := range e.receivers.all {
		r.expireBaselines(e)
	}
	e.datagrams.expire(e)
	e.waiting.expire(e)
	e.reassembly.expire(e)
}

func (e *Endpoint) pack(lane transport.Lane, p *wire.Packer) {
	if e.err != nil {
		e.packFarewell(lane, p)
		return
	}
	if lane == e.fastLane() && !e.packHello(p) || e.session == nil {
		return
	}
	// A part needs a packet to itself. So once something does not fit, the
	// sections take turns at being first, and none can crowd out another for good.
	next := inTurn(p, e.firstSection[lane], sections, func(section int) {
		switch {
		case e.err != nil:
		case section == controlSection && lane == e.fastLane():
			e.packAcks(p)
			e.control.pack(p)
		case section == streamSection && e.session.live:
			e.packStreams(lane, p)
		case section == outboxSection && lane == transport.Reliable:
			e.outbox.pack(e, p)
		}
	})
	if p.Crowded() {
		e.firstSection[lane] = next
	} else if len(p.Packet()) > 0 {
		e.firstSection[lane] = controlSection
	}
}

// The sections of a packet, in their usual order.
const (
	controlSection = iota
	streamSection
	outboxSection
	sections
)

// inTurn calls add for each of count sources, beginning with first. It returns
// the one to begin with next time: that after the source which opened the packet.
func inTurn(p *wire.Packer, first, count int, add func(source int)) (next int) {
	next = first
	for i := range count {
		source, empty := (first+i)%count, len(p.Packet()) == 0
		if add(source); empty && len(p.Packet()) > 0 {
			next = source + 1
		}
	}
	return next
}

// packStreams serves the Latest and Arrival streams, and the datagrams that are not coded yet.
func (e *Endpoint) packStreams(lane transport.Lane, p *wire.Packer) {
	all, fast := e.senders.all, lane == e.fastLane()
	e.firstStream[lane] = inTurn(p, e.firstStream[lane], len(all)+1, func(i int) {
		if i == len(all) {
			if fast {
				e.datagrams.pack(e, p)
			}
			return
		}
		if all[i].delivery == Latest && fast {
			all[i].advance()
		}
		all[i].packLeaving(lane, p)
	})
}

func (e *Endpoint) packAcks(p *wire.Packer) {
	key := &e.session.out
	for _, r := range e.receivers.all {
		if r.ackDue && len(r.held) > 0 {
			r.ackDue = !p.Add(wire.Ack{Stream: uint16(r.id), Target: r.newest()}.Append(e.scratch[:0], key))
		}
	}
	if e.inbox.receiptDue {
		e.inbox.receiptDue = !p.Add(e.inbox.receipt(0).Append(e.scratch[:0], key))
	}
	e.reassembly.packAcks(e, p)
}

// prepareFarewell keeps a last word for the peer.
func (e *Endpoint) prepareFarewell(reason string) {
	if e.session == nil || reason == "" {
		e.handshake.sending = wire.Hello{}
		return
	}
	e.farewell = wire.AppendClose(nil, &e.session.out, reason)
}

// packFarewell prefers the reliable lane, where the farewell overtakes no
// message. What is left of the hello goes first, so that a peer whose offer
// was turned down sees ours.
func (e *Endpoint) packFarewell(lane transport.Lane, p *wire.Packer) {
	if lane == e.fastLane() && !e.packHello(p) {
		return
	}
	hello := &e.handshake.sending
	last := lane == transport.Reliable || e.lanes.Reliable == 0
	if last && hello.Index == hello.Count && p.Add(e.farewell) {
		e.farewell = nil
	}
}

// controlQueue holds sealed control messages for the fast lane. Each is
// repeated by a timer of one end or the other, so overflow only delays.
type controlQueue struct{ messages []byte }

func (e *Endpoint) queueControl(message []byte) {
	// A probe, its answer and a request for each stream, and some to spare.
	if len(e.control.messages)+len(message) > 4096+128*e.limits.Streams {
		e.drop(0, ReasonQueueFull)
		return
	}
	e.control.messages = append(e.control.messages, message...)
}

func (q *controlQueue) pack(p *wire.Packer) {
	rest := q.messages
	for len(rest) > 0 {
		frame, after, _ := wire.Split(rest)
		if !p.Add(frame.Bytes) {
			break
		}
		rest = after
	}
	q.messages = slices.Delete(q.messages, 0, len(q.messages)-len(rest))
}

func (q *controlQueue) clear() { q.messages = q.messages[:0] }
