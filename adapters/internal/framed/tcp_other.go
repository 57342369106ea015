//go:build !linux && !darwin

package framed

import (
	"net"
	"syscall"
)

// limitUnsent has no socket option to set on this system.
func limitUnsent(*net.TCPConn) {}

// LimitSegments has no socket option to set on this system.
func LimitSegments(string, string, syscall.RawConn) error { return nil }
