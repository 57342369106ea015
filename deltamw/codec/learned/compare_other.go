//go:build !amd64 || purego

package learned

func differ(a, b *[block]byte) uint64 { return differPortable(a, b) }

func scan(window, tracked []byte, source, distance, end, dense int, first uint64) (at int, wrong uint64) {
	return scanPortable(window, tracked, source, distance, end, dense, first)
}

func cheapest(window, tracked []byte, candidates []candidate, origin, pos, bound int, inside uint64) (source, cost int) {
	return cheapestPortable(window, tracked, candidates, origin, pos, bound, inside)
}
