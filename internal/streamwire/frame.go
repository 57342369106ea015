package streamwire

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
)

// A frame's first byte is one of these, or else the size of a block's payload.
// Most other bytes are thus short frames, and junk soon fails a checksum.
const (
	kindLongBlock = 0xfc
	kindCodec     = 0xfd
	kindPacket    = 0xfe
	kindHeader    = 0xff
)

const (
	// MaxBlock is the most bytes of the game's that one block holds.
	MaxBlock = 64 << 10
	// MaxPacket is the largest packet of an Endpoint.
	MaxPacket = 16 << 10
	// maxPayload leaves room for noise in the greatest number of pieces.
	maxPayload = 2 * MaxBlock
	// maxCodecFrames bounds how often a peer can have a new model built.
	maxCodecFrames = 8
	checksumSize   = 4
)

// Codecs is a set of stream codecs, with a bit for each one's number.
type Codecs uint8

// streamers lists the codecs by number. Every peer has the first. The second
// finds protobuf by itself, and hands all else to the first.
var streamers = [...]codec.Streamer{
	learned.New().(codec.Streamer),
	protobuf.New().(codec.Streamer),
}

// Known is the codecs of this release.
const Known = Codecs(1<<len(streamers) - 1)

// best returns the highest number that this release shares with a peer.
func (c Codecs) best() int { return bits.Len8(uint8(c&Known|1)) - 1 }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum runs over all that one direction has carried, so a block is right only in its place.
type checksum struct {
	sum   uint32
	sizes []byte
}

func newChecksum(seed ID) checksum { return checksum{sum: crc32.Checksum(seed[:], castagnoli)} }

func (c *checksum) add(block *codec.Block) uint32 {
	c.sizes = c.sizes[:0]
	for _, entry := range block.Entries {
		c.sizes = binary.AppendUvarint(c.sizes, uint64(entry.Size))
	}
	c.sum = crc32.Update(c.sum, castagnoli, c.sizes)
	c.sum = crc32.Update(c.sum, castagnoli, block.Bytes)
	return c.sum
}
