package bridge

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

// CheckLoop returns an error if the server would dial itself. It looks up no name.
func (c *ServerConfig) CheckLoop() error {
	for _, g := range c.Games {
		setting, own := "listen", c.Link.Address
		if g.Game == tunnel.TCP {
			setting = "admin"
			own = c.Admin
		}
		if reaches(g.Address, own) {
			return fmt.Errorf("the bridge would dial itself: game is %s, and %s is %s; give %s another port", g.URL(), setting, own, setting)
		}
	}
	return nil
}

// CheckLoop returns an error if the client would dial itself. It looks up no name.
func (c *ClientConfig) CheckLoop() error {
	for _, g := range c.Games {
		if g.Game != tunnel.TCP && reaches(c.Link.Address, g.Address) {
			return fmt.Errorf("the bridge would dial itself: server is %s, and listen is %s; server must be where bridge server listens", c.Link.URL(), g.URL())
		}
	}
	return nil
}

// reaches reports whether dialling one HOST:PORT leads to a socket of this host that listens on another.
func reaches(dialled, listening string) bool {
	toHost, toPort, _ := net.SplitHostPort(dialled)
	ownHost, ownPort, _ := net.SplitHostPort(listening)
	if strings.TrimLeft(toPort, "0") != strings.TrimLeft(ownPort, "0") {
		return false
	}
	if own, _ := netip.ParseAddr(ownHost); ownHost == "" || own.IsUnspecified() {
		return slices.ContainsFunc(addressesOf(toHost), isLocal)
	}
	return strings.EqualFold(toHost, ownHost) ||
		slices.ContainsFunc(addressesOf(toHost), func(to netip.Addr) bool { return slices.Contains(addressesOf(ownHost), to) })
}

// addressesOf returns the addresses of a host that are known without a lookup.
func addressesOf(host string) []netip.Addr {
	addr, err := netip.ParseAddr(host)
	switch {
	case strings.EqualFold(host, "localhost"), addr.IsUnspecified():
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case err != nil:
		return nil
	}
	return []netip.Addr{addr.Unmap()}
}

func isLocal(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // without them, loopback is still found
	return addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
