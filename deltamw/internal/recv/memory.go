package recv

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
)

// passedMemoBudget bounds the memos of the baselines that are kept only for late datagrams. A memo
// may be hundreds of times the size of its state, and a burst after a pause passes many at once.
const passedMemoBudget = 256 << 10

// trimPassedBaselines frees the baselines that were passed longest ago, until the rest fit
// passedMemoBudget. The one passed last stays, however large it is.
func (r *Receiver) trimPassedBaselines() {
	for r.env.Account.Used() > passedMemoBudget {
		var oldest *stream
		var count, memos int
		for _, s := range r.streams {
			passed, size := s.passedMemos()
			count += passed
			memos += size
			if passed > 0 && (oldest == nil || s.held[0].until < oldest.held[0].until) {
				oldest = s
			}
		}
		if count <= 1 || memos <= passedMemoBudget {
			return
		}
		oldest.forget(1)
	}
}

// ShedSpare is an [env.Shedder] for what only saves a late message or shows an intermediate state.
func (r *Receiver) ShedSpare() bool {
	if r.parked.len() > 0 {
		r.giveUpOldestParked(report.Memory)
		return true
	}
	if shed := r.shedBaseline((*stream).hasPassedBaseline); shed {
		return true
	}
	return r.shedGated()
}

// ShedIdle is an [env.Shedder] for what the peer has not used for a while.
func (r *Receiver) ShedIdle() bool {
	if shed := r.reassembly.ShedIdle(); shed {
		return true
	}
	return r.shedBaseline(func(s *stream) bool { return r.env.Since(s.installedAt) >= env.IdleAfter })
}

// ShedAny is an [env.Shedder] for baselines, in use or not.
func (r *Receiver) ShedAny() bool { return r.shedBaseline(func(*stream) bool { return true }) }

// shedBaseline drops the oldest baseline of the eligible stream that holds most of them.
func (r *Receiver) shedBaseline(eligible func(*stream) bool) bool {
	var fullest *stream
	for _, s := range r.streams {
		if len(s.held) > 0 && eligible(s) && (fullest == nil || len(s.held) > len(fullest.held)) {
			fullest = s
		}
	}
	if fullest == nil {
		return false
	}
	fullest.forget(1)
	r.env.Drop(fullest.id, report.Memory)
	return true
}

func (r *Receiver) makeRoomFor(size int) (made bool) {
	return r.makeRoom(func() int { return size })
}

// makeRoom finds room for a verified message. As a last resort it sheds
// baselines that are in use, since a resync is better than a stall.
func (r *Receiver) makeRoom(need func() int) (made bool) {
	for {
		if made := r.env.MakeRoom(need); made {
			return true
		}
		if shed := r.ShedAny(); !shed {
			return false
		}
	}
}
