package budget

import "math"

const (
	// reserve is the part of each view's share that required changes cannot use up, so that nothing starves.
	reserve = 0.25
	// An entity that is too large for one view's share is paid for by at most this many of the next.
	maxDebt = 8
	// headroom lets one snapshot pass the target, or else their mean would stay well below it.
	headroom = 1.05
)

// choose admits the changes that go in this view, and returns how many do not.
func (d *draft) choose(g *gauge, target int) (deferred int) {
	scale := g.scale()
	share := math.Inf(1)
	if target > 0 {
		share = float64(max(target-headerBytes, 1)) / scale
	}
	spent := removalWeight * float64(g.view(g.number).removals) * float64(g.repeats())
	for _, index := range d.required {
		spent += d.admit(&d.items[index], g)
	}

	all := d.load
	for _, r := range d.optional {
		all += d.items[r.index].growth(g)
	}
	if all <= share {
		for _, r := range d.optional {
			d.admit(&d.items[r.index], g)
		}
		d.optional = d.optional[:0]
		g.debt = 0
	} else {
		credit := d.ration(g, share, max(share-spent, share*reserve)-g.debt/scale)
		g.debt = min(max(-credit, 0), share*maxDebt) * scale
	}
	g.view(g.number).load = float32(d.load)
	return len(d.optional)
}

// ration admits the most urgent changes, and returns what is left of the credit.
//
// The limit on the load keeps this snapshot near the target. That alone would
// fill a snapshot at once and then admit nothing for a round trip, so the
// credit spreads the changes evenly over the views.
func (d *draft) ration(g *gauge, share, credit float64) float64 {
	d.optional.arrange()
	for first := true; len(d.optional) > 0 && credit > 0; first = false {
		it := &d.items[d.optional[0].index]
		// One change goes however large it is, unless missing acks have swollen the snapshot already.
		exempt := first && (d.load <= 1.5*share || !g.acksMissing())
		if !exempt && d.load+it.growth(g) > share*headroom {
			break
		}
		credit -= d.admit(it, g)
		d.optional.pop()
	}
	return credit
}

// admit lets a change go, and returns the weight that it adds to all snapshots together.
func (d *draft) admit(it *item, g *gauge) float64 {
	repeats := g.repeats()
	if it.weight > 0 {
		// It would have been in the next snapshots anyway, and only stays longer.
		repeats = g.number - it.sentIn
	}
	weight := it.nextWeight(g)
	d.load += it.growth(g)
	it.admitted = true
	it.urgency = 0
	it.sentIn = g.number
	it.weight = weight
	return float64(weight) * float64(repeats)
}

// growth returns what the change would add to this snapshot's load.
func (it *item) growth(g *gauge) float64 { return float64(it.nextWeight(g)) - float64(it.weight) }

// nextWeight takes a change to overlap the entity's unconfirmed ones, which fade over the round trip.
func (it *item) nextWeight(g *gauge) uint16 {
	if it.weight <= it.change {
		return it.change
	}
	lag, age := g.lag(), g.number-it.sentIn
	return it.change + uint16(uint32(it.weight-it.change)*(lag-age)/lag)
}

type rank struct {
	urgency float64
	index   int
}

func (r rank) before(other rank) bool {
	return r.urgency > other.urgency || r.urgency == other.urgency && r.index < other.index
}

// ranking is a heap with the most urgent first. A view takes few of many, so
// sorting would be wasted, and container/heap allocates.
type ranking []rank

func (r ranking) arrange() {
	for i := len(r)/2 - 1; i >= 0; i-- {
		r.sink(i)
	}
}

func (r *ranking) pop() {
	last := len(*r) - 1
	(*r)[0] = (*r)[last]
	*r = (*r)[:last]
	r.sink(0)
}

func (r ranking) sink(i int) {
	for child := 2*i + 1; child < len(r); i, child = child, 2*child+1 {
		if child+1 < len(r) && r[child+1].before(r[child]) {
			child++
		}
		if !r[child].before(r[i]) {
			return
		}
		r[i], r[child] = r[child], r[i]
	}
}
