//go:build race

package testenv

// Race reports whether the race detector is on. It makes sync.Pool drop items
// at random, so allocations cannot be counted under it.
const Race = true
