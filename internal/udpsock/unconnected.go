package udpsock

import (
	"context"
	"net"
)

// Unconnected opens a socket for one address, as [Connect] does, for a library
// such as quic-go that wants to name the peer in each write.
func Unconnected(ctx context.Context, address string) (*net.UDPConn, *net.UDPAddr, error) {
	route, err := new(net.Dialer).DialContext(ctx, "udp", address) // sends nothing
	if err != nil {
		return nil, nil, err
	}
	defer route.Close()
	remote := route.RemoteAddr().(*net.UDPAddr)
	// Any other socket stays unbound, so that it outlives a change of network.
	local := new(net.UDPAddr)
	if remote.IP.IsLoopback() {
		local.IP = route.LocalAddr().(*net.UDPAddr).IP
	}
	socket, err := net.ListenUDP("udp", local)
	return socket, remote, err
}
