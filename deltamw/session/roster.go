package session

import "sync"

// seat is a session's place at a server, with the two tokens that lead to it.
type seat struct {
	// The client is known to have had current. It is told next when it greets, but
	// that answer may be lost, so current holds until the client has gone on from it.
	current, next token
	// arrivals brings the session its new links, until left is closed.
	arrivals chan *link
	left     chan struct{}
}

// roster finds seats by their tokens. Its methods may be called from any goroutine.
type roster struct {
	capacity int

	mu     sync.Mutex
	tokens map[token]*seat
	seats  int
}

func newRoster(capacity int) *roster {
	return &roster{capacity: capacity, tokens: map[token]*seat{}}
}

func (r *roster) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seats
}

// add makes a seat for the client that has a token. It returns nil if the roster is full.
func (r *roster) add(current, next token) *seat {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seats >= r.capacity {
		return nil
	}
	s := &seat{current: current, next: next, arrivals: make(chan *link), left: make(chan struct{})}
	r.seats++
	r.tokens[current] = s
	r.tokens[next] = s
	return s
}

// offer returns the token to answer a proof with, if that leads to a seat. It may use up spare.
func (r *roster) offer(proof, spare token) (token, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.tokens[proof]
	if s == nil {
		return token{}, false
	}
	if proof == s.next {
		r.advance(s, spare)
	}
	return s.next, true
}

// confirm uses up the token before the offered one, which the client has now. It
// returns nil if the session has ended, or another link was confirmed first.
func (r *roster) confirm(offered, spare token) *seat {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.tokens[offered]
	if s == nil || offered != s.next {
		return nil
	}
	r.advance(s, spare)
	return s
}

func (r *roster) advance(s *seat, next token) {
	delete(r.tokens, s.current)
	s.current = s.next
	s.next = next
	r.tokens[next] = s
}

func (r *roster) remove(s *seat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tokens, s.current)
	delete(r.tokens, s.next)
	r.seats--
	close(s.left)
}
