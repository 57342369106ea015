package send

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// wantResync schedules a resync. It never replaces an epoch whose opening is
// unacked, since the full snapshot that it would send is already on its way.
func (s *snapshots) wantResync(reason report.Reason) {
	if s.baselines.established() && s.resyncDue == 0 {
		s.resyncDue = reason
		s.Poke()
	}
}

// runResyncTimer returns the reason for a resync that the caller must now carry out, or zero.
func (s *snapshots) runResyncTimer() report.Reason {
	if s.resyncDue == 0 {
		return 0
	}
	if due := s.resyncs.runTimer(s.common, session.MinResyncGap); !due {
		return 0
	}
	return s.resyncDue
}

func (s *snapshots) handleResync(base uint16) {
	bits := 16
	if s.session.Version > 1 {
		bits = wire.ShortBaseBits
	}
	named := func(r record) bool { return wire.LowBits(r.target^uint64(base), bits) == 0 }
	// A request about any other baseline is from an old epoch, or was overtaken by an ack.
	b := &s.baselines
	if named(b.confirmed) || b.confirmed.snapshot == nil && (named(b.acked) || slices.ContainsFunc(b.pending, named)) {
		s.wantResync(report.MissingBaseline)
	}
}

func (s *snapshots) probe() {
	probe := wire.Probe{Stream: s.id, Stamp: s.Stamp(), Base: s.baselines.confirmed.target}
	s.session.Control.Add(probe.Append(s.session.Control.Scratch(), &s.session.Out))
}

// takeHoldings takes the answer to the probe sent at askedAt. The probe followed what had
// left before it, so whatever of that is not held is lost.
func (s *snapshots) takeHoldings(answer wire.Holdings, askedAt path.Instant, lane transport.Lane) (confirmed, lost bool) {
	b := &s.baselines
	index, pending := b.find(answer.Newest)
	confirmed = pending && b.pending[index].sentAt != 0
	if confirmed {
		s.confirm(index, lane)
	}
	if b.confirmed.snapshot != nil && answer.Base == b.confirmed.target && !answer.HoldsBase {
		s.wantResync(report.MissingBaseline)
	}
	count := 0
	for count < len(b.pending) && b.pending[count].leftAt != 0 && b.pending[count].leftAt < askedAt {
		count++
	}
	b.remove(0, count)
	s.missed = s.missed || count > 0
	return confirmed, count > 0
}

// runWatch ends the connection if the stream has stalled, and reports whether Limits.PendingAge has
// passed. queued says that the stream is only waiting its turn behind others on its lane.
// Without checkAge, only the stall is watched.
func (s *snapshots) runWatch(queued, checkAge bool) (overdue bool) {
	var shared moment
	if queued && !s.unanswered {
		shared = s.laneProgress[s.FastLane()]
	}
	s.watch.excuse(shared)
	if stalled := s.watch.runStallTimer(s.common); stalled {
		s.Sink.Fail(fmt.Errorf("%w: nothing of stream %d was installed for Limits.Stall (%v)", report.ErrStalled, s.id, s.Limits.Stall))
		return false
	}
	if !checkAge {
		return false
	}
	return s.Run(path.TimerPendingAge, max(s.watch.progressAt, shared.at).Add(s.pendingAge()))
}

// queuedOnReliableLane reports whether the lack of acks may be that of a long queue.
func (s *snapshots) queuedOnReliableLane() bool {
	return s.FastLane() == transport.Reliable && !s.missed
}

// behindOthers reports whether the reliable lane has delivered something for another stream
// since this stream's last probe. The probe is then not lost, but still in the lane's queue.
func (s *snapshots) behindOthers() bool {
	return s.queuedOnReliableLane() && s.watch.askedAt > s.watch.progressAt && s.laneProgress[transport.Reliable].at >= s.watch.askedAt
}

// noteOverdue counts a passed bound. A resync helps only a peer that can be reached. For a
// silent one the baseline is kept, so that the stream goes on with a delta when the link returns.
func (s *snapshots) noteOverdue(reason report.Reason) {
	s.Counters.Overdue++
	s.watch.progressAt = s.Now()
	s.Poke()
	if !s.session.Silent() {
		s.wantResync(reason)
	}
}
