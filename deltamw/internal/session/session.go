// Package session pairs two instances and keeps them paired: the handshake, the keys
// and terms that result from it, the watch on the peer, and the budget for its errors.
package session

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// Version 2 holds an ack back for a packet to ride on. On a reliable lane a packet of
	// its own costs three times as much, and no retry waits for the ack.
	unreliableAckDelay = 100 * time.Millisecond
	reliableAckDelay   = 500 * time.Millisecond
	// MinResyncGap is the least time between two resyncs of a stream, and between two requests for one.
	MinResyncGap = 100 * time.Millisecond

	// A peer that has missed a keep-alive by this much counts as silent.
	doubtMargin = 500 * time.Millisecond
	// After a pause in the game's calls, what the peer sent meanwhile gets this long to be handled.
	pauseGrace = 2 * time.Second
	// Without keep-alives, a receipt has nothing to ride on and serves only to free memory.
	watchedReceiptDelay = 5 * time.Second
)

// Session is the state that two instances share. It lasts until either loses it.
type Session struct {
	terms.Terms
	Out, In wire.Key
	Control ControlQueue

	env        *env.Env
	self, peer uint64

	// confirmedAt is when the peer first showed that it has the session too.
	confirmedAt path.Instant
	// live says that the peer has been heard on the present channel.
	live    bool
	heardAt path.Instant
	// askedAt is when the first question since then was sent, or zero.
	askedAt path.Instant
	// silences is the total time for which the peer has counted as silent, up to heardAt.
	silences time.Duration
	// graceUntil puts off Limits.Silence after a pause. It is granted once until the peer is heard.
	graceUntil path.Instant

	sentAt, pingedAt path.Instant
	pingDue          bool
	// reattachedAt is when the channel was replaced, until a ping sent since then is answered.
	reattachedAt path.Instant
}

// New returns the session between two instances.
func New(e *env.Env, agreed terms.Terms, self, peer uint64) *Session {
	return &Session{
		Terms: agreed, Out: wire.NewKey(self, peer), In: wire.NewKey(peer, self),
		Control: ControlQueue{env: e},
		env:     e, self: self, peer: peer, heardAt: e.Now(), pingDue: true,
	}
}

// FirstNumber is where a session's streams start. It is random, so that the
// short forms wrap in everyday use and not for the first time after 18 minutes.
func (s *Session) FirstNumber() uint64 { return 1 + s.self&0xFFFF }

// Confirmed reports whether the peer has shown that it has the session too.
func (s *Session) Confirmed() bool { return s.confirmedAt != 0 }

// Live reports whether the peer has been heard on the present channel. Until then only control messages go.
func (s *Session) Live() bool { return s.live }

// HeardAt returns the time of the last verified message.
func (s *Session) HeardAt() path.Instant { return s.heardAt }

// AckDelay returns how long either end may hold back an ack.
func (s *Session) AckDelay() time.Duration {
	switch {
	case s.Version == 1:
		return 0
	case s.env.FastLane() == transport.Reliable:
		return reliableAckDelay
	}
	return unreliableAckDelay
}

// ReceiptDelay returns how long either end may hold back a receipt.
func (s *Session) ReceiptDelay() time.Duration {
	switch {
	case s.Version == 1:
		return 0
	case !s.SendsKeepAlives && !s.GetsKeepAlives:
		return watchedReceiptDelay
	}
	return s.keepAlive()
}

// keepAlive is a little longer in version 2, so that with pongs an idle end still sends under a packet a second.
func (s *Session) keepAlive() time.Duration {
	if s.Version == 1 {
		return time.Second
	}
	return 1250 * time.Millisecond
}

// remeasureAfter is how often an end that gets no acks to time measures the round trip by a ping.
func (s *Session) remeasureAfter() time.Duration {
	if s.Version == 1 {
		return 5 * time.Second
	}
	return 15 * time.Second
}

// NoteHeard notes a verified message.
func (s *Session) NoteHeard() {
	s.EndSilence()
	s.live = true
	if s.confirmedAt == 0 {
		s.confirmedAt = s.env.Now()
	}
}

// NoteSent notes that a packet has left.
func (s *Session) NoteSent() { s.sentAt = s.env.Now() }

// NoteAsked notes that something was sent which the peer must answer at once.
func (s *Session) NoteAsked() {
	if s.askedAt == 0 {
		s.askedAt = s.env.Now()
	}
}

// EndSilence starts Limits.Silence over.
func (s *Session) EndSilence() {
	s.silences += s.silence()
	s.heardAt = s.env.Now()
	s.askedAt = 0
	s.graceUntil = 0
}

// Reattach notes a new channel, on which the peer has yet to be heard.
func (s *Session) Reattach() {
	s.EndSilence()
	s.live = false
	s.reattachedAt = s.env.Now()
	s.pingDue = true
	s.Control.messages = s.Control.messages[:0]
}

// doubtAt returns when the peer starts to count as silent. A peer that sends no
// keep-alives is silent only if it leaves a question unanswered.
func (s *Session) doubtAt() path.Instant {
	// The shortest Limits.Silence must still leave time to ask.
	wait := min(s.keepAlive()+doubtMargin, s.env.Limits.Silence-doubtMargin)
	switch {
	case s.GetsKeepAlives:
		return s.heardAt.Add(wait)
	case s.askedAt != 0:
		return s.askedAt.Add(wait)
	}
	return path.Never
}

func (s *Session) silence() time.Duration { return max(s.env.Since(s.doubtAt()), 0) }

// Silent reports whether the peer should have been heard by now.
func (s *Session) Silent() bool { return s.silence() > 0 }

// HeardTime is a clock that stands still while the peer is silent. Limits.Stall runs on it.
func (s *Session) HeardTime() path.Instant { return s.env.Now().Add(-s.silences - s.silence()) }

// RunStallTimer fires once the peer has been heard for Limits.Stall since a HeardTime.
func (s *Session) RunStallTimer(since path.Instant) (fired bool) {
	if s.Silent() {
		return false
	}
	return s.env.Run(path.TimerStall, since.Add(s.silences+s.env.Limits.Stall))
}

// RunTimers watches the peer and reassures it. With watched, something else notices a
// dead peer. The error, if any, ends the connection.
func (s *Session) RunTimers(watched bool) error {
	watching := !watched || !s.live
	if watching {
		if gone := s.runSilenceTimer(); gone {
			return fmt.Errorf("%w: nothing heard for Limits.Silence (%v)", report.ErrPeerGone, s.env.Limits.Silence)
		}
	}
	if s.pingDue {
		s.ping()
	}
	if !s.GetsKeepAlives && (watching || s.reattachedAt != 0) {
		// The channel that the offer spoke for is gone, so the peer has to be asked for signs of
		// life. A late packet of the old channel is none: the peer may have restarted since.
		if due := s.env.Run(path.TimerKeepAlive, max(s.heardAt, s.pingedAt).Add(s.keepAlive())); due {
			s.ping()
		}
	}
	if s.SendsKeepAlives {
		s.runKeepAliveTimer()
	}
	return nil
}

func (s *Session) runSilenceTimer() (gone bool) {
	at := s.heardAt.Add(s.env.Limits.Silence)
	if resumed := s.env.ResumedAt(); s.graceUntil == 0 && resumed > s.heardAt && resumed.Add(pauseGrace) > at {
		s.graceUntil = resumed.Add(pauseGrace)
	}
	return s.env.Run(path.TimerSilence, max(at, s.graceUntil))
}

func (s *Session) runKeepAliveTimer() {
	at := max(s.sentAt, s.pingedAt).Add(s.keepAlive())
	if s.Version == 1 {
		at = min(at, s.remeasureAt())
	}
	due := s.env.Run(path.TimerKeepAlive, at)
	switch {
	case !due:
	case s.Version == 1 || s.env.Now() >= s.remeasureAt():
		s.ping()
	default:
		s.sentAt = s.env.Now()
		s.Control.Add(wire.AppendEmpty(s.Control.Scratch(), &s.Out))
	}
}

func (s *Session) remeasureAt() path.Instant {
	return max(s.env.RTT.SampledAt, s.pingedAt).Add(s.remeasureAfter())
}

// PackPingIfDue adds a ping to a packet that leaves anyway, if the round trip was last measured long ago.
func (s *Session) PackPingIfDue(p *wire.Packer) {
	if s.env.Now() < s.remeasureAt() {
		return
	}
	if added := p.Add(s.appendPing()); added {
		s.pingedAt = s.env.Now()
	}
}

func (s *Session) ping() {
	s.pingDue = false
	s.pingedAt = s.env.Now()
	s.NoteAsked()
	s.Control.Add(s.appendPing())
}

func (s *Session) appendPing() []byte {
	return wire.AppendStamp(s.Control.Scratch(), &s.Out, wire.KindPing, s.env.Stamp())
}

// HandlePing answers a ping.
func (s *Session) HandlePing(stamp uint64) error {
	s.Control.Add(wire.AppendStamp(s.Control.Scratch(), &s.Out, wire.KindPong, stamp))
	return nil
}

// HandlePong measures the round trip.
func (s *Session) HandlePong(stamp uint64) error {
	sentAt, ok := s.env.Stamped(stamp)
	if !ok {
		return nil
	}
	s.env.Sample(sentAt)
	if sentAt.Add(time.Millisecond) > s.reattachedAt {
		s.reattachedAt = 0
	}
	return nil
}
