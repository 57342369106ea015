package protobuf

import (
	"encoding/binary"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// output is where a decoder writes the messages that its records stand for.
type output struct {
	bytes []byte
	end   int // bytes may grow to this length

	// A block has entries. While it is written, Size is where each one starts.
	block   bool
	entries []codec.Entry
	depth   int // of open groups

	loose codec.Block // the loose values yet to be written
}

func (o *output) key(col *column) {
	if col.field != 0 {
		o.bytes = binary.AppendUvarint(o.bytes, uint64(col.key()))
	}
}

// write appends a column that has no children.
func (o *output) write(t *table, col *column, value uint64) error {
	if col.form == formStream || col.form == formTick {
		return o.mark(col.form, value)
	}
	o.key(col)
	switch col.form {
	case formVarint:
		o.bytes = binary.AppendUvarint(o.bytes, value)
	case formFixed32:
		o.bytes = binary.LittleEndian.AppendUint32(o.bytes, uint32(value))
	case formFixed64:
		o.bytes = binary.LittleEndian.AppendUint64(o.bytes, value)
	case formByte:
		o.bytes = append(o.bytes, byte(value))
	case formText:
		b := t.text(value)
		o.bytes = append(append(o.bytes, byte(len(b))), b...)
	case formLoose:
		if len(o.loose.Entries) == 0 {
			return errMalformed
		}
		size := o.loose.Entries[0].Size
		if col.field != 0 {
			o.bytes = binary.AppendUvarint(o.bytes, uint64(size))
		}
		o.bytes = append(o.bytes, o.loose.Bytes[:size]...)
		o.loose = codec.Block{Entries: o.loose.Entries[1:], Bytes: o.loose.Bytes[size:]}
	}
	return o.check()
}

func (o *output) check() error {
	if len(o.bytes) > o.end {
		return errTooLarge
	}
	return nil
}

func (o *output) mark(f form, value uint64) error {
	switch {
	case !o.block || o.depth > 0:
		return errMalformed
	case f == formStream && len(o.entries) < codec.MaxEntries:
		o.entries = append(o.entries, codec.Entry{Stream: uint16(value), Size: len(o.bytes)})
	case f == formTick && len(o.entries) > 0 && o.entries[len(o.entries)-1].Tick == 0 && uint32(value) != 0:
		o.entries[len(o.entries)-1].Tick = uint32(value)
	default:
		return errMalformed
	}
	return nil
}

// open starts a group, and returns where its content starts.
func (o *output) open(col *column) int {
	o.key(col)
	o.depth++
	for range max(col.style.width(), 1) {
		o.bytes = append(o.bytes, 0)
	}
	return len(o.bytes)
}

// close fills in a group's length. A varint may need more than the byte that open left.
func (o *output) close(col *column, start int) error {
	o.depth--
	size := uint32(len(o.bytes) - start + int(col.bias))
	width := col.style.width()
	for i := range width {
		if col.style.bigEndian() {
			o.bytes[start-1-i] = byte(size >> (8 * i))
		} else {
			o.bytes[start-width+i] = byte(size >> (8 * i))
		}
	}
	if width == 0 {
		var buffer [binary.MaxVarintLen32]byte
		varint := binary.AppendUvarint(buffer[:0], uint64(size))
		if len(varint) > 1 {
			o.bytes = append(o.bytes, varint[1:]...)
			copy(o.bytes[start+len(varint)-1:], o.bytes[start:])
		}
		copy(o.bytes[start-1:], varint)
	}
	return o.check()
}

// finish checks that nothing is left over, and gives each entry its size.
func (o *output) finish() error {
	if len(o.loose.Entries) > 0 || o.block && (len(o.entries) == 0 || o.entries[0].Size != 0) {
		return errMalformed
	}
	end := len(o.bytes)
	for i := len(o.entries) - 1; i >= 0; i-- {
		start := o.entries[i].Size
		o.entries[i].Size = end - start
		end = start
	}
	return nil
}
