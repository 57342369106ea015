package pool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
)

// spareTime is how long a worker stays after the load last called for it.
const spareTime = time.Minute

var errRetired = errors.New("the worker is no longer needed")

// worker is a goroutine that owns one instance at a time. The pool's lock guards its fields.
type worker struct {
	health
	// idle says that the worker waits on wake, and has not been woken yet.
	idle bool
	wake chan struct{}
}

// addWorker starts a worker, which launches an instance unless it is given one.
func (p *Pool) addWorker(instance Instance) {
	w := &worker{wake: make(chan struct{}, 1)}
	if instance != nil {
		w.standing = trusted
	}
	p.workers = append(p.workers, w)
	p.working.Go(func() { p.supervise(w, instance) })
}

// grow follows a job that has waited too long. It adds as many workers as would have
// served that job and those behind it in time, unless the plugin is failing.
func (p *Pool) grow(job *Job, now time.Time) {
	p.admission.allNeededAt = now
	// A job from before the last worker came says nothing about the present number.
	if job.queuedAt.Before(p.grownAt) || p.count(trusted) < len(p.workers) || p.life.Err() != nil {
		return
	}
	burst := float64(now.Sub(job.queuedAt))*float64(len(p.workers)) + p.queue.backlog()
	needed := min(math.Ceil(burst/(targetWait*float64(p.config.Deadline))), float64(p.config.MaxWorkers))
	for len(p.workers) < int(needed) {
		p.addWorker(nil)
	}
}

// retire removes the worker if the others are enough, and reports whether it did.
func (p *Pool) retire(w *worker) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	othersTrusted := p.count(trusted)
	if w.standing == trusted {
		othersTrusted--
	}
	if othersTrusted < p.config.MinWorkers || len(p.queue.jobs) > 0 || time.Since(p.admission.allNeededAt) < spareTime {
		return false
	}
	p.admission.allNeededAt = time.Now()
	p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
	return true
}

func (p *Pool) wakeIdleWorker() {
	for _, w := range p.workers {
		if w.idle && p.mayTakeJobs(w) {
			w.rouse()
			return
		}
	}
}

func (w *worker) rouse() {
	w.idle = false
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// supervise serves with one instance after another, until the pool closes or the worker retires.
func (p *Pool) supervise(w *worker, instance Instance) {
	var err error
	if instance == nil {
		instance, err = p.launchFor(w, false)
	}
	backoff := p.config.Backoff
	for {
		// An embedded encoder may never end its last call, and must not get another before.
		var lastCall <-chan struct{}
		if instance != nil {
			lastCall, err = p.serve(w, instance)
			p.demote(w, down, nil, err)
			instance.Stop()
		}
		if p.life.Err() != nil || errors.Is(err, errRetired) {
			return
		}
		pause := backoff.Fail(time.Now())
		p.countFailure(err)
		p.config.Logger.Warn("plugin failed", "error", printable.Error(err), "restart_in", pause)
		if !receive(p.life, time.After(pause)) || lastCall != nil && !receive(p.life, lastCall) || p.retire(w) {
			return
		}
		instance, err = p.launchFor(w, true)
	}
}

func (p *Pool) countFailure(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Failures++
	if p.stats.Err != nil {
		p.stats.Err = unavailable(cause)
	}
}

// launchFor starts an instance, which must be the plugin that connections have agreed on.
func (p *Pool) launchFor(w *worker, restart bool) (Instance, error) {
	instance, description, err := p.launch(p.life)
	if err != nil {
		return nil, err
	}
	if was, is := Identity(p.Description), Identity(description); is != was {
		instance.Stop()
		return nil, fmt.Errorf("%w: the program is now %.200s, and connections have agreed on %.200s", ErrMismatch, is, was)
	}
	p.locked(func() {
		w.putOnTrial()
		p.grownAt = time.Now()
		if restart {
			p.stats.Restarts++
		} else if p.stats.Err == nil {
			w.standing = trusted
			p.admission.reopen()
		}
	})
	if restart {
		p.config.Logger.Info("plugin restarted")
	} else {
		p.config.Logger.Debug("plugin has another worker")
	}
	return instance, nil
}

// serve makes calls until the instance must go, and returns the cause.
func (p *Pool) serve(w *worker, instance Instance) (lastCall <-chan struct{}, err error) {
	spareCheck := time.NewTicker(spareTime)
	defer spareCheck.Stop()
	var batch []Job
	for p.life.Err() == nil {
		batch = p.nextBatch(w, batch[:0])
		if len(batch) > 0 {
			lastCall, err = p.call(w, instance, batch)
			if err != nil {
				return lastCall, err
			}
			clear(batch)
			continue
		}
		select {
		case <-w.wake:
		case <-p.life.Done():
		case <-instance.Exited():
			return nil, instance.ExitError()
		case <-spareCheck.C:
			if p.retire(w) {
				return nil, errRetired
			}
		}
	}
	return nil, errClosed
}

func receive[T any](ctx context.Context, from <-chan T) bool {
	select {
	case <-from:
		return true
	case <-ctx.Done():
		return false
	}
}
