package deltamw

import (
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// maxUnrepaired is the most parts that go without repair. Four arrive whole
// 81% of the time at 5% loss, and the next tick's snapshot comes sooner than a
// repair would.
const maxUnrepaired = 4

// maxUnwatched is the most bytes that go in parts without part acks, which are
// all that shows progress on a slow link.
const maxUnwatched = 8 << 10

// outbound is a snapshot message on its way out. Its bytes, its lane and its
// cuts never change, so every repeat is the same.
type outbound struct {
	target  uint64
	head    []byte
	payload *store.Bytes
	// memory is the size of the payload, if nothing else accounts for it.
	memory int
	// full is the reason for a full snapshot, and zero for a delta.
	full     Reason
	codecErr error

	lane transport.Lane
	// partSize is zero if the message fits a packet.
	partSize, count int
	wantAck         bool
	// nextPart serves a message that has no transfer to choose its parts.
	nextPart int
	transfer *parts.Transfer
	begun    bool
	heardAt  link.Time
}

var outboundPool = sync.Pool{New: func() any { return &outbound{head: make([]byte, 0, wire.MaxHead)} }}

func (s *sender) newOutbound(id *wire.Identity, c coded) *outbound {
	e := s.e
	m := outboundPool.Get().(*outbound)
	m.target, m.lane, m.payload, m.memory = id.Target, s.lane(), c.payload, c.payload.Size()
	if id.Raw {
		if m.payload = c.snapshot.State; s.ownsRaw() {
			m.memory = m.payload.Size()
		}
	}
	m.payload.Retain()
	m.head = id.AppendHead(m.head, s.confirmed.tick, e.session.out.Checksum(c.snapshot.State.Sum, id, m.payload.B))

	if packet := e.packetSize(m.lane); m.size() > packet {
		m.partSize = packet - wire.MaxPartOverhead
		m.count = (m.size() + m.partSize - 1) / m.partSize
		// Retries that keep failing may meet a queue that always drops the last parts.
		m.wantAck = m.count > maxUnrepaired || m.size() > maxUnwatched || s.retries > 1
		if m.wantAck && s.delivery != Every {
			m.transfer = parts.NewTransfer(&e.path, m.count, m.lane == transport.Reliable)
			m.heardAt = e.path.Now
		}
	}
	return m
}

func (m *outbound) size() int { return len(m.head) + len(m.payload.B) }

func (m *outbound) ground() {
	if m.transfer != nil {
		m.transfer.Ground()
	}
}

// release does nothing to a nil message.
func (m *outbound) release() {
	if m == nil {
		return
	}
	m.ground()
	m.payload.Release()
	*m = outbound{head: m.head[:0]}
	outboundPool.Put(m)
}

// packLeaving adds what it can of the stream's messages to a packet.
func (s *sender) packLeaving(lane transport.Lane, p *wire.Packer) {
	for i := 0; i < len(s.leaving) && !s.waiting; {
		m := s.leaving[i]
		switch {
		case s.delivery == Arrival && m.transfer != nil && s.e.path.Expired(m.heardAt+s.e.pendingAge()):
			s.leaving = slices.Delete(s.leaving, i, i+1)
			s.withdraw(m)
			s.e.drop(s.id, ReasonPendingAge)
		case m.lane != lane || !s.pack(m, p):
			i++
		default:
			if s.leaving = slices.Delete(s.leaving, i, i+1); s.delivery == Latest {
				s.latest.last = m
			} else {
				m.release()
			}
		}
	}
}

// pack adds what it can of a message to a packet, and reports whether that is
// the end of it. A transfer ends only when it is acked.
func (s *sender) pack(m *outbound, p *wire.Packer) bool {
	if m.partSize == 0 {
		if !p.AddSnapshot(m.head, m.payload.B) {
			return false
		}
		s.noteSent(m, true)
		return true
	}
	if !p.Fits(m.partSize + wire.MaxPartOverhead) {
		return false
	}
	if m.transfer == nil {
		s.packPart(m, m.nextPart, p)
		m.nextPart = (m.nextPart + 1) % m.count
		s.noteSent(m, m.nextPart == 0)
		return m.nextPart == 0
	}
	if index, repair, ok := m.transfer.Next(); ok {
		s.packPart(m, index, p)
		s.noteSent(m, m.transfer.Spent())
		if repair {
			s.e.stats.Retries++
		}
	}
	return false
}

func (s *sender) packPart(m *outbound, index int, p *wire.Packer) {
	from, to, split := index*m.partSize, min((index+1)*m.partSize, m.size()), len(m.head)
	p.AddPart(wire.Part{
		Stream: uint16(s.id), Target: m.target, Index: index, Count: m.count,
		WantAck: m.wantAck,
		Data:    m.head[min(from, split):min(to, split)],
	}, &s.e.session.out, m.payload.B[max(from-split, 0):max(to-split, 0)])
}

// noteSent notes that some of a message went into a packet, and with whole that all of it has.
func (s *sender) noteSent(m *outbound, whole bool) {
	now := s.e.path.Now
	s.latest.sentAt = now
	if !m.begun {
		m.begun = true
		s.count(m)
	}
	index, ok := s.record(m.target)
	if !ok {
		return
	}
	r := &s.pending[index]
	if r.sentAt == 0 {
		r.sentAt = now
	}
	// The ack of a repeated message could answer either copy.
	r.timed = r.timed && r.leftAt == 0
	if whole {
		r.leftAt = now
	}
	if s.owedSince == 0 {
		s.owedSince, s.progressAt = now, now
	}
}

func (s *sender) count(m *outbound) {
	stats := &s.e.stats
	stats.PayloadBytes += uint64(len(m.payload.B))
	stats.HeaderBytes += uint64(len(m.head))
	if m.full == 0 {
		stats.Deltas++
		return
	}
	s.e.report(Event{Kind: EventFull, Reason: m.full, Stream: s.id, Err: m.codecErr})
	if m.full == s.cause && m.full != ReasonJoin {
		stats.ResyncBytes += uint64(m.size())
	}
}

func (s *sender) handlePartAck(ack wire.PartAck) {
	i := slices.IndexFunc(s.leaving, func(m *outbound) bool { return m.target == ack.Target })
	if i < 0 || s.leaving[i].transfer == nil {
		return
	}
	m := s.leaving[i]
	if m.transfer.Forgotten(ack) {
		s.leaving, s.unanswered = slices.Delete(s.leaving, i, i+1), true
		s.withdraw(m)
		return
	}
	if !m.transfer.Ack(ack) {
		return
	}
	// Those that wait their turn behind it are not stuck either.
	for _, waiting := range s.leaving[i:] {
		waiting.heardAt = s.e.path.Now
	}
	if s.progress(); m.transfer.Done() {
		// Only an ack says that it was installed. If none comes, a probe finds it lost.
		if index, ok := s.record(m.target); ok {
			s.pending[index].leftAt, s.unanswered = s.e.path.Now, true
		}
		s.leaving = slices.Delete(s.leaving, i, i+1)
		m.release()
	}
}

// withdraw gives up a message. Its record goes too, unless all of it has left once.
func (s *sender) withdraw(m *outbound) {
	if index, ok := s.record(m.target); ok && s.pending[index].leftAt == 0 {
		s.release(s.pending[index].snapshot)
		s.pending = slices.Delete(s.pending, index, index+1)
		s.latest.unsent = s.latest.state != nil
	}
	m.release()
}

// abandonLeaving gives up the messages on their way out. A Latest stream will code its state again.
func (s *sender) abandonLeaving() {
	for _, m := range s.leaving {
		s.withdraw(m)
	}
	s.leaving = slices.Delete(s.leaving, 0, len(s.leaving))
}

// cancelLeaving drops the messages on their way out, whose records the caller sees to.
func (s *sender) cancelLeaving() {
	for _, m := range s.leaving {
		m.release()
	}
	s.leaving = slices.Delete(s.leaving, 0, len(s.leaving))
}
