package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Messages of a session before may still be on their way for this long.
const stragglerTime = time.Second

// Tally counts what a peer may do only so often.
type Tally struct {
	count int
	since path.Instant
}

// Add counts one more, and returns how many there were in the present window.
func (t *Tally) Add(now path.Instant, window time.Duration) int {
	if now.Sub(t.since) > window {
		*t = Tally{since: now}
	}
	t.count++
	return t.count
}

// Budget counts a peer's bad messages and restarts against Limits.Errors. It outlasts sessions.
type Budget struct {
	env   *env.Env
	spent Tally
	// successor says that either end has had a session before the present one.
	successor bool
	// receivedBefore is the count of bytes received when the present session opened.
	receivedBefore uint64
}

// NewBudget returns a Budget of which nothing is spent.
func NewBudget(e *env.Env) Budget { return Budget{env: e} }

// NoteStray notes a message of some other session, of which more may follow.
func (b *Budget) NoteStray() { b.successor = true }

// NoteSession notes that a session opens. The error, if any, ends the connection.
func (b *Budget) NoteSession(restart bool) error {
	b.successor = b.successor || restart
	b.receivedBefore = b.env.Counters.ReceivedBytes
	if !restart {
		return nil
	}
	// A restart costs a full snapshot of every stream, and nothing else paces it.
	limits := &b.env.Limits
	if count := b.spent.Add(b.env.Now(), limits.ErrorWindow); count > limits.Errors {
		return fmt.Errorf("%w: more than Limits.Errors (%d) restarts and bad messages in %v",
			report.ErrMisbehaving, limits.Errors, limits.ErrorWindow)
	}
	return nil
}

// NoteRefusal counts a message that was refused for cause, in session s or
// before any. The error, if any, ends the connection.
func (b *Budget) NoteRefusal(s *Session, cause error) error {
	if errors.Is(cause, report.ErrRefused) || errors.Is(cause, report.ErrMemory) {
		// These are this end's doing.
		return nil
	}
	b.env.Counters.Errors++
	if errors.Is(cause, wire.ErrChecksum) && b.expectsStragglers(s) {
		return nil
	}
	limits := &b.env.Limits
	if count := b.spent.Add(b.env.Now(), limits.ErrorWindow); count > limits.Errors {
		return fmt.Errorf("%w: more than Limits.Errors (%d) bad messages in %v, the last: %w",
			report.ErrMisbehaving, limits.Errors, limits.ErrorWindow, cause)
	}
	return nil
}

// expectsStragglers reports whether a bad checksum may be that of an earlier session.
// If there is known to have been one, a slow lane may hold a long backlog of it.
func (b *Budget) expectsStragglers(s *Session) bool {
	switch {
	case s == nil:
		return false
	case !b.successor:
		return b.env.Since(s.confirmedAt) < stragglerTime
	}
	received := b.env.Counters.ReceivedBytes - b.receivedBefore
	return b.env.Since(s.confirmedAt) < b.env.Limits.Stall || received < 2*uint64(b.env.Limits.QueueBytes)
}
