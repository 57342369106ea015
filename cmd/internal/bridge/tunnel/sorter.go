package tunnel

const (
	// alike is the least likeness within a kind. Noise stays well below it.
	alike = identical / 10
	// recentSize is the longest cycle of new kinds that is noticed, such as the fragments of one state.
	recentSize = 24
	// A kind gives up its place once so many messages have passed without one of its own.
	staleAfter = 512
)

// sorter sorts messages into kinds by their content, so that each is coded
// against one that resembles it. It knows nothing of any game.
//
// A message joins the kind whose last message it resembles most. If it is much
// more like some other recent message, the two are a kind that has no place
// yet, and it gets one. That separates messages which are merely similar, such
// as the fragments of a state. Noise resembles nothing, and so takes no place.
type sorter struct {
	places int
	kinds  []kind
	// recent holds the messages that are not, or no longer, the last of a kind.
	recent [recentSize]*sketch
	oldest int
	spare  *sketch
	clock  uint64
}

type kind struct {
	last   *sketch
	usedAt uint64
}

// sort returns the number of a message's kind, from 1 to s.places, or 0 for the surplus.
func (s *sorter) sort(label uint16, data []byte) int {
	s.clock++
	next := s.spare
	s.spare = nil
	if next == nil {
		next = new(sketch)
	}
	next.take(label, data)

	best, likeness := -1, alike-1
	for i, k := range s.kinds {
		if l := next.likeness(k.last); l > likeness {
			best = i
			likeness = l
		}
	}
	needed := alike
	if best >= 0 {
		needed = likeness + max(likeness/2, 2*alike)
	}
	if s.recalls(next, needed) {
		if place, ok := s.vacancy(); ok {
			best = place
		}
	}
	if best < 0 {
		s.remember(next)
		return 0
	}
	s.remember(s.kinds[best].last)
	s.kinds[best] = kind{last: next, usedAt: s.clock}
	return best + 1
}

// recalls reports whether a recent message has at least the given likeness to next.
func (s *sorter) recalls(next *sketch, likeness int) bool {
	if likeness > identical {
		return false
	}
	for _, earlier := range &s.recent {
		if earlier != nil && next.likeness(earlier) >= likeness {
			return true
		}
	}
	return false
}

func (s *sorter) remember(old *sketch) {
	if old != nil {
		s.spare = s.recent[s.oldest]
		s.recent[s.oldest] = old
		s.oldest = (s.oldest + 1) % recentSize
	}
}

// vacancy returns an unused place, or else the stalest.
func (s *sorter) vacancy() (place int, ok bool) {
	if len(s.kinds) < s.places {
		s.kinds = append(s.kinds, kind{})
		return len(s.kinds) - 1, true
	}
	for i, k := range s.kinds {
		if k.usedAt < s.kinds[place].usedAt {
			place = i
		}
	}
	return place, s.clock-s.kinds[place].usedAt > staleAfter
}
