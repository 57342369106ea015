package stream

import (
	"fmt"
	"unsafe"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/internal/blockcheck"
)

// Encoder is a [codec.StreamEncoder].
type Encoder struct {
	coder
	index
	// The values from pos up to end are in the history, but not yet coded.
	end int
	// opening is set until the first event of a message without a reference.
	opening bool
	// aligned is the distance to the start of the current message's reference.
	aligned int
	plan    plan
}

// NewEncoder returns the sending end of a new sequence.
func NewEncoder() *Encoder {
	e := new(Encoder)
	e.init(primedModel())
	return e
}

// Size implements [codec.StreamEncoder].
func (e *Encoder) Size() int { return int(unsafe.Sizeof(*e)) }

// Encode implements [codec.StreamEncoder].
func (e *Encoder) Encode(dst []byte, block *codec.Block) ([]byte, error) {
	if err := blockcheck.Check(block); err != nil {
		return dst, fmt.Errorf("learned: %w", err)
	}
	e.out = outputs.Get().(*output)
	before := e.cursor
	previous := e.message(e.count - 1).stream
	payload := e.encodeBlock(dst, block)
	if size := len(payload) - len(dst); size > len(block.Bytes) && size > storedSize(block, previous) {
		e.takeBack(&before, block)
		payload = appendStored(payload[:len(dst)], block, previous)
	}
	outputs.Put(e.out)
	e.out = nil
	return payload, nil
}

func (e *Encoder) encodeBlock(dst []byte, block *codec.Block) []byte {
	e.out.begin(dst, &e.model, len(block.Bytes)+4*len(block.Entries))
	odds := codedOdds
	e.out.Bit(&odds, 0)
	rest := block.Bytes
	for i, entry := range block.Entries {
		e.encodeMessage(entry, rest[:entry.Size], i == len(block.Entries)-1)
		rest = rest[entry.Size:]
	}
	return e.out.Finish()
}

// takeBack leaves the encoder as a decoder will be once it has the block in stored form.
func (e *Encoder) takeBack(before *cursor, block *codec.Block) {
	e.out.restore(&e.model)
	e.cursor = *before
	// The window may have slid past the block's start. Then the block fills it anew.
	taken := len(block.Bytes) + len(block.Entries)
	start := e.here() - uint32(taken)
	e.pos = max(e.pos-taken, margin)
	e.slid = start - uint32(e.pos)
	e.remember(block)
}

func (e *Encoder) encodeMessage(entry codec.Entry, rest []byte, endsBlock bool) {
	e.end = e.pos
	rest = e.admit(rest)
	symbol, reference := e.chooseReference(entry.Stream)
	e.codeReference(symbol, reference)
	label, _, _ := e.codeLabel(symbol, reference, entry.Stream, entry.Tick)
	e.startMessage(symbol, reference, label, entry.Stream, entry.Tick)
	e.opening = symbol == refNone
	e.aligned = e.distance
	e.plan = plan{at: e.pos, least: e.pos, lost: e.opening}
	for e.align(len(rest) == 0); len(rest) > 0; e.align(len(rest) == 0) {
		rest = e.admit(rest)
	}
	e.event(e.end, kindNext-bit(endsBlock))
	e.endMessage(endsBlock)
}

// admit moves the next part of a message into the history, and returns the rest.
func (e *Encoder) admit(rest []byte) []byte {
	n := min(len(rest), maxRun)
	if !e.hasRoom(e.end - e.pos + n + 1) {
		shift := e.slide(e.end)
		e.end -= shift
		e.plan.at -= shift
		e.plan.least -= shift
	}
	copy(e.values[e.end:], rest[:n])
	clear(e.marks[e.end:][:n])
	e.end += n
	return rest[n:]
}
