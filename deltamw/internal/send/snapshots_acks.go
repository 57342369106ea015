package send

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// ack is an ack of either version, with its number in full.
type ack struct {
	target uint64
	// heldFor is how long the peer held it back. From wire.MaxAckDelay on that is not known.
	heldFor time.Duration
}

func (s *snapshots) wasSent(target uint64) bool {
	index, pending := s.baselines.find(target)
	return target < s.baselines.next && (!pending || s.baselines.pending[index].sentAt != 0)
}

// sampleRoundTrip measures by the ack of a record, and reports whether it could.
func (s *snapshots) sampleRoundTrip(r *record, a ack) (sampled bool) {
	if !r.timed || a.heldFor >= wire.MaxAckDelay || a.heldFor > s.Since(r.sentAt) {
		return false
	}
	return s.Sample(r.sentAt.Add(a.heldFor))
}

// confirm takes in that the peer has installed a pending record.
func (s *snapshots) confirm(index int, lane transport.Lane) {
	b := &s.baselines
	b.confirm(index)
	s.resyncDue = 0
	s.missed = false
	s.unanswered = false
	s.noteAcked(lane)
	s.Sink.Converged()
	if len(b.pending) == 0 || b.pending[0].sentAt == 0 {
		s.watch.owedSince = 0
	}
}

// noteAcked notes that the peer has acked something new of this stream, which went on a lane.
func (s *snapshots) noteAcked(lane transport.Lane) {
	now := s.noteProgress(lane)
	s.usedAt = now.at
	s.watch.progressAt = now.at
	// The parts of snapshots that are refused one after another must not hide the stall.
	if !s.unanswered {
		s.watch.excuse(now)
	}
}

// ackTransfer passes a part ack to a message's transfer. It reports whether that
// has made progress, and whether it is over, for better or worse.
func (s *snapshots) ackTransfer(m *outbound, a wire.PartAck) (progress, over bool) {
	if m.transfer.Forgotten(a) {
		s.unanswered = true
		return false, true
	}
	progress = m.transfer.Ack(a)
	if !progress {
		return false, false
	}
	s.noteAcked(m.lane)
	if index, ok := s.baselines.find(m.target); ok && m.transfer.Done() {
		// Only an ack says that it was installed. If none comes, a probe finds it lost.
		s.baselines.pending[index].leftAt = s.Now()
		s.unanswered = true
	}
	return true, m.transfer.Done()
}

// ackReliableParts takes the parts of a message on a reliable lane as progress, for the sake of a slow link.
func (s *snapshots) ackReliableParts(a wire.PartAck) (progress bool) {
	index, ok := s.baselines.find(a.Target)
	if !ok {
		return false
	}
	r := &s.baselines.pending[index]
	arrived := min(a.Leading, r.parts)
	if arrived <= r.partsAcked {
		return false
	}
	r.partsAcked = arrived
	s.noteAcked(transport.Reliable)
	s.unanswered = s.unanswered || arrived == r.parts
	return true
}
