package pluginhost

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/internal/audit"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// Host runs one plugin for any number of connections. It adds workers as the load
// grows, and restarts those that fail. Every method may be called from any goroutine.
//
// A nil Host stands for a missing plugin: its Configure, NewLink, NewRoom, Wrap
// and Close work, and snapshots travel as they are.
type Host struct {
	options Options
	// synchronous says that the game's calls wait for the plugin.
	synchronous bool
	pool        *pool.Pool
	codec       *packed.Codec
	audits      audit.Budget
}

// Stats counts what a Host has done.
type Stats struct {
	// Calls counts the batches given to the plugin, and Late those that passed the deadline.
	Calls, Late uint64
	// Split and Joined count the answers that passed their check, trials included.
	Split, Joined uint64
	// Declined counts the snapshots that the plugin refused.
	Declined uint64
	// Overflows counts the snapshots that found the queue full.
	Overflows uint64
	// Failures counts crashes, hangs, wrong answers and failed starts.
	Failures uint64
	// Restarts counts the starts that followed a failure and succeeded.
	Restarts uint64
	// Err is why the plugin is not in use now, or nil.
	Err error
	// Expired counts the snapshots that waited in the queue for longer than
	// Options.Deadline. Shed counts the times that a connection or a Room was taken off the
	// plugin to relieve such an overload.
	Expired, Shed uint64
	// Workers is how many instances of the plugin are running now.
	Workers int
}

func init() { pool.StartHost = start }

// start returns the Host for a program.
func start(ctx context.Context, program pool.Program, options Options) (*Host, error) {
	options, err := options.withDefaults(min(runtime.GOMAXPROCS(0), maxWorkers))
	if err != nil {
		return nil, err
	}
	options.Logger = options.Logger.With("plugin", printable.Text(program.Name()))
	h := &Host{options: options}
	err = h.start(ctx, 1, func(ctx context.Context) (pool.Instance, encoder.Description, error) {
		return program.Launch(ctx, options.MaxReply, options.Logger)
	})
	if err != nil {
		return nil, printable.Error(fmt.Errorf("plugin %s: %w", program.Name(), err))
	}
	return h, nil
}

func (h *Host) start(ctx context.Context, minWorkers int, launch pool.Launch) (err error) {
	h.pool, err = pool.Start(ctx, pool.Config{
		Launch:       launch,
		MinWorkers:   minWorkers,
		MaxWorkers:   h.options.Workers,
		Deadline:     h.options.Deadline,
		HangTimeout:  h.options.HangTimeout,
		StartTimeout: h.options.StartTimeout,
		Backoff:      h.options.backoff(),
		MaxReply:     h.options.MaxReply,
		Logger:       h.options.Logger,
	})
	if err != nil {
		return err
	}
	h.codec = newCodec(h.pool.Description, h.options.Codec(h.pool.Layout.Schema), learned.New())
	return nil
}

const identityPrefix = "plugin:"

// newCodec names the codec after everything that both ends must share, so that
// the core's handshake settles whether they do.
func newCodec(d encoder.Description, split, whole codec.Codec) *packed.Codec {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", pool.Identity(d), split.Name(), whole.Name()))
	name := fmt.Sprintf("%s%s@%s:%x", identityPrefix, label(d.Name, 22), label(d.Version, 16), sum[:8])
	return packed.NewCodec(name, split, whole)
}

// label cuts text down to printable ASCII that fits a codec's name.
func label(text string, size int) []byte {
	return bytes.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return '_'
		}
		return r
	}, []byte(text[:min(len(text), size)]))
}

// Description returns what the plugin said of itself. After a restart it must say the same.
func (h *Host) Description() encoder.Description { return h.pool.Description }

// Stats returns the host's figures so far.
func (h *Host) Stats() Stats { return Stats(h.pool.Stats()) }

// Close ends the plugin and waits for it. Connections go on without it. Close
// may be called twice, and always returns nil.
func (h *Host) Close() error {
	if h != nil {
		h.pool.Close()
	}
	return nil
}

// Codec returns the codec for the states that [Host.Pack] makes. Its payloads
// are those of a live connection.
func (h *Host) Codec() codec.Codec { return h.codec }

// Pack is for tools and tests: it waits for the plugin, without the deadline, and
// returns the state that would travel for a snapshot. The state is valid even
// with an error, which says why it holds the snapshot as it is.
func (h *Host) Pack(ctx context.Context, snapshot []byte) (state []byte, fallback error) {
	state, err := h.pool.Do(ctx, pool.Job{Input: bytes.Clone(snapshot)})
	if err != nil {
		return packed.Whole(snapshot, 0), err
	}
	return state, nil
}

// Unpack returns the snapshot in a state from [Host.Pack], checked against its checksum.
func (h *Host) Unpack(ctx context.Context, state []byte) ([]byte, error) {
	if snapshot, _, ok := packed.AsWhole(state); ok {
		return bytes.Clone(snapshot), nil
	}
	job, err := h.joinJob(state)
	if err != nil {
		return nil, err
	}
	return h.pool.Do(ctx, job)
}

// joinJob checks a state, so that the plugin sees only values of its schema.
func (h *Host) joinJob(state []byte) (pool.Job, error) {
	sum, header, fields, err := h.pool.Layout.Open(bytes.Clone(state))
	return pool.Job{Join: true, Header: header, Input: fields, Sum: sum}, err
}

// convert gives a connection's job to the plugin. The job's Done is called before
// convert returns if the host is synchronous or the plugin cannot take the job, so
// the caller holds no lock that Done needs.
func (h *Host) convert(job pool.Job) {
	if h.synchronous {
		job.Done(h.pool.Do(context.Background(), job))
		return
	}
	if err := h.pool.Submit(job); err != nil {
		job.Done(nil, err)
	}
}
