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

	// Window is the longest break that a session survives, from 2 s to 24 h. The default is
	// a minute.
	Window time.Duration
	// IdleTimeout is how long the peer may be silent before its channel counts as broken. It
	// must be at least 50 ms, and less than Window. The default of 2.75 s leaves a second
	// for probing the peer after a keep-alive was missed. With a shorter timeout, an idle
	// connection also pays for those probes.
	IdleTimeout time.Duration

	// MaxSessions is the most sessions that a server keeps, including those whose client has
	// yet to come back from a break. The default is 4,096.
	MaxSessions int

	// OnBreak, if set, is called when a session's channel has broken. The session waits for
	// it, so it must be quick and must not call Close.
	OnBreak func(session *Session, cause error)
	// OnResume, if set, is called when a session has a new channel, under the same rules as
	// OnBreak. A client may come back before the server has noticed the break.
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
