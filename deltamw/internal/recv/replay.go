package recv

// replaySpan is how far behind the newest a datagram can be told from a duplicate.
const replaySpan = 1024

// replayWindow remembers which of the recent numbers have been seen.
type replayWindow struct {
	newest uint64
	// bits has bit n%replaySpan set for each recent number n that was added.
	bits [replaySpan / 64]uint64
}

// tooOld reports whether n is so far behind that nothing is known of it.
func (w *replayWindow) tooOld(n uint64) bool { return n <= w.newest && w.newest-n >= replaySpan }

// has reports whether a number that is not too old was added.
func (w *replayWindow) has(n uint64) bool {
	return n <= w.newest && w.bits[n%replaySpan/64]>>(n%64)&1 != 0
}

// add enters a number that is not too old.
func (w *replayWindow) add(n uint64) {
	for skipped := max(w.newest, n-min(n, replaySpan)) + 1; skipped < n; skipped++ {
		w.bits[skipped%replaySpan/64] &^= 1 << (skipped % 64)
	}
	w.bits[n%replaySpan/64] |= 1 << (n % 64)
	w.newest = max(w.newest, n)
}
