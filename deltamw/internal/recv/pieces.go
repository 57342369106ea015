package recv

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// HandlePart takes a verified part of a snapshot.
func (r *Receiver) HandlePart(part wire.Part) error {
	if reason := r.unwanted(part.Stream, part.Target); reason != 0 {
		r.turnAway(part.Stream, reason)
		r.ackAllParts(part)
		return nil
	}
	return r.assemble(parts.Piece{Part: part})
}

// HandleShard takes a verified shard of a snapshot.
func (r *Receiver) HandleShard(shard wire.Shard) error {
	// A report goes with every measurement while there is loss, since reports get lost too.
	if measured := r.loss.Add(shard.Serial); measured && (r.loss.Loss() > 0 || r.reportedLoss > 0) {
		r.reportedLoss = max(r.loss.Loss(), r.reportedLoss-1)
		r.answers.lossDue = true
	}
	if r.unwanted(shard.Stream, shard.Target) != 0 {
		// Parity that was not needed is no drop worth counting.
		return nil
	}
	return r.assemble(parts.Piece{
		Part:  wire.Part{Stream: shard.Stream, Target: shard.Target, Index: shard.Index, Count: shard.Count, Data: shard.Data},
		Shard: true, Padding: shard.Padding,
	})
}

func (r *Receiver) assemble(piece parts.Piece) error {
	buf := store.Borrow()
	defer buf.Return()
	whole, complete, err := r.reassembly.Add(buf.B, piece)
	if !complete {
		return err
	}
	buf.B = whole
	r.ackAllParts(piece.Part)
	frame, rest, err := wire.Split(whole, r.session.Version)
	if err != nil {
		return err
	}
	if frame.Kind != wire.KindSnapshot || len(frame.Riders) > 0 || len(rest) > 0 {
		return fmt.Errorf("%w: the parts of snapshot %d do not make one snapshot", wire.ErrMalformed, piece.Target)
	}
	_, _, err = r.HandleSnapshot(frame)
	return err
}

func (r *Receiver) ackAllParts(part wire.Part) {
	if part.WantAck {
		control := &r.session.Control
		ack := wire.PartAck{Stream: part.Stream, Target: part.Target, Leading: part.Count}
		control.Add(ack.Append(control.Scratch(), &r.session.Out))
	}
}
