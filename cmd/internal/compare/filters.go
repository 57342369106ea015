package compare

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/streamwire"
	"github.com/tickdelta/tickdelta/transport"
)

// Compressor is a stream of deflate or zstd, set up as tickdelta's rival.
type Compressor interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// NewDeflate takes the lowest level at which this library finds matches in small writes.
func NewDeflate(w io.Writer) (Compressor, error) { return flate.NewWriter(w, 7) }

// NewZstd takes a window of 128 KiB, as a server with many connections would choose.
func NewZstd(w io.Writer) (Compressor, error) { return newZstd(w) }

func newZstd(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(128<<10))
}

var errMismatch = errors.New("a message arrived with other bytes")

// filter is both ends of a way that turns each write into one packet, and sends nothing back.
type filter struct {
	// hello is the size of what the receiver says first.
	hello int
	pack  func(wire *bytes.Buffer, write []byte) error
	// unpack fills write, which has the right size.
	unpack func(write []byte, wire *bytes.Buffer) error
}

// throughFilter plays a script. The buffer that a filter is made with is the one that it is always given.
func throughFilter(newFilter func(*script, *bytes.Buffer) (filter, error)) playFunc {
	return func(ctx context.Context, s *script, books *ledger) (any, error) {
		wire := new(bytes.Buffer)
		f, err := newFilter(s, wire)
		if err != nil {
			return nil, err
		}
		books.packet(-lead, receiver, f.hello)
		for _, t := range s.ticks {
			for _, write := range s.writes(t) {
				if err := errors.Join(ctx.Err(), f.carry(books, t, wire, write)); err != nil {
					return nil, err
				}
			}
		}
		return f, nil
	}
}

func (f filter) carry(books *ledger, t tick, wire *bytes.Buffer, write []byte) error {
	if len(write) == 0 {
		return nil
	}
	if f.pack == nil {
		books.packet(t.at, sender, len(write))
		return nil
	}
	unread := wire.Len()
	if err := books.work(sender, func() error { return f.pack(wire, write) }); err != nil {
		return err
	}
	books.packet(t.at, sender, wire.Len()-unread)
	got := make([]byte, len(write))
	if err := books.work(receiver, func() error { return f.unpack(got, wire) }); err != nil {
		return err
	}
	if !bytes.Equal(got, write) {
		return errMismatch
	}
	return nil
}

func noFilter(*script, *bytes.Buffer) (filter, error) { return filter{}, nil }

// snappyFilter packs each write alone. On a reliable lane the result needs a length of its own.
func snappyFilter(s *script, _ *bytes.Buffer) (filter, error) {
	var length, scratch []byte
	if s.Lane == transport.Reliable {
		length = make([]byte, max(s.Framing, 2))
	}
	return filter{
		pack: func(wire *bytes.Buffer, write []byte) error {
			scratch = snappy.Encode(scratch[:cap(scratch)], write)
			wire.Write(length)
			wire.Write(scratch)
			return nil
		},
		unpack: func(write []byte, wire *bytes.Buffer) error {
			_, err := snappy.Decode(write, wire.Next(wire.Len())[len(length):])
			return err
		},
	}, nil
}

// deflateFilter is one stream, or on an unreliable lane a new one for each datagram.
func deflateFilter(s *script, wire *bytes.Buffer) (filter, error) {
	writer, err := NewDeflate(wire)
	reader := flate.NewReader(wire)
	if s.Lane == transport.Reliable {
		return streamFilter(writer, reader), err
	}
	return filter{
		pack: func(wire *bytes.Buffer, write []byte) error {
			writer.Reset(wire)
			_, err := writer.Write(write)
			return errors.Join(err, writer.Close())
		},
		unpack: func(write []byte, wire *bytes.Buffer) error {
			defer wire.Reset()
			if err := reader.(flate.Resetter).Reset(wire, nil); err != nil {
				return err
			}
			_, err := io.ReadFull(reader, write)
			return err
		},
	}, err
}

// zstdFilter is one stream, or on an unreliable lane a frame for each datagram.
func zstdFilter(s *script, wire *bytes.Buffer) (filter, error) {
	writer, writerErr := newZstd(wire)
	reader, readerErr := zstd.NewReader(byteSource{wire}, zstd.WithDecoderConcurrency(1))
	err := errors.Join(writerErr, readerErr)
	if s.Lane == transport.Reliable {
		return streamFilter(writer, reader), err
	}
	return filter{
		pack: func(wire *bytes.Buffer, write []byte) error {
			wire.Write(writer.EncodeAll(write, wire.AvailableBuffer()))
			return nil
		},
		unpack: func(write []byte, wire *bytes.Buffer) error {
			got, err := reader.DecodeAll(wire.Next(wire.Len()), write[:0])
			copy(write, got)
			return err
		},
	}, err
}

// byteSource hides a buffer from zstd, which would take its present content for the whole stream.
type byteSource struct{ io.Reader }

func streamFilter(writer Compressor, reader io.Reader) filter {
	return filter{
		pack: func(_ *bytes.Buffer, write []byte) error {
			_, err := writer.Write(write)
			return errors.Join(err, writer.Flush())
		},
		unpack: func(write []byte, _ *bytes.Buffer) error {
			_, err := io.ReadFull(reader, write)
			return err
		},
	}
}

// netconnFilter is a netconn server's direction, by that package's own encoder.
func netconnFilter(_ *script, wire *bytes.Buffer) (filter, error) {
	var id streamwire.ID
	encoder := streamwire.NewEncoder(id)
	decoder := streamwire.NewDecoder(wire, id)
	// The answer leaves with the first frame.
	answer := streamwire.AppendAnswer(nil, id)
	var block codec.Block
	return filter{
		hello: streamwire.HelloSize,
		pack: func(wire *bytes.Buffer, write []byte) error {
			wire.Write(answer)
			for piece := range slices.Chunk(write, streamwire.MaxBlock) {
				block.Reset()
				block.Add(0, 0, piece)
				frame, err := encoder.AppendBlock(wire.AvailableBuffer(), &block, streamwire.Known)
				if err != nil {
					return err
				}
				wire.Write(frame)
			}
			return nil
		},
		unpack: func(write []byte, wire *bytes.Buffer) error {
			wire.Next(len(answer))
			answer = nil
			for len(write) > 0 {
				frame, err := decoder.Next()
				if err != nil {
					return err
				}
				write = write[copy(write, frame.Block.Bytes):]
			}
			return nil
		},
	}, nil
}
