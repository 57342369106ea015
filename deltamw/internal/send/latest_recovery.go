package send

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

func (l *latest) handleAck(a ack) {
	index, ok := l.baselines.find(a.target)
	if !ok {
		return
	}
	r := &l.baselines.pending[index]
	if sampled := l.sampleRoundTrip(r, a); sampled {
		l.adjustAllowance(r.inFlight)
	}
	l.ackLag = max(l.ackLag*3/4, r.sentAt.Sub(l.baselines.pending[0].sentAt)+a.heldFor)
	l.noteTransferred(a.target)
	// An ack of a small delta, or any on a reliable lane, passes over others only because it was held back.
	if r.parts > 0 && l.FastLane() == transport.Unreliable {
		l.bursts.noteAck(l.Now(), index)
	}
	l.confirm(index, l.FastLane())
	l.afterProgress()
}

// adjustAllowance learns from the round trip of a record that left as one of inFlight.
func (l *latest) adjustAllowance(inFlight int) {
	if l.allowance.Least() && inFlight == 1 && l.pipelining == 0 {
		l.RTT.Rebase()
	}
	l.allowance.Acked(&l.RTT, inFlight)
}

// noteTransferred notes that a snapshot has arrived whole, in case it went as a transfer.
func (l *latest) noteTransferred(target uint64) {
	index, pending := l.baselines.find(target)
	if m := l.leaving; pending && l.unsent && m != nil && m.target == target && m.transfer != nil {
		l.bursts.noteHeldUp(l.Now(), l.Since(l.baselines.pending[index].sentAt), &l.RTT)
	}
}

func (l *latest) afterProgress() {
	l.retries = 0
	l.paused = false
	if len(l.baselines.pending) == 0 {
		l.cancelMessages()
	}
}

func (l *latest) handlePartAck(a wire.PartAck) {
	m := l.leaving
	if m == nil || m.target != a.Target || m.transfer == nil {
		if progress := l.ackReliableParts(a); progress {
			l.afterProgress()
		}
		return
	}
	progress, over := l.ackTransfer(m, a)
	if progress {
		l.afterProgress()
	}
	if progress && over {
		l.noteTransferred(a.Target)
	}
	if over {
		l.abandonLeaving()
	}
}

func (l *latest) handleHoldings(answer wire.Holdings, askedAt path.Instant) {
	confirmed, lost := l.takeHoldings(answer, askedAt, l.FastLane())
	if confirmed {
		l.afterProgress()
	}
	resumed := l.paused
	if resumed {
		l.resume()
	}
	if !lost || len(l.baselines.pending) > 0 {
		return
	}
	l.cancelMessages()
	l.unsent = l.newest.State != nil
	if !resumed {
		l.retries++
	}
}

// resume ends the wait for a silent peer. A transfer that never got going is
// given up, as there may be newer state by now.
func (l *latest) resume() {
	l.paused = false
	l.retries = 0
	l.watch.progressAt = l.Now()
	l.Window.Restart()
	if m := l.leaving; m != nil && m.transfer != nil && !m.transfer.Started() {
		l.abandonLeaving()
	}
}

func (l *latest) reattach() {
	l.abandonLeaving()
	l.forgetLeft()
	l.allowance = path.Allowance{}
	l.bursts = burstPolicy{}
	if l.baselines.epoch != 0 {
		l.paused = true
		l.watch.progressAt = l.Now()
		l.session.NoteAsked()
		l.probe()
	}
}

// transferring reports whether paced parts are under way, and not stuck.
func (l *latest) transferring() bool {
	return !l.paused && l.leaving != nil && l.leaving.transfer != nil && !l.leaving.transfer.Stuck()
}

func (l *latest) runTimers() {
	if l.unsent && len(l.baselines.pending) == 0 && l.nextBase().snapshot == nil {
		l.wantResync(l.whyNoBase())
	}
	if reason := l.runResyncTimer(); reason != 0 {
		l.resync(reason)
	}
	if l.watch.owedSince == 0 && !l.paused {
		return
	}
	if !l.transferring() {
		if due := l.watch.runProbeTimer(l.common, l.ackDelay(), l.behindOthers()); due {
			l.probe()
		}
	}
	overdue := l.runWatch(l.transferring() || l.queuedOnReliableLane(), !l.paused)
	switch {
	case l.paused:
	case l.retries > l.Limits.PendingRetries:
		l.giveUp(report.PendingRetries)
	case overdue:
		l.giveUp(report.PendingAge)
	}
}

// whyNoBase says why an established stream has nothing to code against: the snapshot for
// which it let go of its baseline was lost.
func (l *latest) whyNoBase() report.Reason {
	if l.mayChain {
		return report.MissingBaseline
	}
	return report.Memory
}

// giveUp stops retrying. If the peer is silent, the stream waits for it.
func (l *latest) giveUp(reason report.Reason) {
	l.retries = 0
	l.noteOverdue(reason)
	l.paused = l.session.Silent()
	if l.paused && l.leaving != nil {
		l.leaving.requeueParts()
	}
}

func (l *latest) shedIdle() bool {
	baseline := l.baselines.confirmed.snapshot
	if baseline == nil || l.unsent || !l.idle() || l.Account.Refund(baseline.State)+baseline.MemoSize() == 0 {
		return false
	}
	l.resync(report.Memory)
	return true
}
