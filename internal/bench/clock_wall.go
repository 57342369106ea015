//go:build !(linux || darwin || freebsd)

package bench

import "time"

var started = time.Now()

// Windows accounts for a thread's time in steps of 15 ms, which is longer than a pass.
func threadClock() time.Duration  { return time.Since(started) }
func processClock() time.Duration { return time.Since(started) }
