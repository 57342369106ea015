package plugins

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/internal/child"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// Host runs one plugin for any number of connections, and restarts it when it
// fails. Every method may be called from any goroutine.
//
// A nil Host stands for a missing plugin: its Configure, NewLink, NewRoom, Wrap
// and Close work, and snapshots travel as they are.
type Host struct {
	options     Options
	description Description
	layout      *packed.Layout
	codec       *packed.Codec
	launch      func(context.Context) (instance, error)

	stop    context.CancelFunc
	stopped chan struct{}
	queued  chan struct{}

	mu    sync.Mutex
	stats Stats
	// running says that there is an instance to call.
	running bool
	// proofs is how many more trials the plugin must pass before snapshots wait for it.
	proofs int
	// suspect says that a join has failed its checksum, and that no trial has followed yet.
	suspect bool
	// proven is the last job that passed, to be tried again in place of a peer's bytes.
	proven job
	// rest keeps a late plugin on trial. backAt is when it last came back into use.
	rest   backoff
	backAt time.Time
	// next collects the jobs that arrive during the call for current.
	next, current *batch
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
	// Restarts counts the starts after the first that succeeded.
	Restarts uint64
	// Err is why the plugin is not in use now, or nil.
	Err error
}

// instance is one life of a plugin.
type instance interface {
	Describe(context.Context) (*pluginv1.DescribeResponse, error)
	Convert(context.Context, *pluginv1.ConvertRequest) (*pluginv1.ConvertResponse, error)
	Exited() <-chan struct{}
	ExitError() error
	Stop()
}

// Start runs a plugin as a child process, which lives until [Host.Close] or the
// end of this process. The context bounds only the start.
func Start(ctx context.Context, program Program, options Options) (*Host, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	options.Logger = options.Logger.With("plugin", program.Path)
	spec := child.Spec{
		Path: program.Path, Args: program.Args, Env: program.Env, SHA256: program.SHA256,
		MaxReply: options.MaxReply, Logger: options.Logger,
	}
	h, err := newHost(ctx, options, func(ctx context.Context) (instance, error) { return child.Start(ctx, spec) })
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", program.Path, err)
	}
	return h, nil
}

// Embed runs an encoder inside this process, with the same checks and deadlines.
// It pairs with the same encoder run as a program. A panic counts as a crash.
// A call that hangs cannot be ended, and the encoder is not used until it returns.
func Embed(encoder Encoder, options Options) (*Host, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	c, err := newConverter(encoder)
	if err != nil {
		return nil, err
	}
	options.Logger = options.Logger.With("plugin", c.description.Name)
	return newHost(context.Background(), options, func(context.Context) (instance, error) { return embedded{c}, nil })
}

type embedded struct{ converter *converter }

func (e embedded) Describe(context.Context) (*pluginv1.DescribeResponse, error) {
	return e.converter.describe(), nil
}

func (e embedded) Convert(_ context.Context, request *pluginv1.ConvertRequest) (response *pluginv1.ConvertResponse, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the encoder panicked: %v", cause)
		}
	}()
	return e.converter.convert(request), nil
}

func (embedded) Exited() <-chan struct{} { return nil }
func (embedded) ExitError() error        { return nil }
func (embedded) Stop()                   {}

func newHost(ctx context.Context, options Options, launch func(context.Context) (instance, error)) (*Host, error) {
	h := &Host{options: options, launch: launch, running: true, stopped: make(chan struct{}), queued: make(chan struct{}, 1)}
	first, description, err := h.start(ctx)
	if err != nil {
		return nil, err
	}
	if h.layout, err = packed.NewLayout(description.Schema); err != nil {
		first.Stop()
		return nil, err
	}
	h.description = description
	h.codec = h.newCodec()
	ctx, h.stop = context.WithCancel(context.Background())
	go h.supervise(ctx, first)
	return h, nil
}

func (h *Host) start(ctx context.Context) (instance, Description, error) {
	ctx, cancel := context.WithTimeout(ctx, h.options.StartTimeout)
	defer cancel()
	started, err := h.launch(ctx)
	if err != nil {
		return nil, Description{}, err
	}
	var parsed *schema.Schema
	described, err := started.Describe(ctx)
	if err == nil {
		parsed, err = schema.Parse([]byte(described.Schema))
	}
	if err != nil {
		started.Stop()
		return nil, Description{}, err
	}
	return started, Description{Name: described.Name, Version: described.Version, Schema: parsed}, nil
}

const identityPrefix = "plugin:"

// newCodec names the codec after everything that both ends must share, so that
// the core's handshake settles whether they do.
func (h *Host) newCodec() *packed.Codec {
	d, split, whole := &h.description, h.options.Codec(h.layout.Schema), learned.New()
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", d.identity(), split.Name(), whole.Name()))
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
func (h *Host) Description() Description { return h.description }

// Stats returns the host's figures so far.
func (h *Host) Stats() Stats {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stats
}

// Close ends the plugin and waits for it. Connections go on without it. Close
// may be called twice, and always returns nil.
func (h *Host) Close() error {
	if h != nil {
		h.stop()
		<-h.stopped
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
	state, err := h.await(ctx, job{input: bytes.Clone(snapshot)})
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
	j, err := h.joinJob(state)
	if err != nil {
		return nil, err
	}
	return h.await(ctx, j)
}

// joinJob checks a state, so that the plugin sees only values of its schema.
func (h *Host) joinJob(state []byte) (job, error) {
	sum, header, fields, err := h.layout.Open(bytes.Clone(state))
	return job{join: true, header: header, input: fields, sum: sum}, err
}

func (h *Host) await(ctx context.Context, j job) ([]byte, error) {
	var output []byte
	result := make(chan error, 1)
	j.patient, j.done = true, func(b []byte, err error) {
		output = b
		result <- err
	}
	if err := h.submit(j); err != nil {
		return nil, err
	}
	select {
	case err := <-result:
		return output, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
