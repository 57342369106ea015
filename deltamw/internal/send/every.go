package send

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// every is a stream that loses nothing. The outbox holds its messages and sees to their
// delivery. Only in version 1 does the stream have baselines of its own.
type every struct {
	unrepeated
	outbox *outbox
	// broken marks a stream whose peer lost its state.
	broken bool
}

func (s *every) open(first uint64, cause report.Reason) { s.start(first, cause) }

func (s *every) free() {
	s.broken = false
	s.baselines.forget()
}

func (s *every) resync(reason report.Reason) {
	s.broken = false
	s.endEpoch(reason)
}

func (s *every) accept(sub Submission) { s.outbox.push(s, sub) }

func (s *every) flushed() (bool, error) { return !s.broken, s.brokenError() }

func (s *every) brokenError() error {
	if s.broken {
		return fmt.Errorf("stream %d has ended: %w", s.id, report.ErrPeerRestarted)
	}
	return nil
}

func (s *every) reattach() {}

func (s *every) pack(transport.Lane, *wire.Packer) {}

func (s *every) handleAck(a ack) {
	// The ack may have waited for the game to take the message, so it measures nothing.
	a.heldFor = wire.MaxAckDelay
	s.takeAck(a, transport.Reliable)
}

func (s *every) handlePartAck(wire.PartAck) { s.outbox.notePartsArriving() }

func (s *every) handleHoldings(answer wire.Holdings, askedAt path.Instant) {
	s.takeHoldings(answer, askedAt, transport.Reliable)
}

// runTimers asks only for a last ack that was lost.
func (s *every) runTimers() {
	if owed := s.runRecovery(); !owed || s.outbox.queue.Len() > 0 {
		return
	}
	if due := s.watch.runProbeTimer(s.common, 0, false); due {
		s.probe()
	}
}

// snapshotWriter is the outbox's writer in version 1, which sends each message as a snapshot of its stream.
type snapshotWriter struct {
	outbox *outbox
	// current is the next message, if it has been coded, and stream is its stream.
	current *outbound
	stream  *every
}

func (w *snapshotWriter) write(p *wire.Packer) {
	o := w.outbox
	for w.current != nil || o.mayRelease(0, 0) {
		if w.current == nil {
			w.start()
		}
		if w.current == nil {
			return
		}
		if result := w.stream.packMessage(w.current, p); result != packedLast {
			return
		}
		w.current.release()
		w.current = nil
		o.noteLeft(1)
	}
}

func (w *snapshotWriter) start() {
	o := w.outbox
	next := *o.at(o.sent)
	w.stream = next.stream
	m, err := w.stream.encode(draft{
		Submission: Submission{State: next.state, order: o.sent},
		base:       w.stream.baselines.confirmed, keeping: recordIfKept, lane: transport.Reliable,
	})
	if err != nil {
		o.failToCode(err)
		return
	}
	m.cut(false, false)
	w.current = m
	o.noteCoded(1)
}

func (w *snapshotWriter) skip() {
	if w.current != nil {
		w.stream.withdraw(w.current)
		w.current = nil
	}
}

func (w *snapshotWriter) rewind() {
	w.skip()
	// What was sent after the message that is missing has not been installed either.
	for i := range w.outbox.queue.Len() {
		b := &w.outbox.queue.At(i).stream.baselines
		b.remove(0, len(b.pending))
	}
}

func (w *snapshotWriter) takeReceipt(wire.Receipt) (progress, broken bool) { return false, false }

func (w *snapshotWriter) free() { w.skip() }
