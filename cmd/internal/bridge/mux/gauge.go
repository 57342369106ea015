package mux

const (
	// A direction is judged every trialWindow datagrams. A trial's first window
	// does not count against it, since the codec has no baselines yet.
	trialWindow = 40
	// restFactor sets how long a failed trial rests: until what it lost is a two-hundredth of the traffic.
	restFactor = 200
	// shortestRest keeps a trial that only just failed from starting again at once.
	shortestRest = 16 << 10
	// So many windows with dear acks in a row are more than a trial of the other direction causes.
	dearWindows = 4
)

// gauge compares what coding a direction costs with what its datagrams would cost bare.
//
// Coded datagrams also carry the acks for the other direction, which cost more
// beside bare ones. The gauge learns how much more while it rests.
type gauge struct {
	// rest counts the bytes that are still to go bare. It is zero while coding.
	rest int
	// The present window has had datagrams so far. Coding them has lost so many bytes or, at rest, the acks have cost so many.
	datagrams, loss int

	// warm says that the trial is past its first window, which lost warmUpLoss bytes.
	warm       bool
	warmUpLoss int
	// allowance is what acks would cost in a window of bare datagrams.
	allowance int

	// lastLoss is that of the window which failed the trial. Acks have cost more than that in so many windows in a row.
	lastLoss, dear int
}

func (g *gauge) bare() bool { return g.rest > 0 }

// offer takes note of a datagram with its cost as a bare one, and reports whether it goes bare.
func (g *gauge) offer(cost int) (bare bool) {
	switch {
	case g.datagrams < trialWindow:
	case g.bare():
		g.judgeRest()
	default:
		g.judgeTrial()
	}
	g.datagrams++
	if !g.bare() {
		g.loss -= cost
		return false
	}
	g.rest -= cost
	if !g.bare() {
		*g = gauge{}
	}
	return true
}

// spend takes note of bytes that deltamw has sent: with coded datagrams or, at rest, with acks.
func (g *gauge) spend(cost int) { g.loss += cost }

// peerRests says that the other direction goes bare, and so needs no acks.
func (g *gauge) peerRests() { g.allowance = 0 }

func (g *gauge) judgeTrial() {
	switch loss := g.loss - g.allowance; {
	case !g.warm:
		*g = gauge{warm: true, warmUpLoss: max(loss, 0), allowance: g.allowance}
	case loss > 0:
		*g = gauge{rest: max(restFactor*(loss+g.warmUpLoss), shortestRest), lastLoss: g.loss}
	default:
		// Past gains, up to a window's worth, carry a good direction over one bad window.
		*g = gauge{warm: true, loss: loss / 2, allowance: g.allowance}
	}
}

func (g *gauge) judgeRest() {
	switch {
	case g.loss <= g.lastLoss:
		*g = gauge{rest: g.rest, lastLoss: g.lastLoss}
	case g.dear+1 < dearWindows:
		*g = gauge{rest: g.rest, lastLoss: g.lastLoss, dear: g.dear + 1}
	default:
		*g = gauge{allowance: g.loss}
	}
}
