package netsim

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

const (
	// linkCapacity bounds what a link holds when nobody receives.
	linkCapacity = 64 << 20
	// flightCost is charged per message, so that tiny ones are bounded too.
	flightCost = 64
	// forever is a century: as good as the largest Duration, and safe to add to.
	forever = 100 * 365 * 24 * time.Hour
)

// Link carries messages one way. It has no goroutine and no clock: the caller
// passes the time, which must not go back. The same calls give the same
// results. It is not safe for concurrent use.
type Link struct {
	cfg      Config
	rng      *rand.Rand
	stats    Stats
	capacity int

	started  bool
	epoch    time.Time     // of the first Send; the other times count from it
	inBurst  bool          // the last message was lost
	idleAt   time.Duration // when the queue in front of Rate will be empty
	lastDue  time.Duration // of the last message that kept its order
	flights  []flight      // sorted by arrival
	heldCost int
}

type flight struct {
	due time.Duration
	msg []byte
}

// NewLink returns an empty link, or an error that names what is wrong with cfg.
func NewLink(cfg Config) (*Link, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	return newLink(cfg, 0), nil
}

// newLink takes a valid cfg. Links of one seed differ if their streams do.
func newLink(cfg Config, stream uint64) *Link {
	l := &Link{rng: rand.New(rand.NewPCG(cfg.Seed, stream)), capacity: linkCapacity}
	l.configure(cfg)
	return l
}

// Configure changes the conditions for messages sent from now on. The random
// sequence continues, whatever cfg.Seed is. After an error nothing has changed.
func (l *Link) Configure(cfg Config) error {
	if err := cfg.validate(); err != nil {
		return err
	}
	l.configure(cfg)
	return nil
}

func (l *Link) configure(cfg Config) {
	cfg.Outages = slices.Clone(cfg.Outages)
	for i := range cfg.Outages {
		cfg.Outages[i].Length = min(cfg.Outages[i].Length, forever)
	}
	cfg.ReorderDelay = cmp.Or(cfg.ReorderDelay, defaultReorderDelay)
	cfg.Queue = cmp.Or(cfg.Queue, cfg.Rate/10)
	l.cfg = cfg
}

// Send puts a copy of msg on the link.
func (l *Link) Send(now time.Time, msg []byte) {
	at := l.offer(now, msg)
	if l.outageEnd(at) > at || l.loses() {
		l.stats.Lost++
		return
	}
	if l.overflows(at, len(msg)) {
		l.stats.Overflowed++
		return
	}
	due := l.transit(at, len(msg))
	if l.happens(l.cfg.Duplicate) {
		l.stats.Duplicated++
		l.launch(due+l.upTo(l.cfg.ReorderDelay), bytes.Clone(msg))
	}
	if l.happens(l.cfg.Reorder) {
		l.stats.Reordered++
		due += l.upTo(l.cfg.ReorderDelay)
	}
	msg = bytes.Clone(msg)
	if len(msg) > 0 && l.happens(l.cfg.Corrupt) {
		l.stats.Corrupted++
		msg[l.rng.Int64N(int64(len(msg)))] ^= 1 << l.rng.Int64N(8)
	}
	l.launch(due, msg)
}

// sendReliably is Send without faults: only time passes.
func (l *Link) sendReliably(now time.Time, msg []byte) {
	l.launch(l.transit(l.outageEnd(l.offer(now, msg)), len(msg)), bytes.Clone(msg))
}

// Receive returns the next message that has arrived by now. It is the caller's.
func (l *Link) Receive(now time.Time) ([]byte, bool) {
	if len(l.flights) == 0 || l.flights[0].due > now.Sub(l.epoch) {
		return nil, false
	}
	msg := l.flights[0].msg
	l.flights[0].msg = nil
	l.flights = l.flights[1:]
	l.heldCost -= len(msg) + flightCost
	l.stats.Delivered++
	l.stats.DeliveredBytes += uint64(len(msg))
	return msg, true
}

// Deadline returns when the next message arrives, if one is under way.
func (l *Link) Deadline() (time.Time, bool) {
	if len(l.flights) == 0 {
		return time.Time{}, false
	}
	return l.epoch.Add(l.flights[0].due), true
}

// Stats returns the counters.
func (l *Link) Stats() Stats { return l.stats }

// offer counts msg and returns now on the link's own clock.
func (l *Link) offer(now time.Time, msg []byte) time.Duration {
	if !l.started {
		l.started, l.epoch = true, now
	}
	l.stats.Sent++
	l.stats.SentBytes += uint64(len(msg))
	return now.Sub(l.epoch)
}

// outageEnd returns the first moment from at on that is in no outage.
func (l *Link) outageEnd(at time.Duration) time.Duration {
	for _, o := range l.cfg.Outages {
		if at >= o.Start && at-o.Start < o.Length {
			return l.outageEnd(o.Start + o.Length)
		}
	}
	return at
}

// loses steps a Gilbert model: two states, of which one loses everything.
func (l *Link) loses() bool {
	loss, burst := l.cfg.Loss, l.cfg.Burst
	switch {
	case burst <= 1 || loss == 0 || loss == 1:
		l.inBurst = l.happens(loss)
	case l.inBurst:
		l.inBurst = !l.happens(1 / burst)
	default:
		l.inBurst = l.happens(loss / (burst * (1 - loss)))
	}
	return l.inBurst
}

func (l *Link) overflows(at time.Duration, size int) bool {
	if l.heldCost > l.capacity {
		return true
	}
	if l.cfg.Rate == 0 || l.idleAt <= at {
		return false
	}
	return l.idleAt-at+l.timeFor(size) > l.timeFor(l.cfg.Queue)
}

func (l *Link) timeFor(size int) time.Duration {
	return time.Duration(size) * time.Second / time.Duration(l.cfg.Rate)
}

// transit returns when a message that enters at the given time arrives in order.
func (l *Link) transit(at time.Duration, size int) time.Duration {
	if l.cfg.Rate > 0 {
		l.idleAt = max(l.idleAt, at) + l.timeFor(size)
		at = l.idleAt
	}
	l.lastDue = max(l.lastDue, at+l.cfg.Delay+l.upTo(l.cfg.Jitter))
	return l.lastDue
}

func (l *Link) launch(due time.Duration, msg []byte) {
	i := len(l.flights)
	if i > 0 && l.flights[i-1].due > due {
		i = sort.Search(i, func(j int) bool { return l.flights[j].due > due })
	}
	l.flights = slices.Insert(l.flights, i, flight{due, msg})
	l.heldCost += len(msg) + flightCost
}

func (l *Link) happens(share float64) bool { return share > 0 && l.rng.Float64() < share }

func (l *Link) upTo(d time.Duration) time.Duration {
	if d == 0 {
		return 0
	}
	return time.Duration(l.rng.Int64N(int64(d))) + 1
}
