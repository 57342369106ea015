package streamwire

import (
	"encoding/binary"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Encoder writes the frames of one direction. One goroutine at a time may use it.
type Encoder struct {
	checksum checksum
	// number is the codec in use, and announced says that the peer knows.
	number    int
	announced bool
	// model is nil until a block needs it, which keeps a silent connection small.
	model    codec.StreamEncoder
	joiner   joiner
	messages codec.Block
	payload  []byte
}

// NewEncoder returns an Encoder. The client's seed is the ID, and the server's the mark.
func NewEncoder(seed ID) *Encoder { return &Encoder{checksum: newChecksum(seed)} }

// AppendBlock appends the frame of a block of at most MaxBlock bytes, whose entries
// are the game's writes, none of them empty. peer is zero until its greeting has come.
func (e *Encoder) AppendBlock(dst []byte, block *codec.Block, peer Codecs) ([]byte, error) {
	if peer.best() != e.number {
		e.number = peer.best()
		e.announced = false
		e.model = nil
	}
	dst = e.announce(dst)
	if e.model == nil {
		e.model = streamers[e.number].NewEncoder()
	}
	header := e.joiner.size
	e.messages = e.joiner.join(block)
	if e.joiner.size != header {
		dst = append(dst, kindHeader, byte(e.joiner.size))
	}
	var err error
	e.payload, err = e.model.Encode(e.payload[:0], &e.messages)
	if err != nil {
		return dst, err
	}
	if len(e.payload) < kindLongBlock {
		dst = append(dst, byte(len(e.payload)))
	} else {
		dst = append(dst, kindLongBlock)
		dst = binary.AppendUvarint(dst, uint64(len(e.payload)))
	}
	dst = append(dst, e.payload...)
	return binary.LittleEndian.AppendUint32(dst, e.checksum.add(block)), nil
}

// AppendPacket appends the frame of an Endpoint's packet, of 1 to MaxPacket bytes.
func (e *Encoder) AppendPacket(dst, packet []byte) []byte {
	dst = append(e.announce(dst), kindPacket)
	dst = binary.AppendUvarint(dst, uint64(len(packet)))
	return append(dst, packet...)
}

func (e *Encoder) announce(dst []byte) []byte {
	if e.announced {
		return dst
	}
	e.announced = true
	return append(dst, kindCodec, byte(e.number))
}
