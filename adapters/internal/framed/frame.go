// Package framed carries the reliable lane over a stream of bytes, with a length
// before each message. docs/spec/framing.md has the format.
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
	// longHeader is the size of a length in the long form, and the most in the short one.
	longHeader = 4
	// shortMark stands in place of a long length, and switches the rest of its
	// direction to the short form. No length is that large, and neither text nor
	// TLS begins so.
	shortMark = 0xfe000001
	// readBuffer holds a KCP segment or a TCP one.
	readBuffer = 2 << 10
)

// ErrFraming means that the peer's bytes are not length-framed messages.
var ErrFraming = errors.New("the peer does not speak the length framing")

// frameWriter frames the messages of one direction.
type frameWriter struct {
	short  bool // the peer reads the short form
	marked bool // the mark has been written
}

// append frames msg. An empty msg is the goodbye. The mark travels with the
// first short frame, so that it never takes a packet of its own.
func (w *frameWriter) append(dst, msg []byte) []byte {
	if !w.short {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(msg)))
		return append(dst, msg...)
	}
	if !w.marked {
		w.marked = true
		dst = binary.BigEndian.AppendUint32(dst, shortMark)
	}
	dst = binary.AppendUvarint(dst, uint64(len(msg)))
	return append(dst, msg...)
}

// frameReader cuts the messages of one direction from a stream.
type frameReader struct {
	stream *bufio.Reader
	short  bool // the mark has been read
}

func newFrameReader(stream io.Reader) *frameReader {
	return &frameReader{stream: bufio.NewReaderSize(stream, readBuffer)}
}

// next returns a message, which is valid until the next call. It returns io.EOF
// for a goodbye, or if the stream ends between two frames.
func (r *frameReader) next() ([]byte, error) {
	size, err := r.length()
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, io.EOF
	case size <= r.stream.Size():
		msg, err := r.stream.Peek(size)
		_, _ = r.stream.Discard(len(msg))
		return msg, cutShort(err, true)
	}
	// Memory follows the bytes that have come, not the length that was claimed.
	var msg []byte
	for len(msg) < size {
		have := len(msg)
		step := min(size-have, max(have, 16<<10))
		msg = slices.Grow(msg, step)[:have+step]
		if _, err := io.ReadFull(r.stream, msg[have:]); err != nil {
			return nil, cutShort(err, true)
		}
	}
	return msg, nil
}

func (r *frameReader) length() (int, error) {
	if r.short {
		return r.shortLength()
	}
	header, err := r.stream.Peek(longHeader)
	if err != nil {
		return 0, cutShort(err, len(header) > 0)
	}
	declared := binary.BigEndian.Uint32(header)
	if declared == shortMark {
		r.short = true
		_, _ = r.stream.Discard(longHeader) // cannot fail after Peek
		return r.shortLength()
	}
	return r.accept(header, uint64(declared))
}

// shortLength waits for one byte at a time, since a whole frame may be shorter
// than the longest length.
func (r *frameReader) shortLength() (int, error) {
	for width := 1; ; width++ {
		header, err := r.stream.Peek(width)
		if err != nil {
			return 0, cutShort(err, width > 1)
		}
		last := header[width-1]
		continues := last >= 0x80
		switch {
		case continues && width == longHeader, last == 0 && width > 1:
			return 0, fmt.Errorf("%w: %q is not a length in its shortest form", ErrFraming, header)
		case !continues:
			declared, _ := binary.Uvarint(header)
			return r.accept(header, declared)
		}
	}
}

// accept consumes a header that has been peeked at, if its length is allowed.
func (r *frameReader) accept(header []byte, declared uint64) (int, error) {
	if declared > MaxMessage {
		return 0, fmt.Errorf("%w: %q announces %d bytes, the limit is %d", ErrFraming, header, declared, MaxMessage)
	}
	_, _ = r.stream.Discard(len(header)) // cannot fail after Peek
	return int(declared), nil
}

func cutShort(err error, inFrame bool) error {
	if inFrame && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return fmt.Errorf("the stream ends inside a message: %w", io.ErrUnexpectedEOF)
	}
	return err
}
