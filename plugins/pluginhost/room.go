package pluginhost

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/fanout"
)

// Room publishes each tick to many Links, with one call to the plugin. It shares
// the rest of the work, and spreads it over the cores, as a [deltamw.Room] does.
// Its methods may be called from any goroutine, and there is nothing to close.
//
// Clients with views of their own need no Room: what their Links publish
// together is batched.
type Room struct {
	host     *Host
	splitter *splitter

	mu       sync.Mutex
	links    fanout.Group[*Link]
	sections []*section
	newest   *frame
	// refusal is an error of the members that Publish has yet to return.
	refusal error
}

// section is the members that get the same bytes on the same stream. It depends
// on their peers and not on the frame, so members seldom move.
type section struct {
	stream deltamw.StreamID
	best   form
	// core lasts from tick to tick, and does the fan-out.
	core deltamw.Room
	// links lists the section's members during a tick, those that are not yet in core included.
	links []*Link
}

// NewRoom returns an empty Room for Links of this Host.
func (h *Host) NewRoom() *Room { return &Room{host: h, splitter: h.newSplitter()} }

// Join adds a Link, whose handshake need not be done, and gives it the newest
// state. If its connection refuses that, it has joined all the same, and Join
// returns the error. A Link is in one Room at a time, and leaves by itself when
// its connection ends.
func (r *Room) Join(l *Link) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.host != r.host {
		return errors.New("the link and the room are of different hosts")
	}
	if l.room.Load() == r {
		return nil
	}
	claimed := l.room.CompareAndSwap(nil, r)
	if !claimed {
		return errors.New("the link has not left its room")
	}
	r.links.Add(l)
	if r.newest == nil {
		return nil
	}
	defer l.wake()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withdraw()
	// This room's state holds from now on, even if the last one's was published later.
	l.out.newest = nil
	return l.publish(r.newest, r.newest.limitTo(l.bestForm()))
}

// Leave removes a Link, if it is a member. Its connection stays open.
func (r *Room) Leave(l *Link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(l)
}

func (r *Room) remove(l *Link) {
	if l.room.Load() == r {
		r.links.Remove(l)
		l.leaveSection()
		l.room.Store(nil)
	}
}

func (l *Link) leaveSection() {
	if l.section != nil {
		l.section.core.Leave(l.conn)
		l.section = nil
	}
}

// Len returns the number of members, as of the last tick for those whose connection has ended.
func (r *Room) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.links.Len()
}

// Publish gives every member the same state, and copies it. It waits for no client.
// Members that cannot use the plugin get the state as it is. It waits for the plugin
// and reports errors as [Link.Publish] does, and those concern only the members that refused.
func (r *Room) Publish(tick uint32, state []byte) error {
	f := newFrame(tick, state, 0)
	if r.prepare() {
		return r.splitter.splitAndReport(f, r.send, r.takeRefusal)
	}
	r.send(f)
	return r.takeRefusal()
}

func (r *Room) takeRefusal() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	refusal := r.refusal
	r.refusal = nil
	return refusal
}

// prepare is [Link.prepare] for every member, and reports whether any can take fields.
func (r *Room) prepare() (wanted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links.Members() {
		wantsFields := l.prepare()
		wanted = wanted || wantsFields
	}
	return wanted
}

func (r *Room) send(f *frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newest != nil && r.newest.number > f.number {
		return
	}
	r.newest = f
	for _, l := range r.links.Members() {
		r.lockIntoSection(l, f)
	}
	// A section without members would keep its last state alive.
	r.sections = slices.DeleteFunc(r.sections, func(s *section) bool { return len(s.links) == 0 })
	var refusals []error
	for _, s := range r.sections {
		refusals = r.sendToSection(s, f, refusals)
	}
	if len(refusals) > 0 {
		r.refusal = fmt.Errorf("tick %d: %d of the room's members took no snapshot, one because: %w", f.tick, len(refusals), refusals[0])
	}
}

// lockIntoSection lists a Link in the section that its peer calls for, and leaves
// it locked until it has sent, so that no report from the peer comes between.
func (r *Room) lockIntoSection(l *Link, f *frame) {
	l.mu.Lock()
	if l.overtook(f) {
		l.leaveSection()
		l.mu.Unlock()
		return
	}
	s := r.sectionFor(l.stream, l.bestForm())
	if l.section != s {
		l.leaveSection()
	}
	s.links = append(s.links, l)
}

func (r *Room) sectionFor(stream deltamw.StreamID, best form) *section {
	for _, s := range r.sections {
		if s.stream == stream && s.best == best {
			return s
		}
	}
	s := &section{stream: stream, best: best}
	r.sections = append(r.sections, s)
	return s
}

// sendToSection unlocks the section's Links, and appends their errors to refusals.
func (r *Room) sendToSection(s *section, f *frame, refusals []error) []error {
	as := f.limitTo(s.best)
	outcome := s.core.Publish(f.in(as, s.stream))
	for _, l := range s.links {
		err := s.settle(l, f, as, outcome)
		l.mu.Unlock()
		l.wake()
		if l.conn.Err() != nil {
			r.remove(l)
		} else if err != nil {
			refusals = append(refusals, err)
		}
	}
	clear(s.links)
	s.links = s.links[:0]
	return refusals
}

// settle returns a Link's error for a frame, given what publishing it to core returned.
//
// A newcomer joins core only now, since it gets core's newest state on joining.
// After an error that may be an older one, so the newcomer waits for the next tick.
func (s *section) settle(l *Link, f *frame, as form, outcome error) error {
	switch {
	case l.section == s:
		if some, ok := errors.AsType[*deltamw.RoomError](outcome); ok {
			return l.published(f, as, some.Failed[l.conn])
		}
		return l.published(f, as, outcome)
	case outcome != nil:
		return l.publish(f, as)
	}
	l.section = s
	return l.published(f, as, s.core.Join(l.conn))
}
