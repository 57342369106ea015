package udpsock

import (
	"cmp"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The system calls are made here because package net answers a full send buffer
// by waiting, and reads one datagram at a time. None of them blocks, so they go
// past the scheduler, which would otherwise wake a thread to watch each.

const (
	// A listener reads this many datagrams with one call, in at most batchBytes.
	listenerBatch = 64
	batchBytes    = 256 << 10
	// A read that leaves room shows that the socket is empty, which saves asking again.
	clientBatch = 2
)

type system struct {
	raw syscall.RawConn
	// gate replaces raw once a listener is served.
	gate atomic.Pointer[gate]
}

// prepare has a socket that listens on every address report which was dialled.
func (s *Socket) prepare() error {
	raw, err := s.conn.SyscallConn()
	s.system.raw = raw
	local := s.conn.LocalAddr().(*net.UDPAddr).IP
	if err != nil || !local.IsUnspecified() {
		return err
	}
	var refused error
	err = raw.Control(func(fd uintptr) {
		refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
		if refused == nil && local.To4() == nil {
			refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
		}
	})
	return cmp.Or(err, os.NewSyscallError("setsockopt", refused))
}

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// transfer is recvmmsg or sendmmsg.
func transfer(call, fd uintptr, messages []mmsghdr) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&messages[0])), uintptr(len(messages)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// inbox is the memory of one read.
type inbox struct {
	headers   []mmsghdr
	envelopes []envelope
	buffers   []byte
	size      int
}

func newInbox(count, size int) *inbox {
	b := &inbox{headers: make([]mmsghdr, count), envelopes: make([]envelope, count), buffers: make([]byte, count*size), size: size}
	for i := range count {
		b.envelopes[i].expect(&b.headers[i].Msghdr, b.buffers[i*size:][:size])
	}
	return b
}

// read hands over what one call yields, and reports whether more may wait.
func (b *inbox) read(fd uintptr, handle func(Route, []byte)) bool {
	n, errno := transfer(unix.SYS_RECVMMSG, fd, b.headers)
	for i := range n {
		header, buffer := &b.headers[i], b.buffers[i*b.size:][:b.size]
		handle(b.envelopes[i].route(&header.Msghdr), buffer[:header.size])
		b.envelopes[i].expect(&header.Msghdr, buffer)
	}
	return n == len(b.headers) || errno != 0 && errno != unix.EAGAIN
}

func (s *Socket) serve(size int, handle func(Route, []byte)) {
	if s.connected() {
		s.servePolled(newInbox(clientBatch, size), handle)
		return
	}
	box := newInbox(max(min(listenerBatch, batchBytes/size), clientBatch), size)
	g, err := newGate(s.system.raw)
	if err != nil { // the process has run out of files
		s.servePolled(box, handle)
		return
	}
	defer g.close()
	s.system.gate.Store(g)
	_ = s.conn.Close()
	_ = g.socketRaw.Control(func(fd uintptr) { s.serveGated(g, fd, box, handle) })
}

func (s *Socket) drain(fd uintptr, box *inbox, handle func(Route, []byte)) {
	for more := true; more && !s.closed.Load(); {
		more = box.read(fd, handle)
		s.behind.Store(more)
	}
}

// servePolled works inside one Read, since a new Read would forget that a
// datagram has come in the meantime.
func (s *Socket) servePolled(box *inbox, handle func(Route, []byte)) {
	for !s.closed.Load() {
		_ = s.system.raw.Read(func(fd uintptr) bool { // fails when the socket is closed
			s.drain(fd, box, handle)
			return s.closed.Load()
		})
	}
}

func (s *Socket) serveGated(g *gate, fd uintptr, box *inbox, handle func(Route, []byte)) {
	var peers crowd
	counted := func(from Route, datagram []byte) {
		peers.count(from.Remote)
		handle(from, datagram)
	}
	for !s.closed.Load() {
		_ = g.epollRaw.Read(func(epoll uintptr) bool { // fails when the socket is closed
			s.drain(fd, box, counted)
			if !peers.shouldNap(time.Now()) {
				return s.closed.Load()
			}
			setOpen(epoll, fd, false)
			for crowded := true; crowded; crowded = peers.shouldNap(time.Now()) {
				time.Sleep(nap)
				s.drain(fd, box, counted)
			}
			// Opening the gate may wake nobody for a datagram that came while it was shut:
			// Linux stays silent if it still lists the socket as ready from before the naps.
			setOpen(epoll, fd, true)
			s.drain(fd, box, counted)
			return s.closed.Load()
		})
	}
}

// interrupt wakes Serve.
func (s *Socket) interrupt() {
	// These fail only if Serve has let go of them.
	_ = s.conn.SetReadDeadline(longAgo)
	if g := s.system.gate.Load(); g != nil {
		_ = g.epoll.SetReadDeadline(longAgo)
	}
}

// control calls use with the socket, which Serve may just be moving behind a gate.
func (s *Socket) control(use func(fd uintptr)) error {
	if s.system.gate.Load() == nil {
		err := s.system.raw.Control(use)
		if err == nil || s.system.gate.Load() == nil {
			return err
		}
	}
	if err := s.system.gate.Load().socketRaw.Control(use); err != nil {
		return net.ErrClosed
	}
	return nil
}

// receive waits for one datagram.
func (s *Socket) receive(buf []byte) (from Route, n int, err error) {
	o := outboxes.Get().(*outbox)
	defer o.release()
	header := &o.header[0]
	o.envelope.expect(&header.Msghdr, buf)
	err = s.system.raw.Read(func(fd uintptr) bool {
		_, o.errno = transfer(unix.SYS_RECVMMSG, fd, o.header[:])
		return o.errno != unix.EAGAIN
	})
	if err != nil || o.errno != 0 {
		return Route{}, 0, cmp.Or(err, error(o.errno))
	}
	return o.envelope.route(&header.Msghdr), int(header.size), nil
}

// outbox is the memory of a call for one datagram. It is pooled with its
// closure, so that sending allocates nothing.
type outbox struct {
	header   [1]mmsghdr
	envelope envelope
	errno    syscall.Errno
	send     func(fd uintptr)
}

var outboxes = sync.Pool{New: func() any {
	o := new(outbox)
	o.send = func(fd uintptr) { _, o.errno = transfer(unix.SYS_SENDMMSG, fd, o.header[:]) }
	return o
}}

func (o *outbox) release() {
	o.envelope.data.Base = nil
	outboxes.Put(o)
}

// Send sends a datagram, or fails if the socket's buffer has no room for it.
func (s *Socket) Send(to Route, datagram []byte) error {
	o := outboxes.Get().(*outbox)
	defer o.release()
	if s.connected() {
		to = Route{}
	}
	o.envelope.address(&o.header[0].Msghdr, to, datagram)
	err := s.control(o.send)
	if err == nil && o.errno != 0 {
		return os.NewSyscallError("sendmmsg", o.errno)
	}
	return err
}
