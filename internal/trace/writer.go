package trace

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
)

// Writer writes a trace frame by frame.
type Writer struct {
	// buffered keeps its first error, and returns it from every later call.
	buffered *bufio.Writer
	packer   *zstd.Encoder
	frames   int
}

// NewWriter starts a trace on w, under zstd if compress is set.
func NewWriter(w io.Writer, compress bool) *Writer {
	writer := new(Writer)
	if compress {
		// Only an invalid option makes this fail.
		writer.packer, _ = zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		w = writer.packer
	}
	writer.buffered = bufio.NewWriter(w)
	_, _ = writer.buffered.WriteString(magic)
	return writer
}

// Add writes a frame, with its time cut to milliseconds. It does not keep the data.
func (w *Writer) Add(frame Frame) error {
	millis := frame.Time.Milliseconds()
	if millis < 0 || millis > math.MaxUint32 {
		return fmt.Errorf("frame %d: a trace cannot hold the time %v", w.frames, frame.Time)
	}
	if len(frame.Data) > MaxFrame {
		return fmt.Errorf("frame %d is %d bytes, the limit is %d: %w", w.frames, len(frame.Data), MaxFrame, ErrTooLarge)
	}
	w.frames++
	header := binary.LittleEndian.AppendUint32(w.buffered.AvailableBuffer(), uint32(millis))
	_, _ = w.buffered.Write(binary.LittleEndian.AppendUint32(header, uint32(len(frame.Data))))
	_, err := w.buffered.Write(frame.Data)
	return err
}

// Close ends the trace. It leaves the underlying writer open.
func (w *Writer) Close() error {
	err := w.buffered.Flush()
	if w.packer != nil {
		err = errors.Join(err, w.packer.Close())
	}
	return err
}
