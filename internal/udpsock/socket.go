// Package udpsock is UDP as a game needs it. A send never waits, a listener
// answers from the address that was dialled, and a dial tries every address of
// a name.
package udpsock

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// EthernetDatagram is what Ethernet carries over IPv4, and all that kcp-go survives.
	EthernetDatagram = 1472
	// SafeDatagram is what every IPv6 path carries: 1,280 bytes less the headers.
	SafeDatagram = 1232

	// The kernel's buffers must hold a burst from every peer. It may grant less.
	serverBuffer = 8 << 20
	clientBuffer = 1 << 20
)

// longAgo is a deadline that wakes a reader.
var longAgo = time.Unix(0, 1)

// Route is the two ends of a peer's datagrams.
type Route struct {
	// Remote is the peer's address. An IPv4 address is never in its IPv6 form.
	Remote netip.AddrPort
	// Local is the address that the peer has dialled. It is valid only where the
	// socket listens on several, and the system tells which.
	Local netip.Addr
}

// RemoteAddr returns Remote as package net would.
func (r Route) RemoteAddr() net.Addr { return net.UDPAddrFromAddrPort(r.Remote) }

// Socket is an open UDP socket. Its methods may be called from any goroutine.
type Socket struct {
	conn *net.UDPConn
	// peer is valid if the socket is connected.
	peer    Route
	system  system
	serving atomic.Bool
	closed  atomic.Bool
	behind  atomic.Bool
}

// Listen opens a socket that any peer may send to.
func Listen(address string) (*Socket, error) { return ListenWith(nil, address) }

// ListenWith is Listen with socket options. config may be nil.
func ListenWith(config *net.ListenConfig, address string) (*Socket, error) {
	conn, err := cmp.Or(config, new(net.ListenConfig)).ListenPacket(context.Background(), "udp", address)
	if err != nil {
		return nil, err
	}
	return newSocket(conn.(*net.UDPConn), serverBuffer)
}

// Connect opens a socket for one address, such as [Race] gives to an attempt.
func Connect(ctx context.Context, address string) (*Socket, error) {
	return ConnectWith(ctx, nil, address)
}

// ConnectWith is Connect with a source address or socket options. dialer may be nil.
func ConnectWith(ctx context.Context, dialer *net.Dialer, address string) (*Socket, error) {
	conn, err := cmp.Or(dialer, new(net.Dialer)).DialContext(ctx, "udp", address)
	if err != nil {
		return nil, err
	}
	return newSocket(conn.(*net.UDPConn), clientBuffer)
}

func newSocket(conn *net.UDPConn, buffer int) (*Socket, error) {
	// Some systems refuse a size above their limit instead of trimming it.
	for buffer > 64<<10 && errors.Join(conn.SetReadBuffer(buffer), conn.SetWriteBuffer(buffer)) != nil {
		buffer /= 2
	}
	s := &Socket{conn: conn}
	if remote, ok := conn.RemoteAddr().(*net.UDPAddr); ok {
		s.peer.Remote = unmap(remote.AddrPort())
	}
	if err := s.prepare(); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return s, nil
}

// unmap undoes the IPv6 form in which a dual-stack socket reports IPv4 peers.
func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

func (s *Socket) connected() bool { return s.peer.Remote.IsValid() }

// Peer returns the route of a socket that [Connect] has opened.
func (s *Socket) Peer() Route { return s.peer }

// LocalAddr returns the address that the socket is bound to.
func (s *Socket) LocalAddr() net.Addr { return s.conn.LocalAddr() }

// Serve calls handle with each datagram, which it must not keep, until the
// socket is closed. One that exceeds limit is cut to one byte more. Other
// errors report an ICMP message, which anyone can forge, so it ignores them.
// It may be called once.
func (s *Socket) Serve(limit int, handle func(from Route, datagram []byte)) {
	s.serving.Store(true)
	defer s.conn.Close()
	s.serve(limit+1, handle)
}

// Behind reports whether datagrams are piling up in front of Serve. An answer that
// seems overdue may then be among them. Only Linux tells.
func (s *Socket) Behind() bool { return s.behind.Load() }

// Close ends Serve. It does not wait for that, so that handle may call it. The
// port is free once Serve has returned.
func (s *Socket) Close() {
	s.closed.Store(true)
	if s.serving.Load() {
		s.interrupt()
	} else {
		_ = s.conn.Close() // fails only the second time
	}
}

// Path is a socket and one of its peers.
type Path struct {
	Socket *Socket
	Route  Route
}

// Send is [Socket.Send].
func (p Path) Send(datagram []byte) error { return p.Socket.Send(p.Route, datagram) }

// RemoteAddr returns the peer's address.
func (p Path) RemoteAddr() net.Addr { return p.Route.RemoteAddr() }
