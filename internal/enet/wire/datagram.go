// Package wire reads and writes the datagrams of ENet 1.3.
//
// It keeps no connection, so it also serves a program that only watches
// traffic: [Datagram.Parse] splits a datagram into commands, and an [Assembler]
// turns the commands of one direction into the packets that a game sent.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// NoPeer is the [Header.Peer] of a client that has not been given an id yet.
const NoPeer = 0xFFF

const (
	sessionShift   = 12
	flagCompressed = 1 << 14
	flagTimed      = 1 << 15
	checksumSize   = 4
)

// Errors of this package. Match them with [errors.Is].
var (
	// ErrMalformed means that the bytes are cut short or are not ENet.
	ErrMalformed = errors.New("enet: malformed datagram")
	// ErrCompressed means that the sender compresses its datagrams.
	ErrCompressed = errors.New("enet: the peer compresses its datagrams, which is not supported")
)

// Header begins every datagram.
type Header struct {
	Peer        uint16 // the id that the receiver gave to the connection, or NoPeer
	Session     uint8  // two bits that tell successive users of an id apart
	Timed       bool   // SentTime is present, as it must be if a command wants an ack
	SentTime    uint16 // the sender's clock in milliseconds
	Checksummed bool   // a checksum follows; nothing on the wire says so
	CSharp      bool   // the header has the form of ENet-CSharp
}

// Size returns the length of the header on the wire.
func (h Header) Size() int {
	size := 2
	if h.Timed {
		size += 2
	}
	if h.Checksummed {
		size += h.checksumSize()
	}
	return size
}

func (h Header) checksumSize() int {
	if h.CSharp {
		return csharpChecksumSize
	}
	return checksumSize
}

func (h Header) timedFlag() uint16 {
	if h.CSharp {
		return csharpFlagTimed
	}
	return flagTimed
}

// Append appends the header to dst. It leaves the checksum to [Seal].
func (h Header) Append(dst []byte) []byte {
	word := h.Peer&NoPeer | uint16(h.Session&3)<<sessionShift
	if h.Timed {
		dst = binary.BigEndian.AppendUint16(dst, word|h.timedFlag())
		dst = binary.BigEndian.AppendUint16(dst, h.SentTime)
	} else {
		dst = binary.BigEndian.AppendUint16(dst, word)
	}
	if h.Checksummed {
		dst = append(dst, make([]byte, h.checksumSize())...)
	}
	return dst
}

// Datagram is a header and at least one command.
type Datagram struct {
	Header
	Commands []Command
}

// Parse replaces d with the contents of b, reusing d.Commands. The commands'
// Data points into b. A checksum is skipped, not checked: see [Verify].
//
// After an error d has no commands, and as much of the header as b held.
func (d *Datagram) Parse(b []byte, checksummed bool) error {
	return d.ParseAs(b, Header{Checksummed: checksummed})
}

// ParseAs is Parse for a datagram whose Checksummed and CSharp are those of form.
func (d *Datagram) ParseAs(b []byte, form Header) error {
	d.Header = Header{Checksummed: form.Checksummed, CSharp: form.CSharp}
	d.Commands = d.Commands[:0]
	if len(b) < 2 {
		return fmt.Errorf("%w: %d bytes hold no header", ErrMalformed, len(b))
	}
	word := binary.BigEndian.Uint16(b)
	d.Peer = word & NoPeer
	d.Session = uint8(word >> sessionShift & 3)
	d.Timed = word&d.timedFlag() != 0
	if len(b) <= d.Size() {
		return fmt.Errorf("%w: %d bytes hold no command", ErrMalformed, len(b))
	}
	if d.Timed {
		d.SentTime = binary.BigEndian.Uint16(b[2:])
	}
	switch {
	case d.CSharp && word&flagTimed != 0:
		return fmt.Errorf("%w: ENet-CSharp has no flag in bit 15", ErrMalformed)
	case !d.CSharp && word&flagCompressed != 0:
		return ErrCompressed
	}
	for rest := b[d.Size():]; len(rest) > 0; {
		d.Commands = append(d.Commands, Command{})
		var err error
		if rest, err = d.Commands[len(d.Commands)-1].parse(rest); err != nil {
			d.Commands = d.Commands[:0]
			return err
		}
	}
	return nil
}

// Seal fills in the checksum of a datagram whose header has room for one.
// connectID is that of the connection, or zero in a datagram for [NoPeer].
func Seal(datagram []byte, connectID uint32) {
	if field := checksumField(datagram, Header{}); field != nil {
		binary.BigEndian.PutUint32(field, connectID)
		binary.BigEndian.PutUint32(field, crc32.ChecksumIEEE(datagram))
	}
}

// Verify reports whether a datagram has the checksum that [Seal] would give it.
// It writes to the datagram while it works, and leaves it as it was.
func Verify(datagram []byte, connectID uint32) bool {
	field := checksumField(datagram, Header{})
	if field == nil {
		return false
	}
	claimed := binary.BigEndian.Uint32(field)
	Seal(datagram, connectID)
	actual := binary.BigEndian.Uint32(field)
	binary.BigEndian.PutUint32(field, claimed)
	return actual == claimed
}

func checksumField(datagram []byte, form Header) []byte {
	if len(datagram) < 2 {
		return nil
	}
	form.Timed = binary.BigEndian.Uint16(datagram)&form.timedFlag() != 0
	form.Checksummed = true
	end := form.Size()
	if len(datagram) < end {
		return nil
	}
	return datagram[end-form.checksumSize() : end]
}
