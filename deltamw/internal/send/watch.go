package send

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
)

// watch follows a peer that owes acks or receipts: it times the question "what do
// you hold?", and finds the peer that is heard but makes no progress.
type watch struct {
	// owedSince is when the peer last made progress or began to owe some, on the clock of
	// Limits.Stall. It is zero while the peer owes nothing.
	owedSince path.Instant
	// progressAt is the time of the last progress, or of the last attempt at recovery.
	progressAt path.Instant
	// askedAt is when the last probe was sent, and asked how many have gone unanswered.
	askedAt path.Instant
	asked   int
}

// begin notes that the peer owes an answer from now on, unless it does already.
func (w *watch) begin(now moment) {
	if w.owedSince == 0 {
		w.owedSince = now.heard
		w.progressAt = now.at
	}
}

// excuse puts the stall off to a time when the peer was busy with something else of ours.
func (w *watch) excuse(until moment) {
	if w.owedSince != 0 {
		w.owedSince = max(w.owedSince, until.heard)
	}
}

// runProbeTimer fires when it is time for a probe, given how long the peer may hold back its answers.
// With patient, each probe waits as long as all before it together.
func (w *watch) runProbeTimer(c *common, held time.Duration, patient bool) (fired bool) {
	if w.askedAt <= w.progressAt || w.askedAt < c.session.HeardAt() {
		w.asked = 0
	}
	at := w.progressAt.Add(c.RTT.Timeout() + held)
	if w.askedAt > w.progressAt {
		at = w.askedAt.Add(min(c.RTT.Backoff(w.asked), path.MaxBackoff))
	}
	if patient {
		at = max(at, w.askedAt.Add(w.askedAt.Sub(w.progressAt)))
	}
	fired = c.Run(path.TimerProbe, at)
	if fired {
		w.askedAt = c.Now()
		w.asked++
		c.session.NoteAsked()
	}
	return fired
}

// runStallTimer fires when the peer has been heard for Limits.Stall without progress.
func (w *watch) runStallTimer(c *common) (fired bool) {
	if w.owedSince == 0 {
		return false
	}
	return c.session.RunStallTimer(w.owedSince)
}

// pendingAge is Limits.PendingAge, unless that leaves no time for an answer to a retry.
func (c *common) pendingAge() time.Duration {
	return max(c.Limits.PendingAge, 2*(c.RTT.Timeout()+c.session.AckDelay()))
}

// pacer keeps attempts at recovery apart. The gap doubles with each, and starts over after a calm spell.
type pacer struct {
	lastAt path.Instant
	gap    time.Duration
}

const (
	maxRecoveryGap = 2 * time.Second
	// recoveryCalm is the calm spell after which resyncs are quick again.
	recoveryCalm = 10 * time.Second
)

// runTimer fires when the next attempt may be made, and counts it as made.
func (p *pacer) runTimer(c *common, least time.Duration) (fired bool) {
	fired = c.Run(path.TimerResync, p.lastAt.Add(p.gap))
	if !fired {
		return false
	}
	if c.Since(p.lastAt) > recoveryCalm {
		p.gap = 0
	}
	p.lastAt = c.Now()
	p.gap = min(max(2*p.gap, least), maxRecoveryGap)
	return true
}
