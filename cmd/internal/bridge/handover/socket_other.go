//go:build !linux

package handover

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Supported says whether this system can hand a port over.
const Supported = false

// Share lets another process bind a socket's address too, where that is supported.
func Share(string, string, syscall.RawConn) error { return errors.ErrUnsupported }

func checkPeer(*net.UnixConn) error               { return errors.ErrUnsupported }
func duplicate(syscall.RawConn) (*os.File, error) { return nil, errors.ErrUnsupported }
func claim(*os.File, []uint16) error              { return errors.ErrUnsupported }
