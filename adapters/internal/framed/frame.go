// Package framed carries the reliable lane over a stream of bytes, with a length
// before each message. docs/framing.md has the format.
package framed

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// MaxMessage leaves room for a snapshot of 1 MiB and any header.
	MaxMessage = 2 << 20
	headerSize = 4
	// readBuffer holds a KCP segment or a TCP one.
	readBuffer = 2 << 10
)

// ErrFraming means that the peer's bytes are not length-framed messages.
var ErrFraming = errors.New("the peer does not speak the length framing")

// appendFrame frames msg. An empty msg is the goodbye.
func appendFrame(dst, msg []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(msg))), msg...)
}

// readFrame returns the next message, valid until r is read again. It returns
// io.EOF for a goodbye, or if the stream ends between two frames.
func readFrame(r *bufio.Reader) ([]byte, error) {
	header, err := r.Peek(headerSize)
	if err != nil {
		return nil, cutShort(err, len(header) > 0)
	}
	declared := binary.BigEndian.Uint32(header)
	if declared > MaxMessage {
		return nil, fmt.Errorf("%w: %q announces %d bytes, the limit is %d", ErrFraming, header, declared, MaxMessage)
	}
	_, _ = r.Discard(headerSize) // cannot fail after Peek
	size := int(declared)
	switch {
	case size == 0:
		return nil, io.EOF
	case size <= r.Size():
		msg, err := r.Peek(size)
		_, _ = r.Discard(len(msg))
		return msg, cutShort(err, true)
	}
	// Memory follows the bytes that have come, not the length that was claimed.
	var msg []byte
	for len(msg) < size {
		have := len(msg)
		step := min(size-have, max(have, 16<<10))
		msg = slices.Grow(msg, step)[:have+step]
		if _, err := io.ReadFull(r, msg[have:]); err != nil {
			return nil, cutShort(err, true)
		}
	}
	return msg, nil
}

func cutShort(err error, inFrame bool) error {
	if inFrame && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return fmt.Errorf("the stream ends inside a message: %w", io.ErrUnexpectedEOF)
	}
	return err
}
