package dissect

import (
	"encoding/binary"
	"hash/crc32"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

const (
	// A segment's header holds these, little-endian.
	atCommand  = 4
	atFragment = 5
	atSequence = 12
	atLength   = 20

	// kcp-go's cipher "none" puts a nonce and a CRC-32 before all else.
	nonceSize = 16
	sealSize  = nonceSize + 4
	// Its FEC header has a sequence number, a type and, except for parity, a size.
	fecHeader = 8
	atFECType = 4
	fecData   = 0xf1
	fecParity = 0xf2
	fecOOB    = 0xf3

	// kcpWindow is more than any sender keeps in flight.
	kcpWindow = 4096
	// fullSegment is the least that a segment holds when an MTU has cut a write.
	fullSegment = 400
)

// KCP is the settings of a kcp-go game that show in its datagrams.
type KCP struct {
	// Sealed is the cipher "none".
	Sealed                   bool
	DataShards, ParityShards int
	// Segment is the most bytes that one segment held.
	Segment int
	// Cuts says that longer writes were cut at that size.
	Cuts bool

	fec bool
}

// Settings returns what a bridge must be told. Its MTU is zero where the default will do.
func (k KCP) Settings() game.KCPConfig {
	settings := game.KCPConfig{Cipher: game.CipherOff, DataShards: k.DataShards, ParityShards: k.ParityShards, MTU: game.DefaultMTU}
	if k.Sealed {
		settings.Cipher = "none"
	}
	excess := k.Segment - settings.Segment()
	settings.MTU = 0
	if excess > 0 || excess < 0 && k.Cuts {
		settings.MTU = game.DefaultMTU + excess
	}
	return settings
}

type segment struct {
	conv, sn uint32
	command  byte
	// following is how many fragments of the message are still to come.
	following byte
	data      []byte
}

// parseSegments appends the segments of a datagram, and reports whether they fill it exactly.
func parseSegments(dst []segment, b []byte) ([]segment, bool) {
	for len(b) >= kcpgo.IKCP_OVERHEAD {
		s := segment{
			conv: binary.LittleEndian.Uint32(b), sn: binary.LittleEndian.Uint32(b[atSequence:]),
			command: b[atCommand], following: b[atFragment],
		}
		size, rest := binary.LittleEndian.Uint32(b[atLength:]), b[kcpgo.IKCP_OVERHEAD:]
		if s.command < kcpgo.IKCP_CMD_PUSH || s.command > kcpgo.IKCP_CMD_WINS || size > uint32(len(rest)) {
			return dst, false
		}
		s.data = rest[:size]
		b = rest[size:]
		dst = append(dst, s)
	}
	return dst, len(b) == 0 && len(dst) > 0
}

// unseal returns what follows a nonce and a checksum that is right.
func unseal(b []byte) ([]byte, bool) {
	if len(b) <= sealSize || binary.LittleEndian.Uint32(b[nonceSize:]) != crc32.ChecksumIEEE(b[sealSize:]) {
		return b, false
	}
	return b[sealSize:], true
}

func fecType(b []byte) uint16 {
	if len(b) < fecHeader {
		return 0
	}
	return binary.LittleEndian.Uint16(b[atFECType:])
}

// parse returns the segments of a datagram. Parity has none.
func (k KCP) parse(dst []segment, b []byte) (_ []segment, ok bool) {
	if k.Sealed {
		b, ok = unseal(b)
		if !ok {
			return dst, false
		}
	}
	switch {
	case !k.fec:
		return parseSegments(dst, b)
	case fecType(b) == fecData:
		return parseSegments(dst, b[fecHeader:])
	}
	return dst, fecType(b) == fecParity
}

type kcp struct {
	orderer
	protocol Protocol
	segments []segment
	conv     uint32
}

func newKCP(protocol Protocol, sink Sink) *kcp {
	return &kcp{protocol: protocol, orderer: orderer{stream: &stream{sink: sink, framing: protocol.Framing}, window: kcpWindow}}
}

func (k *kcp) parse(p *capture.Packet) (ok bool) {
	k.segments, ok = k.protocol.KCP.parse(k.segments[:0], p.Payload)
	return ok && !p.Cut()
}

func (k *kcp) Starts(p *capture.Packet) bool {
	return k.started && k.parse(p) && len(k.segments) > 0 && k.segments[0].conv != k.conv
}

func (k *kcp) Feed(p *capture.Packet) (goodbye bool) {
	if !k.parse(p) {
		k.stream.sink.Unread(wireBytes(p))
		return false
	}
	shares := budget{cost: wireBytes(p)}
	for _, s := range k.segments {
		shares.weight += kcpgo.IKCP_OVERHEAD + len(s.data)
	}
	// Without a length prefix the bridge takes each segment for a message.
	joins := k.protocol.joinWrites || k.protocol.Framing.Width > 0
	full := max(k.protocol.KCP.Segment, fullSegment)
	for _, s := range k.segments {
		cost := shares.take(kcpgo.IKCP_OVERHEAD + len(s.data))
		if s.command == kcpgo.IKCP_CMD_PUSH {
			if !k.started && s.sn == 0 {
				k.stream.begin(k.protocol.Greeting)
			}
			k.conv = s.conv
			k.add(piece{seq: s.sn, span: 1, data: s.data, cost: cost, more: s.following > 0 || joins && len(s.data) == full}, p.Time)
		}
	}
	return false
}

func (k *kcp) End() { k.end() }
