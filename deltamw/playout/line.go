package playout

import "math"

// Times are in seconds.
const (
	maxDelay = 0.5
	margin   = 0.002
	// An arrival this far off starts a new line: the server has paused or skipped ticks, or the route has changed.
	offTheLine = 1

	keptArrivals = 512
	// The worst one in so many arrivals is left out, so that one hiccup adds no lasting delay.
	outlierShare = 200
	settled      = 16
)

// arrival says that a tick came at a time, when reached was the newest.
type arrival struct{ at, tick, reached float64 }

// line learns from recent arrivals when each tick comes, and how much later it is safe to draw.
type line struct {
	fixedPeriod float64
	arrivals    [keptArrivals]arrival
	count, next int

	// Tick k arrives at mean + k*period on average, and can be drawn at safe + k*period.
	// The period is zero while it is unknown.
	period, mean, safe float64
}

func (l *line) note(a arrival) {
	if (l.count >= settled || l.fixedPeriod > 0) && math.Abs(a.at-l.mean-a.tick*l.period) > offTheLine {
		l.count, l.next = 0, 0
	}
	if l.count == 0 {
		a.reached = a.tick
	}
	l.arrivals[l.next] = a
	l.next = (l.next + 1) % keptArrivals
	l.count = min(l.count+1, keptArrivals)
	l.fit()
	l.chooseDelay()
}

// fit is by least squares.
func (l *line) fit() {
	var meanAt, meanTick, covariance, variance float64
	for _, a := range l.arrivals[:l.count] {
		meanAt += a.at / float64(l.count)
		meanTick += a.tick / float64(l.count)
	}
	for _, a := range l.arrivals[:l.count] {
		covariance += (a.tick - meanTick) * (a.at - meanAt)
		variance += (a.tick - meanTick) * (a.tick - meanTick)
	}
	l.period = l.fixedPeriod
	// States that came in one burst say nothing of their rate.
	if l.period == 0 && variance > 0 && covariance > 1e-9*variance {
		l.period = covariance / variance
	}
	l.mean = meanAt - meanTick*l.period
}

// chooseDelay uses that each arrival shows the delay that kept the playhead
// from passing the state before it, whether jitter or loss was the cause.
func (l *line) chooseDelay() {
	var worst [keptArrivals/outlierShare + 1]float64
	for _, a := range l.arrivals[:l.count] {
		needed := a.at - a.reached*l.period - l.mean
		if needed > maxDelay {
			// This is an outage, or a world at rest. No delay would hide it.
			continue
		}
		for rank := range worst {
			worst[rank], needed = max(worst[rank], needed), min(worst[rank], needed)
		}
	}
	// Few arrivals have not shown the worst yet, so the delay starts out longer.
	caution := 1 + settled/float64(settled+l.count)
	l.safe = l.mean + min(worst[l.count/outlierShare]*caution+margin, maxDelay)
}
