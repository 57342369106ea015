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

// DeliveryName returns the name of a delivery contract.
func DeliveryName(delivery uint8) string {
	if delivery > Every {
		return fmt.Sprintf("Delivery(%d)", delivery)
	}
	return [...]string{Latest: "Latest", Arrival: "Arrival", Every: "Every"}[delivery]
}

// MaxHead is the most that a snapshot adds to its payload.
const MaxHead = 56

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
	// Order is the delivery number of an Every message in version 1. In version 2 it
	// is how many Every messages must be handed over before the snapshot.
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

// AppendHead appends all of a snapshot that comes before its payload, in version 1.
// baseTick is the tick of a delta's baseline.
func (id *Identity) AppendHead(dst []byte, baseTick, checksum uint32) []byte {
	dst = appendNumbers(append(dst, id.flags()), uint64(id.Stream))
	tick := id.Tick
	if id.Full {
		dst = id.appendStandalone(dst)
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

// Snapshot is a snapshot as the wire has it. Format holds only its low 16 bits,
// and so does the Order of an Every message.
type Snapshot struct {
	Identity
	// BaseBits is zero if the snapshot stands alone. Otherwise Base holds only this many
	// low bits, Target and Tick count from the baseline's, and Epoch and Format are the
	// baseline's, as in version 2 is Delivery. [Snapshot.Rebase] fills in the numbers.
	BaseBits int
	Checksum uint32
	Payload  []byte
}

// Rebase completes the numbers of a delta from those of its baseline.
func (s *Snapshot) Rebase(base, epoch uint64, baseTick uint32) {
	s.Base = base
	s.Epoch = epoch
	s.Target += base
	s.Tick += baseTick
}

// Snapshot parses a frame of KindSnapshot.
func (f Frame) Snapshot() (Snapshot, error) {
	if f.version > 1 {
		return f.snapshotV2()
	}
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
		r.standalone(&s.Identity)
	} else {
		s.BaseBits = 16
		s.Base = r.fixed(2, "base")
		s.Target = r.distance()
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

// appendStandalone appends the numbers of a snapshot that needs no baseline.
func (id *Identity) appendStandalone(dst []byte) []byte {
	dst = appendNumbers(dst, id.Target, id.Target-id.Base, id.Base-id.Epoch)
	return binary.LittleEndian.AppendUint16(dst, uint16(id.Format))
}

func (r *reader) standalone(id *Identity) {
	id.Target = r.counter("target")
	id.Base = id.Target - r.number(id.Target, "distance to the oldest baseline")
	id.Epoch = id.Base - r.number(id.Base, "distance to the epoch")
	id.Format = uint32(r.fixed(2, "format"))
	if id.Epoch == 0 {
		r.fail("the epoch is 0")
	}
}

func (r *reader) distance() uint64 {
	distance := r.number(math.MaxUint32, "distance to the target")
	if distance == 0 {
		r.fail("a delta is its own base")
	}
	return distance
}
