package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// Listener accepts sessions. It yields each client once, and re-attaches a client that comes
// back to the session that it had. Its methods may be called from any goroutine.
type Listener struct {
	inner  transport.Listener
	config Config
	roster *roster
	// fresh hands over new sessions. Each waits for Accept in its own goroutine.
	fresh chan *Session

	// open is cancelled with the reason why the Listener has ended.
	open     context.Context
	end      context.CancelCauseFunc
	acceptor waitgroup.Group
	peers    waitgroup.Group

	opened, breaks, resumed, expired, refused, full, strangers atomic.Uint64
}

// ListenerStats counts what a [Listener] has seen.
type ListenerStats struct {
	// Sessions is the number of sessions now, including those that are in a break.
	Sessions int
	// Opened counts new sessions, and Breaks counts the times that a session's channel
	// broke. Resumed counts the times that a client came back, and Expired counts the
	// sessions whose client did not come back within Config.Window.
	Opened, Breaks, Resumed, Expired uint64
	// Refused counts the clients that showed a wrong or used-up token, and Full counts the
	// new clients that were turned away because of Config.MaxSessions.
	Refused, Full uint64
	// Strangers counts the channels that did not greet as [Dial] does, or not in time.
	Strangers uint64
}

// Listen accepts the clients of [Dial] on listener. The result owns listener from then on,
// and closes it in Close. If Listen returns an error, listener is still the caller's.
func Listen(listener transport.Listener, config Config) (*Listener, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &Listener{inner: listener, config: config, roster: newRoster(config.MaxSessions), fresh: make(chan *Session)}
	l.open, l.end = context.WithCancelCause(context.Background())
	l.acceptor.Go(l.acceptChannels)
	return l, nil
}

// Accept waits for a new player. It returns ctx.Err() if ctx ends first, and an
// error that wraps transport.ErrClosed once the Listener has ended.
func (l *Listener) Accept(ctx context.Context) (*Session, error) {
	select {
	case s := <-l.fresh:
		return s, nil
	case <-l.open.Done():
		return nil, context.Cause(l.open)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Addr returns the address that clients dial.
func (l *Listener) Addr() net.Addr { return l.inner.Addr() }

// Stats returns the Listener's figures so far.
func (l *Listener) Stats() ListenerStats {
	return ListenerStats{
		Sessions:  l.roster.size(),
		Opened:    l.opened.Load(),
		Breaks:    l.breaks.Load(),
		Resumed:   l.resumed.Load(),
		Expired:   l.expired.Load(),
		Refused:   l.refused.Load(),
		Full:      l.full.Load(),
		Strangers: l.strangers.Load(),
	}
}

// Close closes every session, and then the listener underneath. It may be called twice.
func (l *Listener) Close() error {
	l.end(fmt.Errorf("session: the listener was closed: %w", transport.ErrClosed))
	l.acceptor.Wait()
	l.peers.Wait()
	return l.inner.Close()
}

// acceptChannels relies on the listener underneath to bound their number.
func (l *Listener) acceptChannels() {
	for {
		channel, err := l.inner.Accept(l.open)
		if err != nil {
			if !errors.Is(err, transport.ErrClosed) {
				err = fmt.Errorf("%w: %w", transport.ErrClosed, err)
			}
			l.end(err)
			return
		}
		l.peers.Go(func() { l.serve(channel) })
	}
}

func (l *Listener) serve(channel transport.Channel) {
	admitted := l.admit(channel)
	switch {
	case admitted.seat == nil:
		channel.Close()
	case admitted.isNew:
		l.host(admitted.seat, admitted.link)
	default:
		select {
		case admitted.seat.arrivals <- admitted.link:
		case <-admitted.seat.left:
			channel.Close()
		}
	}
}

// host runs a session from its first link to its end.
func (l *Listener) host(seat *seat, first *link) {
	s, err := open(first, l.config)
	if err != nil {
		l.roster.remove(seat)
		return
	}
	l.opened.Add(1)
	s.watcher.Go(func() {
		defer s.release()
		defer l.roster.remove(seat)
		l.watch(s, seat.arrivals, first)
	})
	// A session that ends before Accept is dropped, or they could pile up without bound.
	select {
	case l.fresh <- s:
	case <-seat.left:
	}
	s.watcher.Wait()
}

func (l *Listener) watch(s *Session, arrivals <-chan *link, current *link) {
	broken := current.alive.Done()
	for {
		select {
		case <-broken:
			broken = nil
			if isBreak := s.noteBreak(context.Cause(current.alive)); isBreak {
				l.breaks.Add(1)
			}
		case next := <-arrivals:
			if err := s.attach(next); err == nil {
				l.resumed.Add(1)
				current = next
				broken = next.alive.Done()
			}
		case <-l.open.Done():
			s.Conn.Close()
			return
		case <-s.Done():
			if errors.Is(s.Err(), deltamw.ErrPeerGone) {
				l.expired.Add(1)
			}
			return
		}
	}
}
