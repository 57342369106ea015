package link

import "time"

// Sizes of the window, in parts.
const (
	// 24 KB at first: a join is over in a few round trips, and a home router's queue holds it.
	initialWindow = 20
	minWindow     = 2
	maxWindow     = 768
	// Parts that may leave back to back.
	burst = 4
	// A game that polls once a frame may catch up on this much of the pace.
	catchUp = 20 * time.Millisecond
)

// Window paces the parts of large snapshots on an unreliable lane. Games run
// on radio links that lose packets without being full, so loss alone only
// slows its growth, up to one packet in three. A growing queue shrinks it, and
// silence halves it. The zero Window is ready for use.
type Window struct {
	size     float64
	inFlight int
	nextAt   Time
}

func (w *Window) resize(by float64) {
	if w.size == 0 {
		w.size = initialWindow
	}
	w.size = min(max(w.size+by, minWindow), maxWindow)
}

// Open reports whether a part may leave now.
func (w *Window) Open(clock *Clock) bool {
	w.resize(0)
	return float64(w.inFlight) < w.size && clock.Reached(w.nextAt)
}

// Sent notes that a part has left. A window's worth is spread over half a round trip.
func (w *Window) Sent(now Time, rtt *RTT) {
	gap := time.Duration(float64(rtt.Base()) / (2 * w.size))
	w.inFlight++
	w.nextAt = max(w.nextAt, now-max((burst-1)*gap, catchUp)) + gap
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
func (w *Window) Lost() {
	w.inFlight--
	w.resize(-2)
}

// Forget takes parts out of flight without judging the path by them.
func (w *Window) Forget(parts int) { w.inFlight -= parts }

// TimedOut notes that nothing was acked for a whole timeout.
func (w *Window) TimedOut() { w.resize(-w.size / 2) }

// Restart forgets what an outage taught.
func (w *Window) Restart() { w.size = max(w.size, initialWindow) }

// Path is the clock, the round trip and the window of one connection.
type Path struct {
	Clock
	RTT    RTT
	Window Window
}

// SamplePart adds the round trip of a part.
func (p *Path) SamplePart(sentAt Time) {
	if p.RTT.Sample(p.Now, sentAt); p.Window.size == minWindow {
		p.RTT.Rebase()
	}
}
