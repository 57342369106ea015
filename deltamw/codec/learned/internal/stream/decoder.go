package stream

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

var (
	errTooLarge   = fmt.Errorf("learned: payload rebuilds more bytes than the limit: %w", codec.ErrTooLarge)
	errTooMany    = malformed("more messages than a block holds")
	errReference  = malformed("reference to a message that is not in the history")
	errSource     = malformed("copy from outside the history")
	errPlace      = malformed("event outside its gap")
	errRun        = malformed("run of literals that is too long")
	errStuck      = malformed("two events at one position")
	errStoredList = malformed("stored block whose list does not describe its bytes")
)

func malformed(cause string) error { return fmt.Errorf("learned: %s: %w", cause, codec.ErrMalformed) }

// Decoder is a [codec.StreamDecoder].
type Decoder struct {
	coder
	input rc.Decoder
	err   error

	block     *codec.Block
	limit     int
	delivered int // how far the history has been appended to the block
}

// NewDecoder returns the receiving end of a new sequence.
func NewDecoder() *Decoder { return newDecoder(primedModel()) }

func newDecoder(m *model) *Decoder {
	d := new(Decoder)
	d.init(m)
	d.in = &d.input
	return d
}

// Size implements [codec.StreamDecoder].
func (d *Decoder) Size() int { return int(unsafe.Sizeof(*d)) }

// Decode implements [codec.StreamDecoder].
func (d *Decoder) Decode(block *codec.Block, payload []byte, limit int) error {
	block.Reset()
	if d.err == nil {
		d.err = d.decodeBlock(block, payload, max(limit, 0))
	}
	if d.err != nil {
		block.Reset()
	}
	d.block = nil
	d.input.Reset(nil)
	return d.err
}

func (d *Decoder) decodeBlock(block *codec.Block, payload []byte, limit int) error {
	if len(payload) > 0 && payload[0] >= storedList {
		if err := parseStored(block, payload, d.message(d.count-1).stream, limit); err != nil {
			return err
		}
		d.remember(block)
		return nil
	}
	d.block = block
	d.limit = limit
	d.input.Reset(payload)
	odds := codedOdds
	d.input.Bit(&odds)
	for range codec.MaxEntries {
		if err := d.decodeMessage(); err != nil || d.kind == kindEnd {
			return err
		}
	}
	return errTooMany
}

func (d *Decoder) decodeMessage() error {
	symbol, reference := d.codeReference(0, 0)
	if symbol != refNone && d.distanceTo(reference) == 0 {
		return errReference
	}
	label, stream, tick := d.codeLabel(symbol, reference, 0, 0)
	d.startMessage(symbol, reference, label, stream, tick)
	d.delivered = d.pos
	before := len(d.block.Bytes)
	if err := d.decodeBytes(symbol == refNone); err != nil {
		return err
	}
	if err := d.deliver(); err != nil {
		return err
	}
	d.block.Entries = append(d.block.Entries, codec.Entry{Stream: stream, Tick: tick, Size: len(d.block.Bytes) - before})
	d.endMessage(d.kind == kindEnd)
	return nil
}

// deliver appends the bytes that have been rebuilt to the block.
func (d *Decoder) deliver() error {
	if d.pos-d.delivered > d.limit-len(d.block.Bytes) {
		return errTooLarge
	}
	d.block.Bytes = append(d.block.Bytes, d.values[d.delivered:d.pos]...)
	d.delivered = d.pos
	return nil
}

// reserve makes room for n more bytes and a separator. A payload that passes the
// limit is found out here at the latest, a few kilobytes on.
func (d *Decoder) reserve(n int) error {
	if d.hasRoom(n + 1) {
		return nil
	}
	if err := d.deliver(); err != nil {
		return err
	}
	d.delivered -= d.slide(d.pos)
	return nil
}

// decodeBytes rebuilds one message. Every event but a jump moves forward, and
// a position takes one jump, so the limit bounds the work.
func (d *Decoder) decodeBytes(opening bool) error {
	lastJump := d.here() - 1
	for {
		var kind uint32
		var err error
		switch {
		case opening:
			kind = d.eventKind(placeOpening, 0)
			opening = false
		case d.inserted > 0:
			kind = d.eventKind(placeLiterals, 0)
		default:
			kind, err = d.copyToEvent()
		}
		if err == nil {
			err = d.reserve(1)
		}
		if err != nil {
			return err
		}
		d.noteEvent(kind)
		switch {
		case kind <= kindNext:
			return nil
		case kind == kindSurprise:
			err = d.surprise()
		case kind == kindLiterals:
			err = d.run()
		case kind == kindInsert:
			d.literals(1, false)
			err = d.jump(int64(d.stopDistance()))
		case d.here() == lastJump:
			err = errStuck
		default:
			lastJump = d.here()
			err = d.jump(d.jumpDistance())
		}
		if err != nil {
			return err
		}
	}
}

// copyToEvent follows the current copy up to the next event, and returns its kind.
func (d *Decoder) copyToEvent() (uint32, error) {
	for {
		if err := d.reserve(maxGap + 1); err != nil {
			return 0, err
		}
		g := d.nextStop()
		d.copyValues(g.size)
		if !g.wall {
			if d.change(g, false) {
				return d.placeEvent(g)
			}
			continue
		}
		kind := d.wallKind(g, 0)
		if kind == kindSurprise {
			return d.placeEvent(g)
		}
		full := d.isFull(g)
		d.pass(g.size)
		if kind != kindStay || !full {
			return kind, nil
		}
		d.passWall()
	}
}

// copyValues copies the n values of a gap, and perhaps a few more.
func (d *Decoder) copyValues(n int) {
	for i := d.pos; i < d.pos+n; i += 16 {
		*(*[16]byte)(d.values[i:]) = *(*[16]byte)(d.values[i-d.distance:])
	}
}

// placeEvent moves to an event in g, and returns its kind.
func (d *Decoder) placeEvent(g gap) (uint32, error) {
	if g.size == 0 {
		return d.eventKind(placeStop, 0), nil
	}
	place := d.place(g, 0)
	offset := d.offset(g, place)
	if place != placeStop && offset >= g.size {
		return 0, errPlace
	}
	d.pass(offset)
	return d.eventKind(place, 0), nil
}

func (d *Decoder) offset(g gap, place uint32) int {
	switch place {
	case placeStop:
		return g.size
	case placeStart:
		return 0
	case placeLast:
		return g.size - 1
	case placeAny:
		return int(d.raw(0, bits.Len(uint(g.size-1))))
	}
	r := placeRanges[place]
	n := r.least + int(d.raw(0, r.bits))
	if place >= placeCold {
		return n
	}
	source := d.pos - d.distance
	for offset := 1; offset < g.size; offset++ {
		n -= int(bit(d.marks[source+offset] != markPlain))
		if n < 0 {
			return offset
		}
	}
	return g.size
}

func (d *Decoder) surprise() error {
	if d.inserted > 0 || d.marks[d.pos-d.distance] >= markHot {
		return errPlace
	}
	if d.change(gap{}, false) {
		return errStuck
	}
	return nil
}

func (d *Decoder) run() error {
	n := d.operand(topicRun, 0)
	if n >= maxRun {
		return errRun
	}
	if err := d.reserve(int(n) + 1); err != nil {
		return err
	}
	d.literals(int(n)+1, false)
	return nil
}

func (d *Decoder) jumpDistance() int64 {
	var operand int64
	if d.kind >= kindSkip {
		operand = int64(d.operand(topicOperand, 0))
	}
	switch d.kind {
	case kindStay:
		return int64(d.distance)
	case kindResume, kindRepeat:
		return int64(d.stopDistance()) + operand
	case kindDrop:
		return int64(d.stopDistance()) - 1
	case kindSkip:
		return int64(d.stopDistance()) - operand
	case kindHome, kindBeforeHome:
		return int64(d.homeDistance()) + operand
	case kindPastHome:
		return int64(d.homeDistance()) - operand
	case kindFormer:
		return int64(d.former)
	case kindFar:
		return int64(d.farDistance(0))
	}
	return operand
}

func (d *Decoder) jump(distance int64) error {
	if distance < 1 || distance > int64(d.reach(d.pos)) {
		return errSource
	}
	d.startCopy(int(distance))
	return nil
}
