//go:build !linux && !darwin

package framed

import "net"

// limitUnsent has no socket option to set on this system.
func limitUnsent(*net.TCPConn) {}
