// Package socket is UDP for adapters: a send never waits, and reading goes on
// until the socket is closed.
package socket

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

const (
	// MaxDatagram is what Ethernet carries over IPv4, and all that kcp-go survives.
	MaxDatagram = 1472
	// The kernel's buffers must hold a burst from every peer. It may grant less.
	serverBuffer = 8 << 20
	clientBuffer = 1 << 20
)

// Socket is an open UDP socket.
type Socket struct {
	*net.UDPConn
}

// Listen opens a socket that any peer may send to.
func Listen(address string) (Socket, error) {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return Socket{}, err
	}
	return tune(conn.(*net.UDPConn), serverBuffer), nil
}

// Dial opens a socket for one peer. ctx bounds the name lookup.
func Dial(ctx context.Context, address string) (Socket, *Peer, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return Socket{}, nil, err
	}
	s := tune(conn.(*net.UDPConn), clientBuffer)
	return s, s.newPeer(conn.RemoteAddr().(*net.UDPAddr).AddrPort(), true), nil
}

func tune(conn *net.UDPConn, buffer int) Socket {
	// Some systems refuse a size above their limit instead of trimming it.
	for buffer > 64<<10 && errors.Join(conn.SetReadBuffer(buffer), conn.SetWriteBuffer(buffer)) != nil {
		buffer /= 2
	}
	return Socket{conn}
}

// Serve calls handle with each datagram, which it must not keep, until the
// socket is closed. One that exceeds MaxDatagram is cut to one byte more.
func (s Socket) Serve(handle func(from netip.AddrPort, datagram []byte)) {
	buf := make([]byte, MaxDatagram+1)
	for {
		n, from, err := s.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		// Other errors report an ICMP message, which anyone can forge.
		if err == nil {
			handle(from, buf[:n])
		}
	}
}

// Peer is the way to one address.
type Peer struct {
	addr netip.AddrPort
	send func([]byte) error
}

// Peer returns the way back to an address that Serve has reported.
func (s Socket) Peer(addr netip.AddrPort) *Peer { return s.newPeer(addr, false) }

func (s Socket) newPeer(addr netip.AddrPort, connected bool) *Peer {
	return &Peer{addr, s.sender(addr, connected)}
}

// Send reports whether the system took the datagram. Any goroutine may call it.
func (p *Peer) Send(datagram []byte) bool { return p.send(datagram) == nil }

// Addr returns the peer's address.
func (p *Peer) Addr() net.Addr {
	return net.UDPAddrFromAddrPort(netip.AddrPortFrom(p.addr.Addr().Unmap(), p.addr.Port()))
}

// portableSender waits while the kernel's send buffer is full.
func (s Socket) portableSender(addr netip.AddrPort, connected bool) func([]byte) error {
	return func(datagram []byte) (err error) {
		if connected {
			_, err = s.Write(datagram)
		} else {
			_, err = s.WriteToUDPAddrPort(datagram, addr)
		}
		return err
	}
}
