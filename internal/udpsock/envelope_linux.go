package udpsock

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// envelope is what a message header points to, besides the datagram's bytes.
type envelope struct {
	// control holds both kinds of packet information, as a dual-stack socket gives
	// them for IPv4. It comes first, for the alignment that it needs.
	control [96]byte
	data    unix.Iovec
	name    unix.RawSockaddrInet6
}

func (e *envelope) name4() *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(&e.name))
}

// port returns the port's bytes, which both families keep in the same place.
func (e *envelope) port() []byte { return (*[2]byte)(unsafe.Pointer(&e.name.Port))[:] }

func (e *envelope) point(h *unix.Msghdr, data []byte) {
	e.data.Base = unsafe.SliceData(data)
	e.data.SetLen(len(data))
	*h = unix.Msghdr{Iov: &e.data, Iovlen: 1}
}

// expect prepares h for receiving into buffer.
func (e *envelope) expect(h *unix.Msghdr, buffer []byte) {
	e.point(h, buffer)
	h.Name = (*byte)(unsafe.Pointer(&e.name))
	h.Namelen = unix.SizeofSockaddrInet6
	h.Control = &e.control[0]
	h.SetControllen(len(e.control))
}

// route reads the addresses of a datagram that has been received.
func (e *envelope) route(h *unix.Msghdr) Route {
	ip := netip.AddrFrom4(e.name4().Addr)
	if e.name.Family == unix.AF_INET6 {
		ip = netip.AddrFrom16(e.name.Addr).Unmap()
	}
	if ip.Is6() && e.name.Scope_id != 0 {
		ip = ip.WithZone(strconv.FormatUint(uint64(e.name.Scope_id), 10))
	}
	return Route{Remote: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(e.port())), Local: dialled(e.control[:h.Controllen])}
}

// dialled returns the address to answer from. For an IPv4 broadcast that is the
// interface's own, and for an IPv6 multicast there is none.
func dialled(control []byte) netip.Addr {
	for len(control) >= unix.CmsgLen(0) {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		control = rest
		switch {
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO && len(data) >= unix.SizeofInet4Pktinfo:
			return netip.AddrFrom4((*unix.Inet4Pktinfo)(unsafe.Pointer(&data[0])).Spec_dst)
		case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO && len(data) >= unix.SizeofInet6Pktinfo:
			if ip := netip.AddrFrom16([16]byte(data)); !ip.Is4In6() && !ip.IsMulticast() {
				return ip
			}
		}
	}
	return netip.Addr{}
}

// address prepares h for sending. The zero route suits a connected socket.
func (e *envelope) address(h *unix.Msghdr, to Route, datagram []byte) {
	e.point(h, datagram)
	if !to.Remote.IsValid() {
		return
	}
	h.Name = (*byte)(unsafe.Pointer(&e.name))
	ip := to.Remote.Addr()
	if ip.Is4() {
		*e.name4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
		h.Namelen = unix.SizeofSockaddrInet4
	} else {
		e.name = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: ip.As16(), Scope_id: scope(ip)}
		h.Namelen = unix.SizeofSockaddrInet6
	}
	binary.BigEndian.PutUint16(e.port(), to.Remote.Port())
	switch {
	case to.Local.Is4():
		info := e.attach(h, unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo)
		*(*unix.Inet4Pktinfo)(info) = unix.Inet4Pktinfo{Spec_dst: to.Local.As4()}
	case to.Local.Is6():
		info := e.attach(h, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo)
		*(*unix.Inet6Pktinfo)(info) = unix.Inet6Pktinfo{Addr: to.Local.As16(), Ifindex: scope(ip)}
	}
}

// scope returns the interface of a link-local address, which route has put in its zone.
func scope(ip netip.Addr) uint32 {
	if ip.Zone() == "" {
		return 0
	}
	index, _ := strconv.ParseUint(ip.Zone(), 10, 32)
	return uint32(index)
}

// attach gives h one control message, and returns the place of its data.
func (e *envelope) attach(h *unix.Msghdr, level, kind int32, size int) unsafe.Pointer {
	header := (*unix.Cmsghdr)(unsafe.Pointer(&e.control[0]))
	header.Level = level
	header.Type = kind
	header.SetLen(unix.CmsgLen(size))
	h.Control = &e.control[0]
	h.SetControllen(unix.CmsgSpace(size))
	return unsafe.Pointer(&e.control[unix.CmsgLen(0)])
}
