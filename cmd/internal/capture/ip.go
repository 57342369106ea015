package capture

import (
	"encoding/binary"
	"net/netip"
)

const (
	ipv6Header = 40
	tcpHeader  = 20

	// IPv6 extension headers.
	nextHopByHop    = 0
	nextRouting     = 43
	nextFragment    = 44
	nextDestination = 60
)

// datagram is an IP packet, or a fragment of one.
type datagram struct {
	src, dst netip.Addr
	protocol uint8
	id       uint32
	offset   int
	more     bool
	// body is what the capture holds of the length bytes after the IP headers.
	body   []byte
	length int
}

func (d *datagram) fragmented() bool { return d.more || d.offset > 0 }

func be16(b []byte) int { return int(binary.BigEndian.Uint16(b)) }

// decodeIP checks no checksum, because a capture on the sender is taken before the network card fills them in.
func decodeIP(b []byte, missing int) (d datagram, err error) {
	if len(b) < ipv4Header {
		return d, errShort
	}
	sent := len(b) + min(missing, maxFrame)
	var header, total int
	switch b[0] >> 4 {
	case 4:
		header = int(b[0]&15) * 4
		total = be16(b[2:])
		d = datagram{
			src: netip.AddrFrom4([4]byte(b[12:])), dst: netip.AddrFrom4([4]byte(b[16:])), protocol: b[9],
			id: uint32(be16(b[4:])), offset: be16(b[6:]) & 0x1fff * 8, more: b[6]&0x20 != 0,
		}
	case 6:
		header, err = d.decodeIPv6(b)
		if err != nil {
			return d, err
		}
		total = be16(b[4:])
		if total > 0 {
			total += ipv6Header
		}
	default:
		return d, errOther
	}
	if total == 0 {
		// Segmentation offload leaves the length to the network card.
		total = sent
	}
	switch {
	case header < ipv4Header || total < header || total > sent:
		return d, errOther
	case len(b) < header:
		return d, errShort
	}
	d.body = b[header:min(total, len(b))]
	d.length = total - header
	return d, nil
}

// decodeIPv6 returns the length of the headers.
func (d *datagram) decodeIPv6(b []byte) (int, error) {
	if len(b) < ipv6Header {
		return 0, errShort
	}
	d.src = netip.AddrFrom16([16]byte(b[8:]))
	d.dst = netip.AddrFrom16([16]byte(b[24:]))
	d.protocol = b[6]
	for at := ipv6Header; ; {
		switch d.protocol {
		case nextHopByHop, nextRouting, nextDestination, nextFragment:
		default:
			return at, nil
		}
		if len(b) < at+8 {
			return 0, errShort
		}
		extension, kind := b[at:], d.protocol
		d.protocol = extension[0]
		if kind == nextFragment {
			d.offset = be16(extension[2:]) &^ 7
			d.more = extension[3]&1 != 0
			d.id = binary.BigEndian.Uint32(extension[4:])
			return at + 8, nil
		}
		at += 8 + 8*int(extension[1])
	}
}

func (d *datagram) decodeTransport(p *Packet) error {
	b, length := d.body, d.length
	*p = Packet{Transport: Transport(d.protocol)}
	switch p.Transport {
	case UDP:
		if len(b) < udpHeader {
			return errShort
		}
		p.header = udpHeader
		if be16(b[4:]) != 0 {
			length = be16(b[4:])
		}
	case TCP:
		if len(b) < tcpHeader {
			return errShort
		}
		p.Seq = binary.BigEndian.Uint32(b[4:])
		p.header = int(b[12]>>4) * 4
		p.Flags = b[13]
		if p.header < tcpHeader {
			return errOther
		}
	default:
		return errOther
	}
	if length < p.header || length > d.length {
		return errOther
	}
	p.Src = netip.AddrPortFrom(d.src, uint16(be16(b)))
	p.Dst = netip.AddrPortFrom(d.dst, uint16(be16(b[2:])))
	p.Payload = b[min(p.header, len(b)):min(length, len(b))]
	p.Length = length - p.header
	return nil
}
