//go:build !unix

package socket

import "net/netip"

func (s Socket) sender(addr netip.AddrPort, connected bool) func([]byte) error {
	return s.portableSender(addr, connected)
}
