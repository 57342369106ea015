package deltamw

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

// errBusy marks a member that is served after the others.
var errBusy = errors.New("the member is busy")

// round serves one tick to each member. A Room reuses it, so that a tick allocates nothing.
type round struct {
	job
	members []Member
	// results has one place for each member, so that the workers need no lock.
	results []error
	taken   atomic.Int64
	helpers waitgroup.Group
	help    func()
}

// job is a common state, or with view, the tick of each member's own.
type job struct {
	stream StreamID
	submission
	view func(dst []byte, member Member) ([]byte, error)
}

// Waking a core takes about as long as serving a few members.
const roundBatch = 4

// run fills in the results. With spread it uses every core.
func (r *round) run(members []Member, j job, spread bool) {
	r.job, r.members = j, members
	r.results = slices.Grow(r.results[:0], len(members))[:len(members)]
	r.taken.Store(0)
	if spread {
		r.workTogether()
	} else {
		r.work()
	}
	for place, err := range r.results {
		if errors.Is(err, errBusy) {
			// Most are busy for a moment only, and must not queue behind one that is slow.
			r.helpers.Go(func() { r.results[place] = r.serve(members[place]) })
		}
	}
	r.helpers.Wait()
	r.job, r.members = job{}, nil
}

func (r *round) workTogether() {
	if r.help == nil {
		r.help = func() {
			defer r.helpers.Done()
			r.work()
		}
	}
	defer r.helpers.Wait()
	for range min(runtime.GOMAXPROCS(0), len(r.members)/roundBatch) - 1 {
		r.helpers.Add(1)
		go r.help()
	}
	r.work()
}

func (r *round) work() {
	for {
		from := int(r.taken.Add(roundBatch)) - roundBatch
		if from >= len(r.members) {
			return
		}
		for place := from; place < min(from+roundBatch, len(r.members)); place++ {
			if member := r.members[place]; member.busy() {
				r.results[place] = errBusy
			} else {
				r.results[place] = r.serve(member)
			}
		}
	}
}

func (r *round) serve(member Member) error {
	if r.view == nil {
		return member.offer(r.stream, r.submission)
	}
	if err := member.Err(); err != nil {
		return err
	}
	buf := store.Borrow()
	defer buf.Return()
	state, err := r.view(buf.B, member)
	if err != nil {
		return err
	}
	sub, err := newSubmission(r.stream, r.tick, state)
	if err != nil {
		return err
	}
	defer sub.state.Release()
	// The view may have returned bytes of its own, which must not enter the pool.
	buf.B = slices.Grow(buf.B, len(state))
	return member.offer(r.stream, sub)
}

// An Endpoint's packets leave only after the whole round, so its place in that does not matter.
func (e *Endpoint) busy() bool { return false }

func (c *Conn) busy() bool {
	if !c.end.mu.TryLock() {
		return true
	}
	c.end.mu.Unlock()
	return false
}

// offer codes the state at once, because a game drains its Endpoints on a single core.
func (e *Endpoint) offer(stream StreamID, sub submission) error {
	e.mu.Lock()
	defer e.unlock()
	err := e.submitStored(stream, sub)
	if err == nil && e.session != nil && e.session.live {
		e.senders.byID[stream].advance()
	}
	return err
}

// offer leaves the coding to the pump, which knows whether the channel has room.
func (c *Conn) offer(stream StreamID, sub submission) error {
	defer c.poke()
	c.end.mu.Lock()
	defer c.end.unlock()
	return c.end.submitStored(stream, sub)
}

func (e *Endpoint) submitStored(stream StreamID, sub submission) error {
	if err := e.admit(stream, Latest, len(sub.state.B)); err != nil {
		return err
	}
	return e.accept(stream, Latest, sub)
}
