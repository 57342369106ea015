package plugins

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Program says how to run a plugin. It runs with the host's rights: there is no sandbox.
type Program struct {
	// Path is the file to run. A bare name is looked up in PATH.
	Path string
	Args []string
	// Env is the environment, as "NAME=value". Nothing of the host's is passed on.
	Env []string
	// SHA256, if set, is the hash in hex that the file must have at every start.
	SHA256 string
}

// Options tunes a Host. A zero field takes its default.
type Options struct {
	// Logger gets what the plugin prints, its failures and restarts, and why a
	// connection goes without it. By default nothing is logged.
	Logger *slog.Logger

	// Deadline is how long snapshots wait for a call before they go without the
	// plugin. The default of 50 ms is three ticks at 60 Hz.
	Deadline time.Duration
	// HangTimeout is how long a call may take before the plugin is restarted.
	// The default is 2 s, or Deadline if that is longer.
	HangTimeout time.Duration
	// StartTimeout is how long the program may take to start. The default is 4 s.
	StartTimeout time.Duration
	// MinBackoff is the pause after a failure, which doubles with each further
	// one up to MaxBackoff. A plugin that has worked for MaxBackoff starts
	// afresh. The defaults are 100 ms and 30 s.
	MinBackoff, MaxBackoff time.Duration

	// MaxReply bounds the plugin's reply to one call. A batch holds an eighth of
	// that, since fields can be several times as large as their snapshot. The
	// default is 32 MiB, and the least is 1 MiB.
	MaxReply int

	// Codec makes the codec for the fields. The default is [fields.New]. Both ends need the same.
	Codec func(*schema.Schema) codec.Structured
}

func (o Options) withDefaults() (Options, error) {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.Codec == nil {
		o.Codec = fields.New
	}
	o.Deadline = cmp.Or(o.Deadline, 50*time.Millisecond)
	o.HangTimeout = cmp.Or(o.HangTimeout, max(o.Deadline, 2*time.Second))
	o.StartTimeout = cmp.Or(o.StartTimeout, 4*time.Second)
	o.MinBackoff = cmp.Or(o.MinBackoff, 100*time.Millisecond)
	o.MaxBackoff = cmp.Or(o.MaxBackoff, max(o.MinBackoff, 30*time.Second))
	o.MaxReply = cmp.Or(o.MaxReply, 32<<20)

	var problem string
	switch {
	case min(o.Deadline, o.StartTimeout, o.MinBackoff) < 0:
		problem = "a duration is negative"
	case o.HangTimeout < o.Deadline:
		problem = fmt.Sprintf("HangTimeout (%v) is less than Deadline (%v)", o.HangTimeout, o.Deadline)
	case o.MaxBackoff < o.MinBackoff:
		problem = fmt.Sprintf("MaxBackoff (%v) is less than MinBackoff (%v)", o.MaxBackoff, o.MinBackoff)
	case o.MaxReply < 1<<20:
		problem = fmt.Sprintf("MaxReply (%d) is less than 1 MiB", o.MaxReply)
	default:
		return o, nil
	}
	return o, fmt.Errorf("%w: %s", deltamw.ErrConfig, problem)
}

// backoff spaces the returns of something that keeps failing.
type backoff struct {
	pause time.Duration
	until time.Time
}

// fail returns how long to pause from now.
func (b *backoff) fail(o *Options) time.Duration {
	now := time.Now()
	if now.Sub(b.until) >= o.MaxBackoff {
		b.pause = 0
	}
	b.pause = min(max(2*b.pause, o.MinBackoff), o.MaxBackoff)
	b.until = now.Add(b.pause)
	return b.pause
}

func (b *backoff) over() bool { return !time.Now().Before(b.until) }
