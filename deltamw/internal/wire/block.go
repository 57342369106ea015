package wire

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

const (
	// BlockBits is how many low bits of its number a block carries.
	BlockBits = 5
	// BlockOverhead is what a block adds to its payload.
	BlockOverhead = 1 + checksumSize
	// PieceOverhead is what a piece usually adds to its data.
	PieceOverhead = 9
	// MaxBlockOverhead is the most that a named block or a piece adds to its share of a payload.
	MaxBlockOverhead = 17
	// MaxBlockBytes bounds what a block of several messages rebuilds.
	MaxBlockBytes = 64 << 10
)

// Block is a run of Every messages, coded as one. Blocks and pieces are numbered in one
// sequence. A block's payload is that of the pieces just before it, followed by its own.
type Block struct {
	// Number holds only the low BlockBits once parsed.
	Number uint64
	// Named says that the block's codec is that of Stream. Otherwise it is that of the
	// block before. Only a named block can have other messages after it in its packet.
	Named  bool
	Stream uint16
	// Raw, in a named block, stands for the raw codec in place of Stream's.
	Raw      bool
	Checksum uint32
	Payload  []byte
}

// Append appends the message to dst.
func (m Block) Append(dst []byte) []byte {
	low := byte(LowBits(m.Number, BlockBits))
	if !m.Named {
		dst = binary.LittleEndian.AppendUint32(append(dst, byte(KindBlock)|low), m.Checksum)
		return append(dst, m.Payload...)
	}
	start := len(dst)
	dst = appendNumbers(append(dst, byte(KindNamedBlock), low|byte(bit(m.Raw))<<BlockBits), uint64(m.Stream))
	dst = insertLength(append(dst, m.Payload...), start)
	return binary.LittleEndian.AppendUint32(dst, m.Checksum)
}

// Block parses a frame of KindBlock or KindNamedBlock.
func (f Frame) Block() (Block, error) {
	r := reader{rest: f.body}
	m := Block{Named: f.Kind == KindNamedBlock}
	if m.Named {
		packed := r.number(2<<BlockBits-1, "number of the block")
		m.Number = LowBits(packed, BlockBits)
		m.Raw = packed>>BlockBits != 0
		m.Stream = r.stream()
		m.Checksum = f.trailingChecksum()
	} else {
		m.Number = LowBits(uint64(f.Bytes[0]), BlockBits)
		m.Checksum = uint32(r.fixed(checksumSize, "checksum")) ^ f.Riders.mask()
	}
	m.Payload = r.rest
	return m, r.err
}

// BlockSum returns the first step of a block's checksum. It covers the messages, the
// delivery number of the first, the format that coded them, and the whole payload.
func (k *Key) BlockSum(block *codec.Block, first uint64, format uint32, payload []byte) uint32 {
	b := binary.LittleEndian.AppendUint64(k.identity[:0], first)
	b = binary.LittleEndian.AppendUint32(b, format)
	sum := k.seed
	const entrySize = 10
	for _, entry := range block.Entries {
		if len(b)+entrySize > cap(b) {
			sum = crc32.Update(sum, castagnoli, b)
			b = b[:0]
		}
		b = binary.LittleEndian.AppendUint16(b, entry.Stream)
		b = binary.LittleEndian.AppendUint32(b, entry.Tick)
		b = binary.LittleEndian.AppendUint32(b, uint32(entry.Size))
	}
	sum = crc32.Update(sum, castagnoli, b)
	sum = crc32.Update(sum, castagnoli, block.Bytes)
	return crc32.Update(sum, castagnoli, payload)
}

// BlockChecksum continues a [Key.BlockSum] over the block's number, which is known only
// once the pieces before it have left.
func (k *Key) BlockChecksum(sum uint32, number uint64) uint32 {
	return crc32.Update(sum, castagnoli, binary.LittleEndian.AppendUint64(k.identity[:0], number))
}

// Piece is the front of a block's payload that does not fit one packet.
type Piece struct {
	Number uint64
	Data   []byte
}

// Append appends the message to dst.
func (m Piece) Append(dst []byte, key *Key) []byte {
	start := len(dst)
	dst = appendNumbers(append(dst, byte(KindPiece)), m.Number)
	return seal(append(dst, m.Data...), start, key)
}

// Piece parses a frame of KindPiece.
func (f Frame) Piece() (Piece, error) {
	r := reader{rest: f.body}
	m := Piece{Number: r.counter("number of the piece")}
	m.Data = r.rest
	if len(m.Data) == 0 {
		r.fail("piece %d is empty", m.Number)
	}
	return m, r.err
}

// Restart says that the Every messages go on with initial models.
type Restart struct {
	// Number is the restart's own place in the sequence of blocks and pieces.
	Number uint64
	// First is the delivery number of the first message that follows.
	First uint64
}

// Append appends the message to dst.
func (m Restart) Append(dst []byte, key *Key) []byte {
	return appendControl(dst, key, KindRestart, m.Number, m.First)
}

// Restart parses a frame of KindRestart.
func (f Frame) Restart() (Restart, error) {
	r := reader{rest: f.body}
	m := Restart{Number: r.counter("number of the restart"), First: r.counter("first message")}
	return m, r.err
}
