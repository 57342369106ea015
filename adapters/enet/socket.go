package enet

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet/internal/machine"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

// socket drives a host over UDP, with one goroutine that reads and one that
// writes. Neither makes a system call under the lock, so Send never waits for one.
type socket struct {
	udp       *udpsock.Socket
	connected bool
	cfg       machine.Config
	start     time.Time

	mu   sync.Mutex
	host *machine.Host // and its peers

	work       signal
	acceptable signal
	stopping   chan struct{}
	stop       func()
	running    waitgroup.Group
}

// signal wakes one waiter, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newSocket(udp *udpsock.Socket, cfg machine.Config) *socket {
	var secret [32]byte
	rand.Read(secret[:])
	s := &socket{
		udp: udp, connected: udp.Peer().Remote.IsValid(), cfg: cfg, start: time.Now(), host: machine.NewHost(cfg, secret),
		work: newSignal(), acceptable: newSignal(), stopping: make(chan struct{}),
	}
	s.stop = sync.OnceFunc(func() { close(s.stopping) })
	return s
}

func (s *socket) run() {
	s.running.Go(s.readLoop)
	s.running.Go(s.writeLoop)
}

func (s *socket) now() time.Duration { return time.Since(s.start) }

// unlock releases the host, and has whatever it now wants to send sent at once.
func (s *socket) unlock() {
	dirty := s.host.Dirty()
	s.mu.Unlock()
	if dirty {
		s.work.raise()
	}
}

// close sends what is pending, closes the socket and waits for its goroutines.
func (s *socket) close() {
	s.stop()
	s.running.Wait()
}

func (s *socket) readLoop() {
	var replies batch
	emit := replies.add
	s.udp.Serve(machine.MaxMTU, func(from udpsock.Route, datagram []byte) {
		s.mu.Lock()
		s.host.Handle(from, datagram, s.now(), emit)
		if s.host.Backlog() > 0 {
			s.acceptable.raise()
		}
		s.unlock()
		s.write(&replies)
	})
}

func (s *socket) writeLoop() {
	defer s.udp.Close()
	var out batch
	emit := out.add
	timer := time.NewTimer(0)
	defer timer.Stop()
	var armed time.Duration
	for last := false; !last; {
		select {
		case <-s.work:
		case <-timer.C:
			armed = -1
		case <-s.stopping:
			last = true
		}
		s.mu.Lock()
		now := s.now()
		// A handshake that is never finished does not wake us, and has to expire.
		next := min(s.host.Flush(now, emit), now+time.Second)
		s.mu.Unlock()
		s.write(&out)
		if armed < 0 || next < armed {
			armed = next
			timer.Reset(next - s.now())
		}
	}
}

// batch is datagrams on their way from the host to the socket.
type batch struct {
	bytes     []byte
	datagrams []queuedDatagram
}

type queuedDatagram struct {
	to   udpsock.Route
	size int
}

func (b *batch) add(to udpsock.Route, datagram []byte) {
	b.bytes = append(b.bytes, datagram...)
	b.datagrams = append(b.datagrams, queuedDatagram{to, len(datagram)})
}

// write empties a batch. A datagram that the system refuses is one more that was lost.
func (s *socket) write(b *batch) {
	rest := b.bytes
	for _, d := range b.datagrams {
		_ = s.udp.Send(d.to, rest[:d.size])
		rest = rest[d.size:]
	}
	b.bytes, b.datagrams = b.bytes[:0], b.datagrams[:0]
}
