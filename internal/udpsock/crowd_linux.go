package udpsock

import (
	"net/netip"
	"time"
)

const (
	// nap is how long a crowded listener lets datagrams gather between reads.
	nap = time.Millisecond
	// A listener is crowded from this many turns in crowdWindow: 4,000 a second.
	crowdTurns  = 32
	crowdWindow = 8 * nap
	// It stays so while each nap gathers this many.
	napTurns = 2
)

// crowd tells when a listener should read at intervals. Waking the process costs
// several times more than taking in a datagram, so a server with many peers saves
// most of its wakings for a millisecond of delay.
//
// It counts turns, which are datagrams from another peer than the one before. So
// no single peer is ever delayed, however fast it sends.
type crowd struct {
	last    netip.AddrPort
	turns   int
	since   time.Time
	napping bool
}

func (c *crowd) count(from netip.AddrPort) {
	if from != c.last {
		c.last = from
		c.turns++
	}
}

// shouldNap is for a reader that has emptied its socket.
func (c *crowd) shouldNap(now time.Time) bool {
	switch {
	case c.napping:
		c.napping = c.turns >= napTurns
	case c.turns >= crowdTurns:
		c.napping = true
	case now.Sub(c.since) < crowdWindow:
		return false
	}
	c.turns = 0
	c.since = now
	return c.napping
}
