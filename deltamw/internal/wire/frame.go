package wire

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Frame is one message of a packet, delimited but not yet verified.
type Frame struct {
	Kind Kind
	// Bytes is the whole message.
	Bytes []byte
	// Riders are the short messages that came before it. They have no checksum of their
	// own, and count only once the frame is verified.
	Riders Riders

	body    []byte
	version int
}

// Split cuts the first message off a packet of the given version, together with its riders.
func Split(packet []byte, version int) (frame Frame, rest []byte, err error) {
	frame.version = version
	r := reader{rest: packet}
	if version > 1 {
		frame.Riders = r.riders()
	}
	message := r.rest
	first := r.byte("kind")
	switch {
	case first&flagSnapshot == 0:
		frame.Kind = Kind(first)
		frame.body = r.sized("message")
		r.take(checksumSize, "checksum")
	case version > 1 && Kind(first) >= KindBlock:
		frame.Kind = KindBlock
		frame.body = r.take(len(r.rest), "block")
	case first&flagLength != 0:
		frame.Kind = KindSnapshot
		frame.body = r.sized("snapshot")
	default:
		frame.Kind = KindSnapshot
		frame.body = r.take(len(r.rest), "snapshot")
	}
	if r.err != nil {
		return Frame{}, nil, r.err
	}
	frame.Bytes = message[:len(message)-len(r.rest)]
	return frame, r.rest, nil
}

// Known reports whether the frame's version has its kind.
func (f Frame) Known() bool {
	last := KindClose
	if f.version > 1 {
		last = KindNamedBlock
	}
	return f.Kind >= KindAck && f.Kind <= last || f.Kind == KindHello || f.Kind >= KindSnapshot
}

// CheckForm returns an error if a frame whose checksum cannot be verified is plainly none of its version.
func (f Frame) CheckForm() (err error) {
	switch {
	case !f.Known():
		err = fmt.Errorf("%w: unknown kind %#02x", ErrMalformed, byte(f.Kind))
	case f.Kind == KindSnapshot:
		_, err = f.Snapshot()
	case f.Kind == KindBlock:
		_, err = f.Block()
	}
	return err
}

// Verify checks the checksum of any message but a snapshot or a block, whose
// checksum covers what it rebuilds.
func (f Frame) Verify(key *Key) error {
	if crc32.Update(key.seed, castagnoli, f.Bytes[:len(f.Bytes)-checksumSize]) != f.trailingChecksum() {
		return fmt.Errorf("message of kind %#02x: %w", byte(f.Kind), ErrChecksum)
	}
	return nil
}

func (f Frame) trailingChecksum() uint32 {
	return binary.LittleEndian.Uint32(f.Bytes[len(f.Bytes)-checksumSize:]) ^ f.Riders.mask()
}
