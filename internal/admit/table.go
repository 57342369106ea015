package admit

import (
	"sync"

	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// Table finds the peer of each datagram that a socket receives, and keeps its
// peers within caps. Its methods may be called from any goroutine.
type Table[P comparable] struct {
	caps *Caps

	mu    sync.Mutex
	peers map[udpsock.Route]P
}

// NewTable returns an empty table.
func NewTable[P comparable](caps *Caps) *Table[P] {
	return &Table[P]{caps: caps, peers: make(map[udpsock.Route]P)}
}

// Find returns the peer at the far end of a route.
func (t *Table[P]) Find(route udpsock.Route) (P, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	peer, ok := t.peers[route]
	return peer, ok
}

// Add makes a peer for a route that has none, unless the caps refuse it. create
// must not use the table.
func (t *Table[P]) Add(route udpsock.Route, create func() P) (peer P, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, taken := t.peers[route]; taken || !t.caps.Reserve(route.Remote.Addr()) {
		return peer, false
	}
	peer = create()
	t.peers[route] = peer
	return peer, true
}

// Remove frees the place of a peer, and reports whether that still had it. So it
// may be called twice, even after a newer peer has taken the route.
func (t *Table[P]) Remove(route udpsock.Route, peer P) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if present, ok := t.peers[route]; !ok || present != peer {
		return false
	}
	delete(t.peers, route)
	t.caps.Release(route.Remote.Addr())
	return true
}
