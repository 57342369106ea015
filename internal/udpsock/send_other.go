//go:build !unix

package udpsock

// Send sends a datagram. It may wait for room in the socket's buffer.
func (s *Socket) Send(to Route, datagram []byte) error { return s.sendOrWait(to, datagram) }
