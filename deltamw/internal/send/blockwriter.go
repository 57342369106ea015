package send

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/blocks"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

const (
	// When a model fails, or finds no memory at either end, messages go raw for this long.
	rawTime = 10 * time.Second
	// The receiver may be short of memory once this many restarts in a row have gained nothing.
	maxVainRestarts = 2
	// A piece is not worth its header in less room than this.
	minPiece = 64
)

// blockWriter is the outbox's writer in version 2. It codes the messages that are ready
// together as one block, by a model that has seen all earlier ones.
type blockWriter struct {
	*common
	outbox *outbox
	models blocks.Models[codec.StreamEncoder]
	// format is that of the last block.
	format *terms.Format
	// next numbers the blocks, pieces and restarts. first is its value after the last
	// restart, and reached the highest that the peer has said it expects.
	next, first, reached uint64
	restartDue           bool
	vainRestarts         int
	rawUntil             path.Instant

	current block
	// counted is the delivery number of the first message that no block has held yet.
	counted uint64
}

// block is coded and has not left whole. There is only one, so its payload is not charged to the account.
type block struct {
	wire.Block
	// buffer holds the payload. It is nil if there is no block.
	buffer *store.Scratch
	sum    uint32
	count  int
}

func newBlockWriter(c *common, o *outbox) *blockWriter {
	return &blockWriter{common: c, outbox: o, models: blocks.NewEncoders(c.Env, &c.session.Terms), format: c.session.Usual.Out}
}

func (w *blockWriter) write(p *wire.Packer) {
	for w.current.buffer != nil || w.outbox.mayRelease(0, 0) {
		if w.restartDue {
			w.packRestart(p)
		}
		if w.restartDue {
			return
		}
		if w.current.buffer == nil {
			w.session.PackPingIfDue(p)
			w.start()
		}
		if w.current.buffer == nil && !w.restartDue {
			return
		}
		if w.current.buffer != nil {
			w.packCurrent(p)
		}
		if w.current.buffer != nil {
			return
		}
	}
}

func (w *blockWriter) packRestart(p *wire.Packer) {
	restart := wire.Restart{Number: w.next, First: w.outbox.sent}
	if added := p.Add(restart.Append(w.session.Control.Scratch(), &w.session.Out)); added {
		w.next++
		w.first = w.next
		w.restartDue = false
	}
}

func (w *blockWriter) formatOf(m *queuedMessage) *terms.Format {
	if w.Now() < w.rawUntil {
		return terms.Raw
	}
	return m.stream.coder.format
}

// start codes the next block. If the model fails, it leaves a restart due instead.
func (w *blockWriter) start() {
	o := w.outbox
	messages := blocks.Borrow()
	defer blocks.Return(messages)
	format := w.formatOf(o.at(o.sent))
	followed, err := w.gather(messages, format)
	if err != nil {
		o.failToCode(err)
		return
	}

	buffer := store.Borrow()
	payload, err := w.encode(w.models.Of(format), buffer.B, messages)
	if fits := w.models.Settle(); err != nil || !fits || w.models.Size() > w.roomForModels() {
		buffer.Return()
		w.goRaw(messages.Entries[0].Stream, err)
		return
	}
	buffer.B = payload
	w.current = block{
		Block:  wire.Block{Named: followed || format.Key != w.format.Key, Stream: messages.Entries[0].Stream, Payload: payload},
		buffer: buffer,
		sum:    w.session.Out.BlockSum(messages, o.sent, format.ID, payload),
		count:  len(messages.Entries),
	}
	w.current.Raw = w.current.Named && format == terms.Raw
	w.format = format
	w.count(messages, format)
	o.noteCoded(w.current.count)
}

// roomForModels keeps to the memory of both ends, as the peer's models grow with ours.
func (w *blockWriter) roomForModels() int {
	own := terms.RoomForModels(w.Limits.Memory, w.Limits.Snapshot)
	shared := terms.RoomForModels(w.session.Memory, min(w.Limits.Snapshot, w.session.PeerSnapshot))
	return max(min(own, shared), 0)
}

// gather fills a block, and reports whether a message of another format is ready to follow it.
func (w *blockWriter) gather(messages *codec.Block, format *terms.Format) (followed bool, err error) {
	o := w.outbox
	limit := min(wire.MaxBlockBytes, w.session.PeerSnapshot)
	for cost := 0; len(messages.Entries) < codec.MaxEntries && o.mayRelease(len(messages.Entries), cost); {
		m := o.at(o.sent + uint64(len(messages.Entries)))
		if w.formatOf(m).Key != format.Key {
			return true, nil
		}
		if len(messages.Entries) > 0 && len(messages.Bytes)+len(m.state.B) > limit {
			break
		}
		if err := w.add(messages, m); err != nil {
			return false, err
		}
		cost += m.cost()
	}
	return false, nil
}

func (w *blockWriter) add(messages *codec.Block, m *queuedMessage) error {
	s := m.stream
	if err := w.checkSize(s.id, len(m.state.B)); err != nil {
		return err
	}
	if err := w.checkPlace(s.id, s.place); err != nil {
		return err
	}
	state, err := cutToSchema(s.coder.format, s.id, Submission{State: m.state})
	if err != nil {
		return err
	}
	messages.Add(s.id, m.tick, state.B)
	state.Release()
	return nil
}

func (w *blockWriter) encode(model codec.StreamEncoder, dst []byte, messages *codec.Block) ([]byte, error) {
	w.Lock.Unlock()
	defer w.Lock.Lock()
	return model.Encode(dst, messages)
}

// goRaw gives up the models for a while. err is nil if they only lacked memory.
func (w *blockWriter) goRaw(stream uint16, err error) {
	if err != nil {
		w.Sink.Full(stream, report.CodecFailed, fmt.Errorf("stream %d: %w", stream, err))
	} else {
		w.Sink.Full(stream, report.Memory, nil)
	}
	w.rawUntil = w.Now().Add(rawTime)
	w.skip()
}

func (w *blockWriter) count(messages *codec.Block, format *terms.Format) {
	payload := len(w.current.Payload)
	if format != terms.Raw {
		w.Counters.Encodes++
	}
	w.Counters.PayloadBytes += uint64(payload)
	w.Counters.HeaderBytes += wire.BlockOverhead
	o := w.outbox
	for i, entry := range messages.Entries {
		order := o.sent + uint64(i)
		if order < w.counted {
			continue
		}
		w.counted = order + 1
		w.Counters.Deltas++
		if w.Observed {
			message := report.Message{Stream: entry.Stream, Delivery: wire.Every, Tick: entry.Tick, Bytes: o.at(order).state.B}
			w.Sink.Carried(message, true, blocks.Share(messages, entry, payload+wire.BlockOverhead))
		}
	}
}

// packCurrent adds the block, or if no packet would hold it, a piece of it.
func (w *blockWriter) packCurrent(p *wire.Packer) {
	b := &w.current
	size := len(b.Payload) + wire.BlockOverhead
	if b.Named {
		size = len(b.Payload) + wire.MaxBlockOverhead
	}
	if granted := p.Claim(size); granted {
		b.Number = w.next
		b.Checksum = w.session.Out.BlockChecksum(b.sum, w.next)
		p.AddBlock(b.Block)
		w.next++
		w.outbox.noteLeft(b.count)
		w.dropCurrent()
		return
	}
	room := min(p.Room()-wire.MaxBlockOverhead, len(b.Payload))
	if size > p.Limit() && room >= minPiece {
		p.AddPiece(wire.Piece{Number: w.next, Data: b.Payload[:room]}, &w.session.Out)
		b.Payload = b.Payload[room:]
		w.next++
	}
}

func (w *blockWriter) dropCurrent() {
	if w.current.buffer != nil {
		w.current.buffer.Return()
	}
	w.current = block{}
}

// skip restarts the models, which cannot go on at any message but the next.
func (w *blockWriter) skip() {
	w.free()
	w.format = w.session.Usual.Out
	w.restartDue = true
}

func (w *blockWriter) rewind() {
	w.skip()
	if w.outbox.arrived == w.outbox.everSent {
		// No message is missing, so this restart says nothing of the receiver's memory.
		return
	}
	w.vainRestarts++
	if w.vainRestarts > maxVainRestarts {
		w.rawUntil = w.Now().Add(rawTime)
	}
}

func (w *blockWriter) takeReceipt(receipt wire.Receipt) (progress, broken bool) {
	if receipt.Arrived > w.outbox.arrived {
		w.vainRestarts = 0
	}
	progress = !receipt.Broken && receipt.Next > w.reached && receipt.Next <= w.next
	if progress {
		w.reached = receipt.Next
	}
	// A break before the last restart has been dealt with.
	return progress, receipt.Broken && receipt.Next >= w.first && !w.restartDue
}

func (w *blockWriter) free() {
	w.dropCurrent()
	w.models.Reset()
}
