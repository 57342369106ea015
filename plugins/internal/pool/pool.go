// Package pool gets snapshots through a plugin in time, or says in time why not.
//
// Jobs wait in one queue. Each worker owns one instance of the plugin, takes
// short batches, checks the answers, and replaces an instance that fails. Workers
// are added while jobs wait too long. If that is not enough, whole connections
// lose their [Seat].
package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
)

// Why a job has no output. Package pluginhost exports and explains them.
var (
	ErrDeclined    = errors.New("the plugin declined")
	ErrWrongAnswer = errors.New("the plugin's answer is wrong")
	ErrUnavailable = errors.New("the plugin is unavailable")
	ErrMismatch    = errors.New("the ends do not have the same plugin")
)

// ErrShed means that a connection has no Seat.
var ErrShed = fmt.Errorf("%w: it has more connections than it can serve within Deadline", ErrUnavailable)

var (
	errClosed    = errors.New("its host is closed")
	errQueueFull = fmt.Errorf("%w: its queue is full", ErrUnavailable)
	errExpired   = fmt.Errorf("%w: it was busy for longer than Deadline", ErrUnavailable)
)

// Instance is one life of a plugin. It gets one call at a time.
type Instance interface {
	Convert(ctx context.Context, items []convert.Item, maxReply int) ([]convert.Result, error)
	// Exited is closed if the instance ends by itself, and ExitError then says how.
	Exited() <-chan struct{}
	ExitError() error
	Stop()
}

// Program is a plugin that runs as child processes.
type Program interface {
	// Name identifies the program in logs.
	Name() string
	// Launch starts one process, unless ctx ends first.
	Launch(ctx context.Context, maxReply int, logger *slog.Logger) (Instance, encoder.Description, error)
}

// StartHost is a func(context.Context, Program, pluginhost.Options) (*pluginhost.Host, error).
// Package pluginhost sets it and plugins.Start calls it. Those packages are apart so that
// pluginhost links no gRPC, and this variable keeps the function out of the public API.
var StartHost any

// Launch starts an Instance, unless ctx ends first.
type Launch func(ctx context.Context) (Instance, encoder.Description, error)

// Config has no defaults. pluginhost.Options explains the fields.
type Config struct {
	Launch                              Launch
	MinWorkers, MaxWorkers              int
	Deadline, HangTimeout, StartTimeout time.Duration
	Backoff                             Backoff
	MaxReply                            int
	Logger                              *slog.Logger
}

// Stats is pluginhost.Stats, which explains the fields.
type Stats struct {
	Calls, Late   uint64
	Split, Joined uint64
	Declined      uint64
	Overflows     uint64
	Failures      uint64
	Restarts      uint64
	Err           error
	Expired, Shed uint64
	Workers       int
}

// Pool runs one plugin. Every method may be called from any goroutine.
type Pool struct {
	// Description is what every instance says of itself, and Layout is that of its states.
	Description encoder.Description
	Layout      *packed.Layout

	config  Config
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex
	// stats.Err is nil exactly while some worker is trusted.
	stats     Stats
	workers   []*worker
	queue     queue
	open      openJobs
	admission admission
	// grownAt is when a worker last got an instance.
	grownAt time.Time
	// proven is the last job that passed, to be tried again in place of a peer's bytes.
	proven Job
}

// Start launches the first instance. The context bounds only that.
func Start(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{
		config:    config,
		queue:     queue{maxBytes: config.MaxReply, callTime: config.Deadline / callsPerDeadline},
		admission: newAdmission(config.Deadline, config.Backoff.Max, time.Now()),
	}
	first, description, err := p.launch(ctx)
	if err != nil {
		return nil, err
	}
	p.Description = description
	p.Layout, err = packed.NewLayout(description.Schema)
	if err != nil {
		first.Stop()
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addWorker(first)
	for len(p.workers) < config.MinWorkers {
		p.addWorker(nil)
	}
	return p, nil
}

func (p *Pool) launch(ctx context.Context) (Instance, encoder.Description, error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.StartTimeout)
	defer cancel()
	return p.config.Launch(ctx)
}

// Identity returns the text by which descriptions are compared. It is hashed
// into the name of a plugin's codec, so it must not change.
func Identity(d encoder.Description) string {
	return fmt.Sprintf("%q version %q with schema %016x", d.Name, d.Version, d.Schema.Hash())
}

// Stats returns the figures so far.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Workers = p.count(onTrial) + p.count(trusted)
	return stats
}

// Close ends every instance and waits for them. It may be called twice.
func (p *Pool) Close() {
	// No worker is added once the lock has been held with the context ended.
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.working.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Err = unavailable(errClosed)
}

// Admit returns nil if the plugin is in use and the connection has a Seat, which
// it may get by this call.
func (p *Pool) Admit(seat *Seat) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.admit(seat, time.Now())
}

func (p *Pool) admit(seat *Seat, now time.Time) error {
	if p.stats.Err != nil {
		return p.stats.Err
	}
	if !p.admission.admit(seat, now, p.count(trusted)) {
		return ErrShed
	}
	return nil
}

// Submit queues a job, or says why not. It never waits. A job with a Seat is done
// within twice the deadline: once in the queue, and once in a call.
func (p *Pool) Submit(job Job) error {
	job.queuedAt = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if job.Seat != nil {
		if err := p.admit(job.Seat, job.queuedAt); err != nil {
			return err
		}
		job.Seat.served = job.Seat.served || job.Join
		job.newcomer = !job.Seat.served
	} else if p.count(down) == len(p.workers) {
		return p.stats.Err
	}
	if !p.queue.fits(&job) {
		p.stats.Overflows++
		p.miss(job.Seat, job.queuedAt)
		return errQueueFull
	}
	p.open.add(&job)
	p.queue.push(job)
	p.wakeIdleWorker()
	return nil
}

// miss counts against a connection that the plugin had no time or room for.
func (p *Pool) miss(seat *Seat, now time.Time) {
	if seat != nil && p.admission.miss(seat, now) {
		p.stats.Shed++
	}
}

// Do submits a job and waits for its output.
func (p *Pool) Do(ctx context.Context, job Job) ([]byte, error) {
	var output []byte
	outcome := make(chan error, 1)
	job.Done = func(b []byte, err error) {
		output = b
		outcome <- err
	}
	if err := p.Submit(job); err != nil {
		return nil, err
	}
	select {
	case err := <-outcome:
		return output, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Settle waits until the jobs with a Seat that were submitted so far are done.
func (p *Pool) Settle(ctx context.Context) error {
	p.mu.Lock()
	settled := p.open.watch()
	p.mu.Unlock()
	if settled == nil {
		return nil
	}
	select {
	case <-settled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finish hands on a job's outcome, unless that has been done. The caller does not hold the lock.
func (p *Pool) finish(job *Job, output []byte, err error) {
	done := job.Done
	if done == nil {
		return
	}
	job.Done = nil
	done(output, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open.remove(job)
}

func (p *Pool) fail(jobs []Job, err error) {
	for i := range jobs {
		p.finish(&jobs[i], nil, err)
	}
}

// locked runs change under the pool's lock.
func (p *Pool) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func unavailable(cause error) error {
	return fmt.Errorf("%w: %w", ErrUnavailable, printable.Error(cause))
}
