//go:build !linux && !darwin

package stream

import "net"

// limitUnsent has no socket option to set on this system.
func limitUnsent(*net.TCPConn) {}
