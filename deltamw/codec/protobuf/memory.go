package protobuf

import (
	"unsafe"

	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// peaks holds the greatest length that each of a table's slices has had lately. A table fills
// up and is swept over and over, and keeping room for the peak saves allocating the slices
// again each time. Both ends work out the same peaks, so their memos report the same size.
type peaks struct{ columns, motions, records, families, slots, texts, letters int }

// notePeaks is called before and after a payload's records are swept.
func (t *table) notePeaks() {
	p := &t.peaks
	p.columns = len(t.columns)
	p.motions = len(t.motions)
	p.records = peakOf(t.records, p.records)
	p.families = peakOf(t.families, p.families)
	p.slots = peakOf(t.slots, p.slots)
	p.texts = peakOf(t.texts, p.texts)
	p.letters = peakOf(t.letters, p.letters)
}

// peakOf returns the new peak of a slice. A peak normally sinks slowly. But it never stays far
// above the slice's length, so one very large payload does not tie up memory for long.
func peakOf[T any](items []T, peak int) int {
	n := len(items)
	most := n + n/4 + stateRoom*weightBytes/sizeOf[T](1)
	return min(max(n, peak-peak/1024), most)
}

func sizeOf[T any](n int) int {
	var item T
	return n * int(unsafe.Sizeof(item))
}

// withSlack returns the most items that a slice with a peak may have room for.
func withSlack(peak int) int { return peak + peak/4 + 64 }

const tableOverhead = int(unsafe.Sizeof(table{}) + unsafe.Sizeof(rc.HashedMixer{}))

// size returns the most bytes of memory that t holds once it is trimmed.
func (t *table) size() int {
	p := &t.peaks
	// The spare bytes allow for a table from the pool whose slices were sized for other
	// states.
	const spare = 8 << 10
	return tableOverhead + spare + sizeOf[column](withSlack(p.columns)) + sizeOf[motion](withSlack(p.motions)) +
		sizeOf[record](withSlack(p.records)) + sizeOf[family](withSlack(p.families)) +
		sizeOf[slot](withSlack(p.slots)) + sizeOf[text](withSlack(p.texts)) + withSlack(p.letters)
}

// held returns the bytes of memory that t holds now.
func (t *table) held() int {
	return tableOverhead + heldBy(t.columns) + heldBy(t.motions) + heldBy(t.records) + heldBy(t.families) +
		heldBy(t.slots) + heldBy(t.texts) + heldBy(t.letters)
}

func heldBy[T any](items []T) int { return sizeOf[T](cap(items)) }

// trim gives back the memory that t holds beyond its size.
func (t *table) trim() {
	if t.held() <= t.size() {
		return
	}
	p := &t.peaks
	t.columns = trimmed(t.columns, p.columns)
	t.motions = trimmed(t.motions, p.motions)
	t.records = trimmed(t.records, p.records)
	t.families = trimmed(t.families, p.families)
	t.slots = trimmed(t.slots, p.slots)
	t.texts = trimmed(t.texts, p.texts)
	t.letters = trimmed(t.letters, p.letters)
}

func trimmed[T any](items []T, peak int) []T {
	if cap(items) <= withSlack(peak) {
		return items
	}
	return refill(nil, items, peak)
}

// refill copies items into buffer, or into a new one with room to pass the peak a little.
func refill[T any](buffer, items []T, peak int) []T {
	if cap(buffer) < len(items) {
		buffer = make([]T, 0, peak+peak/8+32)
	}
	return append(buffer[:0], items...)
}

// zeroed returns n zeros, in buffer if they fit.
func zeroed[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		return make([]T, n, n+n/4)
	}
	clear(buffer[:n])
	return buffer[:n]
}

// extended appends zeros to items until there are n.
func extended[T any](items []T, n int) []T {
	var zero T
	for len(items) < n {
		items = append(items, zero)
	}
	return items
}
