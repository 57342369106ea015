package pool

import (
	"slices"
	"time"
)

const (
	// maxQueued holds a tick of as many connections as one server has.
	maxQueued = 1 << 14
	// With 512 bytes of overhead for each, this many results take half of the least MaxReply.
	maxBatch = 1024
	// Fields can be several times as large as their snapshot, so a batch is this share of MaxReply.
	batchesPerReply = 8
	// A call is planned to take this share of the deadline. It is then late only if
	// the plugin has stalled, and not because many snapshots came together.
	callsPerDeadline = 8
	// An empty snapshot takes about as long as this many more bytes do.
	jobOverhead = 64
)

// queue holds the jobs that wait for a worker, and cuts them into batches. The
// oldest comes first, but newcomers come after all others.
type queue struct {
	maxBytes int
	callTime time.Duration

	jobs  []Job
	bytes int
	// The recent calls converted recentWork in recentTime. Each call halves the part of those before it.
	recentWork float64
	recentTime time.Duration
}

// fits is true of any job while the queue is empty, so that no snapshot is too large for it.
func (q *queue) fits(job *Job) bool {
	return len(q.jobs) == 0 || len(q.jobs) < maxQueued && q.bytes+len(job.Input) <= q.maxBytes
}

func (q *queue) push(job Job) {
	place := len(q.jobs)
	for !job.newcomer && place > 0 && q.jobs[place-1].newcomer {
		place--
	}
	q.jobs = slices.Insert(q.jobs, place, job)
	q.bytes += len(job.Input)
}

// extract removes and returns the jobs that match.
func (q *queue) extract(matches func(*Job) bool) []Job {
	var extracted []Job
	kept := 0
	for i := range q.jobs {
		job := &q.jobs[i]
		if matches(job) {
			extracted = append(extracted, *job)
			q.bytes -= len(job.Input)
		} else {
			q.jobs[kept] = *job
			kept++
		}
	}
	q.jobs = slices.Delete(q.jobs, kept, len(q.jobs))
	return extracted
}

// takeBatch moves the first job to dst, and as many more as should fit in callTime.
// Until a call has been timed, that is none.
func (q *queue) takeBatch(dst []Job) []Job {
	affordable := q.recentWork * float64(q.callTime) / float64(max(q.recentTime, 1))
	count, bytes := 0, 0
	for count < min(len(q.jobs), maxBatch) {
		grown := bytes + len(q.jobs[count].Input)
		if count > 0 && (grown > q.maxBytes/batchesPerReply || work(count+1, grown) > affordable) {
			break
		}
		count++
		bytes = grown
	}
	dst = append(dst, q.jobs[:count]...)
	q.jobs = slices.Delete(q.jobs, 0, count)
	q.bytes -= bytes
	return dst
}

// backlog returns how many nanoseconds one worker would need for the whole queue.
func (q *queue) backlog() float64 {
	return work(len(q.jobs), q.bytes) * float64(q.recentTime) / max(q.recentWork, 1)
}

// timed tells the queue how long a batch took.
func (q *queue) timed(batch []Job, took time.Duration) {
	bytes := 0
	for i := range batch {
		bytes += len(batch[i].Input)
	}
	q.recentWork = q.recentWork/2 + work(len(batch), bytes)
	q.recentTime = q.recentTime/2 + took
}

func work(jobs, bytes int) float64 { return float64(jobs*jobOverhead + bytes) }
