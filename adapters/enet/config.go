// Package enet speaks ENet 1.3, as client and as server, to stock libenet, to
// ENet-CSharp or to itself. It is pure Go.
//
// A [Conn] is a [transport.Channel]: the reliable lane is ENet channel 0, and the
// unreliable lane is unsequenced packets on channel 1 that fit one datagram, so
// they never wait and never become reliable. [Conn.SendPacket] and
// [Conn.ReceivePacket] give the whole protocol to a caller that needs it, such
// as a proxy.
//
// ENet neither encrypts nor authenticates. Compressed datagrams are refused.
package enet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet/internal/machine"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// Config is the settings of a listener or a dialed connection. The zero value
// talks to libenet with its defaults.
type Config struct {
	// Channels is how many channels Dial asks for (default 2), or the most
	// that a listener grants (default and maximum 255).
	Channels int

	// ConnectData is the number that Dial gives the server.
	ConnectData uint32

	// Dialer, if set, opens the socket of [Dial], for a source address or socket options.
	Dialer *net.Dialer

	// Checksum adds libenet's enet_crc32 to each datagram, or the CRC64 of
	// ENet-CSharp for such a peer. Both ends must agree.
	Checksum bool

	// MTU is the largest datagram, from 576 to 4096 bytes. The smaller of the
	// two ends' holds. The default is 1228, which crosses every IPv6 path.
	MTU int

	// IdleTimeout ends a connection, or a handshake, that has had no
	// acknowledgement for so long. The default is 10 s.
	IdleTimeout time.Duration

	// MaxPeers is the most connections of a listener. Unfinished handshakes do
	// not count. The default is 1024.
	MaxPeers int

	// MaxPeersPerHost is the most connections from one IPv4 address or IPv6 /64.
	// The default is 256.
	MaxPeersPerHost int

	// MaxPacket is the largest packet in either direction, at most 8 MiB. A
	// larger reliable packet from the peer ends the connection. The default is 1 MiB.
	MaxPacket int

	// MaxWaiting is the bytes of a connection that may wait to be received
	// before reliable packets are held back and unreliable ones are dropped. As
	// much again may wait for lost packets. The default is 1 MiB.
	MaxWaiting int

	// KeepPeerThrottle leaves a libenet peer's throttle on. By default it is
	// turned off, because it takes frame-time jitter for congestion and
	// discards unreliable packets.
	KeepPeerThrottle bool
}

const (
	// defaultMTU leaves room for a checksum, which libenet 1.3.17 adds on top.
	defaultMTU = udpsock.SafeDatagram - 4
	// largestPacket fits wire.MaxFragments at the smallest MTU.
	largestPacket = 8 << 20
	// linger is how long Close waits: several retransmissions on a slow link.
	linger = 2 * time.Second
)

func (c Config) resolve(defaultChannels int) (machine.Config, error) {
	var errs []error
	setting := func(name string, value *int, fallback, least, most int) {
		if *value = cmp.Or(*value, fallback); *value < least || *value > most {
			errs = append(errs, fmt.Errorf("enet: Config.%s is %d, outside %d to %d", name, *value, least, most))
		}
	}
	setting("Channels", &c.Channels, defaultChannels, 1, machine.MaxChannels)
	setting("MTU", &c.MTU, defaultMTU, machine.MinMTU, machine.MaxMTU)
	setting("MaxPeers", &c.MaxPeers, 1024, 1, 1<<16)
	setting("MaxPeersPerHost", &c.MaxPeersPerHost, 256, 1, 1<<16)
	setting("MaxPacket", &c.MaxPacket, 1<<20, 1, largestPacket)
	setting("MaxWaiting", &c.MaxWaiting, 1<<20, 1, 256<<20)
	if c.IdleTimeout = cmp.Or(c.IdleTimeout, 10*time.Second); c.IdleTimeout < 0 || c.IdleTimeout > 24*time.Hour {
		errs = append(errs, fmt.Errorf("enet: Config.IdleTimeout is %v, outside 0 to 24h", c.IdleTimeout))
	}
	return machine.Config{
		Channels: c.Channels, ConnectData: c.ConnectData, Checksum: c.Checksum, MTU: c.MTU, IdleTimeout: c.IdleTimeout,
		MaxPeers: c.MaxPeers, MaxPeersPerHost: c.MaxPeersPerHost, MaxPacket: c.MaxPacket, MaxWaiting: c.MaxWaiting,
		KeepPeerThrottle: c.KeepPeerThrottle,
	}, errors.Join(errs...)
}
