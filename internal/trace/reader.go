package trace

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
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
	var frames []Frame
	for frame, err := range Frames(r) {
		if err != nil {
			return nil, err
		}
		budget -= len(frame.Data) + frameOverhead
		if budget < 0 {
			return nil, fmt.Errorf("frame %d passes the limit of %d MiB in memory: %w", len(frames), MaxTrace>>20, ErrTooLarge)
		}
		frames = append(frames, frame)
	}
	return frames, nil
}

// Frames yields the frames of a trace of any length, which may be under zstd.
// Their data is the caller's. An error is the last thing yielded.
func Frames(r io.Reader) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		if err := scan(r, func(frame Frame) bool { return yield(frame, nil) }); err != nil {
			yield(Frame{}, err)
		}
	}
}

func scan(r io.Reader, each func(Frame) bool) error {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, err := buffered.Peek(len(zstdMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(head) != zstdMagic {
		return scanPlain(buffered, each)
	}
	decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	return scanPlain(unpacker{decoder}, each)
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

func scanPlain(r io.Reader, each func(Frame) bool) error {
	if err := readMagic(r); err != nil {
		return err
	}
	var header [frameHeaderSize]byte
	for index := 0; ; index++ {
		if _, err := io.ReadFull(r, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("header of frame %d: %w", index, nameShortRead(err))
		}
		size := binary.LittleEndian.Uint32(header[4:])
		if size > MaxFrame {
			return fmt.Errorf("frame %d claims %d bytes, the limit is %d: %w", index, size, MaxFrame, ErrTooLarge)
		}
		data, err := readData(r, int(size))
		if err != nil {
			return fmt.Errorf("frame %d of %d bytes: %w", index, size, nameShortRead(err))
		}
		millis := binary.LittleEndian.Uint32(header[:])
		if !each(Frame{Time: time.Duration(millis) * time.Millisecond, Data: data}) {
			return nil
		}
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
