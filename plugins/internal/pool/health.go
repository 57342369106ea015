package pool

import (
	"errors"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
)

// standing is how far a worker's instance is relied on.
type standing uint8

const (
	// down means that there is no instance to call.
	down standing = iota
	// onTrial means that the instance gets copies of snapshots, for which nobody waits.
	onTrial
	trusted
)

// After trouble, an instance must convert this many snapshots in a row, in time and
// correctly, before any waits for it. So one that stays slow or wrong delays nothing.
const trials = 3

// An instance that is late again this soon after its return rests twice as long.
const relapse = time.Second

// health is what the pool knows of a worker's instance.
type health struct {
	standing   standing
	trialsLeft int
	// trial is a job for this worker alone.
	trial *Job
	// suspect says that a join has failed its checksum, and that no trial has followed yet.
	suspect bool
	// rest keeps a late instance on trial. backAt is when it last came back into use.
	rest   Backoff
	backAt time.Time
}

func (h *health) putOnTrial() {
	h.standing = onTrial
	h.trialsLeft = trials
}

func (h *health) restAfterLateness(fresh Backoff, now time.Time) {
	if h.standing != trusted {
		return
	}
	if now.Sub(h.backAt) >= relapse {
		h.rest = fresh
	}
	h.rest.Fail(now)
}

// pass counts a timely and correct answer, and reports whether it has ended the trials.
func (h *health) pass(now time.Time) bool {
	if h.standing != onTrial {
		return false
	}
	h.trialsLeft = max(h.trialsLeft-1, 0)
	if h.trialsLeft > 0 || !h.rest.Over(now) {
		return false
	}
	h.standing = trusted
	h.backAt = now
	return true
}

func (p *Pool) count(wanted standing) int {
	n := 0
	for _, w := range p.workers {
		if w.standing == wanted {
			n++
		}
	}
	return n
}

// mayTakeJobs lets a worker on trial at the queue while none is trusted, since it then holds only tools' jobs.
func (p *Pool) mayTakeJobs(w *worker) bool {
	return w.standing == trusted || w.standing == onTrial && p.stats.Err != nil
}

// Try offers a snapshot to each instance that is suspect, or idle and on trial.
// It keeps no bytes, and nothing waits for the answer.
//
// A peer could choose bytes that fail, so those serve only until some job has passed.
func (p *Pool) Try(snapshot []byte, fromPeer bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.workers {
		due := w.standing == onTrial && w.idle || w.standing != down && w.suspect
		if !due {
			continue
		}
		trial := p.proven
		if !fromPeer || !trial.proven {
			trial = Job{Input: slices.Clone(snapshot)}
		}
		w.trial = &trial
		w.suspect = false
		w.rouse()
	}
}

// passed counts a correct answer.
func (p *Pool) passed(w *worker, job *Job, late bool) {
	backInUse := false
	p.locked(func() {
		if job.Join {
			p.stats.Joined++
		} else {
			p.stats.Split++
		}
		p.proven = Job{Join: job.Join, Header: job.Header, Input: job.Input, Sum: job.Sum, proven: true}
		if !late && w.pass(time.Now()) {
			backInUse = p.stats.Err != nil
			p.stats.Err = nil
		}
	})
	if backInUse {
		p.config.Logger.Info("plugin is back in use")
	}
}

// demote stops relying on a worker. It fails the jobs of its batch that cannot
// wait for it, and then those in the queue that no other worker can serve.
func (p *Pool) demote(w *worker, to standing, batch []Job, cause error) {
	err := unavailable(cause)
	var stranded []Job
	setAside := false
	p.locked(func() {
		w.standing = to
		w.trialsLeft = trials
		w.trial = nil
		w.idle = false
		if p.count(trusted) == 0 {
			setAside = p.stats.Err == nil
			p.stats.Err = err
			noInstance := p.count(onTrial) == 0
			stranded = p.queue.extract(func(job *Job) bool { return job.Seat != nil || noInstance })
		}
		p.wakeIdleWorker()
	})
	if setAside && !errors.Is(cause, errClosed) {
		p.config.Logger.Warn("plugin is set aside", "error", printable.Error(cause))
	}
	for i := range batch {
		if batch[i].Seat != nil || to == down {
			p.finish(&batch[i], nil, err)
		}
	}
	p.fail(stranded, err)
}
