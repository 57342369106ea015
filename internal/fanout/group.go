// Package fanout serves one tick to every member of a room.
//
// A [Group] lasts as long as its room, so that a tick allocates nothing. It owns
// no goroutine between ticks, so there is nothing to close.
package fanout

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Work is what one tick does for each member. Its methods are called from several
// goroutines at once, for different members, and must not call the Group.
type Work[M any] interface {
	// Busy reports whether Serve would have to wait for the member. It never waits itself.
	Busy(member M) bool
	// Serve is called exactly once for each member.
	Serve(member M) error
}

// Failure is a member for which Serve returned an error.
type Failure[M any] struct {
	Member M
	Err    error
}

// Group is a set of members. The zero Group is empty and ready for use. Its owner
// makes one call at a time.
type Group[M comparable] struct {
	members []M
	places  map[M]int

	work Work[M]
	// outcomes has one place for each member, so that the workers need no lock.
	outcomes []outcome
	// postponed lists the places of the members that were busy.
	postponed []int
	// claimed counts what the workers have taken: first of members, then of postponed.
	claimed  atomic.Int64
	helpers  sync.WaitGroup
	failures []Failure[M]

	// A go statement allocates unless its function exists already and takes no arguments.
	helpWithIdle, helpWithPostponed func()
}

type outcome struct {
	busy bool
	err  error
}

// Waking a core takes about as long as serving this many members.
const batch = 4

// Add reports whether the member is new.
func (g *Group[M]) Add(member M) bool {
	if _, present := g.places[member]; present {
		return false
	}
	if g.places == nil {
		g.places = map[M]int{}
	}
	g.places[member] = len(g.members)
	g.members = append(g.members, member)
	return true
}

// Remove reports whether the member was there. The last member takes its place.
func (g *Group[M]) Remove(member M) bool {
	place, present := g.places[member]
	if !present {
		return false
	}
	last := len(g.members) - 1
	g.members[place] = g.members[last]
	g.places[g.members[last]] = place
	g.members = slices.Delete(g.members, last, last+1)
	delete(g.places, member)
	return true
}

// Len returns the number of members.
func (g *Group[M]) Len() int { return len(g.members) }

// Members returns the Group's own list, which holds until the next Add or Remove.
func (g *Group[M]) Members() []M { return g.members }

// Run serves every member, and returns when all are served. With spread it uses
// every core; without, it stays on the caller's goroutine, which is faster where a
// member is little work. Either way, busy members are served last and side by side.
//
// The failures are in the order of the members, and hold until the next Run. The
// caller may remove members while it goes through them.
func (g *Group[M]) Run(work Work[M], spread bool) []Failure[M] {
	if g.helpWithIdle == nil {
		g.helpWithIdle = g.asHelper(g.serveIdle)
		g.helpWithPostponed = g.asHelper(g.serveOnePostponed)
	}
	g.work = work
	g.outcomes = slices.Grow(g.outcomes[:0], len(g.members))[:len(g.members)]

	workers := 1
	if spread {
		workers = min(runtime.GOMAXPROCS(0), len(g.members)/batch)
	}
	g.startHelpers(workers-1, g.helpWithIdle)
	g.serveIdle()
	g.helpers.Wait()

	// Most members are busy for a moment only, and must not queue behind one that is slow.
	g.listPostponed()
	g.startHelpers(len(g.postponed), g.helpWithPostponed)
	g.helpers.Wait()

	g.work = nil
	return g.collectFailures()
}

func (g *Group[M]) asHelper(serve func()) func() {
	return func() {
		defer g.helpers.Done()
		serve()
	}
}

func (g *Group[M]) startHelpers(count int, help func()) {
	g.claimed.Store(0)
	for range count {
		g.helpers.Add(1)
		go help()
	}
}

// serveIdle claims batches of members until none is left, and marks the busy ones.
func (g *Group[M]) serveIdle() {
	for {
		end := int(g.claimed.Add(batch))
		start := end - batch
		if start >= len(g.members) {
			return
		}
		for place := start; place < min(end, len(g.members)); place++ {
			member := g.members[place]
			if g.work.Busy(member) {
				g.outcomes[place] = outcome{busy: true}
			} else {
				g.outcomes[place] = outcome{err: g.work.Serve(member)}
			}
		}
	}
}

func (g *Group[M]) listPostponed() {
	g.postponed = g.postponed[:0]
	for place, outcome := range g.outcomes {
		if outcome.busy {
			g.postponed = append(g.postponed, place)
		}
	}
}

func (g *Group[M]) serveOnePostponed() {
	place := g.postponed[g.claimed.Add(1)-1]
	g.outcomes[place].err = g.work.Serve(g.members[place])
}

func (g *Group[M]) collectFailures() []Failure[M] {
	clear(g.failures)
	g.failures = g.failures[:0]
	for place, outcome := range g.outcomes {
		if outcome.err != nil {
			g.failures = append(g.failures, Failure[M]{g.members[place], outcome.err})
		}
	}
	clear(g.outcomes)
	return g.failures
}
