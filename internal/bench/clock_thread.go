//go:build linux || darwin || freebsd

package bench

import (
	"time"

	"golang.org/x/sys/unix"
)

func threadClock() time.Duration  { return cpuClock(unix.CLOCK_THREAD_CPUTIME_ID) }
func processClock() time.Duration { return cpuClock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func cpuClock(id int32) time.Duration {
	var now unix.Timespec
	// This fails only for a clock that the system lacks, and these all have it.
	_ = unix.ClockGettime(id, &now)
	return time.Duration(now.Nano())
}
