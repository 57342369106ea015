//go:build linux || darwin

package framed

import (
	"net"

	"golang.org/x/sys/unix"
)

// limitUnsent stops the kernel from queueing megabytes in front of a slow link.
// Bytes in flight do not count, so throughput stays. Where the option is
// refused, the channel works with a longer queue.
func limitUnsent(conn *net.TCPConn) {
	const unsentBytes = 16 << 10
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
		})
	}
}
