package pool

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
)

// Job is one snapshot to split, or one set of fields to join. Its bytes must not change.
type Job struct {
	Join bool
	// The plugin sees Input, and not Header.
	Header, Input []byte
	// Sum is the checksum that a join must give.
	Sum uint32
	// Seat is that of the connection which waits for the job. A job without one is
	// a tool's: it has no deadline, and does not mind a plugin that is on trial.
	Seat *Seat
	// Done gets the packed state or the joined snapshot. A worker calls it once, without a lock.
	Done func(output []byte, err error)

	queuedAt time.Time
	number   uint64
	// newcomer says that the job is a split for a connection that has not sent fields
	// yet, and so loses nothing by going on without.
	newcomer bool
	// proven says that the job has passed before, so that a wrong answer is the plugin's fault.
	proven bool
}

// patience returns how long the job may wait in the queue.
func (j *Job) patience(deadline time.Duration) time.Duration {
	if j.newcomer && !j.Seat.served {
		return time.Duration(newcomerWait * float64(deadline))
	}
	return deadline
}

// check returns the job's output, if the plugin's answer is right.
func (p *Pool) check(job *Job, result convert.Result) ([]byte, error) {
	switch {
	case result.Declined != "":
		return nil, printable.Error(fmt.Errorf("%w: %.256s", ErrDeclined, result.Declined))
	case job.Join:
		snapshot := result.Snapshot
		if len(job.Header) > 0 {
			snapshot = slices.Concat(job.Header, snapshot)
		}
		if packed.Sum(snapshot) != job.Sum {
			return nil, fmt.Errorf("%w: the joined snapshot fails the sender's checksum", ErrWrongAnswer)
		}
		return snapshot, nil
	case !bytes.Equal(result.Snapshot, job.Input):
		return nil, fmt.Errorf("%w: a snapshot of %d bytes joins to %d, which differ from byte %d on",
			ErrWrongAnswer, len(job.Input), len(result.Snapshot), commonPrefix(job.Input, result.Snapshot))
	}
	if _, err := p.Description.Schema.Read(result.Fields); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongAnswer, err)
	}
	return p.Layout.Split(job.Header, job.Input, result.Fields)
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// openJobs counts the jobs with a Seat that are not done, for those who wait until they are.
type openJobs struct {
	count    int
	newest   uint64
	watchers []watcher
}

// watcher waits for the jobs up to a number, of which some are left.
type watcher struct {
	upTo    uint64
	left    int
	settled chan struct{}
}

func (o *openJobs) add(job *Job) {
	if job.Seat != nil {
		o.count++
		o.newest++
		job.number = o.newest
	}
}

func (o *openJobs) remove(job *Job) {
	if job.Seat == nil {
		return
	}
	o.count--
	for i := range o.watchers {
		w := &o.watchers[i]
		if job.number <= w.upTo {
			w.left--
		}
		if w.left == 0 {
			close(w.settled)
		}
	}
	o.watchers = slices.DeleteFunc(o.watchers, func(w watcher) bool { return w.left == 0 })
}

// watch returns a channel that is closed when the jobs now open are done, or nil if there are none.
func (o *openJobs) watch() <-chan struct{} {
	if o.count == 0 {
		return nil
	}
	if len(o.watchers) == 0 || o.watchers[len(o.watchers)-1].upTo != o.newest {
		o.watchers = append(o.watchers, watcher{upTo: o.newest, left: o.count, settled: make(chan struct{})})
	}
	return o.watchers[len(o.watchers)-1].settled
}
