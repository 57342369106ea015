package pluginhost

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// Options tunes a Host. A zero field takes its default.
type Options struct {
	// Logger gets what the plugin prints, its failures and restarts, and why a
	// connection goes without it. By default nothing is logged.
	Logger *slog.Logger

	// Deadline is how long a snapshot waits for its turn, and then for its call,
	// before it goes without the plugin. The default of 50 ms is three ticks at 60 Hz.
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

	// MaxReply bounds the plugin's reply to one call, and the snapshots that wait
	// for one. A batch holds an eighth of it, since fields can be several times as
	// large as their snapshot. The default is 32 MiB, and the least is 1 MiB.
	MaxReply int

	// Codec makes the codec for the fields. The default is [fields.New]. Both ends need the same.
	Codec func(*schema.Schema) codec.Structured

	// Workers is the most calls to the plugin that run at once. For a program, each worker
	// is a process, further ones run only while the load calls for them, and the default is
	// GOMAXPROCS. For [Embed] the default is 1: set more only if the encoder is safe for
	// concurrent use.
	Workers int
}

func (o Options) withDefaults(workers int) (Options, error) {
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
	o.Workers = cmp.Or(o.Workers, workers)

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
	case o.Workers < 0 || o.Workers > maxWorkers:
		problem = fmt.Sprintf("Workers (%d) is not between 1 and %d", o.Workers, maxWorkers)
	default:
		return o, nil
	}
	return o, fmt.Errorf("%w: %s", deltamw.ErrConfig, problem)
}

// maxWorkers is more than a server has cores.
const maxWorkers = 1024

func (o *Options) backoff() pool.Backoff { return pool.Backoff{Min: o.MinBackoff, Max: o.MaxBackoff} }
