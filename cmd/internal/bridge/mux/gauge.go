package mux

const (
	// A trial is judged every trialWindow datagrams. Its first window does not count
	// against it, since the codec has no baselines yet.
	trialWindow = 40
	// restFactor sets how long a failed trial rests: until what it lost is a hundredth of the traffic.
	restFactor = 100
	// shortestRest keeps a trial that only just failed from starting again at once.
	shortestRest = 16 << 10
)

// gauge compares what coding a direction costs with what its datagrams would cost bare.
type gauge struct {
	// rest counts the bytes that are still to go bare. It is zero while coding.
	rest int
	// warm says that the trial is past its first window, which lost warmUpLoss bytes.
	warm       bool
	warmUpLoss int
	// The present window has had datagrams so far, and has lost so many bytes by coding them.
	datagrams, loss int
}

func (g *gauge) bare() bool { return g.rest > 0 }

// offer takes note of a datagram with its cost as a bare one, and reports whether it goes bare.
func (g *gauge) offer(cost int) bool {
	if g.datagrams == trialWindow {
		g.judge()
	}
	if g.bare() {
		g.rest = max(g.rest-cost, 0)
		return true
	}
	g.datagrams++
	g.loss -= cost
	return false
}

// spend takes note of bytes that carried coded datagrams.
func (g *gauge) spend(cost int) {
	if !g.bare() {
		g.loss += cost
	}
}

func (g *gauge) judge() {
	switch {
	case !g.warm:
		*g = gauge{warm: true, warmUpLoss: max(g.loss, 0)}
	case g.loss > 0:
		*g = gauge{rest: max(restFactor*(g.loss+g.warmUpLoss), shortestRest)}
	default:
		// Past gains, up to a window's worth, carry a good direction over one bad window.
		*g = gauge{warm: true, loss: g.loss / 2}
	}
}
