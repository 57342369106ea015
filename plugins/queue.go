package plugins

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// With resultOverhead for each, this many jobs take half of the least MaxReply.
const maxJobs = 1024

var errQueueFull = fmt.Errorf("%w: its queue is full", ErrUnavailable)

// job is one snapshot to split or to join.
type job struct {
	join bool
	// The plugin sees input, and not header.
	header, input []byte
	// sum is the checksum that a join must give.
	sum uint32
	// A patient job has no deadline, and does not mind a plugin that is on trial.
	patient bool
	// proven says that the job has passed before, so that a wrong answer is the plugin's fault.
	proven bool
	// done gets the packed state or the joined snapshot. The supervisor calls it
	// once, without a lock.
	done func(output []byte, err error)
}

// batch is the jobs of one call.
type batch struct {
	jobs  []job
	bytes int
	// settle closes settled, once no connection waits for any of the jobs.
	settled chan struct{}
	settle  func()
}

func newBatch() *batch {
	settled := make(chan struct{})
	return &batch{settled: settled, settle: sync.OnceFunc(func() { close(settled) })}
}

func (b *batch) request(maxReply int) *pluginv1.ConvertRequest {
	request := &pluginv1.ConvertRequest{MaxResponseBytes: uint64(maxReply)}
	for _, j := range b.jobs {
		item := &pluginv1.Item{Work: &pluginv1.Item_Snapshot{Snapshot: j.input}}
		if j.join {
			item.Work = &pluginv1.Item_Fields{Fields: j.input}
		}
		request.Items = append(request.Items, item)
	}
	return request
}

// submit queues a job, or says why not. It never waits.
func (h *Host) submit(j job) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.running || h.stats.Err != nil && !j.patient {
		return h.stats.Err
	}
	return h.enqueue(j)
}

func (h *Host) enqueue(j job) error {
	if h.next == nil {
		h.next = newBatch()
	}
	b := h.next
	if len(b.jobs) == maxJobs || len(b.jobs) > 0 && b.bytes+len(j.input) > h.options.MaxReply/8 {
		h.stats.Overflows++
		return errQueueFull
	}
	b.jobs, b.bytes = append(b.jobs, j), b.bytes+len(j.input)
	select {
	case h.queued <- struct{}{}:
	default:
	}
	return nil
}

// try offers a snapshot to a plugin that is suspect, or idle and on trial. Nothing
// waits for the answer. It reports whether the plugin is in use already.
//
// A peer could choose bytes that fail, so those serve only until some job has passed.
func (h *Host) try(snapshot []byte, fromPeer bool) (inUse bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running && (h.suspect || h.stats.Err != nil && h.next == nil && h.current == nil) {
		trial := h.proven
		if !fromPeer || !trial.proven {
			trial = job{input: slices.Clone(snapshot)}
		}
		if h.enqueue(trial) == nil {
			h.suspect = false
		}
	}
	return h.stats.Err == nil
}

// settle waits until the snapshots submitted so far have gone on their way.
func (h *Host) settle(ctx context.Context) error {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	batches := [...]*batch{h.current, h.next}
	h.mu.Unlock()
	for _, b := range batches {
		if b == nil {
			continue
		}
		select {
		case <-b.settled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// abandon fails the jobs that are still open: all, or those with a deadline.
func abandon(jobs []job, all bool, err error) {
	for i := range jobs {
		if j := &jobs[i]; all || !j.patient {
			j.finish(nil, err)
		}
	}
}

func (j *job) finish(output []byte, err error) {
	if done := j.done; done != nil {
		j.done = nil
		done(output, err)
	}
}
