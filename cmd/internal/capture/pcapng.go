package capture

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The pcapng blocks that packets depend on.
const (
	blockSection   = 0x0a0d0d0a
	blockInterface = 1
	blockOldPacket = 2
	blockSimple    = 3
	blockPacket    = 6
)

const (
	// A block starts with its type and length, and ends with its length again.
	blockHead = 8
	blockTail = 4
	// Where the fixed fields of a block end.
	sectionFields   = 24
	interfaceFields = 16
	simpleFields    = 12
	packetFields    = 28

	byteOrderMagic = 0x1a2b3c4d
	maxInterfaces  = 4096

	optionResolution = 9
	optionOffset     = 14
)

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// blockFilter stands in front of pcapgo's reader, which keeps every name and
// comment that it meets, and follows lengths out of their block. It passes on
// whole, checked blocks, with nothing in them but what packets need.
type blockFilter struct {
	source     *bufio.Reader
	order      byteOrder
	interfaces int
	// firstSnap is the snap length of the interface that simple blocks belong to.
	firstSnap     uint32
	block, unread []byte
	// err is why the filter stopped. The reader takes a cut between blocks for a clean end.
	err error
}

func (f *blockFilter) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.err = f.next()
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *blockFilter) next() error {
	head, err := f.source.Peek(blockHead + blockTail)
	if err != nil {
		if len(head) > 0 {
			return unexpected(err)
		}
		return err
	}
	if binary.BigEndian.Uint32(head) == blockSection {
		f.order = binary.LittleEndian
		if binary.BigEndian.Uint32(head[blockHead:]) == byteOrderMagic {
			f.order = binary.BigEndian
		}
	}
	kind := f.order.Uint32(head)
	size := f.order.Uint32(head[4:])
	fields, wanted := fieldsOf(kind)
	switch {
	case size%4 != 0 || size < fields+blockTail || wanted && size > maxFrame:
		return fmt.Errorf("a pcapng block claims %d bytes", size)
	case !wanted:
		_, err := io.CopyN(io.Discard, f.source, int64(size))
		return unexpected(err)
	}
	f.block = slices.Grow(f.block[:0], int(size))[:size]
	if _, err := io.ReadFull(f.source, f.block); err != nil {
		return unexpected(err)
	}
	if f.order.Uint32(f.block[size-blockTail:]) != size {
		return errors.New("the two lengths of a pcapng block differ")
	}
	kept, err := f.trim(kind, f.block[:size-blockTail])
	if err != nil {
		return err
	}
	size = uint32(len(kept)) + blockTail
	f.order.PutUint32(kept[4:], size)
	f.unread = f.order.AppendUint32(kept, size)
	return nil
}

func fieldsOf(kind uint32) (end uint32, wanted bool) {
	switch kind {
	case blockSection:
		return sectionFields, true
	case blockInterface:
		return interfaceFields, true
	case blockSimple:
		return simpleFields, true
	case blockPacket, blockOldPacket:
		return packetFields, true
	}
	return blockHead, false
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// trim returns the part of a block to pass on.
func (f *blockFilter) trim(kind uint32, b []byte) ([]byte, error) {
	switch kind {
	case blockSection:
		f.interfaces = 0
		// Some writers say 1.2 for version 1.0.
		f.order.PutUint16(b[14:], 0)
		return b[:sectionFields], nil
	case blockInterface:
		f.interfaces++
		if f.interfaces > maxInterfaces {
			return nil, fmt.Errorf("it describes more than %d interfaces", maxInterfaces)
		} else if f.interfaces == 1 {
			f.firstSnap = f.order.Uint32(b[12:])
		}
		return f.keepClockOptions(b), nil
	case blockSimple:
		size := f.order.Uint32(b[8:])
		if f.firstSnap != 0 {
			size = min(size, f.firstSnap)
		}
		return trimPacket(b, simpleFields, size)
	case blockPacket:
		// The reader's own check lets a huge number through on a 32-bit system.
		if id := f.order.Uint32(b[8:]); id >= uint32(f.interfaces) {
			return nil, fmt.Errorf("a packet names interface %d of %d", id, f.interfaces)
		}
	}
	return trimPacket(b, packetFields, f.order.Uint32(b[20:]))
}

func padded(size int) int { return (size + 3) &^ 3 }

func trimPacket(b []byte, start int, size uint32) ([]byte, error) {
	if size > uint32(len(b)-start) {
		return nil, fmt.Errorf("a packet of %d bytes does not fit its pcapng block", size)
	}
	return b[:start+padded(int(size))], nil
}

func (f *blockFilter) keepClockOptions(b []byte) []byte {
	kept, options := b[:interfaceFields], b[interfaceFields:]
	for len(options) > 0 {
		code := f.order.Uint16(options)
		size := 4 + padded(int(f.order.Uint16(options[2:])))
		if size > len(options) {
			break
		}
		if code == optionResolution && size == 8 || code == optionOffset && size == 12 {
			kept = append(kept, options[:size]...)
		}
		options = options[size:]
	}
	return kept
}
