package recv

import (
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// baseline is a snapshot that the receiver stores for deltas to come.
type baseline struct {
	target   uint64
	tick     uint32
	snapshot *store.Snapshot
	// until is when it goes, once the sender has moved past it.
	until path.Instant
}

// stream is the receiving end of one stream. Only verified messages change it.
type stream struct {
	env      *env.Env
	id       uint16
	delivery uint8

	epoch       uint64
	installed   replayWindow
	installedAt path.Instant
	// tick is that of the last snapshot. payload and interval are the mean size of snapshots and the mean time between them.
	tick     uint32
	payload  int
	interval time.Duration
	// held is in the order of the targets, which are all of this epoch.
	held []baseline

	ack pendingAck
	// chained says that the sender names snapshots before they are acked.
	chained bool
	// askedAt is when this end last asked for a resync.
	askedAt path.Instant
	// gated has the snapshots that wait for Every messages, oldest first.
	gated []gatedSnapshot
	// slot is the place in the inbox of a Latest stream's newest snapshot.
	slot slot
}

// current returns the newest target installed.
func (s *stream) current() uint64 { return s.installed.newest }

// newestHeld returns the target of the newest baseline, or zero.
func (s *stream) newestHeld() uint64 {
	if len(s.held) == 0 {
		return 0
	}
	return s.held[len(s.held)-1].target
}

func (s *stream) holds(target uint64) bool {
	return slices.ContainsFunc(s.held, func(b baseline) bool { return b.target == target })
}

// rebase completes a delta's numbers, and returns its baseline if that is held.
func (s *stream) rebase(delta *wire.Snapshot) *store.Snapshot {
	// The short form is used only close to the baseline, so there is one number that it can mean.
	base := wire.Expand(delta.Base, delta.BaseBits, s.current())
	for _, b := range slices.Backward(s.held) {
		if b.target == base || delta.BaseBits > wire.ShortBaseBits && wire.LowBits(b.target, delta.BaseBits) == delta.Base {
			delta.Rebase(b.target, s.epoch, b.tick)
			return b.snapshot
		}
	}
	delta.Rebase(base, s.epoch, 0)
	return nil
}

// unwanted returns why a target is of no use, or zero if it is.
func (s *stream) unwanted(target uint64) report.Reason {
	switch {
	case target < s.epoch:
		return report.OldEpoch
	case target > s.current():
		return 0
	case s.installed.tooOld(target):
		return report.Stale
	case s.installed.has(target):
		return report.Duplicate
	case s.delivery != wire.Arrival:
		return report.Stale
	}
	return 0
}

// advance notes an installed snapshot, and lets go of what the sender has moved past.
func (s *stream) advance(id *wire.Identity) {
	if id.Epoch > s.epoch {
		s.epoch = id.Epoch
		s.forget(len(s.held))
	}
	s.installed.add(id.Target)
	s.installedAt = s.env.Now()
	s.tick = id.Tick

	passed := s.heldBefore(id.Base)
	if s.delivery != wire.Arrival {
		s.forget(passed)
		return
	}
	// A late datagram may still name one of them.
	for i := range passed {
		if s.held[i].until == 0 {
			s.held[i].until = s.env.Now().Add(s.env.Limits.WaitingAge)
		}
	}
}

// heldBefore returns the number of held snapshots before target.
func (s *stream) heldBefore(target uint64) int {
	if i := slices.IndexFunc(s.held, func(b baseline) bool { return b.target >= target }); i >= 0 {
		return i
	}
	return len(s.held)
}

func (s *stream) keep(id *wire.Identity, snapshot *store.Snapshot) {
	kept := baseline{target: id.Target, tick: id.Tick, snapshot: s.env.Account.RetainSnapshot(snapshot)}
	s.held = slices.Insert(s.held, s.heldBefore(id.Target), kept)
	// A sender has its baseline and its pending records in play. The rest is for late datagrams.
	s.forget(max(len(s.held)-2*(s.env.Limits.PendingRecords+1), 0))
}

// forget drops the oldest baselines.
func (s *stream) forget(count int) {
	for _, b := range s.held[:count] {
		s.env.Account.ReleaseSnapshot(b.snapshot)
	}
	s.held = slices.Delete(s.held, 0, count)
}

// hasPassedBaseline reports whether the sender has moved past the oldest baseline.
func (s *stream) hasPassedBaseline() bool { return len(s.held) > 0 && s.held[0].until != 0 }

// passedMemos counts the passed baselines whose memo is larger than their state, and adds up those memos.
func (s *stream) passedMemos() (count, size int) {
	for _, b := range s.held {
		if b.until != 0 && b.snapshot.MemoSize() > b.snapshot.State.Size() {
			count++
			size += b.snapshot.MemoSize()
		}
	}
	return count, size
}

func (s *stream) runTimers() {
	if !s.hasPassedBaseline() {
		return
	}
	if expired := s.env.Run(path.TimerBaseline, s.held[0].until); expired {
		s.forget(1)
	}
}

func (s *stream) free() {
	s.forget(len(s.held))
	for _, gated := range s.gated {
		s.env.Account.Release(gated.state)
	}
	s.gated = nil
}
