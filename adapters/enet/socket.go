package enet

import (
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet/internal/machine"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

// socketBuffer holds the bursts of many peers. The system may grant less.
const socketBuffer = 4 << 20

// socket drives a host over UDP, with one goroutine that reads and one that
// writes. Neither makes a system call under the lock, so Send never waits for one.
type socket struct {
	udp       *net.UDPConn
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

func newSocket(udp *net.UDPConn, cfg machine.Config) *socket {
	_ = udp.SetReadBuffer(socketBuffer) // a smaller buffer only costs retransmissions
	_ = udp.SetWriteBuffer(socketBuffer)
	var secret [32]byte
	rand.Read(secret[:])
	s := &socket{
		udp: udp, connected: udp.RemoteAddr() != nil, cfg: cfg, start: time.Now(), host: machine.NewHost(cfg, secret),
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
	buf := make([]byte, machine.MaxMTU)
	var replies batch
	emit := replies.add
	for {
		n, from, err := s.udp.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue // an ICMP error, which anyone can forge; silence decides
		}
		s.mu.Lock()
		s.host.Handle(plain(from), buf[:n], s.now(), emit)
		if s.host.Backlog() > 0 {
			s.acceptable.raise()
		}
		s.unlock()
		s.write(&replies)
	}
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
	to   netip.AddrPort
	size int
}

func (b *batch) add(to netip.AddrPort, datagram []byte) {
	b.bytes = append(b.bytes, datagram...)
	b.datagrams = append(b.datagrams, queuedDatagram{to, len(datagram)})
}

// write empties a batch. A datagram that the system refuses is one more that was lost.
func (s *socket) write(b *batch) {
	rest := b.bytes
	for _, d := range b.datagrams {
		if s.connected {
			_, _ = s.udp.Write(rest[:d.size])
		} else {
			_, _ = s.udp.WriteToUDPAddrPort(rest[:d.size], d.to)
		}
		rest = rest[d.size:]
	}
	b.bytes, b.datagrams = b.bytes[:0], b.datagrams[:0]
}

// plain undoes the IPv6 form in which a dual-stack socket reports IPv4 peers.
func plain(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
