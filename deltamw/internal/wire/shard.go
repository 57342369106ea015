package wire

import (
	"encoding/binary"
	"math"
)

const (
	// MaxDataShards is the most shards that a snapshot is cut into. As many again may be parity.
	MaxDataShards = 127
	// LossScale is the loss at which nothing arrives.
	LossScale = 256
)

// Shard is a piece of a snapshot message, or parity for the pieces. Any Count shards rebuild
// the message. A shard adds no more to its data than a part may.
type Shard struct {
	Stream uint16
	Target uint64
	// Serial counts all shards of the session, so that the receiver can measure their loss.
	Serial uint16
	// Index is Count or more in a parity shard.
	Index, Count int
	// Padding is the number of zeros that make the last piece as long as the others.
	Padding int
	Data    []byte
}

// Append appends the message to dst.
func (m Shard) Append(dst []byte, key *Key) []byte {
	start := len(dst)
	dst = appendNumbers(append(dst, byte(KindShard)), uint64(m.Stream), m.Target)
	dst = binary.LittleEndian.AppendUint16(dst, m.Serial)
	dst = append(dst, byte(m.Count), byte(m.Index), byte(m.Padding))
	return seal(append(dst, m.Data...), start, key)
}

// Shard parses a frame of KindShard.
func (f Frame) Shard() (Shard, error) {
	r := reader{rest: f.body}
	m := Shard{
		Stream:  r.stream(),
		Target:  r.counter("target"),
		Serial:  uint16(r.fixed(2, "serial number")),
		Count:   int(r.byte("count of shards")),
		Index:   int(r.byte("index of the shard")),
		Padding: int(r.byte("padding")),
	}
	m.Data = r.rest
	if m.Count > MaxDataShards || m.Index >= 2*m.Count || m.Padding >= m.Count || len(m.Data) == 0 {
		r.fail("shard %d of %d has %d bytes and %d of padding", m.Index, m.Count, len(m.Data), m.Padding)
	}
	return m, r.err
}

// AppendLoss appends the share of shards that were lost lately, in units of 1/LossScale.
func AppendLoss(dst []byte, key *Key, loss int) []byte {
	return appendControl(dst, key, KindLoss, uint64(loss))
}

// Loss parses a frame of KindLoss.
func (f Frame) Loss() (int, error) {
	r := reader{rest: f.body}
	loss := r.count(math.MaxUint8, "loss")
	return loss, r.err
}
