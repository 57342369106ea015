package deltamw

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
)

// Member is a [*Conn] or an [*Endpoint]. It can serve as the key of a map.
type Member interface {
	// Stats returns the connection's figures so far.
	Stats() Stats
	// Err returns nil, or why the connection has ended.
	Err() error

	// offer takes a Room's state for a Latest stream.
	offer(stream StreamID, sub submission) error
}

// Room publishes each tick to many connections, and does the work that they
// have in common once. It waits for none of them.
//
// The zero Room is empty and ready for use. Its methods may be called from any
// goroutine. It leaves no goroutine behind and does not own its members, so
// there is nothing to close. A connection may be in several Rooms that publish
// different streams, and may use further streams by itself.
type Room struct {
	mu      sync.Mutex
	members []Member
	places  map[Member]int
	// newest holds the last common state of each stream, for those who join later.
	newest []commonState
	// results has one place for each member, so that the workers need no lock.
	results []error
}

type commonState struct {
	stream StreamID
	submission
}

// RoomError says that some members did not take a snapshot. The others did.
type RoomError struct {
	// Failed has each member's error.
	Failed map[Member]error

	first error
}

// Error gives the number of members and one of their errors.
func (e *RoomError) Error() string {
	return fmt.Sprintf("%d of the room's members took no snapshot, the first because: %v", len(e.Failed), e.first)
}

// Unwrap returns the members' errors.
func (e *RoomError) Unwrap() []error {
	all := make([]error, 0, len(e.Failed))
	for _, err := range e.Failed {
		all = append(all, err)
	}
	return all
}

// Join adds a member, whose handshake need not be done, and gives it the newest
// state of each stream that Publish has served. If the member refuses one of
// those, it has joined all the same, and Join returns the error. Joining twice
// does nothing. A member leaves by itself when its connection ends.
func (r *Room) Join(member Member) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, joined := r.places[member]; joined {
		return nil
	}
	if r.places == nil {
		r.places = map[Member]int{}
	}
	r.places[member], r.members = len(r.members), append(r.members, member)
	var err error
	for _, common := range r.newest {
		err = errors.Join(err, member.offer(common.stream, common.submission))
	}
	return err
}

// Leave removes a member, if it is one. Its connection stays open.
func (r *Room) Leave(member Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if place, joined := r.places[member]; joined {
		r.remove(place)
	}
}

func (r *Room) remove(place int) {
	last := len(r.members) - 1
	r.places[r.members[last]] = place
	delete(r.places, r.members[place])
	r.members[place], r.members[last] = r.members[last], nil
	r.members = r.members[:last]
}

// Len returns the number of members, as of the last tick for those whose connection has ended.
func (r *Room) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.members)
}

// Publish gives every member the same state of a [Latest] stream. The state is
// copied, checksummed and checked once, and coded once for each distinct
// baseline. The game sends an Endpoint's packets afterwards, as usual.
//
// If some members refuse the state, the error is a [*RoomError].
func (r *Room) Publish(stream StreamID, tick uint32, state []byte) error {
	sub, err := newSubmission(stream, tick, state)
	if err != nil {
		return err
	}
	sub.share = newShare()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forEach(func(member Member) error { return member.offer(stream, sub) })
	failure := r.settle()
	if failure != nil && len(failure.Failed) == len(r.members) {
		// The fault is likely the state's, so those who join later get the one before.
		sub.state.Release()
		return failure
	}
	r.forgetNewest(stream)
	r.newest = append(r.newest, commonState{stream, sub})
	if failure != nil {
		return failure
	}
	return nil
}

// PublishEach gives every member a state of its own, which view appends to dst.
// view runs on several goroutines at once, for different members, and must not
// call the Room.
//
// If view or a member fails, the others are still served, and the error is a [*RoomError].
func (r *Room) PublishEach(stream StreamID, tick uint32, view func(dst []byte, member Member) ([]byte, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetNewest(stream)
	r.forEach(func(member Member) error {
		if err := member.Err(); err != nil {
			return err
		}
		buf := store.Borrow()
		defer buf.Return()
		state, err := view(buf.B, member)
		if err != nil {
			return err
		}
		sub, err := newSubmission(stream, tick, state)
		if err != nil {
			return err
		}
		defer sub.state.Release()
		// The view may have returned bytes of its own, which must not enter the pool.
		buf.B = slices.Grow(buf.B, len(state))
		return member.offer(stream, sub)
	})
	if failure := r.settle(); failure != nil {
		return failure
	}
	return nil
}

func newSubmission(stream StreamID, tick uint32, state []byte) (submission, error) {
	if len(state) > maxSnapshot {
		return submission{}, fmt.Errorf("stream %d: %d bytes, no Limits.Snapshot is above %d: %w", stream, len(state), maxSnapshot, ErrTooLarge)
	}
	return submission{state: store.NewState(state), tick: tick}, nil
}

func (r *Room) forgetNewest(stream StreamID) {
	r.newest = slices.DeleteFunc(r.newest, func(common commonState) bool {
		if common.stream == stream {
			common.share.retire()
			common.state.Release()
		}
		return common.stream == stream
	})
}

// forEach runs work for every member, on as many cores as that is worth, and fills in the results.
func (r *Room) forEach(work func(Member) error) {
	// Waking a core takes about as long as serving a few members.
	const batch = 4
	count := len(r.members)
	r.results = slices.Grow(r.results[:0], count)[:count]
	var taken atomic.Int64
	worker := func() {
		for {
			from := int(taken.Add(batch)) - batch
			if from >= count {
				return
			}
			for place := from; place < min(from+batch, count); place++ {
				r.results[place] = work(r.members[place])
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), count/batch) - 1 {
		helpers.Go(worker)
	}
	worker()
	helpers.Wait()
}

// settle removes the members whose connection has ended, and collects the errors of the rest.
func (r *Room) settle() (failure *RoomError) {
	for place, err := range slices.Backward(r.results) {
		switch {
		case err == nil:
		case r.members[place].Err() != nil:
			r.remove(place)
		default:
			if failure == nil {
				failure = &RoomError{Failed: map[Member]error{}}
			}
			failure.Failed[r.members[place]], failure.first = err, err
		}
	}
	clear(r.results)
	return failure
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
