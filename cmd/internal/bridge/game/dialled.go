package game

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// readBuffer holds a burst that a game would have spread over a network, such as a map.
const readBuffer = 1 << 20

// connected is a UDP socket with one peer, so the system reports a game that is not there.
type connected interface {
	Read(buf []byte) (int, error)
	Send(datagram []byte) error
	Close()
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
}

// dialledSocket is one player's socket to a UDP or KCP game.
type dialledSocket struct {
	connected
	datagramMeter
	buf []byte
	// refusal is the error that a send took from the socket before a read could.
	refusal atomic.Pointer[error]
}

// Numeric reports whether the game has an IP address. Only then can Dial choose its source address and port.
func (c Config) Numeric() bool {
	_, err := netip.ParseAddrPort(c.Address)
	return err == nil
}

func dialSocket(ctx context.Context, cfg Config, opening Opening) (*dialledSocket, error) {
	s := &dialledSocket{buf: make([]byte, MaxDatagram)}
	var err error
	if cfg.Numeric() {
		s.connected, err = connectFrom(ctx, originOf(cfg, opening.Player.Addr()), opening.Port, cfg.Address)
	} else {
		s.connected, err = udpsock.Dial(ctx, cfg.Address)
	}
	return s, err
}

// connectFrom takes another port if the wanted one is in use.
func connectFrom(ctx context.Context, from origin, port uint16, address string) (connected, error) {
	conn, err := from.dialer("udp", port).DialContext(ctx, "udp", address)
	if err != nil && port != 0 {
		conn, err = from.dialer("udp", 0).DialContext(ctx, "udp", address)
	}
	if err != nil {
		return nil, err
	}
	socket := conn.(*net.UDPConn)
	_ = socket.SetReadBuffer(readBuffer) // a smaller one only loses more of a burst
	if err := hearRefusals(socket); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return plainSocket{socket}, nil
}

type plainSocket struct{ *net.UDPConn }

func (s plainSocket) Close() { _ = s.UDPConn.Close() }

func (s plainSocket) Send(datagram []byte) error {
	_, err := s.Write(datagram)
	return err
}

// receive returns a datagram, which is valid until the next call.
func (s *dialledSocket) receive() ([]byte, error) {
	n, err := s.Read(s.buf)
	if refusal := s.refusal.Load(); err != nil && refusal != nil {
		err = *refusal
	}
	if err != nil {
		return nil, err
	}
	s.from.add(n)
	return s.buf[:n], nil
}

// send counts a datagram without the header of so many bytes that the bridge has put before it.
func (s *dialledSocket) send(datagram []byte, header int) error {
	s.to.add(len(datagram) - header)
	err := s.Send(datagram)
	if refused(err) {
		s.refusal.Store(&err)
		s.Close()
		return err
	}
	return undeliverable(err)
}
