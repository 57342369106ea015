package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/gopacket/gopacket/layers"
)

// linkType is a number from tcpdump.org's registry of link layers.
type linkType int

const (
	linkTrace    linkType = -1
	linkLoopback linkType = 0
	linkEthernet linkType = 1
	// Old files have a system's own number for raw IP.
	linkRawOld      linkType = 12
	linkRawOpenBSD  linkType = 14
	linkRaw         linkType = 101
	linkLoopOpenBSD linkType = 108
	linkCooked1     linkType = 113
	linkIPv4        linkType = 228
	linkIPv6        linkType = 229
	linkCooked2     linkType = 276
)

func (l linkType) String() string {
	if int(l) < len(layers.LinkTypeMetadata) && layers.LinkTypeMetadata[l].DecodeWith != nil {
		return fmt.Sprintf("%d (%v)", int(l), layers.LinkType(l))
	}
	return fmt.Sprint(int(l))
}

const (
	etherIPv4 = 0x0800
	etherIPv6 = 0x86dd
	// VLAN tags: the usual one, and two for an outer tag.
	etherVLAN    = 0x8100
	etherQinQ    = 0x88a8
	etherOldQinQ = 0x9100
)

var (
	errForeignLink = errors.New("unsupported link type")
	errShort       = errors.New("headers cut short")
	errOther       = errors.New("not UDP or TCP")
)

// decodeFrame strips the link layer. A Linux cooked header names an interface
// of its own, which becomes part of the frame's place.
func decodeFrame(f *frame) (datagram, error) {
	var header, typeAt int
	switch f.link {
	case linkRaw, linkRawOld, linkRawOpenBSD, linkIPv4, linkIPv6:
		return decodeIP(f.data, f.missing)
	case linkLoopback, linkLoopOpenBSD:
		// The address family differs between systems and byte orders, and IP repeats it.
		return decodeIP(f.data[min(4, len(f.data)):], f.missing)
	case linkEthernet:
		header = 14
		typeAt = 12
	case linkCooked1:
		header = 16
		typeAt = 14
	case linkCooked2:
		header = 20
		typeAt = 0
	default:
		return datagram{}, errForeignLink
	}
	if len(f.data) < header {
		return datagram{}, errShort
	}
	switch f.link {
	case linkCooked1:
		f.place = crc32.Update(f.place, castagnoli, f.data[:4])
	case linkCooked2:
		f.place = crc32.Update(f.place, castagnoli, f.data[4:11])
	}
	etherType, rest := binary.BigEndian.Uint16(f.data[typeAt:]), f.data[header:]
	for etherType == etherVLAN || etherType == etherQinQ || etherType == etherOldQinQ {
		if len(rest) < 4 {
			return datagram{}, errShort
		}
		f.place = crc32.Update(f.place, castagnoli, rest[:2])
		etherType = binary.BigEndian.Uint16(rest[2:])
		rest = rest[4:]
	}
	if etherType != etherIPv4 && etherType != etherIPv6 {
		return datagram{}, errOther
	}
	return decodeIP(rest, f.missing)
}
