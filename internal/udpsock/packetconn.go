package udpsock

import (
	"errors"
	"net"
	"os"
)

// PacketConn returns a listener's socket for a library, such as kcp-go, that
// stops at the first error. It is an alternative to Serve.
//
// ReadFrom skips the errors that one datagram can cause. WriteTo answers an address
// from ReadFrom from the local address that the peer has dialled, and takes a
// datagram that the system refuses for one that was lost.
func (s *Socket) PacketConn() net.PacketConn { return packetConn{s.conn, s} }

type packetConn struct {
	net.PacketConn
	socket *Socket
}

// routeAddr is a route as a [net.Addr].
type routeAddr struct{ route Route }

func (a routeAddr) Network() string { return "udp" }
func (a routeAddr) String() string  { return a.route.Remote.String() }

func (c packetConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		from, n, err := c.socket.receive(buf)
		switch {
		case err == nil:
			return n, routeAddr{from}, nil
		case errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
			return 0, nil, err
		}
	}
}

func (c packetConn) WriteTo(datagram []byte, to net.Addr) (int, error) {
	addr, ok := to.(routeAddr)
	if !ok {
		return c.PacketConn.WriteTo(datagram, to)
	}
	if err := c.socket.Send(addr.route, datagram); errors.Is(err, net.ErrClosed) {
		return 0, err
	}
	return len(datagram), nil
}
