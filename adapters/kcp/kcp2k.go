package kcp

import (
	"encoding/binary"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// The wire format of kcp2k, which docs/spec/framing.md describes.
const (
	// A datagram starts with its lane and the connection's cookie.
	laneReliable   = 1
	laneUnreliable = 2
	prefixSize     = 5

	// A reliable message starts with one of these.
	kindHello = 1
	kindPing  = 2
	kindData  = 3
	kindPong  = 4
	// kindGoodbye is the disconnect of kcp2k before 1.40. Unlike a pong, it has no payload.
	kindGoodbye = 4
	// An unreliable one with one of these.
	kindDatagram   = 4
	kindDisconnect = 5

	// A ping and its pong carry the sender's time.
	pingSize = 4
	// mtu is the largest datagram that a stock peer receives.
	mtu = 1200
	// A stock peer has a window of 128 segments, and a message must fit in it.
	maxReliable   = (mtu-prefixSize-kcpgo.IKCP_OVERHEAD)*127 - 1
	maxUnreliable = mtu - prefixSize - 1
)

// Offsets in the header of a KCP segment.
const (
	atCommand  = 4
	atFragment = 5
	atSequence = 12
	atUna      = 16
	atLength   = 20
)

// datagram is a kcp2k datagram that is safe to act on.
type datagram struct {
	lane   byte
	cookie uint32
	body   []byte // KCP segments, or a kind and its payload
}

func parseDatagram(b []byte) (datagram, bool) {
	if len(b) <= prefixSize || len(b) > udpsock.EthernetDatagram {
		return datagram{}, false
	}
	d := datagram{lane: b[0], cookie: binary.LittleEndian.Uint32(b[1:]), body: b[prefixSize:]}
	switch d.lane {
	case laneReliable:
		return d, validSegments(d.body)
	case laneUnreliable:
		return d, true
	}
	return d, false
}

// validSegments stands in front of kcp-go, which acts on the segments before a
// bad one, miscounts a message of 256 fragments, and on 32-bit systems panics
// at a length that looks negative.
func validSegments(b []byte) bool {
	for len(b) >= kcpgo.IKCP_OVERHEAD {
		header, rest := b[:kcpgo.IKCP_OVERHEAD], b[kcpgo.IKCP_OVERHEAD:]
		length := binary.LittleEndian.Uint32(header[atLength:])
		known := header[atCommand] >= kcpgo.IKCP_CMD_PUSH && header[atCommand] <= kcpgo.IKCP_CMD_WINS
		if binary.LittleEndian.Uint32(header) != 0 || !known || header[atFragment] == 255 || length > uint32(len(rest)) {
			return false
		}
		b = rest[length:]
	}
	return len(b) == 0
}

func hasCookie(b []byte, cookie uint32) bool {
	return len(b) >= prefixSize && binary.LittleEndian.Uint32(b[1:]) == cookie
}

func appendPrefix(dst []byte, lane byte, cookie uint32) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, lane), cookie)
}

func appendDisconnect(dst []byte, cookie uint32) []byte {
	return append(appendPrefix(dst, laneUnreliable, cookie), kindDisconnect)
}

// isHello reports whether d starts with the first message of a client.
func (d datagram) isHello() bool {
	return d.isFresh() && d.body[atCommand] == kcpgo.IKCP_CMD_PUSH &&
		binary.LittleEndian.Uint32(d.body[atSequence:]) == 0 &&
		binary.LittleEndian.Uint32(d.body[atLength:]) > 0 && d.body[kcpgo.IKCP_OVERHEAD] == kindHello
}

// isFresh reports whether the sender of d has received no reliable message yet.
func (d datagram) isFresh() bool {
	return d.lane == laneReliable && binary.LittleEndian.Uint32(d.body[atUna:]) == 0
}

// isOpening reports whether d is of a server's handshake: it comes before the server
// has taken a hello, or it has the server's first message.
func (d datagram) isOpening() bool {
	for rest := d.body; d.lane == laneReliable && len(rest) > 0; {
		if rest[atCommand] == kcpgo.IKCP_CMD_PUSH && binary.LittleEndian.Uint32(rest[atSequence:]) == 0 {
			return true
		}
		rest = rest[kcpgo.IKCP_OVERHEAD+binary.LittleEndian.Uint32(rest[atLength:]):]
	}
	return d.isFresh()
}

// segmentHeader is the header of a KCP segment.
type segmentHeader [kcpgo.IKCP_OVERHEAD]byte

// openingHeader is that of a peer that has received nothing and has a stock window.
var openingHeader = segmentHeader{6: 128}

// appendWindowProbe appends a datagram that every KCP peer answers, even one
// with no room, and that takes no sequence number. It repeats the window and
// the acknowledgement of h.
func (h segmentHeader) appendWindowProbe(dst []byte, cookie uint32) []byte {
	h[atCommand] = kcpgo.IKCP_CMD_WASK
	h[atFragment] = 0
	clear(h[atLength:])
	mark(h[:])
	return append(appendPrefix(dst, laneReliable, cookie), h[:]...)
}

// helloSegment returns the first segment of every client.
func helloSegment() []byte {
	h := openingHeader
	h[atCommand], h[atLength] = kcpgo.IKCP_CMD_PUSH, 1
	return append(h[:], kindHello)
}
