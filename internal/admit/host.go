package admit

import "net/netip"

// Host returns what one customer can send from: an IPv4 address, or an IPv6 /64.
func Host(ip netip.Addr) netip.Addr {
	if ip = ip.Unmap(); ip.Is6() {
		return netip.PrefixFrom(ip, 64).Masked().Addr()
	}
	return ip
}
