package layout

import "encoding/binary"

// Class says what a lane's bits mean.
type Class uint8

// The classes of lanes.
const (
	Unsigned Class = iota
	Signed
	Float
)

// Lane is a number of Bits bits, stored little-endian in Width bytes whose
// other bits are zero.
type Lane struct {
	Offset int
	Width  uint8
	Bits   uint8
	Class  Class
	// Bounded is set for a Signed lane that Min and Max bound more tightly than Bits.
	Bounded  bool
	Min, Max int64
}

// NewLane returns a lane of the narrowest width that holds bits.
func NewLane(class Class, bits int) Lane {
	width := 1
	for 8*width < bits {
		width *= 2
	}
	return Lane{Width: uint8(width), Bits: uint8(bits), Class: class}
}

// Within returns the lane, bounded to the numbers from least to most.
func (l Lane) Within(least, most int64) Lane {
	l.Bounded = true
	l.Min, l.Max = least, most
	return l
}

// Mask has the lane's bits set.
func (l *Lane) Mask() uint64 { return ^uint64(0) >> ((64 - l.Bits) & 63) }

// Extend reads the lane's bits of v as a signed number.
func (l *Lane) Extend(v uint64) int64 {
	shift := (64 - l.Bits) & 63
	return int64(v<<shift) >> shift
}

// Load returns the lane's value in b.
func (l *Lane) Load(b []byte) uint64 {
	switch l.Width {
	case 4:
		return uint64(binary.LittleEndian.Uint32(b[l.Offset:]))
	case 8:
		return binary.LittleEndian.Uint64(b[l.Offset:])
	case 2:
		return uint64(binary.LittleEndian.Uint16(b[l.Offset:]))
	}
	return uint64(b[l.Offset])
}

// Store sets the lane's value in b.
func (l *Lane) Store(b []byte, v uint64) {
	switch l.Width {
	case 4:
		binary.LittleEndian.PutUint32(b[l.Offset:], uint32(v))
	case 8:
		binary.LittleEndian.PutUint64(b[l.Offset:], v)
	case 2:
		binary.LittleEndian.PutUint16(b[l.Offset:], uint16(v))
	default:
		b[l.Offset] = byte(v)
	}
}

// Holds reports whether v is a value that the lane may store.
func (l *Lane) Holds(v uint64) bool {
	if v > l.Mask() {
		return false
	}
	n := l.Extend(v)
	return !l.Bounded || l.Min <= n && n <= l.Max
}

func (l *Lane) holdsAnything() bool { return l.Bits == 8*l.Width && !l.Bounded }
