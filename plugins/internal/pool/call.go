package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/plugins/internal/convert"
)

// nextBatch appends the worker's next jobs to dst. If there are none, the worker counts as idle.
func (p *Pool) nextBatch(w *worker, dst []Job) []Job {
	p.expire()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case w.trial != nil:
		dst = append(dst, *w.trial)
		w.trial = nil
	case len(p.queue.jobs) > 0 && p.mayTakeJobs(w):
		dst = p.queue.takeBatch(dst)
		p.noteWait(&dst[0], len(dst), time.Now())
		for _, job := range dst {
			if job.newcomer {
				job.Seat.served = true
			}
		}
	}
	w.idle = len(dst) == 0
	if !w.idle {
		p.stats.Calls++
	}
	if len(p.queue.jobs) > 0 {
		p.wakeIdleWorker()
	}
	return dst
}

// noteWait records the wait of some jobs, given the first of them.
func (p *Pool) noteWait(job *Job, jobs int, now time.Time) {
	wait := now.Sub(job.queuedAt)
	p.admission.waited(jobs, wait)
	if float64(wait) > targetWait*float64(p.config.Deadline) {
		p.grow(job, now)
	}
}

// expire fails the jobs that have waited for as long as they may, and the other
// jobs of the connections that have lost their seats by that.
func (p *Pool) expire() {
	now := time.Now()
	p.mu.Lock()
	expired := p.queue.extract(func(job *Job) bool {
		if job.Seat == nil || job.Seat.held && now.Sub(job.queuedAt) < job.patience(p.config.Deadline) {
			return false
		}
		p.noteWait(job, 1, now)
		// A newcomer may try again at once if a worker has come meanwhile.
		if !job.newcomer || job.queuedAt.After(p.grownAt) {
			p.miss(job.Seat, now)
		}
		p.stats.Expired++
		return true
	})
	overloaded := p.admission.takeAlarm()
	p.mu.Unlock()
	p.fail(expired, errExpired)
	if overloaded {
		p.config.Logger.Warn("plugin is overloaded, so some connections go without it", "deadline", p.config.Deadline)
	}
}

// call finishes every job of a batch. An error means that the instance must go.
// The channel is closed once the instance has returned from the call.
func (p *Pool) call(w *worker, instance Instance, batch []Job) (<-chan struct{}, error) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(p.life, p.config.HangTimeout)
	defer cancel()

	items := make([]convert.Item, len(batch))
	for i := range batch {
		items[i] = convert.Item{Join: batch[i].Join, Input: batch[i].Input}
	}
	var results []convert.Result
	var callErr error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		results, callErr = instance.Convert(ctx, items, p.config.MaxReply)
	}()

	late := false
	select {
	case <-returned:
	case <-ctx.Done():
	case <-time.After(p.config.Deadline):
		late = true
		p.overdue(w, batch)
	}

	var err error
	switch answered := receive(ctx, returned); {
	case p.life.Err() != nil:
		err = errClosed
	case !answered || callErr != nil && ctx.Err() != nil:
		err = fmt.Errorf("it did not answer within HangTimeout (%v)", p.config.HangTimeout)
	case callErr != nil:
		err = fmt.Errorf("the call failed: %w", callErr)
	default:
		err = p.deliver(w, batch, results, late)
	}
	if err != nil {
		p.demote(w, down, batch, err)
		return returned, err
	}
	took := time.Since(start)
	p.locked(func() {
		p.queue.timed(batch, took)
		p.admission.worked(took)
	})
	return returned, nil
}

// overdue lets the connections that wait for a late call go on without it.
func (p *Pool) overdue(w *worker, batch []Job) {
	cause := fmt.Errorf("a call took longer than Deadline (%v)", p.config.Deadline)
	p.locked(func() {
		p.stats.Late++
		w.restAfterLateness(p.config.Backoff, time.Now())
	})
	p.demote(w, onTrial, batch, cause)
}

// deliver checks the answers and hands them on. It stops at one that shows the plugin to be wrong.
func (p *Pool) deliver(w *worker, batch []Job, results []convert.Result, late bool) error {
	if len(results) != len(batch) {
		return fmt.Errorf("%w: %d results for %d snapshots", ErrWrongAnswer, len(results), len(batch))
	}
	for i, result := range results {
		job := &batch[i]
		output, err := p.check(job, result)
		switch {
		case err == nil:
			p.passed(w, job, late)
		case errors.Is(err, ErrDeclined):
			p.locked(func() { p.stats.Declined++ })
			p.config.Logger.Debug("plugin declined a snapshot", "error", err)
		case job.Join && !job.proven:
			// The fault may be the peer's, who must not be able to take the plugin from others. A trial will tell.
			p.locked(func() { w.suspect = true })
		default:
			return err
		}
		p.finish(job, output, err)
	}
	return nil
}
