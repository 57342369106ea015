package game

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"syscall"
)

// Source is how a game's server learns which player a connection belongs to.
type Source string

// The values of the setting player-address.
const (
	// Shared gives every player the bridge's own address.
	Shared Source = "shared"
	// Loopback gives each player's address a lasting stand-in within 127.0.0.0/8.
	Loopback Source = "loopback"
	// Real sends from the player's own address, as a transparent proxy.
	Real Source = "real"
	// ProxyV1 and ProxyV2 name the player in a header of the PROXY protocol.
	ProxyV1 Source = "proxy-v1"
	ProxyV2 Source = "proxy-v2"
)

// HasStandIns says whether this system takes all of 127.0.0.0/8 for its own, as Loopback needs.
const HasStandIns = runtime.GOOS == "linux" || runtime.GOOS == "windows"

// Host returns what counts as one player's address: an IPv4 address, or an IPv6 /64.
func Host(addr netip.Addr) netip.Prefix {
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}

// StandIn returns the loopback address of a player. It depends on the player's
// address alone, so that a game's bans outlast the bridge. It is never within
// 127.0.0.0/16, which games and systems trust.
func StandIn(player netip.Addr) netip.Addr {
	sum := sha256.Sum256(Host(player).Addr().AsSlice())
	return netip.AddrFrom4([4]byte{127, 1 + sum[0]%254, sum[1], 1 + sum[2]%254})
}

// origin is where a connection to the game comes from. Its zero value leaves that to the system.
type origin struct {
	addr    netip.Addr
	control func(network, address string, socket syscall.RawConn) error
}

func originOf(cfg Config, player netip.Addr) origin {
	gameOnIPv4 := !strings.HasPrefix(cfg.Address, "[")
	switch {
	case cfg.Source == Real && (player.Is4() || !gameOnIPv4):
		return origin{addr: player, control: transparent}
	case cfg.Source == Real, cfg.Source == Loopback:
		// An IPv4 socket cannot have an IPv6 player's address.
		return origin{addr: StandIn(player)}
	}
	return origin{}
}

func (o origin) dialer(network string, port uint16) *net.Dialer {
	local := netip.AddrPortFrom(o.addr, port)
	if local == (netip.AddrPort{}) {
		return new(net.Dialer)
	}
	if network == "tcp" {
		return &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(local), Control: o.control}
	}
	return &net.Dialer{LocalAddr: net.UDPAddrFromAddrPort(local), Control: o.control}
}

// CheckSource returns an error if this system will not let the bridge use cfg.Source. It sends nothing.
func CheckSource(cfg Config) error {
	from := originOf(cfg, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if !from.addr.IsValid() {
		return nil
	}
	socket, err := (&net.ListenConfig{Control: from.control}).ListenPacket(context.Background(), "udp4", netip.AddrPortFrom(from.addr, 0).String())
	if err == nil {
		return socket.Close()
	}
	if cfg.Source == Real {
		return fmt.Errorf("player-address real needs Linux and the capability CAP_NET_RAW: %w", err)
	}
	return fmt.Errorf("player-address loopback needs all of 127.0.0.0/8, as Linux and Windows have it: %w", err)
}

// proxyHeader returns the header of the PROXY protocol that cfg.Source asks
// for, or nil. Its destination is the game's address.
func proxyHeader(source Source, player netip.AddrPort, game net.Addr) []byte {
	to := AddrPort(game)
	from, dest := player.Addr(), to.Addr()
	if from.Is4() != dest.Is4() {
		from = netip.AddrFrom16(from.As16())
		dest = netip.AddrFrom16(dest.As16())
	}
	switch {
	case source == ProxyV1 && from.Is4():
		return fmt.Appendf(nil, "PROXY TCP4 %v %v %d %d\r\n", from, dest, player.Port(), to.Port())
	case source == ProxyV1:
		// The protocol has no dotted form of an IPv6 address.
		return fmt.Appendf(nil, "PROXY TCP6 %s %s %d %d\r\n", from.StringExpanded(), dest.StringExpanded(), player.Port(), to.Port())
	case source != ProxyV2:
		return nil
	}
	const (
		signature        = "\r\n\r\n\x00\r\nQUIT\n"
		versionTwoProxy  = 0x21
		ipv4, ipv6       = 0x10, 0x20
		stream, datagram = 0x01, 0x02
	)
	var family, transport byte = ipv4, stream
	if !from.Is4() {
		family = ipv6
	}
	if game.Network() == "udp" {
		transport = datagram
	}
	addresses := append(from.AsSlice(), dest.AsSlice()...)
	addresses = binary.BigEndian.AppendUint16(addresses, player.Port())
	addresses = binary.BigEndian.AppendUint16(addresses, to.Port())
	header := append([]byte(signature), versionTwoProxy, family|transport)
	header = binary.BigEndian.AppendUint16(header, uint16(len(addresses)))
	return append(header, addresses...)
}

// AddrPort returns a UDP or TCP address in the form that the bridge compares: IPv4 unmapped, and without a zone.
func AddrPort(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String()) // every transport here has such addresses
	return netip.AddrPortFrom(parsed.Addr().Unmap().WithZone(""), parsed.Port())
}
