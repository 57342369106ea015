package game

import (
	"errors"
	"runtime"
	"syscall"
)

// Winsock's numbers, which package syscall does not map to the usual ones.
const (
	errWinsockReset   = syscall.Errno(10054)
	errWinsockRefused = syscall.Errno(10061)
)

// refused reports whether an error means that nothing listens at the game's address.
func refused(err error) bool {
	if runtime.GOOS == "windows" {
		return errors.Is(err, errWinsockRefused) || errors.Is(err, errWinsockReset)
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
