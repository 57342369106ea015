package blocks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
)

// The flags in the first byte of an entry. The numbers follow in this order.
const (
	entryCoded = 1 << iota
	entryHasStream
	entryHasTick
	// entryHasSize is set in all entries but the last.
	entryHasSize
	entryFlags = 1<<iota - 1
)

var errEntry = errors.New("an entry of the block is truncated or has unknown flags")

// chain is the model of a codec that has no streaming form. It codes each message
// against the one before it on the same stream. Both ends forget by the same rule,
// so they always hold the same baselines.
type chain struct {
	format *terms.Format
	// stream is that of the last message.
	stream uint16
	// baselines has the last message of each stream, the least recent first.
	baselines            []baseline
	maxStreams, maxBytes int
	bytes, size          int
}

type baseline struct {
	stream   uint16
	snapshot *store.Snapshot
}

func newChain(format *terms.Format, agreed *terms.Terms) *chain {
	return &chain{format: format, maxStreams: agreed.Streams, maxBytes: agreed.Memory / 8}
}

func (c *chain) Size() int { return c.size }

func (c *chain) Encode(dst []byte, block *codec.Block) ([]byte, error) {
	buf := store.Borrow()
	defer buf.Return()
	rest := block.Bytes
	for i, entry := range block.Entries {
		message := rest[:entry.Size]
		rest = rest[entry.Size:]

		head := len(dst)
		dst = append(dst, 0)
		payload, memo, coded := c.compress(buf, entry.Stream, message)
		if coded {
			dst[head] |= entryCoded
		}
		if entry.Stream != c.stream {
			dst[head] |= entryHasStream
			dst = binary.AppendUvarint(dst, uint64(entry.Stream))
		}
		if entry.Tick != 0 {
			dst[head] |= entryHasTick
			dst = binary.AppendUvarint(dst, uint64(entry.Tick))
		}
		if i < len(block.Entries)-1 {
			dst[head] |= entryHasSize
			dst = binary.AppendUvarint(dst, uint64(len(payload)))
		}
		dst = append(dst, payload...)
		c.remember(entry.Stream, message, memo)
	}
	return dst, nil
}

// compress returns the message itself if the codec fails or does not make it smaller.
func (c *chain) compress(buf *store.Scratch, stream uint16, message []byte) (payload []byte, memo codec.Memo, coded bool) {
	if c.format == terms.Raw {
		return message, nil, false
	}
	payload, memo, err := c.format.Codec.Encode(buf.B[:0], c.baseline(stream), message)
	if err != nil {
		return message, nil, false
	}
	buf.B = payload
	if len(payload) >= len(message) {
		codec.Baseline{Memo: memo}.Release()
		return message, nil, false
	}
	return payload, memo, true
}

func (c *chain) Decode(block *codec.Block, payload []byte, limit int) error {
	block.Reset()
	for more := true; more; {
		if len(block.Entries) == codec.MaxEntries {
			return fmt.Errorf("a block has more than %d messages", codec.MaxEntries)
		}
		e, rest, err := parseEntry(payload, c.stream)
		if err != nil {
			return err
		}
		payload = rest
		more = e.flags&entryHasSize != 0

		decoder := terms.Raw.Codec
		if e.flags&entryCoded != 0 {
			decoder = c.format.Codec
		}
		start := len(block.Bytes)
		all, memo, err := decoder.Decode(block.Bytes, c.baseline(e.Stream), e.payload, limit-start)
		if err != nil {
			return err
		}
		e.Size = len(all) - start
		block.Bytes = all
		block.Entries = append(block.Entries, e.Entry)
		c.remember(e.Stream, all[start:], memo)
	}
	return nil
}

type parsedEntry struct {
	codec.Entry
	flags   byte
	payload []byte
}

func parseEntry(b []byte, lastStream uint16) (e parsedEntry, rest []byte, err error) {
	if len(b) == 0 || b[0]&^entryFlags != 0 {
		return e, nil, errEntry
	}
	e.flags = b[0]
	rest = b[1:]
	optional := func(flag byte, absent, most uint64) uint64 {
		if e.flags&flag == 0 {
			return absent
		}
		n, width := binary.Uvarint(rest)
		if width <= 0 || n > most {
			err = errEntry
			return 0
		}
		rest = rest[width:]
		return n
	}
	e.Stream = uint16(optional(entryHasStream, uint64(lastStream), math.MaxUint16))
	e.Tick = uint32(optional(entryHasTick, 0, math.MaxUint32))
	size := int(optional(entryHasSize, uint64(len(rest)), math.MaxInt32))
	if err != nil || size > len(rest) {
		return e, nil, errEntry
	}
	e.payload = rest[:size]
	return e, rest[size:], nil
}

func (c *chain) find(stream uint16) int {
	return slices.IndexFunc(c.baselines, func(b baseline) bool { return b.stream == stream })
}

func (c *chain) baseline(stream uint16) codec.Baseline {
	if i := c.find(stream); i >= 0 {
		return c.baselines[i].snapshot.Baseline()
	}
	return codec.Baseline{}
}

// remember makes a message its stream's baseline, and takes over its memo.
func (c *chain) remember(stream uint16, message []byte, memo codec.Memo) {
	c.stream = stream
	if c.format == terms.Raw {
		return
	}
	if i := c.find(stream); i >= 0 {
		c.forget(i)
	}
	state := store.Copy(message)
	snapshot := store.NewSnapshot(state, memo)
	state.Release()
	c.baselines = append(c.baselines, baseline{stream, snapshot})
	c.bytes += len(message)
	c.size += snapshot.Size()
	for len(c.baselines) > c.maxStreams || c.bytes > c.maxBytes {
		c.forget(0)
	}
}

func (c *chain) forget(i int) {
	snapshot := c.baselines[i].snapshot
	c.bytes -= len(snapshot.State.B)
	c.size -= snapshot.Size()
	snapshot.Release()
	c.baselines = slices.Delete(c.baselines, i, i+1)
}

func (c *chain) release() {
	for len(c.baselines) > 0 {
		c.forget(len(c.baselines) - 1)
	}
}
