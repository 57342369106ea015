package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// ShortBaseBits is how many low bits of its base a delta of version 2 carries at least.
const ShortBaseBits = 10

// A snapshot that stands alone has flagFull in its first byte, and then these in place of flagRaw and the delivery.
const (
	flagAloneRaw      = 0x04
	flagAloneReserved = 0x02
	flagAloneArrival  = 0x01
)

// The two bytes of a delta that hold its base, its distance to the target, and a flag.
const (
	maxShortDistance = 31
	// flagInStep says that the tick is as far from the baseline's as the target is.
	flagInStep = 1 << 15
)

// AppendStandaloneHead appends, in version 2, the head of a full snapshot that needs no baseline.
func (id *Identity) AppendStandaloneHead(dst []byte, checksum uint32) []byte {
	flags := flagSnapshot | flagFull | bit(id.Keep)*flagKeep | bit(id.Raw)*flagAloneRaw | bit(id.Delivery == Arrival)*flagAloneArrival
	dst = id.appendStreamAndOrder(append(dst, byte(flags)))
	dst = appendNumbers(id.appendStandalone(dst), uint64(id.Tick))
	return binary.LittleEndian.AppendUint32(dst, checksum)
}

// AppendShortHead appends, in version 2, the head of a delta, or of a raw state that
// takes its numbers from a baseline as a delta does.
func (id *Identity) AppendShortHead(dst []byte, baseTick, checksum uint32) []byte {
	flags := byte(flagSnapshot | bit(id.Keep)*flagKeep | bit(id.Raw)*flagRaw)
	if id.Stream < streamFollows && id.Order == 0 {
		dst = append(dst, flags|byte(id.Stream))
	} else {
		dst = id.appendStreamAndOrder(append(dst, flags|streamFollows))
	}

	distance := id.Target - id.Base
	ticks := uint64(id.Tick - baseTick)
	packed := LowBits(id.Base, ShortBaseBits) | bit(ticks == distance)*flagInStep
	if distance <= maxShortDistance {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(packed|distance<<ShortBaseBits))
	} else {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(packed))
		dst = appendNumbers(dst, LowBits(id.Base, 16)>>ShortBaseBits, distance)
	}
	if ticks != distance {
		dst = appendNumbers(dst, ticks)
	}
	return binary.LittleEndian.AppendUint32(dst, checksum)
}

func (id *Identity) appendStreamAndOrder(dst []byte) []byte {
	dst = appendNumbers(dst, uint64(id.Stream)<<1|bit(id.Order != 0))
	if id.Order != 0 {
		dst = appendNumbers(dst, id.Order)
	}
	return dst
}

func (r *reader) streamAndOrder(id *Identity) {
	packed := r.number(math.MaxUint16<<1|1, "stream")
	id.Stream = uint16(packed >> 1)
	if packed&1 != 0 {
		id.Order = r.counter("count of earlier messages")
	}
}

func (f Frame) snapshotV2() (Snapshot, error) {
	flags := f.Bytes[0]
	r := reader{rest: f.body}
	s := Snapshot{Identity: Identity{Keep: flags&flagKeep != 0}}
	switch {
	case flags&flagFull == 0:
		r.shortHead(&s, flags)
	case flags&flagAloneReserved != 0:
		return Snapshot{}, fmt.Errorf("%w: snapshot flags %#02x", ErrMalformed, flags)
	default:
		s.Full = true
		s.Raw = flags&flagAloneRaw != 0
		s.Delivery = flags & flagAloneArrival
		r.streamAndOrder(&s.Identity)
		r.standalone(&s.Identity)
		s.Tick = uint32(r.number(math.MaxUint32, "tick"))
	}
	s.Checksum = uint32(r.fixed(checksumSize, "checksum")) ^ f.Riders.mask()
	s.Payload = r.rest
	return s, r.err
}

func (r *reader) shortHead(s *Snapshot, flags byte) {
	s.Raw = flags&flagRaw != 0
	s.Full = s.Raw
	s.Stream = uint16(flags & streamFollows)
	if s.Stream == streamFollows {
		r.streamAndOrder(&s.Identity)
	}

	packed := r.fixed(2, "base")
	s.BaseBits = ShortBaseBits
	s.Base = LowBits(packed, ShortBaseBits)
	s.Target = packed >> ShortBaseBits & maxShortDistance
	if s.Target == 0 {
		s.BaseBits = 16
		s.Base |= r.number(1<<(16-ShortBaseBits)-1, "high bits of the base") << ShortBaseBits
		s.Target = r.distance()
	}
	s.Tick = uint32(s.Target)
	if packed&flagInStep == 0 {
		s.Tick = uint32(r.number(math.MaxUint32, "tick"))
	}
}
