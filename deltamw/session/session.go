// Package session keeps a [deltamw.Conn] alive when its channel breaks. The client notices
// the break, dials again and proves who it is with a token, and the server re-attaches the
// client's Conn to the new channel. No message given to Send is lost or doubled on the way.
//
//	client, err := session.Dial(ctx, dial, session.Config{})
//	server, err := session.Listen(listener, session.Config{})
//
// docs/guides/sessions.md has the details.
package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

var (
	// ErrRefused means that the server does not know the session: the window has
	// passed, the server has ended it or restarted, or the token is wrong or used up.
	ErrRefused = errors.New("session: the server does not know this session")
	// ErrFull means that the server has Config.MaxSessions already.
	ErrFull = errors.New("session: the server is full")
	// ErrNotSession means that the server did not answer as a [Listener] of this package
	// does.
	ErrNotSession = errors.New("session: the peer does not use package session")
)

// Session is a [deltamw.Conn] that outlives its channels. Use it like any other Conn, but do
// not call Reattach, which this package does. To join a Room, pass the field Conn.
//
// A Session ends with [deltamw.ErrPeerClosed] if the peer has quit, with
// [deltamw.ErrPeerGone] if a break has outlasted Config.Window, and with [ErrRefused] if the
// client came back and the server no longer knew the session.
type Session struct {
	*deltamw.Conn

	config Config
	tap    *metering.Tap
	// workers are the goroutine that watches the link, and those that dial or close channels.
	workers waitgroup.Group
	watcher waitgroup.Group

	mu   sync.Mutex
	link *link
	// replaced is closed when link is.
	replaced chan struct{}
	failure  error
}

// open starts the protocol on the first link, which it closes if that fails.
func open(first *link, config Config) (*Session, error) {
	s := &Session{config: config, tap: (*metering.Meter)(config.Meter).Open(), link: first, replaced: make(chan struct{})}
	first.start(config.IdleTimeout, &s.workers)
	var err error
	s.Conn, err = deltamw.Wrap(s.tap.Channel(first.forConn()), s.tap.Observe(config.Conn))
	if err != nil {
		first.Close()
		s.release()
		return nil, err
	}
	return s, nil
}

// Receive is [deltamw.Conn.Receive], but waits through breaks.
func (s *Session) Receive(ctx context.Context) (deltamw.Message, error) {
	for {
		message, err := s.Conn.Receive(ctx)
		if !isBreak(err) {
			return message, s.explain(err)
		}
	}
}

// Handshake is [deltamw.Conn.Handshake], but waits through breaks.
func (s *Session) Handshake(ctx context.Context) error {
	for {
		_, replaced := s.current()
		err := s.Conn.Handshake(ctx)
		if !isBreak(err) {
			return s.explain(err)
		}
		select {
		case <-replaced:
		case <-s.Done():
			return s.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Connected reports whether the session has a channel that is not known to be broken. It is
// false during a break.
func (s *Session) Connected() bool {
	link, _ := s.current()
	return link.alive.Err() == nil
}

// RemoteAddr returns the peer's address on the latest channel.
func (s *Session) RemoteAddr() net.Addr {
	link, _ := s.current()
	return link.RemoteAddr()
}

// Traffic returns this session's figures. They are empty without a Config.Meter.
func (s *Session) Traffic() traffic.Report { return (*traffic.Tap)(s.tap).Report() }

// Err returns nil, or why the session has ended: an error that wraps deltamw.ErrClosed.
func (s *Session) Err() error { return s.explain(s.Conn.Err()) }

// Close ends the session, and waits for its goroutines. The peer gets
// [deltamw.ErrPeerClosed] if the channel works, and otherwise waits until Config.Window has
// passed. To be sure that messages have arrived, call Flush first. Close may be called
// twice.
func (s *Session) Close() error {
	err := s.Conn.Close()
	s.watcher.Wait()
	return err
}

// CloseWith is Close with a reason, which the peer gets in a [deltamw.CloseError].
func (s *Session) CloseWith(reason string) error {
	err := s.Conn.CloseWith(reason)
	s.watcher.Wait()
	return err
}

func (s *Session) current() (*link, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link, s.replaced
}

// attach moves the session to the next link, which it closes if that fails.
func (s *Session) attach(next *link) error {
	next.start(s.config.IdleTimeout, &s.workers)
	if err := s.Reattach(s.tap.Channel(next.forConn())); err != nil {
		next.Close()
		return err
	}
	s.mu.Lock()
	s.link = next
	close(s.replaced)
	s.replaced = make(chan struct{})
	s.mu.Unlock()
	if s.config.OnResume != nil {
		s.config.OnResume(s)
	}
	return nil
}

// noteBreak reports whether the end of a link is a break, and not the end of the session.
func (s *Session) noteBreak(cause error) bool {
	if s.Conn.Err() != nil {
		return false
	}
	if s.config.OnBreak != nil {
		s.config.OnBreak(s, cause)
	}
	return true
}

func (s *Session) fail(cause error) {
	if s.Conn.Err() != nil {
		return
	}
	s.mu.Lock()
	s.failure = cause
	s.mu.Unlock()
	s.Conn.Close()
}

func (s *Session) explain(err error) error {
	if !errors.Is(err, deltamw.ErrClosed) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		return fmt.Errorf("%w: %w", deltamw.ErrClosed, s.failure)
	}
	return err
}

func (s *Session) release() {
	s.workers.Wait()
	s.tap.Close()
}

func isBreak(err error) bool {
	return errors.Is(err, deltamw.ErrDetached) && !errors.Is(err, deltamw.ErrClosed)
}
