// Package capturetest writes traffic as a capture file, in the forms that tools save.
package capturetest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

// Link is a link layer.
type Link int

// The link layers.
const (
	Ethernet Link = iota
	VLAN
	DoubleVLAN
	Loopback
	Cooked1
	Cooked2
	RawIP
)

var linkTypes = map[Link]uint16{Ethernet: 1, VLAN: 1, DoubleVLAN: 1, Loopback: 0, Cooked1: 113, Cooked2: 276, RawIP: 101}

// Form is a way to save traffic. The zero Form is tcpdump's on Ethernet.
type Form struct {
	Pcapng, BigEndian, Nanoseconds, Gzip bool
	// Links has one link layer, or in a pcapng one for each interface. Packets take turns at them.
	Links []Link
	// Everywhere shows each packet on all the interfaces.
	Everywhere bool
	// Fragment cuts IP packets into pieces of so many bytes, a multiple of 8, and saves the last first.
	Fragment int
	// PortFilter keeps only the first piece, which alone has ports.
	PortFilter bool
	// Snap is the snap length.
	Snap int
}

// Forms names forms that hold the same traffic.
func Forms() map[string]Form {
	return map[string]Form{
		"vlan":              {Links: []Link{VLAN}},
		"two vlans":         {Links: []Link{DoubleVLAN}},
		"bsd loopback":      {Links: []Link{Loopback}},
		"cooked v1":         {Links: []Link{Cooked1}},
		"cooked v2":         {Links: []Link{Cooked2}},
		"raw ip":            {Links: []Link{RawIP}},
		"fragments":         {Fragment: 48},
		"big-endian":        {BigEndian: true, Links: []Link{Loopback}},
		"nanoseconds":       {Nanoseconds: true},
		"big-endian ns":     {BigEndian: true, Nanoseconds: true},
		"gzip":              {Gzip: true},
		"pcapng":            {Pcapng: true},
		"pcapng be ns gzip": {Pcapng: true, BigEndian: true, Nanoseconds: true, Gzip: true},
		"three interfaces":  {Pcapng: true, Links: []Link{Ethernet, Cooked2, RawIP}},
		"seen twice":        {Pcapng: true, Links: []Link{VLAN, Cooked1}, Everywhere: true, Fragment: 512},
	}
}

// Read returns all the packets of a file.
func Read(tb testing.TB, file []byte) ([]capture.Packet, capture.Summary) {
	tb.Helper()
	r, err := capture.Open(bytes.NewReader(file))
	if err != nil {
		tb.Fatal(err)
	}
	defer r.Close()
	var packets []capture.Packet
	for p, ok := r.Next(); ok; p, ok = r.Next() {
		packets = append(packets, *p)
		packets[len(packets)-1].Payload = bytes.Clone(p.Payload)
	}
	return packets, r.Summary()
}

// Save returns a file that holds the packets.
func (f Form) Save(packets []capture.Packet) []byte {
	if len(f.Links) == 0 {
		f.Links = []Link{Ethernet}
	}
	file := f.appendHeader(nil)
	for i, p := range packets {
		for place, link := range f.Links {
			if !f.Everywhere && place != i%len(f.Links) {
				continue
			}
			for _, ip := range f.fragments(p, uint16(i+1)) {
				file = f.appendFrame(file, place, p.Time, f.wrap(link, ip))
			}
		}
	}
	if !f.Gzip {
		return file
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.Copy(w, bytes.NewReader(file)) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

// put appends numbers and byte slices.
func put(dst []byte, order binary.ByteOrder, fields ...any) []byte {
	for _, field := range fields {
		dst, _ = binary.Append(dst, order, field) // all have a fixed size
	}
	return dst
}

func (f Form) order() binary.ByteOrder {
	if f.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// AppendBlock appends a pcapng block.
func (f Form) AppendBlock(dst []byte, kind uint32, fields ...any) []byte {
	body := put(nil, f.order(), fields...)
	body = append(body, make([]byte, -len(body)&3)...)
	return put(dst, f.order(), kind, uint32(len(body)+12), body, uint32(len(body)+12))
}

func (f Form) appendHeader(dst []byte) []byte {
	magic, resolution := uint32(0xa1b2c3d4), byte(6)
	if f.Nanoseconds {
		magic = 0xa1b23c4d
		resolution = 9
	}
	if !f.Pcapng {
		return put(dst, f.order(), magic, []uint16{2, 4}, []uint32{0, 0, 262144, uint32(linkTypes[f.Links[0]])})
	}
	dst = f.AppendBlock(dst, 0x0a0d0d0a, uint32(0x1a2b3c4d), []uint16{1, 0}, int64(-1))
	for _, link := range f.Links {
		dst = f.AppendBlock(dst, 1, []uint16{linkTypes[link], 0}, uint32(262144),
			[]uint16{2, 4}, []byte("eth0"), []uint16{9, 1}, []byte{resolution, 0, 0, 0}, uint32(0))
	}
	return dst
}

func (f Form) appendFrame(dst []byte, place int, at time.Duration, frame []byte) []byte {
	const epoch = 1_700_000_000 * time.Second
	at += epoch
	unit := time.Microsecond
	if f.Nanoseconds {
		// What a coarser file would lose.
		at += time.Duration(len(dst) % 1000)
		unit = time.Nanosecond
	}
	sent := uint32(len(frame))
	if f.Snap > 0 {
		frame = frame[:min(len(frame), f.Snap)]
	}
	if f.Pcapng {
		ticks := uint64(at / unit)
		return f.AppendBlock(dst, 6, []uint32{uint32(place), uint32(ticks >> 32), uint32(ticks), uint32(len(frame)), sent}, frame)
	}
	return put(dst, f.order(), []uint32{uint32(at / time.Second), uint32(at % time.Second / unit), uint32(len(frame)), sent}, frame)
}

func (f Form) wrap(link Link, ip []byte) []byte {
	etherType, family := uint16(0x0800), uint32(2)
	if ip[0]>>4 == 6 {
		etherType = 0x86dd
		family = 30
	}
	var macs [12]byte
	switch link {
	case Ethernet:
		const shortest = 46
		return put(nil, binary.BigEndian, macs, etherType, ip, make([]byte, max(shortest-len(ip), 0)))
	case VLAN:
		return put(nil, binary.BigEndian, macs, []uint16{0x8100, 7, etherType}, ip)
	case DoubleVLAN:
		return put(nil, binary.BigEndian, macs, []uint16{0x88a8, 3, 0x8100, 7, etherType}, ip)
	case Loopback:
		return put(nil, f.order(), family, ip)
	case Cooked1:
		return put(nil, binary.BigEndian, []uint16{0, 1, 6}, macs[:8], etherType, ip)
	case Cooked2:
		return put(nil, binary.BigEndian, []uint16{etherType, 0}, uint32(2), []uint16{1, 6}, macs[:8], ip)
	}
	return ip
}

func (f Form) fragments(p capture.Packet, id uint16) (pieces [][]byte) {
	body := put(nil, binary.BigEndian, p.Src.Port(), p.Dst.Port())
	if p.Transport == capture.TCP {
		body = put(body, binary.BigEndian, p.Seq, uint32(0), []byte{5 << 4, p.Flags}, []uint16{65535, 0, 0}, p.Payload)
	} else {
		body = put(body, binary.BigEndian, uint16(8+len(p.Payload)), uint16(0), p.Payload)
	}
	size := len(body)
	if f.Fragment > 0 {
		size = f.Fragment
	}
	for offset := 0; offset < len(body); offset += size {
		end := min(offset+size, len(body))
		pieces = append(pieces, ipPacket(p.Src.Addr(), p.Dst.Addr(), byte(p.Transport), id, offset, end < len(body), body[offset:end]))
	}
	if f.PortFilter {
		return pieces[:1]
	}
	slices.Reverse(pieces)
	return pieces
}

func ipPacket(src, dst netip.Addr, protocol byte, id uint16, offset int, more bool, body []byte) []byte {
	var flag uint16
	if more {
		flag = 1
	}
	if src.Is4() {
		return put(nil, binary.BigEndian, []uint16{0x4500, uint16(20 + len(body)), id, flag<<13 | uint16(offset/8)},
			[]byte{64, protocol, 0, 0}, src.As4(), dst.As4(), body)
	}
	if more || offset > 0 {
		body = put(nil, binary.BigEndian, []byte{protocol, 0}, uint16(offset)|flag, uint32(id), body)
		protocol = 44
	}
	return put(nil, binary.BigEndian, uint32(6<<28), uint16(len(body)), []byte{protocol, 64}, src.As16(), dst.As16(), body)
}
