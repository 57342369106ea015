package udpsock

import (
	"cmp"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// gate stands between a listener's socket and Go's poller. That poller wakes a
// thread for each datagram, even while nobody waits for one, and has no way to
// be told otherwise. So the socket leaves it, and the gate, an epoll of its own
// that can be shut, takes its place.
type gate struct {
	epoll, socket       *os.File
	epollRaw, socketRaw syscall.RawConn
}

// newGate returns an open gate with a copy of a socket, whose original the caller closes.
func newGate(original syscall.RawConn) (*gate, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	var socket int
	var dupErr error
	err = original.Control(func(fd uintptr) { socket, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err != nil || dupErr != nil {
		_ = unix.Close(epoll)
		return nil, cmp.Or(err, dupErr)
	}
	// Package os polls the files that do not block. Each call on the socket says MSG_DONTWAIT.
	err = cmp.Or(
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN}),
		unix.SetNonblock(epoll, true),
	)
	if err == nil {
		err = unix.SetNonblock(socket, false)
	}
	g := &gate{epoll: os.NewFile(uintptr(epoll), "epoll"), socket: os.NewFile(uintptr(socket), "udp")}
	if err != nil {
		g.close()
		return nil, err
	}
	// These fail only for a nil file.
	g.epollRaw, _ = g.epoll.SyscallConn()
	g.socketRaw, _ = g.socket.SyscallConn()
	return g, nil
}

// setOpen says whether a datagram wakes the process.
func setOpen(epoll, socket uintptr, open bool) {
	var event unix.EpollEvent
	if open {
		event.Events = unix.EPOLLIN
	}
	_ = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, int(socket), &event) // fails only for a socket that was not added
}

func (g *gate) close() {
	_ = g.epoll.Close()
	_ = g.socket.Close()
}
