package deltamw

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

const (
	keepAlive = time.Second
	// A peer that has missed a keep-alive by this much counts as silent.
	doubtAfter = keepAlive * 3 / 2
	// An end that only receives gets no acks to time, and pings this often instead.
	remeasureAfter = 5 * time.Second
	// Messages of a session before may still be on their way for this long.
	stragglerTime = time.Second
)

// session is the state that two instances share. It lasts until either loses it.
type session struct {
	terms
	self, peer uint64
	out, in    wire.Key

	// confirmedAt is when the peer first showed that it has the session too.
	confirmedAt link.Time
	// live says that the peer has been heard on the present channel. Until then only control messages go.
	live         bool
	heardAt      link.Time
	sentAt       link.Time
	pingedAt     link.Time
	pingDue      bool
	reattachedAt link.Time
	// progressAt is when the peer last acked something new that went on each lane.
	progressAt [2]link.Time
	// successor says that either end has had a session before.
	successor bool
	// receivedBefore is Stats.ReceivedBytes as the session opened.
	receivedBefore uint64
}

// expectsStragglers reports whether a bad checksum may be that of an earlier session.
// If there is known to have been one, a slow lane may hold a long backlog of it.
func (e *Endpoint) expectsStragglers() bool {
	s := e.session
	if s == nil || !s.successor {
		return s != nil && e.path.Now < s.confirmedAt+stragglerTime
	}
	return e.path.Now < s.confirmedAt+e.limits.Stall || e.stats.ReceivedBytes-s.receivedBefore < 2*uint64(e.limits.QueueBytes)
}

// firstNumber is where a session's streams start. It is random, so that the
// 16-bit forms wrap in everyday use and not for the first time after 18 minutes.
func (s *session) firstNumber() uint64 { return 1 + s.self&0xFFFF }

func (e *Endpoint) openSession(peer uint64, offer *wire.Offer) error {
	h := &e.handshake
	self, restart := h.unused, e.session != nil
	// A restart costs a full snapshot of every stream, and nothing else paces it.
	if restart && e.refusals.exceeds(e.path.Now, e.limits.Errors, e.limits.ErrorWindow) {
		e.fail(fmt.Errorf("%w: more than Limits.Errors (%d) restarts and bad messages in %v",
			ErrMisbehaving, e.limits.Errors, e.limits.ErrorWindow))
		return e.err
	}
	e.session = &session{
		self: self, peer: peer,
		out: wire.NewKey(self, peer), in: wire.NewKey(peer, self),
		heardAt: e.path.Now, pingDue: true,
		successor:      restart || e.stats.Drops.Of(ReasonNoSession) > 0,
		receivedBefore: e.stats.ReceivedBytes,
	}
	e.control.clear()
	h.sentAt, h.repeats = e.path.Now, 1
	e.sayHello(self, peer)

	var err error
	if h.unused, err = newInstanceID(e.config.Rand); err == nil {
		e.session.terms, err = negotiate(e.catalog, offer)
	}
	if err != nil {
		e.fail(err)
		return e.err
	}
	e.report(Event{Kind: EventConnected})
	cause, broken := ReasonJoin, false
	if restart {
		cause = ReasonRestart
		broken = e.outbox.abandon(e)
		broken = e.inbox.restart(broken)
		e.forgetIncoming()
	}
	for _, s := range e.senders.all {
		s.open(cause)
	}
	if broken {
		return fmt.Errorf("%w: messages of Every streams may be missing", ErrPeerRestarted)
	}
	return nil
}

// heard notes a verified message.
func (e *Endpoint) heard() {
	s := e.session
	e.endSilence()
	if s.live = true; s.confirmedAt == 0 {
		s.confirmedAt = e.path.Now
	}
}

// endSilence starts Limits.Silence over, and keeps the time that the peer was
// silent from counting against Limits.Stall.
func (e *Endpoint) endSilence() {
	now := e.path.Now
	if silence := now - e.session.heardAt - doubtAfter; silence > 0 {
		for _, s := range e.senders.all {
			if s.owedSince != 0 {
				s.owedSince = min(s.owedSince+silence, now)
			}
		}
		e.outbox.owedSince = min(e.outbox.owedSince+silence, now)
	}
	e.session.heardAt = now
}

func (e *Endpoint) silent() bool { return e.path.Now-e.session.heardAt > doubtAfter }

// converged notes an install or an ack.
func (e *Endpoint) converged() {
	if s := e.session; s.reattachedAt != 0 {
		e.stats.ConvergeTime.observe(e.path.Now - s.reattachedAt)
		s.reattachedAt = 0
	}
}

// keepAlive runs the timers that watch the peer and reassure it.
func (e *Endpoint) keepAlive() {
	s := e.session
	if e.path.Expired(s.heardAt + e.limits.Silence) {
		e.failSilent(fmt.Errorf("%w: nothing heard for Limits.Silence (%v)", ErrPeerGone, e.limits.Silence))
		return
	}
	idleAt := max(s.sentAt, s.pingedAt) + keepAlive
	if s.pingDue || e.path.Expired(min(idleAt, max(e.path.RTT.SampledAt, s.pingedAt)+remeasureAfter)) {
		s.pingDue, s.pingedAt = false, e.path.Now
		e.queueControl(wire.AppendStamp(e.scratch[:0], &s.out, wire.KindPing, e.path.Stamp()))
	}
}

// failSilent ends a connection whose peer is unheard, and says so if the channel had ended.
func (e *Endpoint) failSilent(cause error) {
	if e.detached != nil {
		// Only as text, or callers that go on after ErrDetached would never stop.
		cause = fmt.Errorf("%w, after %s", cause, e.detached.Error())
	}
	e.fail(cause)
}

// prober times the question "what do you hold?" while acks are missing.
type prober struct {
	askedAt link.Time
	asked   int
}

// due reports whether to ask now, given the time of the last progress.
func (p *prober) due(e *Endpoint, progressAt link.Time) bool {
	wait := e.path.RTT.Timeout()
	if p.askedAt <= progressAt || p.askedAt < e.session.heardAt {
		p.asked = 0
	}
	if p.askedAt > progressAt {
		wait = min(e.path.RTT.Backoff(p.asked), link.MaxBackoff)
	}
	if !e.path.Expired(max(progressAt, p.askedAt) + wait) {
		return false
	}
	p.askedAt = e.path.Now
	p.asked++
	return true
}

// tally counts what a peer may do only so often.
type tally struct {
	count int
	since link.Time
}

// exceeds counts one more, and reports whether that is more than limit within window.
func (t *tally) exceeds(now link.Time, limit int, window time.Duration) bool {
	if now-t.since > window {
		t.count, t.since = 0, now
	}
	t.count++
	return t.count > limit
}
