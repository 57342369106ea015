package send

import (
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// A message of more packets or bytes than this is bulky. Four packets arrive whole 81% of
// the time at 5% loss, and on a slow link only part acks show the progress of more bytes.
const (
	maxLightParts = 4
	maxLightBytes = 8 << 10
)

// outbound is a snapshot message on its way out. Its bytes, its lane and its
// cuts never change, so every repeat is the same.
type outbound struct {
	common *common
	stream uint16
	target uint64
	head   []byte
	// payload is the state itself if the message is raw.
	payload *store.Bytes
	raw     bool
	// full is the reason for a full snapshot, and zero for a delta.
	full     report.Reason
	codecErr error
	// begun says that some of the message has left.
	begun bool

	lane transport.Lane
	// partSize is zero if the message fits a packet.
	partSize, count int
	wantAck         bool
	// nextPart serves a message that has no transfer to choose its parts.
	nextPart int
	// sharded says that the parts are shards. shards has their bytes while they are leaving.
	sharded bool
	shards  *store.Scratch
	// transfer, if set, paces and repairs the parts. heardAt is when it last made progress.
	transfer *parts.Transfer
	heardAt  path.Instant
}

var outboundPool = sync.Pool{New: func() any { return &outbound{head: make([]byte, 0, wire.MaxHead)} }}

// newOutbound returns a message that has yet to get its head and its cuts.
func newOutbound(c *common, id *wire.Identity, result coded, lane transport.Lane) *outbound {
	m := outboundPool.Get().(*outbound)
	m.common = c
	m.stream = id.Stream
	m.target = id.Target
	m.lane = lane
	m.codecErr = result.err
	m.raw = id.Raw
	if m.raw {
		m.payload = c.Account.Retain(result.snapshot.State)
	} else {
		m.payload = result.payload.Retain()
		c.Account.Charge(m.payload.Size())
	}
	return m
}

// cut decides how the message is carried. On an unreliable lane a bulky one is paced
// and repaired, unless mayBurst, and any is if earlier ones keep getting lost.
func (m *outbound) cut(mayBurst, troubled bool) {
	c := m.common
	packet := c.PacketSize(m.lane)
	if m.size() <= packet {
		return
	}
	c.cutBytes += m.size()
	m.partSize = packet - wire.MaxPartOverhead
	m.count = (m.size() + m.partSize - 1) / m.partSize
	switch {
	case m.lane == transport.Reliable:
		m.wantAck = m.bulky()
	case troubled || m.bulky() && (!mayBurst || m.count > wire.MaxDataShards):
		// A queue that is too short always drops the last parts of a burst.
		m.wantAck = true
		m.transfer = parts.NewTransfer(&c.Path, m.count)
		m.heardAt = c.Now()
	case c.session.Version > 1:
		m.sharded = true
		m.partSize = (m.size() + m.count - 1) / m.count
	}
}

func (m *outbound) size() int { return len(m.head) + len(m.payload.B) }

func (m *outbound) bulky() bool {
	return m.count > maxLightParts || m.count > 0 && m.size() > maxLightBytes
}

func (m *outbound) requeueParts() {
	if m.transfer != nil {
		m.transfer.RequeueAll()
	}
}

// release does nothing to a nil message.
func (m *outbound) release() {
	if m == nil {
		return
	}
	c := m.common
	m.requeueParts()
	m.freeShards()
	if m.count > 0 {
		c.cutBytes -= m.size()
	}
	if m.raw {
		c.Account.Release(m.payload)
	} else {
		c.Account.Charge(-m.payload.Size())
		m.payload.Release()
	}
	*m = outbound{head: m.head[:0]}
	outboundPool.Put(m)
}

// packed says how much of a message went into a packet.
type packed int

const (
	packedNothing packed = iota
	packedSome
	// packedLast means that all of the message has now left. A transfer never says so, as it ends only by acks.
	packedLast
)

// pack adds the message, or its next part, to a packet.
func (m *outbound) pack(p *wire.Packer) packed {
	if m.count == 0 {
		if added := p.AddSnapshot(m.head, m.payload.B); !added {
			return packedNothing
		}
		return packedLast
	}
	if granted := p.Claim(m.partSize + wire.MaxPartOverhead); !granted {
		return packedNothing
	}
	if m.transfer != nil {
		return m.packTransfer(p)
	}
	total := m.count
	if m.sharded {
		total = m.packShard(p)
	} else {
		m.packPart(m.nextPart, p)
	}
	m.nextPart++
	if m.nextPart < total {
		return packedSome
	}
	m.nextPart = 0
	m.freeShards()
	return packedLast
}

func (m *outbound) packTransfer(p *wire.Packer) packed {
	index, repair, ok := m.transfer.Next()
	if !ok {
		return packedNothing
	}
	m.packPart(index, p)
	if repair {
		m.common.Counters.Retries++
	}
	return packedSome
}

func (m *outbound) packPart(index int, p *wire.Packer) {
	from := index * m.partSize
	to := min(from+m.partSize, m.size())
	split := len(m.head)
	p.AddPart(wire.Part{
		Stream: m.stream, Target: m.target, Index: index, Count: m.count, WantAck: m.wantAck,
		Data: m.head[min(from, split):min(to, split)],
	}, &m.common.session.Out, m.payload.B[max(from-split, 0):max(to-split, 0)])
}

// packShard adds the next shard, and returns how many there are with the parity.
func (m *outbound) packShard(p *wire.Packer) (total int) {
	c := m.common
	padding := m.count*m.partSize - m.size()
	if m.shards == nil {
		m.shards = store.Borrow()
		data := append(append(m.shards.B, m.head...), m.payload.B...)
		data = append(data, make([]byte, padding)...)
		m.shards.B = parts.AppendParity(data, m.count, parts.ParityFor(m.count, c.shardLoss))
	}
	c.shardSerial++
	p.AddShard(wire.Shard{
		Stream: m.stream, Target: m.target, Serial: c.shardSerial, Index: m.nextPart, Count: m.count, Padding: padding,
		Data: m.shards.B[m.nextPart*m.partSize:][:m.partSize],
	}, &c.session.Out)
	return len(m.shards.B) / m.partSize
}

func (m *outbound) freeShards() {
	if m.shards != nil {
		m.shards.Return()
		m.shards = nil
	}
}
