package schemadiff

import (
	"maps"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// pairing says which fields of two lists are the same ones.
type pairing struct {
	// inNext has the new index for each old one that was kept.
	inNext map[int]int
	// paired has those new indexes.
	paired map[int]bool
	// oldEnd and nextEnd are the indexes after the last paired field of each list.
	oldEnd, nextEnd int
}

// pair goes by name. A field that is gone counts as renamed if a new one has its place.
func pair(old, next []schema.Field) pairing {
	p := pairing{inNext: map[int]int{}, paired: map[int]bool{}}
	indexOf := map[string]int{}
	for j, f := range next {
		indexOf[f.Name] = j
	}
	for i, f := range old {
		if j, found := indexOf[f.Name]; found {
			p.join(i, j)
		}
	}
	for i := range min(len(old), len(next)) {
		if _, kept := p.inNext[i]; !kept && !p.paired[i] {
			p.join(i, i)
		}
	}
	return p
}

func (p *pairing) join(i, j int) {
	p.inNext[i] = j
	p.paired[j] = true
	p.oldEnd = max(p.oldEnd, i+1)
	p.nextEnd = max(p.nextEnd, j+1)
}

// moved returns the fewest old indexes whose moves explain the new order: those
// outside a longest sequence that has kept its order.
func (p *pairing) moved() map[int]bool {
	moved := map[int]bool{}
	// ends[n] is the old index that ends the best such sequence of n+1 fields so far.
	var ends []int
	previous := map[int]int{}
	for _, i := range slices.Sorted(maps.Keys(p.inNext)) {
		moved[i] = true
		n, _ := slices.BinarySearchFunc(ends, p.inNext[i], func(end, j int) int { return p.inNext[end] - j })
		if n > 0 {
			previous[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		}
		ends[n] = i
	}
	if len(ends) > 0 {
		for i, more := ends[len(ends)-1], true; more; i, more = previous[i] {
			delete(moved, i)
		}
	}
	return moved
}
