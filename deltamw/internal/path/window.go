package path

import "time"

// Sizes of the window, in parts.
const (
	// 24 KB at first: a join is over in a few round trips, and a home router's queue holds it.
	initialWindow = 20
	minWindow     = 2
	maxWindow     = 768
	// Up to this size, and this long after any sign of a queue, loss is put down to the radio.
	lossyWindow = 64
	queueMemory = 20 * time.Second
	// Parts that may leave back to back.
	burst = 4
	// A game that polls once a frame may catch up on this much of the pace.
	catchUp = 20 * time.Millisecond
)

// Window paces the parts of large snapshots on an unreliable lane. Games run
// on radio links that lose packets without being full, so loss alone shrinks a
// small window only when half of the packets are lost, and a large one from
// one in three. A standing queue shrinks it, and silence halves it.
// The zero Window is ready for use.
type Window struct {
	// growth is the size beyond initialWindow.
	growth   float64
	inFlight int
	nextAt   Instant
}

func (w *Window) size() float64 { return initialWindow + w.growth }

func (w *Window) resize(by float64) {
	w.growth = min(max(w.size()+by, minWindow), maxWindow) - initialWindow
}

// OpensAt returns when the next part may leave, or Never while the window is full.
func (w *Window) OpensAt() Instant {
	if float64(w.inFlight) >= w.size() {
		return Never
	}
	return w.nextAt
}

// Sent notes that a part has left. A window's worth is spread over half a round trip.
func (w *Window) Sent(now Instant, rtt *RTT) {
	gap := time.Duration(float64(rtt.Base()) / (2 * w.size()))
	w.inFlight++
	w.nextAt = max(w.nextAt, now.Add(-max((burst-1)*gap, catchUp))).Add(gap)
}

// Acked notes that a part in flight has arrived.
func (w *Window) Acked(rtt *RTT) {
	w.inFlight--
	if rtt.Queued() > QueueSlack {
		w.resize(-0.5)
	} else {
		w.resize(1)
	}
}

// Lost notes that a part is missing although a later one arrived.
func (w *Window) Lost(rtt *RTT) {
	w.inFlight--
	if w.size() <= lossyWindow && rtt.SampledAt.Sub(rtt.QueuedAt) > queueMemory {
		w.resize(-1)
	} else {
		w.resize(-2)
	}
}

// Forget takes parts out of flight without judging the path by them.
func (w *Window) Forget(parts int) { w.inFlight -= parts }

// TimedOut notes that nothing was acked for a whole timeout.
func (w *Window) TimedOut() { w.resize(-w.size() / 2) }

// Restart forgets what an outage taught.
func (w *Window) Restart() { w.growth = max(w.growth, 0) }

// Path is the clock, the round trip and the window of one connection.
type Path struct {
	Clock
	RTT    RTT
	Window Window
}

// New returns a Path about which nothing is known yet.
func New() Path { return Path{Clock: NewClock()} }

// Sample adds the round trip of something sent at sentAt, unless the game has paused since. That
// would measure the pause, and put off every retry for as long again.
func (p *Path) Sample(sentAt Instant) (sampled bool) {
	sampled = sentAt >= p.ResumedAt()
	if sampled {
		p.RTT.Sample(p.Now(), sentAt)
	}
	return sampled
}

// SamplePart adds the round trip of a part.
func (p *Path) SamplePart(sentAt Instant) {
	if sampled := p.Sample(sentAt); sampled && p.Window.size() <= minWindow {
		p.RTT.Rebase()
	}
}

// Forget drops what was learned about the way to the peer, which has changed.
func (p *Path) Forget() {
	p.RTT = RTT{}
	p.Window = Window{}
}
