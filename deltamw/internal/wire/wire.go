// Package wire reads and writes the protocol's messages, as docs/spec/wire-format.md
// specifies them. It checks form and checksums, and keeps no protocol state.
package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// Version is the newest wire version that this package speaks, and MinVersion the oldest.
const (
	Version    = 2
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

// Kind says what a message is. It is the message's first byte, less the low bits
// that a snapshot, a block and a short ack use for flags and numbers.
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

// The kinds that version 2 adds.
const (
	KindRestart      Kind = 0x0C
	KindLoss         Kind = 0x0D
	KindCloseStream  Kind = 0x0E
	KindStreamClosed Kind = 0x0F
	KindShard        Kind = 0x10
	KindInputs       Kind = 0x11
	KindEmpty        Kind = 0x12
	KindPiece        Kind = 0x13
	KindNamedBlock   Kind = 0x14
	KindHurry        Kind = 0x16
	KindShortReceipt Kind = 0x17
	KindShortAck     Kind = 0x18
	KindBlock        Kind = 0xE0
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sum returns the CRC-32C of b.
func Sum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Key ties checksums to one direction of one session. The zero Key is the
// hello's, which comes before any session.
type Key struct {
	from, to uint64
	seed     uint32
	// The checksum routine makes its argument escape, so the numbers that enter
	// a checksum are laid out here and not on the stack.
	identity [identitySize]byte
}

// NewKey returns the key of the messages that instance from sends to instance to.
func NewKey(from, to uint64) Key {
	ids := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, from), to)
	return Key{from: from, to: to, seed: Sum(ids)}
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

// Expand returns the number closest to near that has the given low bits.
func Expand(low uint64, bits int, near uint64) uint64 {
	distance := int64((low-near)<<(64-bits)) >> (64 - bits)
	if int64(near)+distance < 0 {
		return LowBits(low, bits)
	}
	return uint64(int64(near) + distance)
}

// LowBits returns the low bits of a number, which are all that a short form carries.
func LowBits(n uint64, bits int) uint64 { return n & (1<<bits - 1) }
