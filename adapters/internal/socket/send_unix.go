//go:build unix

package socket

import (
	"cmp"
	"net/netip"
	"sync"
	"syscall"
)

// sender makes the system call itself, because package net answers a full send
// buffer by waiting.
func (s Socket) sender(addr netip.AddrPort, connected bool) func([]byte) error {
	raw, err := s.SyscallConn()
	if err != nil || addr.Addr().Zone() != "" {
		return s.portableSender(addr, connected)
	}
	var to syscall.Sockaddr = &syscall.SockaddrInet6{Addr: addr.Addr().As16(), Port: int(addr.Port())}
	if addr.Addr().Is4() {
		to = &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}
	}
	// One closure serves every send, so that sending allocates nothing.
	var (
		mu      sync.Mutex
		pending []byte
		result  error
	)
	attempt := func(fd uintptr) {
		if connected {
			_, result = syscall.Write(int(fd), pending)
		} else {
			result = syscall.Sendto(int(fd), pending, 0, to)
		}
	}
	return func(datagram []byte) error {
		mu.Lock()
		defer mu.Unlock()
		pending = datagram
		err := raw.Control(attempt)
		pending = nil
		return cmp.Or(err, result)
	}
}
