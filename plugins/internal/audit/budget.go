package audit

import "sync"

const (
	// At most one snapshot in this many is measured, since that takes two more encodes.
	snapshotsPerMeasure = 8
	// This many runs may start together.
	burst = 4
	// A run pays this much when it starts, and the rest when it ends.
	price = shortestRun * snapshotsPerMeasure
)

// Budget keeps the audits of one host from taking much of its time when many
// streams start together. The zero Budget is full.
type Budget struct {
	mu sync.Mutex
	// debt is how many snapshots it takes to pay for the runs so far.
	debt int
	// alarmed says that the last verdict was against the plugin. No stream then waits for its turn.
	alarmed bool
}

func (b *Budget) earn() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.debt = max(b.debt-1, 0)
}

func (b *Budget) startRun() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.alarmed {
		return true
	}
	if b.debt+price > burst*price {
		return false
	}
	b.debt += price
	return true
}

func (b *Budget) cancelRun() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.debt = max(b.debt-price, 0)
}

func (b *Budget) endRun(length int, worse bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.alarmed = worse
	if !worse {
		b.debt += (length - shortestRun) * snapshotsPerMeasure
	}
}
