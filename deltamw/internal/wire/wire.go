// Package wire reads and writes the protocol's messages, as docs/wire-format.md
// specifies them. It checks form and checksums, and keeps no protocol state.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is the newest wire version that this package speaks, and MinVersion the oldest.
const (
	Version    = 1
	MinVersion = 1
)

// MaxNumber bounds every counter on the wire, so that adding two cannot overflow.
const MaxNumber = 1<<62 - 1

const checksumSize = 4

// Errors of the parsers.
var (
	ErrMalformed = errors.New("malformed message")
	ErrChecksum  = errors.New("checksum mismatch")
)

// Kind says what a message is. It is the first byte of all but a snapshot,
// which uses the low seven bits for flags.
type Kind byte

// The kinds of version 1.
const (
	KindAck          Kind = 0x01
	KindReceipt      Kind = 0x02
	KindPart         Kind = 0x03
	KindPartAck      Kind = 0x04
	KindResync       Kind = 0x05
	KindProbe        Kind = 0x06
	KindHoldings     Kind = 0x07
	KindReceiptProbe Kind = 0x08
	KindPing         Kind = 0x09
	KindPong         Kind = 0x0A
	KindClose        Kind = 0x0B
	KindHello        Kind = 0x74
	KindSnapshot     Kind = 0x80
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sum returns the CRC-32C of b.
func Sum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Key ties checksums to one direction of one session. The zero Key is the
// hello's, which comes before any session.
type Key struct {
	from, to uint64
	seed     uint32
	// The checksum routine makes its argument escape, so the identity of a
	// snapshot is laid out here and not on the stack.
	identity [identitySize]byte
}

// NewKey returns the key of the messages that instance from sends to instance to.
func NewKey(from, to uint64) Key {
	ids := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, from), to)
	return Key{from: from, to: to, seed: Sum(ids)}
}

// Frame is one message of a packet, delimited but not yet verified.
type Frame struct {
	Kind Kind
	// Bytes is the whole message.
	Bytes []byte
	body  []byte
}

// Split cuts the first message off a packet.
func Split(packet []byte) (frame Frame, rest []byte, err error) {
	r := reader{rest: packet}
	first := r.byte("kind")
	frame.Kind = Kind(first)
	switch {
	case first&flagSnapshot == 0:
		frame.body = r.sized("message")
		r.take(checksumSize, "checksum")
	case first&flagLength != 0:
		frame.Kind, frame.body = KindSnapshot, r.sized("snapshot")
	default:
		frame.Kind, frame.body, r.rest = KindSnapshot, r.rest, nil
	}
	if r.err != nil {
		return Frame{}, nil, r.err
	}
	frame.Bytes = packet[:len(packet)-len(r.rest)]
	return frame, r.rest, nil
}

// Verify checks the checksum of any message but a snapshot, whose checksum
// covers the rebuilt state.
func (f Frame) Verify(key *Key) error {
	end := len(f.Bytes) - checksumSize
	if crc32.Update(key.seed, castagnoli, f.Bytes[:end]) != binary.LittleEndian.Uint32(f.Bytes[end:]) {
		return fmt.Errorf("message of kind %#02x: %w", byte(f.Kind), ErrChecksum)
	}
	return nil
}

// seal finishes the message that starts at dst[start], whose body follows its kind directly.
func seal(dst []byte, start int, key *Key) []byte {
	dst = insertLength(dst, start)
	return binary.LittleEndian.AppendUint32(dst, crc32.Update(key.seed, castagnoli, dst[start:]))
}

// insertLength puts the number of bytes that follow dst[start] right after it.
func insertLength(dst []byte, start int) []byte {
	size := len(dst) - start - 1
	width := uvarintSize(size)
	dst = append(dst, make([]byte, width)...)
	copy(dst[start+1+width:], dst[start+1:])
	binary.PutUvarint(dst[start+1:], uint64(size))
	return dst
}

func uvarintSize(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

// Expand returns the number closest to near whose low 16 bits are short.
func Expand(short uint16, near uint64) uint64 {
	distance := int64(int16(short - uint16(near)))
	if int64(near)+distance < 0 {
		return uint64(short)
	}
	return uint64(int64(near) + distance)
}
