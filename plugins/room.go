package plugins

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
)

// Room publishes each tick to many Links, with one call to the plugin. It shares
// the rest of the work as a [deltamw.Room] does. Its methods may be called from
// any goroutine, and there is nothing to close.
//
// Clients with views of their own need no Room: what their Links publish
// together is batched.
type Room struct {
	host *Host

	mu     sync.Mutex
	links  map[*Link]struct{}
	newest *frame
	// refusal is the error for a snapshot whose Publish has returned.
	refusal error
}

// NewRoom returns an empty Room for Links of this Host.
func (h *Host) NewRoom() *Room { return &Room{host: h, links: map[*Link]struct{}{}} }

// Join adds a Link, whose handshake need not be done, and gives it the newest
// state. If its connection refuses that, it has joined all the same, and Join
// returns the error. A Link is in one Room at a time, and leaves by itself when
// its connection ends.
func (r *Room) Join(l *Link) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case l.host != r.host:
		return errors.New("the link and the room are of different hosts")
	case l.room.Load() == r:
		return nil
	case !l.room.CompareAndSwap(nil, r):
		return errors.New("the link has not left its room")
	}
	r.links[l] = struct{}{}
	if r.newest == nil {
		return nil
	}
	defer l.wake()
	l.mu.Lock()
	defer l.mu.Unlock()
	// This room's state holds from now on, even if the last one's was published later.
	l.out.newest = nil
	return l.send(r.newest)
}

// Leave removes a Link, if it is a member. Its connection stays open.
func (r *Room) Leave(l *Link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(l)
}

func (r *Room) remove(l *Link) {
	delete(r.links, l)
	l.room.CompareAndSwap(r, nil)
}

// Len returns the number of members, as of the last tick for those whose connection has ended.
func (r *Room) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.links)
}

// Publish gives every member the same state. It copies state, and waits neither
// for the plugin nor for a client. Members that cannot use the plugin get the
// state as it is. Errors are reported as by [Link.Publish], and concern only the
// members that refused.
func (r *Room) Publish(tick uint32, state []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, earlier := newFrame(tick, state, 0), r.refusal
	r.refusal = nil
	if !r.wantsSplit() || !r.host.split(f, func() { r.sendLater(f) }) {
		if err := r.send(f); err != nil {
			return err
		}
	}
	return earlier
}

func (r *Room) wantsSplit() bool {
	for l := range r.links {
		l.mu.Lock()
		wants := l.wantsSplit()
		l.mu.Unlock()
		if wants {
			return true
		}
	}
	return false
}

func (r *Room) sendLater(f *frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.send(f); err != nil {
		r.refusal = err
	}
}

// route is what the members that get the same bytes have in common.
type route struct {
	stream deltamw.StreamID
	as     form
}

func (r *Room) send(f *frame) error {
	if r.newest != nil && r.newest.number > f.number {
		return nil
	}
	r.newest = f
	// Each Link stays locked from the choice of its form until it has sent, so
	// that no report from its peer comes between.
	routes := map[route][]*Link{}
	for l := range r.links {
		l.mu.Lock()
		if l.overtook(f) {
			l.mu.Unlock()
			continue
		}
		by := route{l.stream, l.formFor(f)}
		routes[by] = append(routes[by], l)
	}
	var refusals []error
	for by, links := range routes {
		failed := publishTogether(f, by, links)
		for _, l := range links {
			err := l.sent(f, by.as, failed(l))
			l.mu.Unlock()
			if l.wake(); l.conn.Err() != nil {
				r.remove(l)
			} else if err != nil {
				refusals = append(refusals, err)
			}
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("tick %d: %d of the room's members took no snapshot, one because: %w", f.tick, len(refusals), refusals[0])
	}
	return nil
}

// publishTogether returns a function that gives each Link's error. The core's
// Room lasts for this tick only, since a lasting one would hand a member that
// changes form the last state of that form, however old.
func publishTogether(f *frame, by route, links []*Link) func(*Link) error {
	var room deltamw.Room
	for _, l := range links {
		_ = room.Join(l.conn) // It has no state yet to be refused.
	}
	err := room.Publish(f.in(by.as, by.stream))
	if some, ok := errors.AsType[*deltamw.RoomError](err); ok {
		return func(l *Link) error { return some.Failed[l.conn] }
	}
	return func(*Link) error { return err }
}
