package deltamw

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/internal/send"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/internal/fanout"
)

// Room publishes each tick to many connections, and does the work that they
// have in common once. It waits for no peer and no channel.
//
// The zero Room is empty and ready for use. Its methods may be called from any
// goroutine. It leaves no goroutine behind and does not own its members, so
// there is nothing to close. A connection may be in several Rooms that publish
// different streams, and may use further streams by itself.
type Room struct {
	mu      sync.Mutex
	members fanout.Group[Member]
	// size is the number of members, which Len reads without waiting for a tick.
	size   atomic.Int64
	common []*commonStream
	// job is kept here so that a tick allocates nothing.
	job roomJob
}

// commonStream is a stream that Publish serves.
type commonStream struct {
	id StreamID
	// newest is kept for those who join later. Its state is nil until one was accepted.
	newest send.Submission
	// The shares take turns: members still use one tick's while the next is handed out.
	shares [2]send.Share
	// tasks is how much distinct work the last tick had.
	tasks int
}

// RoomError says that some members did not take a snapshot or message. The others did.
type RoomError struct {
	// Failed has each member's error.
	Failed map[Member]error

	first error
}

// Error gives the number of members and one of their errors.
func (e *RoomError) Error() string {
	return fmt.Sprintf("%d of the room's members took no snapshot or message, the first because: %v", len(e.Failed), e.first)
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
	if added := r.members.Add(member); !added {
		return nil
	}
	r.size.Add(1)
	var err error
	for _, common := range r.common {
		if common.newest.State != nil {
			// A Room that seldom publishes would otherwise keep the work for everyone who has ever joined.
			common.newest.Share.ClearAbove(tasksPerMember * r.members.Len())
			err = errors.Join(err, offer(member, common.id, Latest, common.newest))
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
	r.remove(member)
}

func (r *Room) remove(member Member) {
	if removed := r.members.Remove(member); removed {
		r.size.Add(-1)
	}
}

// Len returns the number of members, as of the last tick for those whose connection has ended.
func (r *Room) Len() int { return int(r.size.Load()) }

// Publish gives every member the same state of a [Latest] stream. The state is
// copied, checksummed and checked once, and coded once for each distinct
// baseline. The game sends an Endpoint's packets afterwards, as usual.
//
// If some members refuse the state, the error is a [*RoomError]. If it is above the
// Limits.Snapshot of all, or against their schema, those who join later get the state before it.
func (r *Room) Publish(stream StreamID, tick uint32, state []byte) error {
	sub, err := newSubmission(stream, tick, state)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	common := r.commonStream(stream)
	sub.Share = &common.shares[0]
	if sub.Share == common.newest.Share {
		sub.Share = &common.shares[1]
	}
	failure := r.run(roomJob{stream: stream, delivery: Latest, sub: sub}, common.tasks*membersPerEncode >= r.members.Len())
	if failure == nil || len(failure.Failed) < r.members.Len() || othersMayTake(failure, len(state)) {
		common.newest, sub = sub, common.newest
	}
	common.tasks = discard(sub)
	return failure.orNil()
}

// othersMayTake reports whether some member refused a state only for what it holds already, or for its peer's sake.
func othersMayTake(failure *RoomError, size int) bool {
	for member, err := range failure.Failed {
		if errors.Is(err, ErrTooManyStreams) || errors.Is(err, ErrMemory) || errors.Is(err, ErrTooLarge) && size <= member.maxSnapshot() {
			return true
		}
	}
	return false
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
func discard(sub send.Submission) int {
	if sub.State == nil {
		return 0
	}
	sub.State.Release()
	return sub.Share.Clear()
}

// PublishEach gives every member a state of its own, which view appends to dst.
// view runs on several goroutines at once, for different members, and must not
// call the Room. Those who join later get nothing until the next call.
//
// If view or a member fails, the others are still served, and the error is a [*RoomError].
func (r *Room) PublishEach(stream StreamID, tick uint32, view func(dst []byte, member Member) ([]byte, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.common, func(common *commonStream) bool { return common.id == stream }); i >= 0 {
		discard(r.common[i].newest)
		r.common = slices.Delete(r.common, i, i+1)
	}
	return r.run(roomJob{stream: stream, delivery: Latest, sub: send.Submission{Tick: tick}, view: view}, true).orNil()
}

// Send gives every member the same message on an [Every] stream, and copies it once.
// Those who join later do not get it.
//
// If some members refuse it, as one does whose queue is full, the error is a [*RoomError].
// Such a member has missed the message, so the game will usually close it.
func (r *Room) Send(stream StreamID, message []byte) error { return r.SendAt(stream, 0, message) }

// SendAt is Send for a message that carries a tick.
func (r *Room) SendAt(stream StreamID, tick uint32, message []byte) error {
	sub, err := newSubmission(stream, tick, message)
	if err != nil {
		return err
	}
	defer sub.State.Release()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.run(roomJob{stream: stream, delivery: Every, sub: sub}, false).orNil()
}

func newSubmission(stream StreamID, tick uint32, state []byte) (send.Submission, error) {
	if len(state) > maxSnapshot {
		return send.Submission{}, fmt.Errorf("stream %d: %d bytes, no Limits.Snapshot is above %d: %w", stream, len(state), maxSnapshot, ErrTooLarge)
	}
	return send.Submission{State: store.NewState(state), Tick: tick}, nil
}

// run serves all members, removes those whose connection has ended, and collects the errors of the rest.
func (r *Room) run(job roomJob, spread bool) (failure *RoomError) {
	r.job = job
	failures := r.members.Run(&r.job, spread)
	r.job = roomJob{}
	for _, each := range failures {
		if each.Member.Err() != nil {
			r.remove(each.Member)
			continue
		}
		if failure == nil {
			failure = &RoomError{Failed: map[Member]error{}, first: each.Err}
		}
		failure.Failed[each.Member] = each.Err
	}
	return failure
}
