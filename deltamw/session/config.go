package session

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
)

// Config sets up either end. The zero Config works.
type Config struct {
	// Conn configures the protocol. Its Limits.Silence is replaced by Window.
	Conn deltamw.Config

	// Window is the longest break that a session survives. The default is a minute.
	Window time.Duration
	// IdleTimeout is the silence that counts as a break. The default of 2.75 s leaves a
	// second for probes after a missed keep-alive, and a shorter one costs probes
	// on an idle link.
	IdleTimeout time.Duration

	// MaxSessions bounds a server's sessions, those that wait for their client
	// included. The default is 4,096.
	MaxSessions int

	// OnBreak and OnResume, if set, learn that the link has broken and that the
	// session has a new one. A server may see a client come back before it has missed it.
	// The session waits for them, so they must be quick and must not call Close.
	OnBreak  func(session *Session, cause error)
	OnResume func(session *Session)

	// Meter, if set, counts the traffic.
	Meter *traffic.Meter
}

const (
	minTimeout = 50 * time.Millisecond
	minWindow  = 2 * time.Second
	maxWindow  = 24 * time.Hour
)

func (c Config) withDefaults() (Config, error) {
	c.Window = cmp.Or(c.Window, time.Minute)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 2750*time.Millisecond)
	c.MaxSessions = cmp.Or(c.MaxSessions, 4096)
	switch {
	case c.Window < minWindow || c.Window > maxWindow:
		return c, fmt.Errorf("%w: session.Config.Window is %v, outside %v to %v", deltamw.ErrConfig, c.Window, minWindow, maxWindow)
	case c.IdleTimeout < minTimeout || c.IdleTimeout >= c.Window:
		return c, fmt.Errorf("%w: session.Config.IdleTimeout is %v, but must be at least %v and below Window (%v)", deltamw.ErrConfig, c.IdleTimeout, minTimeout, c.Window)
	case c.MaxSessions < 0:
		return c, fmt.Errorf("%w: session.Config.MaxSessions is %d", deltamw.ErrConfig, c.MaxSessions)
	}
	c.Conn.Limits.Silence = c.Window

	// This finds a mistake now, and not when the first player comes.
	trial := c.Conn
	trial.OnEvent = nil
	end, err := deltamw.NewEndpoint(trial)
	if err != nil {
		return c, err
	}
	end.Close()
	return c, nil
}
