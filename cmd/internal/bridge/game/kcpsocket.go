package game

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// ErrOversized means that a KCP game sends datagrams which the bridge's kcp-go
// would cut short. The game would repeat them for ever.
var ErrOversized = fmt.Errorf("the game sends KCP datagrams of over %d bytes, which kcp:// cannot take; use udp:// at both ends", LargestMTU)

// dialledKCPSocket is a dialledSocket as the net.PacketConn that kcp-go wants.
type dialledKCPSocket struct {
	*dialledSocket
	// game stays the same when a name turns out to be another of its addresses.
	game net.Addr
}

// WriteTo hides every error. kcp-go never recovers from a failed write, although KCP would from a lost datagram.
func (s dialledKCPSocket) WriteTo(b []byte, _ net.Addr) (int, error) {
	_ = s.send(b, 0)
	return len(b), nil
}

func (s dialledKCPSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	datagram, err := s.receive()
	if len(datagram) > LargestMTU {
		return 0, nil, ErrOversized
	}
	return copy(b, datagram), s.game, err
}

func (s dialledKCPSocket) Close() error {
	s.dialledSocket.Close()
	return nil
}

// kcp-go keeps its deadlines itself.
func (dialledKCPSocket) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (dialledKCPSocket) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (dialledKCPSocket) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

// listeningKCPSocket counts each session's datagrams, and ends one whose datagrams are too large for kcp-go.
type listeningKCPSocket struct {
	net.PacketConn
	buf []byte
	// sessions has a *kcpConn for each net.Addr of the socket.
	sessions sync.Map
	// oversized counts the datagrams of over LargestMTU bytes.
	oversized atomic.Uint64
}

func (s *listeningKCPSocket) session(addr net.Addr) *kcpConn {
	found, _ := s.sessions.Load(addr)
	c, _ := found.(*kcpConn)
	return c
}

func (s *listeningKCPSocket) WriteTo(b []byte, to net.Addr) (int, error) {
	if c := s.session(to); c != nil {
		c.to.add(len(b))
	}
	return s.PacketConn.WriteTo(b, to)
}

func (s *listeningKCPSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.PacketConn.ReadFrom(s.buf)
		if err != nil {
			return 0, nil, err
		}
		c := s.session(from)
		if n <= LargestMTU {
			if c != nil {
				c.from.add(n)
			}
			return copy(b, s.buf[:n]), from, nil
		}
		s.oversized.Add(1)
		if c != nil {
			c.oversized.Store(true)
			_ = c.session.Close()
		}
	}
}
