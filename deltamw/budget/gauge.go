package budget

import (
	"math"

	"github.com/tickdelta/tickdelta/deltamw"
)

const (
	// headerBytes is about what the protocol adds to a payload.
	headerBytes = 11
	// remembered views cover a round trip of two seconds at 60 Hz.
	remembered = 128
	// The scale follows the last eight snapshots or so.
	fade = 7.0 / 8
	// No codec is outside these bounds, but a snapshot with a single change may be.
	minScale, maxScale = 1.0 / 64, 8.0
	// prior is the weight of the first guess, which is one byte for each unit of weight.
	prior = 16
)

// gauge learns how long changes stay in a client's snapshots, and how many bytes they take there.
//
// A snapshot is coded against the view that the client last confirmed, so it
// repeats the changes of every view since. Its load is the sum of their weights.
type gauge struct {
	// number is that of the view being built, and baseline that of the one confirmed.
	number, baseline uint32
	recent           [remembered]pastView
	// bytes and load are fading sums over the snapshots that were sent.
	bytes, load float64
	// measured is the last view that entered them.
	measured uint32
	// usualLag is a fading mean of lag.
	usualLag float64
	// debt is what earlier views spent beyond their share, in bytes.
	debt float64
}

type pastView struct {
	tick     uint32
	load     float32
	removals uint32
	// full marks a view without a baseline, whose size says nothing about deltas.
	full bool
}

func (g *gauge) view(number uint32) *pastView { return &g.recent[number%remembered] }

// find returns the newest of the remembered views with that tick.
func (g *gauge) find(tick uint32) (number uint32, ok bool) {
	for back := range min(g.number, remembered) {
		if g.view(g.number-back).tick == tick {
			return g.number - back, true
		}
	}
	return 0, false
}

// begin takes in what became of earlier views, and starts the next.
func (g *gauge) begin(tick uint32, progress deltamw.Progress) {
	if confirmed, ok := g.find(progress.ConfirmedTick); ok && progress.Confirmed {
		g.baseline = confirmed
	}
	if sent, ok := g.find(progress.SentTick); ok && progress.SentBytes > 0 && sent != g.measured {
		g.measured = sent
		if view := g.view(sent); view.load > 0 && !view.full {
			g.bytes = g.bytes*fade + float64(max(progress.SentBytes-headerBytes, 0))
			g.load = g.load*fade + float64(view.load)
		}
	}
	g.number++
	g.usualLag = g.usualLag*fade + float64(g.lag())*(1-fade)
	*g.view(g.number) = pastView{tick: tick, full: !progress.Confirmed}
}

// lag returns how many views the next snapshot spans.
func (g *gauge) lag() uint32 { return min(g.number-g.baseline, remembered) }

// repeats returns how many snapshots will carry a change. A client acks only every few
// ticks, so the lag just after an ack is less than that.
func (g *gauge) repeats() uint32 { return max(g.lag(), uint32(math.Ceil(g.usualLag-0.25))) }

// acksMissing reports whether the lag has been growing for longer than a client holds an ack back.
func (g *gauge) acksMissing() bool { return float64(g.lag()) > g.usualLag+4 }

// scale returns the bytes that a unit of weight takes.
func (g *gauge) scale() float64 {
	return min(max((g.bytes+prior)/(g.load+prior), minScale), maxScale)
}

// removals counts those that the next snapshot carries.
func (g *gauge) removals() (total float64) {
	for back := range g.lag() {
		total += float64(g.view(g.number - back).removals)
	}
	return total
}
