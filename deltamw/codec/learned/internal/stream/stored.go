package stream

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// A block that does not compress is stored, behind one of these bytes.
const (
	storedList = 0xFE // a count, each entry, and then the bytes of all
	storedLone = 0xFF // the bytes of one message without a tick, on the stream of the one before
)

// codedOdds are those of the bit that opens a coded payload. It is 0, which
// keeps the first byte below storedList.
var codedOdds = rc.NewProb(32, 0)

func isLone(block *codec.Block, previous uint16) bool {
	return len(block.Entries) == 1 && block.Entries[0].Tick == 0 && block.Entries[0].Stream == previous
}

// storedSize returns how much appendStored would append.
func storedSize(block *codec.Block, previous uint16) int {
	size := 1 + len(block.Bytes)
	if isLone(block, previous) {
		return size
	}
	size += varintSize(uint64(len(block.Entries)))
	for _, entry := range block.Entries {
		size += varintSize(uint64(entry.Stream)) + varintSize(uint64(entry.Tick)) + varintSize(uint64(entry.Size))
	}
	return size
}

func varintSize(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

// appendStored appends a block as it is. previous is the stream of the message before it.
func appendStored(dst []byte, block *codec.Block, previous uint16) []byte {
	if isLone(block, previous) {
		return append(append(dst, storedLone), block.Bytes...)
	}
	dst = append(dst, storedList)
	dst = binary.AppendUvarint(dst, uint64(len(block.Entries)))
	for _, entry := range block.Entries {
		dst = binary.AppendUvarint(dst, uint64(entry.Stream))
		dst = binary.AppendUvarint(dst, uint64(entry.Tick))
		dst = binary.AppendUvarint(dst, uint64(entry.Size))
	}
	return append(dst, block.Bytes...)
}

// parseStored fills an empty block from what appendStored wrote.
func parseStored(block *codec.Block, payload []byte, previous uint16, limit int) error {
	list := varints{rest: payload[1:]}
	if payload[0] == storedLone {
		block.Entries = append(block.Entries, codec.Entry{Stream: previous, Size: len(list.rest)})
	} else {
		var total uint64
		for range list.next(codec.MaxEntries) {
			stream := list.next(math.MaxUint16)
			tick := list.next(math.MaxUint32)
			size := list.next(uint64(len(payload)))
			block.Entries = append(block.Entries, codec.Entry{Stream: uint16(stream), Tick: uint32(tick), Size: int(size)})
			total += size
		}
		if list.failed || len(block.Entries) == 0 || total != uint64(len(list.rest)) {
			return errStoredList
		}
	}
	if len(list.rest) > limit {
		return errTooLarge
	}
	block.Bytes = append(block.Bytes, list.rest...)
	return nil
}

// varints reads numbers, and remembers whether any was wrong.
type varints struct {
	rest   []byte
	failed bool
}

func (v *varints) next(most uint64) uint64 {
	n, size := binary.Uvarint(v.rest)
	if size <= 0 || n > most {
		v.failed = true
		return 0
	}
	v.rest = v.rest[size:]
	return n
}

// remember adds the messages of a stored block to the history, as plain bytes.
func (c *coder) remember(block *codec.Block) {
	rest := block.Bytes
	for i, entry := range block.Entries {
		c.startMessage(refNone, c.count-1, 0, entry.Stream, entry.Tick)
		for size := entry.Size; ; {
			n := min(size, maxRun)
			if !c.hasRoom(n + 1) {
				c.slide(c.pos)
			}
			copy(c.values[c.pos:], rest[:n])
			clear(c.marks[c.pos:][:n])
			c.pos += n
			rest = rest[n:]
			size -= n
			if size == 0 {
				break
			}
		}
		c.endMessage(i == len(block.Entries)-1)
	}
	clear(c.echoes[:])
}
