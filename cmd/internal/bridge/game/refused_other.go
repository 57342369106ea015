//go:build !windows

package game

import (
	"errors"
	"net"
	"syscall"
)

// refused reports whether an error means that nothing listens at the game's address.
func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// hearRefusals has nothing to do, since a connected socket reports "port unreachable" by itself.
func hearRefusals(*net.UDPConn) error { return nil }
