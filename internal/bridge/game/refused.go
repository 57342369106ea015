package game

import (
	"errors"
	"runtime"
	"syscall"
)

// Winsock's numbers, which package syscall does not map to the usual ones.
const (
	wsaConnReset   = syscall.Errno(10054)
	wsaConnRefused = syscall.Errno(10061)
)

// refused reports whether an error means that nothing listens at the game's address.
func refused(err error) bool {
	if runtime.GOOS == "windows" {
		return errors.Is(err, wsaConnRefused) || errors.Is(err, wsaConnReset)
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
