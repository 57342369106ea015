package wire

import (
	"encoding/binary"
	"hash/crc32"
	"time"
)

const (
	// AckBits is how many low bits of its target a short ack carries.
	AckBits = 13
	// ReceiptBits is how many low bits of its count a short receipt carries. It may wait behind
	// a backlog while the other lane runs on, and taking it for a later one would lose messages.
	ReceiptBits = 32
	// AckDelayStep is the unit of a short ack's delay, which has three bits.
	AckDelayStep = 16 * time.Millisecond
	// MaxAckDelay is the longest delay that a short ack can state. It also stands for any longer one.
	MaxAckDelay = 7 * AckDelayStep
	// MaxRider is the size of the largest rider.
	MaxRider = 6

	// The low three bits of a short ack or a delta are its stream, or this to say that the stream follows.
	streamFollows = 7
)

// Riders is a run of short messages that share the checksum of the message after them.
// The sum of their bytes is XORed into that checksum.
type Riders []byte

// Rider is one short message.
type Rider struct {
	// Kind is KindShortAck, KindShortReceipt or KindHurry.
	Kind   Kind
	Stream uint16
	// Low is the low bits of an ack's target, or of the count of messages that the game has taken.
	Low uint64
	// Delay is how long the receiver held an ack back.
	Delay time.Duration
}

func (r Riders) mask() uint32 {
	if len(r) == 0 {
		return 0
	}
	return crc32.Checksum(r, castagnoli)
}

// WithAck adds the ack of a snapshot or input that was installed delay ago.
func (r Riders) WithAck(stream uint16, target uint64, delay time.Duration) Riders {
	r = append(r, byte(KindShortAck)|byte(min(stream, streamFollows)))
	if stream >= streamFollows {
		r = appendNumbers(r, uint64(stream))
	}
	steps := uint64(min(delay, MaxAckDelay) / AckDelayStep)
	return binary.LittleEndian.AppendUint16(r, uint16(LowBits(target, AckBits)|steps<<AckBits))
}

// WithReceipt adds the count of Every messages that the game has taken.
func (r Riders) WithReceipt(taken uint64) Riders {
	return binary.LittleEndian.AppendUint32(append(r, byte(KindShortReceipt)), uint32(taken))
}

// WithHurry adds the request to answer at once.
func (r Riders) WithHurry() Riders { return append(r, byte(KindHurry)) }

// Next cuts off the first rider of a run that [Split] returned and that is not empty.
func (r Riders) Next() (Rider, Riders) {
	fields := reader{rest: r}
	rider := fields.rider()
	return rider, fields.rest
}

func (r *reader) riders() Riders {
	all := r.rest
	for len(r.rest) > 0 && Kind(r.rest[0]) >= KindHurry && Kind(r.rest[0]) <= KindShortAck|streamFollows {
		r.rider()
	}
	return all[:len(all)-len(r.rest)]
}

func (r *reader) rider() Rider {
	first := r.byte("kind")
	switch Kind(first) {
	case KindHurry:
		return Rider{Kind: KindHurry}
	case KindShortReceipt:
		return Rider{Kind: KindShortReceipt, Low: r.fixed(ReceiptBits/8, "count taken")}
	}
	ack := Rider{Kind: KindShortAck, Stream: uint16(first & streamFollows)}
	if ack.Stream == streamFollows {
		ack.Stream = r.stream()
	}
	packed := r.fixed(2, "target")
	ack.Low = LowBits(packed, AckBits)
	ack.Delay = time.Duration(packed>>AckBits) * AckDelayStep
	return ack
}
