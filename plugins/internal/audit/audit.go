// Package audit finds out whether a plugin makes a stream smaller.
//
// From time to time it codes a run of the stream's snapshots twice, as fields and
// whole, and compares the sizes. Both codecs learn as they go, so a run is of
// consecutive snapshots, and its first few do not count.
package audit

import (
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// The pause between two runs, in snapshots. It doubles while the verdict stays the same.
const (
	shortestPause = 512
	longestPause  = 8192
)

// Verdict is the outcome of a run.
type Verdict struct {
	// Worse says that the stream should go without the plugin.
	Worse bool
	// SplitBytes and WholeBytes are the mean payloads with the plugin and without.
	SplitBytes, WholeBytes float64
}

// Audit watches one stream. Every method may be called from any goroutine.
type Audit struct {
	codec  codec.Codec
	budget *Budget

	mu      sync.Mutex
	verdict Verdict
	// run is nil during a pause, of which pauseLeft snapshots are left.
	run              *run
	pause, pauseLeft int
	// measured says that run has been given a snapshot.
	measured bool
}

// New returns an Audit that favours the plugin until it has a verdict. The codec takes packed states.
func New(c codec.Codec, budget *Budget) *Audit { return &Audit{codec: c, budget: budget} }

// Next counts a snapshot. It reports whether the plugin should split it, to be
// sent or only to be measured. It does not wait for [Audit.Measure].
func (a *Audit) Next() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budget.earn()
	a.pauseLeft = max(a.pauseLeft-1, 0)
	if a.run == nil && a.pauseLeft == 0 && a.budget.startRun() {
		a.run = &run{wasWorse: a.verdict.Worse}
		a.measured = false
	}
	return a.run != nil || !a.verdict.Worse
}

// Measure takes the states that would travel for a snapshot with the plugin and
// without, which must not change afterwards. It reports whether they have turned the verdict.
func (a *Audit) Measure(with, without []byte) bool {
	a.mu.Lock()
	run := a.run
	a.measured = true
	a.mu.Unlock()
	if run == nil {
		return false
	}
	verdict, ended := run.add(a.codec, with, without)
	if !ended {
		return false
	}
	a.budget.endRun(run.length, verdict.Worse)

	a.mu.Lock()
	defer a.mu.Unlock()
	turned := verdict.Worse != a.verdict.Worse
	if turned {
		a.pause = 0
	}
	a.pause = min(max(2*a.pause, shortestPause), longestPause)
	a.pauseLeft = a.pause
	a.verdict = verdict
	a.run = nil
	return turned
}

// Missed says that the plugin was not there for a snapshot. A run that has measured
// nothing gives its turn back. Otherwise every stream would in time hold one, and
// all would begin just as they return to the plugin.
func (a *Audit) Missed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.run != nil && !a.measured {
		a.run = nil
		a.budget.cancelRun()
	}
}

// Verdict returns the outcome of the last run.
func (a *Audit) Verdict() Verdict {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.verdict
}
