package mux

import "cmp"

const (
	// A direction is judged every trialWindow datagrams. A trial's first window
	// does not count against it, since the codec has no baselines yet.
	trialWindow = 40
	// restFactor sets how long a failed trial rests: until what it lost is a two-hundredth of the traffic.
	restFactor = 200
	// A rest has at least so many bytes, and at most so many windows.
	shortestRest = 16 << 10
	longestRest  = 100
	// So many windows with dear acks in a row are more than a trial of the other direction causes.
	dearWindows = 4
)

// gauge compares what coding a direction costs with what its datagrams would
// cost bare. It codes while that gains, and otherwise rests until another trial.
type gauge struct {
	// The present window has had so many datagrams, which cost so much bare. deltamw has spent so
	// many bytes on them or, at rest, on acks for the other direction.
	datagrams, cost, spent int

	trial trial
	rest  rest
}

type trial struct {
	// warm says that the first window is over, which lost warmUpLoss bytes.
	warm       bool
	warmUpLoss int
	// gain is what earlier windows have saved, fading.
	gain int
	// allowance is what acks for the other direction cost in a window of bare datagrams. On coded ones they ride for less.
	allowance int
}

type rest struct {
	// The rest ends when either count runs out. Both are zero while coding.
	bytes, windows int
	// loss is that of the window which failed the trial. Acks have cost more than that in so many windows in a row.
	loss, dear int
	// Trials have failed on windows of these costs, since the last rest that ran its course.
	lightest, heaviest int
}

func (g *gauge) bare() bool { return g.rest.windows > 0 }

// gains reports whether a trial has succeeded.
func (g *gauge) gains() bool { return g.trial.gain > 0 }

// offer takes note of a datagram with its cost as a bare one, and reports whether it goes bare.
func (g *gauge) offer(cost int) (bare bool) {
	if g.datagrams == trialWindow {
		g.judge()
	}
	g.datagrams++
	g.cost += cost
	return g.bare()
}

// spend takes note of bytes that coding has caused or, at rest, that acks have taken.
func (g *gauge) spend(cost int) { g.spent += cost }

// peerRests says that the other direction goes bare, and so needs no acks.
func (g *gauge) peerRests() { g.trial.allowance = 0 }

func (g *gauge) judge() {
	if g.bare() {
		g.judgeRest()
	} else {
		g.judgeTrial()
	}
	*g = gauge{trial: g.trial, rest: g.rest}
}

func (g *gauge) judgeTrial() {
	loss := g.spent - g.cost
	switch net := loss - g.trial.allowance - g.trial.gain; {
	case !g.trial.warm:
		g.trial.warm = true
		g.trial.warmUpLoss = max(net, 0)
	case net <= 0:
		// Past gains carry a good direction over a bad window.
		g.trial = trial{warm: true, gain: -net / 2, allowance: g.trial.allowance}
		g.rest = rest{}
	default:
		g.rest = rest{
			bytes: max(restFactor*(net+g.trial.warmUpLoss), shortestRest), windows: longestRest, loss: loss,
			lightest: min(cmp.Or(g.rest.lightest, g.cost), g.cost), heaviest: max(g.rest.heaviest, g.cost),
		}
		g.trial = trial{}
	}
}

func (g *gauge) judgeRest() {
	r := &g.rest
	r.bytes -= g.cost
	r.windows--
	r.dear++
	if g.spent <= r.loss {
		r.dear = 0
	}
	switch {
	case r.bytes <= 0 || r.windows == 0:
		g.rest = rest{}
	case r.dear == dearWindows:
		r.windows = 0
		g.trial.allowance = g.spent
	case 2*g.cost > 3*r.heaviest || 3*g.cost < 2*r.lightest:
		// The game sends something else now, as when a lobby turns into a match.
		r.windows = 0
	}
}
