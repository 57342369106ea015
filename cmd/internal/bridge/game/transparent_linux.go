package game

import (
	"errors"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// transparent lets a socket have an address that is not this host's.
func transparent(network, _ string, socket syscall.RawConn) error {
	level, option := unix.SOL_IP, unix.IP_TRANSPARENT
	if strings.HasSuffix(network, "6") {
		level = unix.SOL_IPV6
		option = unix.IPV6_TRANSPARENT
	}
	var set error
	err := socket.Control(func(fd uintptr) { set = unix.SetsockoptInt(int(fd), level, option, 1) })
	return errors.Join(err, set)
}
