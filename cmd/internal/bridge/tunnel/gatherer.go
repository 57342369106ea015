package tunnel

import "time"

const (
	// GatherWindow is how long the first message of a burst waits for the others, at most.
	GatherWindow = time.Millisecond
	// A burst leaves once it has so many messages or bytes, which bounds the memory that it takes.
	maxBurst      = 64
	maxBurstBytes = 32 << 10
	// Places in a burst from the last of these on share one estimate.
	places = 8

	// A chance runs from zero to certain. A wait costs at most GatherWindow and
	// can save a whole datagram, so it is worth making at one chance in four.
	certain      = 256
	worthWaiting = certain / 4
)

// Gatherer decides which of a game's messages leave together. It learns, for
// each place in a burst, how often another message follows. So a game that sends
// one message a tick never waits, and one that sends three waits for the third.
// The zero value is ready.
type Gatherer struct {
	chance [places]int
	// The burst that began at opened has count messages so far, of size bytes.
	opened      time.Duration
	count, size int
}

// Add takes note of a message. If wait is true, the messages so far should stay
// until the next Add or until the given time, whichever comes first.
func (g *Gatherer) Add(now time.Duration, size int) (until time.Duration, wait bool) {
	follows := now <= g.opened+GatherWindow
	g.learn(follows)
	if !follows || g.count == 0 {
		*g = Gatherer{chance: g.chance, opened: now}
	}
	g.count++
	g.size += size
	if g.count == maxBurst || g.size >= maxBurstBytes {
		g.count = 0
		return 0, false
	}
	return g.opened + GatherWindow, *g.chanceOfMore() >= worthWaiting
}

// Interrupt ends the burst, because the game has been given something. What it
// sends next may be the answer, which no wait would have brought sooner.
func (g *Gatherer) Interrupt() {
	g.learn(false)
	g.count = 0
}

func (g *Gatherer) chanceOfMore() *int { return &g.chance[min(g.count, places)-1] }

func (g *Gatherer) learn(followed bool) {
	if g.count == 0 {
		return
	}
	chance := g.chanceOfMore()
	*chance -= *chance / 8
	if followed {
		*chance += certain / 8
	}
}
