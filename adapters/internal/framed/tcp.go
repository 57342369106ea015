//go:build linux || darwin

package framed

import (
	"net"
	"syscall"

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

// LimitSegments is the Control of a dialer or a listener whose packets, in both
// directions, must fit in 1,280 bytes. TCP stalls for good on a path that drops
// larger ones without a word. Where the option is refused, the system picks the size.
func LimitSegments(_, _ string, raw syscall.RawConn) error {
	const segment = 1280 - 40 - 20 // less the headers of IPv6 and TCP
	return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, segment) })
}
