package recv

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/blocks"
	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// maxRestarts bounds the restarts that are followed in a second. Each costs the peer a few bytes, and this end new models.
const maxRestarts = 16

// blockReader rebuilds the blocks of Every messages, which it must get whole and in order.
// After any fault its models are of no use, and it waits for the sender to restart them.
type blockReader struct {
	env     *env.Env
	session *session.Session
	models  blocks.Models[codec.StreamDecoder]
	// format is that of the last block.
	format *terms.Format
	// next is the number of the block or piece that is expected, and order that of its first message.
	next, order uint64
	broken      bool
	restarts    session.Tally
	// front is the payload of the pieces so far, and frontSize what the wire carried for them.
	front     []byte
	frontSize int
}

func newBlockReader(e *env.Env, s *session.Session) blockReader {
	return blockReader{env: e, session: s, models: blocks.NewDecoders(e, &s.Terms), format: s.Usual.In}
}

func (b *blockReader) free() {
	b.models.Reset()
	b.dropFront()
}

func (b *blockReader) dropFront() {
	b.env.Account.Charge(-len(b.front))
	b.front = nil
	b.frontSize = 0
}

func (b *blockReader) breakOff() {
	b.free()
	b.broken = true
}

// unwanted returns why a block or piece cannot be used, or zero.
func (b *blockReader) unwanted(number uint64) report.Reason {
	switch {
	case number < b.next:
		return report.Duplicate
	case number > b.next || b.broken:
		return report.Gap
	}
	return 0
}

func (b *blockReader) restart(restart wire.Restart) {
	b.free()
	b.format = b.session.Usual.In
	b.next = restart.Number + 1
	b.order = restart.First
	b.broken = false
}

// maxPayload leaves a codec room to make a block larger.
func (b *blockReader) maxPayload() int {
	return max(b.env.Limits.Incoming, wire.MaxBlockBytes)/8*9 + wire.MaxBlockBytes
}

func (b *blockReader) addPiece(piece wire.Piece, makeRoom func(size int) bool) error {
	if len(piece.Data) > b.maxPayload()-len(b.front) {
		return fmt.Errorf("the pieces of a block add up to too much, %s: %w", b.env.Limits.DescribeIncoming(), report.ErrTooLarge)
	}
	if made := makeRoom(len(piece.Data)); !made {
		return b.env.NoRoom(0, len(b.front)+len(piece.Data))
	}
	b.env.Account.Charge(len(piece.Data))
	b.front = append(b.front, piece.Data...)
	b.frontSize += len(piece.Data) + wire.PieceOverhead
	b.next++
	return nil
}

// rebuild decodes and verifies the expected block.
func (b *blockReader) rebuild(into *codec.Block, block wire.Block, explain func(error) error) error {
	switch {
	case block.Raw:
		b.format = terms.Raw
	case block.Named:
		b.format = b.session.Formats(block.Stream).In
	}
	payload := block.Payload
	if len(b.front) > 0 {
		payload = append(b.front[:len(b.front):cap(b.front)], payload...)
		b.dropFront()
	}
	start := time.Now()
	if err := b.decode(b.models.Of(b.format), into, payload); err != nil {
		return explain(err)
	}
	key := &b.session.In
	if key.BlockChecksum(key.BlockSum(into, b.order, b.format.ID, payload), b.next) != block.Checksum {
		return wire.ErrChecksum
	}
	b.env.Sink.Decoded(time.Since(start))
	return nil
}

// decode runs a codec without the lock. The sender keeps a whole block within Limits.Incoming.
func (b *blockReader) decode(model codec.StreamDecoder, into *codec.Block, payload []byte) error {
	b.env.Lock.Unlock()
	defer b.env.Lock.Lock()
	return model.Decode(into, payload, b.env.Limits.Incoming)
}

// HandleRestart takes a verified notice that the blocks start afresh.
func (r *Receiver) HandleRestart(restart wire.Restart) error {
	if restart.Number < r.blocks.next {
		r.env.Drop(0, report.Duplicate)
		return nil
	}
	r.blocks.restart(restart)
	recent := r.blocks.restarts.Add(r.env.Now(), time.Second)
	// If blocks before it were lost, the sender has to go further back. If it is only too quick, it tries again.
	if restart.First > r.inbox.arrived || recent > maxRestarts {
		r.turnAwayBlock(report.Gap)
		return nil
	}
	r.answers.restartedAt = r.env.Now()
	return nil
}

// HandlePiece takes the verified front of a block.
func (r *Receiver) HandlePiece(piece wire.Piece) error {
	if reason := r.blocks.unwanted(piece.Number); reason != 0 {
		r.turnAwayBlock(reason)
		return nil
	}
	err := r.blocks.addPiece(piece, r.makeRoomFor)
	if err != nil {
		r.breakBlocks()
	}
	r.answers.oweReceipt(r.env.Now())
	return err
}

// HandleBlock takes a frame of KindBlock or KindNamedBlock. It reports whether it got as
// far as verifying the checksum, and the stream of a message that was refused.
func (r *Receiver) HandleBlock(frame wire.Frame) (verified bool, stream uint16, err error) {
	parsed, err := frame.Block()
	if err != nil {
		return false, 0, err
	}
	if reason := r.blocks.unwanted(wire.Expand(parsed.Number, wire.BlockBits, r.blocks.next)); reason != 0 {
		r.turnAwayBlock(reason)
		return false, 0, nil
	}
	block := blocks.Borrow()
	defer blocks.Return(block)
	size := r.blocks.frontSize + len(frame.Bytes)
	if err := r.blocks.rebuild(block, parsed, r.decodeError); err != nil {
		r.breakBlocks()
		return false, 0, fmt.Errorf("the block of message %d: %w", r.blocks.order, err)
	}
	r.session.NoteHeard()
	if fits := r.blocks.models.Settle(); !fits {
		r.breakBlocks()
		return true, 0, r.env.NoRoom(block.Entries[0].Stream, len(block.Bytes))
	}
	r.blocks.next++
	stream, err = r.receiveBlock(block, size)
	return true, stream, err
}

// receiveBlock hands over the messages of a verified block, up to the first that is refused.
func (r *Receiver) receiveBlock(block *codec.Block, size int) (refused uint16, err error) {
	r.answers.oweReceipt(r.env.Now())
	rest := block.Bytes
	for _, entry := range block.Entries {
		message := report.Message{Stream: entry.Stream, Delivery: wire.Every, Tick: entry.Tick, Bytes: rest[:entry.Size]}
		rest = rest[entry.Size:]
		r.blocks.order++
		if r.blocks.order <= r.inbox.arrived {
			r.env.Drop(entry.Stream, report.Duplicate)
			continue
		}
		admitted, err := r.receiveMessage(message, blocks.Share(block, entry, size))
		if !admitted {
			r.breakBlocks()
			return entry.Stream, err
		}
		r.openGates()
	}
	return 0, nil
}

func (r *Receiver) turnAwayBlock(reason report.Reason) {
	r.env.Drop(0, reason)
	if reason == report.Gap {
		r.breakBlocks()
	}
}

// breakBlocks gives up the models, and tells the sender at once.
func (r *Receiver) breakBlocks() {
	r.answers.receiptUrgent = r.answers.receiptUrgent || !r.blocks.broken || r.env.Since(r.answers.receiptAt) >= session.MinResyncGap
	r.blocks.breakOff()
}
