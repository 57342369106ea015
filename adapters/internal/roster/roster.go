// Package roster is the half of a transport.Listener that every adapter shares:
// the caps on peers, the queue for Accept, and closing them all.
package roster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// backlog is how many channels may wait for Accept.
	backlog      = 1024
	defaultTotal = 4096
	// defaultPerHost leaves room for a campus or a carrier behind one NAT.
	defaultPerHost = 256
	// DefaultIdleTimeout is how long a peer may be silent.
	DefaultIdleTimeout = 10 * time.Second
)

var errClosed = fmt.Errorf("%w: the listener was closed", transport.ErrClosed)

// Roster tracks a listener's peers. Its methods may be called from any goroutine.
type Roster struct {
	total, perHost int
	waiting        chan transport.Channel
	done           chan struct{}

	mu       sync.Mutex
	reserved int
	hosts    map[netip.Addr]int
	channels map[transport.Channel]struct{}
	refused  uint64
	closed   bool
}

// New returns a roster with room for total peers, perHost of them from one
// host. Zero picks the default.
func New(total, perHost int) *Roster {
	return &Roster{
		total: cmp.Or(total, defaultTotal), perHost: cmp.Or(perHost, defaultPerHost),
		waiting: make(chan transport.Channel, backlog), done: make(chan struct{}),
		hosts: make(map[netip.Addr]int), channels: make(map[transport.Channel]struct{}),
	}
}

// Reserve takes a place for a peer at ip, or counts a refusal.
func (r *Roster) Reserve(ip netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.reserved >= r.total || r.hosts[Host(ip)] >= r.perHost {
		r.refused++
		return false
	}
	r.reserved++
	r.hosts[Host(ip)]++
	return true
}

// Release gives back a place.
func (r *Roster) Release(ip netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved--
	if r.hosts[Host(ip)]--; r.hosts[Host(ip)] == 0 {
		delete(r.hosts, Host(ip))
	}
}

// Offer queues ch for Accept, or counts a refusal. Then the caller ends ch.
func (r *Roster) Offer(ch transport.Channel) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || len(r.waiting) == backlog {
		r.refused++
		return false
	}
	r.channels[ch] = struct{}{}
	r.waiting <- ch
	return true
}

// Forget is for a channel that has ended and needs no closing. It can still be
// accepted, for the sake of its last messages.
func (r *Roster) Forget(ch transport.Channel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.channels, ch)
}

// Accept implements [transport.Listener].
func (r *Roster) Accept(ctx context.Context) (transport.Channel, error) {
	select {
	case <-r.done:
		return nil, errClosed
	default:
	}
	select {
	case ch := <-r.waiting:
		return ch, nil
	case <-r.done:
		return nil, errClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Counts returns the places taken and the refusals so far.
func (r *Roster) Counts() (peers int, refused uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reserved, r.refused
}

// Close wakes Accept and closes the channels, all at once because each may linger.
func (r *Roster) Close() {
	var closing waitgroup.Group
	r.mu.Lock()
	if !r.closed {
		r.closed = true
		close(r.done)
	}
	for ch := range r.channels {
		closing.Go(func() { _ = ch.Close() })
	}
	r.mu.Unlock()
	closing.Wait()
}
