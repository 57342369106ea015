package deltamw

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/internal/store"
)

// Member is a [*Conn] or an [*Endpoint]. It can serve as the key of a map.
type Member interface {
	// Stats returns the connection's figures so far.
	Stats() Stats
	// Progress returns how far a Latest stream has got.
	Progress(stream StreamID) Progress
	// Err returns nil, or why the connection has ended.
	Err() error

	// offer takes a Room's state for a Latest stream.
	offer(stream StreamID, sub submission) error
	// busy reports whether offer would have to wait, as while a large message is decoded.
	busy() bool
}

// Room publishes each tick to many connections, and does the work that they
// have in common once. It waits for no peer and no channel.
//
// The zero Room is empty and ready for use. Its methods may be called from any
// goroutine. It leaves no goroutine behind and does not own its members, so
// there is nothing to close. A connection may be in several Rooms that publish
// different streams, and may use further streams by itself.
type Room struct {
	mu      sync.Mutex
	members []Member
	places  map[Member]int
	common  []*commonStream
	round   round
}

// commonStream is a stream that Publish serves.
type commonStream struct {
	id StreamID
	// newest is kept for those who join later. Its state is nil until one was accepted.
	newest submission
	// The shares take turns: members still use one tick's while the next is handed out.
	shares [2]share
	// tasks is how much distinct work the last tick had.
	tasks int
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

func (e *RoomError) orNil() error {
	if e == nil {
		return nil
	}
	return e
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
	for _, common := range r.common {
		if common.newest.state != nil {
			// A Room that seldom publishes would otherwise keep the work for everyone who has ever joined.
			common.newest.share.clearAbove(tasksPerMember * len(r.members))
			err = errors.Join(err, member.offer(common.id, common.newest))
		}
	}
	return err
}

// A member needs a check, a cut and an encode, and one more encode after a resync.
const tasksPerMember = 4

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
	r.mu.Lock()
	defer r.mu.Unlock()
	common := r.commonStream(stream)
	if sub.share = &common.shares[0]; sub.share == common.newest.share {
		sub.share = &common.shares[1]
	}
	r.round.run(r.members, job{stream: stream, submission: sub}, common.tasks*membersPerEncode >= len(r.members))
	failure := r.settle()
	// If all refuse, and not for their own limits, the state is at fault, so those who join later get the one before.
	if failure == nil || len(failure.Failed) < len(r.members) || passesALimit(failure) {
		common.newest, sub = sub, common.newest
	}
	common.tasks = discard(sub)
	return failure.orNil()
}

func passesALimit(err error) bool {
	return errors.Is(err, ErrTooLarge) || errors.Is(err, ErrTooManyStreams) || errors.Is(err, ErrMemory)
}

// An encode costs about as much as moving this many members' state between the
// caches of two cores. A Room with fewer encodes than that is faster on one.
const membersPerEncode = 16

func (r *Room) commonStream(id StreamID) *commonStream {
	for _, common := range r.common {
		if common.id == id {
			return common
		}
	}
	r.common = append(r.common, &commonStream{id: id})
	return r.common[len(r.common)-1]
}

// discard lets go of a common state, if there is one, and returns the number of its tasks.
func discard(sub submission) int {
	if sub.state == nil {
		return 0
	}
	sub.state.Release()
	return sub.share.clear()
}

// PublishEach gives every member a state of its own, which view appends to dst.
// view runs on several goroutines at once, for different members, and must not
// call the Room. Those who join later get nothing until the next call.
//
// If view or a member fails, the others are still served, and the error is a [*RoomError].
func (r *Room) PublishEach(stream StreamID, tick uint32, view func(dst []byte, member Member) ([]byte, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.common = slices.DeleteFunc(r.common, func(common *commonStream) bool {
		if common.id == stream {
			discard(common.newest)
		}
		return common.id == stream
	})
	r.round.run(r.members, job{stream: stream, submission: submission{tick: tick}, view: view}, true)
	return r.settle().orNil()
}

func newSubmission(stream StreamID, tick uint32, state []byte) (submission, error) {
	if len(state) > maxSnapshot {
		return submission{}, fmt.Errorf("stream %d: %d bytes, no Limits.Snapshot is above %d: %w", stream, len(state), maxSnapshot, ErrTooLarge)
	}
	return submission{state: store.NewState(state), tick: tick}, nil
}

// settle removes the members whose connection has ended, and collects the errors of the rest.
func (r *Room) settle() (failure *RoomError) {
	for place, err := range slices.Backward(r.round.results) {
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
	clear(r.round.results)
	return failure
}
