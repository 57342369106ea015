package session

import (
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func liveSession(w *envtest.World, version int) *Session {
	s := New(w.Env, envtest.Agree(w.Catalog(version, codec.Raw())), 1, 2)
	s.NoteHeard()
	return s
}

// idle runs a session's timers for a while, and counts the messages that it sends by kind.
func idle(w *envtest.World, s *Session, d time.Duration, watched bool) (sent map[wire.Kind]int, err error) {
	sent = map[wire.Kind]int{}
	w.RunFor(d, func() {
		if err != nil {
			return
		}
		err = s.RunTimers(watched)
		for _, frame := range envtest.Packet(s.Version, s.Control.Pack) {
			sent[frame.Kind]++
			s.NoteSent()
		}
	})
	return sent, err
}

func TestKeepAlivesArePingsInVersion1AndMostlyEmptyInVersion2(t *testing.T) {
	for version, want := range map[int][2]int{1: {31, 0}, 2: {3, 22}} {
		w := envtest.New(t)
		sent := testkit.Must(idle(w, liveSession(w, version), 30*time.Second, true))
		testkit.WantEqual(t, "pings and empty messages", [2]int{sent[wire.KindPing], sent[wire.KindEmpty]}, want)
	}
}

func TestAPauseBuysThePeerOneMomentAndNoMore(t *testing.T) {
	w := envtest.New(t)
	s := liveSession(w, 2)
	testkit.Must(idle(w, s, time.Second, false))
	w.Advance(time.Hour)
	testkit.Must(idle(w, s, pauseGrace/2, false))
	w.Advance(time.Hour)
	_, err := idle(w, s, 0, false)
	testkit.WantError(t, err, report.ErrPeerGone, "Limits.Silence")
}

func TestTheClockOfTheStallLimitStandsStillWhileThePeerIsSilent(t *testing.T) {
	w := envtest.New(t)
	s := liveSession(w, 2)
	began := s.HeardTime()
	w.Advance(time.Hour)
	testkit.WantEqual(t, "stalled while silent", s.RunStallTimer(began), false)
	s.NoteHeard()
	testkit.WantBetween(t, "time heard", s.HeardTime().Sub(began), time.Second, 2*time.Second)
	for range w.Limits.Stall/time.Second - 1 {
		testkit.WantEqual(t, "stalled early", s.RunStallTimer(began), false)
		w.Advance(time.Second)
		s.NoteHeard()
	}
	testkit.WantEqual(t, "stalled", s.RunStallTimer(began), true)
}

func TestAPeerWithoutKeepAlivesIsSilentOnlyIfItLeavesAQuestionUnanswered(t *testing.T) {
	w := envtest.New(t)
	s := liveSession(w, 2)
	s.GetsKeepAlives = false
	w.Advance(time.Hour)
	testkit.WantEqual(t, "silent unasked", s.Silent(), false)
	s.NoteAsked()
	w.Advance(2 * time.Second)
	testkit.WantEqual(t, "silent when asked", s.Silent(), true)
}

func TestTheControlQueueKeepsOrderWithinItsBound(t *testing.T) {
	w := envtest.New(t)
	s := liveSession(w, 2)
	const pings = 1000
	for stamp := range uint64(pings) {
		testkit.NoError(t, s.HandlePing(stamp))
	}
	var next uint64
	for frames := envtest.Packet(2, s.Control.Pack); len(frames) > 0; frames = envtest.Packet(2, s.Control.Pack) {
		for _, frame := range frames {
			testkit.WantEqual(t, "stamp", testkit.Must(frame.Stamp()), next)
			next++
		}
	}
	testkit.WantBetween(t, "answers", next, 400, 700)
	testkit.WantEqual(t, "drops", w.Log.Drops[report.QueueFull], pings-int(next))
}

func TestTheBudgetCountsOnlyThePeersFaultsAndOnlyWithinItsWindow(t *testing.T) {
	w := envtest.New(t)
	s := liveSession(w, 2)
	budget := NewBudget(w.Env)
	for range 100 {
		// A bad checksum so soon may be of the session before.
		testkit.NoError(t, budget.NoteRefusal(s, report.ErrRefused), budget.NoteRefusal(s, report.ErrMemory), budget.NoteRefusal(s, wire.ErrChecksum))
	}
	for range 3 {
		w.Advance(w.Limits.ErrorWindow + 1)
		for range w.Limits.Errors {
			testkit.NoError(t, budget.NoteRefusal(s, wire.ErrChecksum))
		}
	}
	last := errors.New("the last straw")
	testkit.WantError(t, budget.NoteRefusal(s, last), report.ErrMisbehaving, "Limits.Errors", last.Error())
	testkit.WantError(t, budget.NoteSession(true), report.ErrMisbehaving, "restarts")
}
