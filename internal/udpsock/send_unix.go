//go:build unix && !linux

package udpsock

import (
	"cmp"
	"syscall"
)

// Send sends a datagram, or fails if the socket's buffer has no room for it. It
// makes the system call itself, because package net would wait for room.
func (s *Socket) Send(to Route, datagram []byte) error {
	ip, port := to.Remote.Addr(), int(to.Remote.Port())
	raw, err := s.conn.SyscallConn()
	if err != nil || ip.Zone() != "" {
		return s.sendOrWait(to, datagram)
	}
	var refused error
	err = raw.Control(func(fd uintptr) {
		switch {
		case s.connected():
			_, refused = syscall.Write(int(fd), datagram)
		case s.system.ipv4:
			refused = syscall.Sendto(int(fd), datagram, 0, &syscall.SockaddrInet4{Addr: ip.As4(), Port: port})
		default:
			refused = syscall.Sendto(int(fd), datagram, 0, &syscall.SockaddrInet6{Addr: ip.As16(), Port: port})
		}
	})
	return cmp.Or(err, refused)
}
