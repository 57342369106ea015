//go:build !purego

package learned

import rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"

var vectors = rc.HasAVX2()

func differ(a, b *[block]byte) uint64 {
	if vectors {
		return differAVX2(a, b)
	}
	return differPortable(a, b)
}

func scan(window, tracked []byte, source, distance, end, dense int, first uint64) (at int, wrong uint64) {
	if vectors {
		_, _ = window[end+distance+block], tracked[(end+block)/8]
		return scanAVX2(&window[0], &tracked[0], source, distance, end, dense, first)
	}
	return scanPortable(window, tracked, source, distance, end, dense, first)
}

func cheapest(window, tracked []byte, candidates []candidate, origin, pos, bound int, inside uint64) (source, cost int) {
	if vectors {
		_, _ = window[pos+block], tracked[(pos+block)/8]
		return cheapestAVX2(&window[0], &tracked[0], candidates, origin, pos, bound, inside)
	}
	return cheapestPortable(window, tracked, candidates, origin, pos, bound, inside)
}

//go:noescape
func differAVX2(a, b *[block]byte) uint64

//go:noescape
func scanAVX2(window, tracked *byte, source, distance, end, dense int, first uint64) (at int, wrong uint64)

//go:noescape
func cheapestAVX2(window, tracked *byte, candidates []candidate, origin, pos, bound int, inside uint64) (source, cost int)
