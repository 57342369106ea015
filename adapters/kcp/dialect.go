package kcp

import (
	"encoding/binary"
	"errors"

	kcpgo "github.com/xtaci/kcp-go/v5"
)

// ErrOldPeer means that the peer runs a version of kcp2k that cannot be served.
var ErrOldPeer = errors.New("the peer's kcp2k is too old")

// dialect is what a channel has learned of its peer's version of kcp2k.
//
// Version 1.40 put a kind before each unreliable message, and moved the
// disconnect from the reliable lane to the unreliable one. The handshake stayed
// as it was, and nothing that an older peer answers differently is safe to send
// to a newer one. So a channel has to wait for the peer to show itself.
type dialect uint8

const (
	// unknown peers get everything on the reliable lane, which all versions read alike.
	unknown dialect = iota
	// bare is 1.38 and 1.39, whose unreliable messages have no kind.
	bare
	// presumed peers have sent unreliable messages that all began like those of 1.40.
	presumed
	// current peers have sent what only 1.40 or later sends: a time in a ping, or a pong.
	current
	// own peers are this package. They take any datagram as a sign of life.
	own
)

func (d dialect) hasKinds() bool { return d >= presumed }

// afterUnreliable returns what is known once an unreliable datagram with this body has come.
func (d dialect) afterUnreliable(body []byte) dialect {
	switch {
	case d != unknown:
		return d
	case startsWithKind(body):
		return presumed
	}
	return bare
}

func startsWithKind(body []byte) bool {
	return body[0] == kindDatagram && len(body) > 1 || body[0] == kindDisconnect && len(body) == 1
}

// ownMark stands in the sequence number of our window probes and their answers.
// No KCP reads that field there.
const ownMark = 0x746c6474

func isWindowSegment(header []byte) bool {
	return header[atCommand] == kcpgo.IKCP_CMD_WASK || header[atCommand] == kcpgo.IKCP_CMD_WINS
}

// mark marks the first of some segments, if it is of the kind that can be.
func mark(segments []byte) {
	if isWindowSegment(segments) {
		binary.LittleEndian.PutUint32(segments[atSequence:], ownMark)
	}
}

func (d datagram) isMarked() bool {
	return d.lane == laneReliable && isWindowSegment(d.body) && binary.LittleEndian.Uint32(d.body[atSequence:]) == ownMark
}

// oldHello returns the versions of kcp2k whose hello b is, if they are too old
// to prove their address, or else "".
func oldHello(b []byte) string {
	const cookieInHello = 1 + 4
	d, ok := parseDatagram(b)
	if ok && d.cookie == 0 && d.isHello() && binary.LittleEndian.Uint32(d.body[atLength:]) == cookieInHello {
		return "1.35 to 1.37"
	}
	// Before 1.35 the segments followed the lane at once.
	if !ok && len(b) > 1 && validSegments(b[1:]) && (datagram{lane: b[0], body: b[1:]}).isHello() {
		return "before 1.35"
	}
	return ""
}
