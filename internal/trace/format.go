package trace

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// MaxFrame is the most bytes that one frame may have.
	MaxFrame = 64 << 20
	// MaxTrace is the most memory that the frames of one trace may take. It
	// bounds what a small compressed file can unpack to.
	MaxTrace = 1 << 30

	magic           = "SDTRACE1"
	zstdMagic       = "\x28\xb5\x2f\xfd"
	frameHeaderSize = 8
	// frameOverhead charges each frame for its Frame value and the slack of the
	// list, so that empty frames count towards MaxTrace too.
	frameOverhead = 128
	// maxZstdWindow is the window of `zstd --long` and of `zstd --ultra -22`.
	maxZstdWindow = 128 << 20
	// readStep is how far an allocation may run ahead of the bytes that exist.
	readStep = 256 << 10
)

// Read reads every frame of a trace, which may be under zstd.
func Read(r io.Reader) ([]Frame, error) { return read(r, MaxTrace) }

func read(r io.Reader, budget int) ([]Frame, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, err := buffered.Peek(len(zstdMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(head) != zstdMagic {
		return readFrames(buffered, budget)
	}
	decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return readFrames(unpacker{decoder}, budget)
}

// unpacker gives the zstd layer's errors this package's names.
type unpacker struct{ decoder *zstd.Decoder }

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.decoder.Read(p)
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, fmt.Errorf("the zstd stream ends early: %w", ErrTruncated)
	}
	return n, fmt.Errorf("zstd: %w: %w", err, ErrCorrupt)
}

func readFrames(r io.Reader, budget int) ([]Frame, error) {
	if err := readMagic(r); err != nil {
		return nil, err
	}
	var frames []Frame
	var header [frameHeaderSize]byte
	for {
		if _, err := io.ReadFull(r, header[:]); errors.Is(err, io.EOF) {
			return frames, nil
		} else if err != nil {
			return nil, fmt.Errorf("header of frame %d: %w", len(frames), nameShortRead(err))
		}
		size := binary.LittleEndian.Uint32(header[4:])
		if size > MaxFrame {
			return nil, fmt.Errorf("frame %d claims %d bytes, the limit is %d: %w", len(frames), size, MaxFrame, ErrTooLarge)
		}
		if budget -= int(size) + frameOverhead; budget < 0 {
			return nil, fmt.Errorf("frame %d passes the limit of %d MiB in memory: %w", len(frames), MaxTrace>>20, ErrTooLarge)
		}
		data, err := readData(r, int(size))
		if err != nil {
			return nil, fmt.Errorf("frame %d of %d bytes: %w", len(frames), size, nameShortRead(err))
		}
		millis := binary.LittleEndian.Uint32(header[:])
		frames = append(frames, Frame{Time: time.Duration(millis) * time.Millisecond, Data: data})
	}
}

func readMagic(r io.Reader) error {
	head := make([]byte, len(magic))
	n, err := io.ReadFull(r, head)
	switch {
	case !bytes.HasPrefix([]byte(magic), head[:n]):
		return fmt.Errorf("it begins with %q, not %q: %w", head[:n], magic, ErrNotTrace)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the file is empty: %w", ErrNotTrace)
	case err != nil:
		return fmt.Errorf("file header: %w", nameShortRead(err))
	}
	return nil
}

func readData(r io.Reader, size int) ([]byte, error) {
	var data []byte
	for len(data) < size {
		have, step := len(data), min(size-len(data), readStep)
		data = slices.Grow(data, step)[:have+step]
		if _, err := io.ReadFull(r, data[have:]); err != nil {
			return nil, err
		}
	}
	return slices.Clip(data), nil
}

func nameShortRead(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	return err
}

// Write writes frames as an uncompressed trace. Times are cut to milliseconds.
func Write(w io.Writer, frames []Frame) error {
	// The buffer keeps its first error for Flush.
	buffered := bufio.NewWriter(w)
	_, _ = buffered.WriteString(magic)
	for i, frame := range frames {
		millis := frame.Time.Milliseconds()
		if millis < 0 || millis > math.MaxUint32 {
			return fmt.Errorf("frame %d: a trace cannot hold the time %v", i, frame.Time)
		}
		if len(frame.Data) > MaxFrame {
			return fmt.Errorf("frame %d is %d bytes, the limit is %d: %w", i, len(frame.Data), MaxFrame, ErrTooLarge)
		}
		header := binary.LittleEndian.AppendUint32(buffered.AvailableBuffer(), uint32(millis))
		_, _ = buffered.Write(binary.LittleEndian.AppendUint32(header, uint32(len(frame.Data))))
		_, _ = buffered.Write(frame.Data)
	}
	return buffered.Flush()
}

func writeCompressed(w io.Writer, frames []Frame) error {
	encoder, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	return errors.Join(Write(encoder, frames), encoder.Close())
}
