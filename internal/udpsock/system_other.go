//go:build !linux

package udpsock

import "net"

type system struct{ ipv4 bool }

func (s *Socket) prepare() error {
	s.system.ipv4 = s.conn.LocalAddr().(*net.UDPAddr).IP.To4() != nil
	return nil
}

func (s *Socket) serve(size int, handle func(Route, []byte)) {
	buf := make([]byte, size)
	for !s.closed.Load() {
		from, n, err := s.receive(buf)
		if err == nil {
			handle(from, buf[:n])
		}
	}
}

// interrupt wakes Serve. It fails only if that has returned.
func (s *Socket) interrupt() { _ = s.conn.SetReadDeadline(longAgo) }

func (s *Socket) receive(buf []byte) (Route, int, error) {
	n, from, err := s.conn.ReadFromUDPAddrPort(buf)
	return Route{Remote: unmap(from)}, n, err
}

func (s *Socket) sendOrWait(to Route, datagram []byte) (err error) {
	if s.connected() {
		_, err = s.conn.Write(datagram)
	} else {
		_, err = s.conn.WriteToUDPAddrPort(datagram, to.Remote)
	}
	return err
}
