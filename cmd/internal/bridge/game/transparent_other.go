//go:build !linux

package game

import (
	"errors"
	"syscall"
)

func transparent(string, string, syscall.RawConn) error { return errors.ErrUnsupported }
