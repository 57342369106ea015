package admit

import (
	"context"
	"fmt"
	"sync"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// A queue holds at least minBacklog peers, since those that have ended stay in it.
const (
	minBacklog = 1024
	maxBacklog = 1 << 16
)

var errClosed = fmt.Errorf("%w: the listener was closed", transport.ErrClosed)

// Queue holds the peers that wait for Accept, and knows all that are open. Its
// methods may be called from any goroutine.
type Queue[P comparable] struct {
	caps    *Caps
	waiting chan P
	done    chan struct{}

	mu     sync.Mutex
	open   map[P]struct{}
	closed bool
}

// NewQueue returns a queue with room for all the peers that caps allow, so that
// a server that is slow to accept turns nobody away. It counts its refusals in caps.
func NewQueue[P comparable](caps *Caps) *Queue[P] {
	backlog := min(max(caps.Total(), minBacklog), maxBacklog)
	return &Queue[P]{caps: caps, waiting: make(chan P, backlog), done: make(chan struct{}), open: make(map[P]struct{})}
}

// Offer queues a peer, or counts a refusal. Then the caller ends the peer.
func (q *Queue[P]) Offer(peer P) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || len(q.waiting) == cap(q.waiting) {
		q.caps.CountRefusal()
		return false
	}
	q.open[peer] = struct{}{}
	q.waiting <- peer
	return true
}

// Forget is for a peer that has ended and needs no closing. It can still be
// accepted, for the sake of its last messages.
func (q *Queue[P]) Forget(peer P) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.open, peer)
}

// Accept waits for a peer. After Close, its error wraps [transport.ErrClosed].
func (q *Queue[P]) Accept(ctx context.Context) (P, error) {
	var none P
	select {
	case <-q.done:
		return none, errClosed
	default:
	}
	select {
	case peer := <-q.waiting:
		return peer, nil
	case <-q.done:
		return none, errClosed
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Close wakes Accept, and calls end for the open peers, all at once because
// each may linger. It may be called twice.
func (q *Queue[P]) Close(end func(P) error) {
	var closing waitgroup.Group
	q.mu.Lock()
	if !q.closed {
		q.closed = true
		close(q.done)
	}
	for peer := range q.open {
		closing.Go(func() { _ = end(peer) }) // the peer has ended either way
	}
	q.mu.Unlock()
	closing.Wait()
}
