package streamwire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Frame is a verified block of the game's writes, or a packet of an Endpoint.
// It is valid until the Decoder's next call.
type Frame struct {
	Block  *codec.Block
	Packet []byte
	// Size is what the frame took of the stream.
	Size int
}

// Decoder reads the frames of one direction. One goroutine at a time may use it.
type Decoder struct {
	stream   *bufio.Reader
	checksum checksum

	codecFrames int
	streamer    codec.Streamer
	// model is nil until a block needs it.
	model codec.StreamDecoder

	header int

	body             []byte
	messages, writes codec.Block
	// taken counts the bytes of the frame being read.
	taken int
}

// NewDecoder returns a Decoder for what the Encoder with this seed writes.
func NewDecoder(stream io.Reader, seed ID) *Decoder {
	return &Decoder{stream: bufio.NewReader(stream), checksum: newChecksum(seed)}
}

// Next returns the next frame. Its error is the stream's, io.ErrUnexpectedEOF if
// that ends inside a frame, or one that wraps ErrCorrupt. Any error is final.
func (d *Decoder) Next() (Frame, error) {
	d.taken = 0
	frame, err := d.next()
	if errors.Is(err, io.EOF) && d.taken > 0 {
		err = io.ErrUnexpectedEOF
	}
	frame.Size = d.taken
	return frame, err
}

func (d *Decoder) next() (Frame, error) {
	for {
		kind, err := d.readByte()
		switch {
		case err != nil:
			return Frame{}, err
		case kind == kindCodec:
			if err := d.readCodec(); err != nil {
				return Frame{}, err
			}
		case d.streamer == nil:
			return Frame{}, fmt.Errorf("%w: the greeting is followed by %#02x, not by a choice of codec", ErrCorrupt, kind)
		case kind == kindHeader:
			if err := d.readHeader(); err != nil {
				return Frame{}, err
			}
		case kind == kindPacket:
			return d.readPacket()
		case kind == kindLongBlock:
			size, err := d.readSize("block", maxPayload)
			if err != nil {
				return Frame{}, err
			}
			return d.readBlock(size)
		default:
			return d.readBlock(int(kind))
		}
	}
}

func (d *Decoder) readCodec() error {
	number, err := d.readByte()
	if err != nil {
		return err
	}
	if int(number) >= len(streamers) {
		return fmt.Errorf("%w: codec %d was not offered", ErrCorrupt, number)
	}
	d.codecFrames++
	if d.codecFrames > maxCodecFrames {
		return fmt.Errorf("%w: more than %d choices of codec", ErrCorrupt, maxCodecFrames)
	}
	d.streamer = streamers[number]
	d.model = nil
	return nil
}

func (d *Decoder) readHeader() error {
	size, err := d.readByte()
	if size > maxHeader {
		return fmt.Errorf("%w: a header of %d bytes, where %d is the limit", ErrCorrupt, size, maxHeader)
	}
	d.header = int(size)
	return err
}

func (d *Decoder) readPacket() (Frame, error) {
	size, err := d.readSize("packet", MaxPacket)
	if err == nil {
		err = d.readBody(size)
	}
	return Frame{Packet: d.body}, err
}

func (d *Decoder) readBlock(size int) (Frame, error) {
	if err := d.readBody(size + checksumSize); err != nil {
		return Frame{}, err
	}
	if d.model == nil {
		d.model = d.streamer.NewDecoder()
	}
	if err := d.model.Decode(&d.messages, d.body[:size], MaxBlock); err != nil {
		return Frame{}, fmt.Errorf("%w: a block that codec %s cannot decode: %w", ErrCorrupt, d.streamer.Name(), err)
	}
	d.writes = codec.Block{Entries: splitHeaders(d.writes.Entries[:0], d.messages.Entries, d.header), Bytes: d.messages.Bytes}
	if d.checksum.add(&d.writes) != binary.LittleEndian.Uint32(d.body[size:]) {
		return Frame{}, fmt.Errorf("%w: a block with the wrong checksum", ErrCorrupt)
	}
	return Frame{Block: &d.writes}, nil
}

// readSize reads a LEB128 number of at most three bytes, from 1 to limit.
func (d *Decoder) readSize(what string, limit int) (int, error) {
	size := 0
	for shift := 0; shift < 21; shift += 7 {
		b, err := d.readByte()
		if err != nil {
			return 0, err
		}
		size |= int(b&0x7f) << shift
		if b < 0x80 && size >= 1 && size <= limit {
			return size, nil
		}
		if b < 0x80 {
			break
		}
	}
	return 0, fmt.Errorf("%w: a %s whose size is not from 1 to %d bytes", ErrCorrupt, what, limit)
}

func (d *Decoder) readByte() (byte, error) {
	b, err := d.stream.ReadByte()
	if err == nil {
		d.taken++
	}
	return b, err
}

func (d *Decoder) readBody(size int) error {
	d.body = slices.Grow(d.body[:0], size)[:size]
	n, err := io.ReadFull(d.stream, d.body)
	d.taken += n
	return err
}
