package wire

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
)

// The first byte of a snapshot.
const (
	flagSnapshot = 0x80
	flagFull     = 0x40
	flagRaw      = 0x20
	flagLength   = 0x10
	flagKeep     = 0x08
	flagReserved = 0x04
	maskDelivery = 0x03
)

// The delivery contracts, as numbered on the wire.
const (
	Latest  = 0
	Arrival = 1
	Every   = 2
)

// MaxHead is the most that a snapshot adds to its payload.
const MaxHead = 48

const identitySize = 59

// Identity is all that a snapshot says about itself. The checksum covers the
// whole of it, although the wire carries short forms.
type Identity struct {
	Stream   uint16
	Delivery uint8
	Full     bool
	// Raw marks a full snapshot whose payload is the state itself.
	Raw bool
	// Keep asks the receiver to store the snapshot, as it may become a baseline.
	Keep   bool
	Target uint64
	// Base is the baseline of a delta. In a full snapshot it is the oldest
	// snapshot that the sender may still name.
	Base uint64
	// Epoch is the number of the snapshot that opened the epoch.
	Epoch uint64
	// Order is the delivery number of an Every message, and otherwise zero.
	Order uint64
	Tick  uint32
	// Format is the hash of the codec's name and schema.
	Format uint32
}

func (id *Identity) flags() byte {
	return flagSnapshot | id.Delivery | byte(bit(id.Full)*flagFull|bit(id.Raw)*flagRaw|bit(id.Keep)*flagKeep)
}

// Checksum continues stateSum, the [Sum] of the state, over the identity and the payload.
func (k *Key) Checksum(stateSum uint32, id *Identity, payload []byte) uint32 {
	b := k.identity[:0]
	for _, n := range [...]uint64{k.from, k.to, id.Target, id.Base, id.Epoch, id.Order} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	b = binary.LittleEndian.AppendUint32(b, id.Tick)
	b = binary.LittleEndian.AppendUint32(b, id.Format)
	b = binary.LittleEndian.AppendUint16(b, id.Stream)
	b = append(b, id.flags())
	return crc32.Update(crc32.Update(stateSum, castagnoli, b), castagnoli, payload)
}

// AppendHead appends all of a snapshot that comes before its payload. baseTick
// is the tick of a delta's baseline.
func (id *Identity) AppendHead(dst []byte, baseTick, checksum uint32) []byte {
	dst = appendNumbers(append(dst, id.flags()), uint64(id.Stream))
	tick := id.Tick
	if id.Full {
		dst = appendNumbers(dst, id.Target, id.Target-id.Base, id.Base-id.Epoch)
		dst = binary.LittleEndian.AppendUint16(dst, uint16(id.Format))
	} else {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(id.Base))
		dst = appendNumbers(dst, id.Target-id.Base)
		tick -= baseTick
	}
	if id.Delivery == Every {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(id.Order))
	} else {
		dst = appendNumbers(dst, uint64(tick))
	}
	return binary.LittleEndian.AppendUint32(dst, checksum)
}

// Snapshot is a snapshot as the wire has it. Order and Format hold only their
// low 16 bits. In a delta so does Base; Target and Tick count from the
// baseline's, and Epoch and Format are the baseline's. [Snapshot.Rebase] fills
// those in.
type Snapshot struct {
	Identity
	Checksum uint32
	Payload  []byte
}

// Rebase completes the numbers of a delta from those of its baseline.
func (s *Snapshot) Rebase(base, epoch uint64, baseTick uint32) {
	s.Base, s.Epoch = base, epoch
	s.Target += base
	s.Tick += baseTick
}

// Snapshot parses a frame of KindSnapshot.
func (f Frame) Snapshot() (Snapshot, error) {
	flags := f.Bytes[0]
	r := reader{rest: f.body}
	s := Snapshot{Identity: Identity{
		Delivery: flags & maskDelivery,
		Full:     flags&flagFull != 0,
		Raw:      flags&flagRaw != 0,
		Keep:     flags&flagKeep != 0,
	}}
	if flags&flagReserved != 0 || s.Delivery > Every || s.Raw && !s.Full || s.Delivery == Latest && !s.Keep {
		return Snapshot{}, fmt.Errorf("%w: snapshot flags %#02x", ErrMalformed, flags)
	}
	s.Stream = r.stream()
	if s.Full {
		s.Target = r.counter("target")
		s.Base = s.Target - r.number(s.Target, "distance to the oldest baseline")
		s.Epoch = s.Base - r.number(s.Base, "distance to the epoch")
		s.Format = uint32(r.fixed(2, "format"))
		if s.Epoch == 0 {
			r.fail("the epoch is 0")
		}
	} else {
		s.Base = r.fixed(2, "base")
		if s.Target = r.number(math.MaxUint32, "distance to the target"); s.Target == 0 {
			r.fail("a delta is its own base")
		}
	}
	if s.Delivery == Every {
		s.Order = r.fixed(2, "delivery number")
	} else {
		s.Tick = uint32(r.number(math.MaxUint32, "tick"))
	}
	s.Checksum = uint32(r.fixed(checksumSize, "checksum"))
	s.Payload = r.rest
	return s, r.err
}
