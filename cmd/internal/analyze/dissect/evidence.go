package dissect

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// clue is something that a packet can be seen to be.
type clue int

const (
	clueExamined clue = iota
	clueENet
	clueENetChecksum
	clueENetCompressed
	clueKCP
	clueFEC
	clueSealed
	// clueFragment is a message of several segments, which kcp-go's sessions never send.
	clueFragment
	clueOOB
	// clueOversized is a datagram that the bridge's kcp-go cannot take.
	clueOversized
	clueKCP2K
	clueKCP2KDatagram
	clueTLS
	clueDTLS
	clueQUIC
	clueSSH
	clueWireGuard
	clues
)

// Evidence is what packets have shown of their protocol. The zero value has seen none.
type Evidence struct {
	count [clues]int64
	// segment is the size of the largest KCP segment. So many cuts times, another came right behind one.
	segment, cuts            int
	dataShards, parityShards int
}

// Add takes in the evidence of another connection.
func (e *Evidence) Add(other *Evidence) {
	for c, n := range other.count {
		e.count[c] += n
	}
	e.noteSegment(other.segment, other.cuts)
	e.dataShards = max(e.dataShards, other.dataShards)
	e.parityShards = max(e.parityShards, other.parityShards)
}

func (e *Evidence) noteSegment(size, cuts int) {
	if size > e.segment {
		e.segment = size
		e.cuts = 0
	}
	if size == e.segment {
		e.cuts += cuts
	}
}

// most reports whether nine packets in ten showed one of the clues. The rest may be strays on the same port.
func (e *Evidence) most(some ...clue) bool {
	var n int64
	for _, c := range some {
		n += e.count[c]
	}
	return n > 0 && 10*n >= 9*e.count[clueExamined]
}

// Protocol returns the best reading of the evidence.
func (e *Evidence) Protocol(transport capture.Transport) Protocol {
	opaque := func(inside, why string) Protocol { return Protocol{Game: tunnel.UDP, Inside: inside, Opaque: why} }
	// Uncompressed datagrams vouch for the compressed ones, which only have a bit to show.
	const vouchers = 4
	switch {
	case transport == capture.TCP:
		return Protocol{Game: tunnel.TCP, Cipher: e.cipher()}
	case e.count[clueENet]+e.count[clueENetChecksum] >= vouchers && 20*e.count[clueENetCompressed] > e.count[clueExamined] &&
		e.most(clueENet, clueENetChecksum, clueENetCompressed):
		return opaque("ENet", "the game compresses its datagrams")
	case e.most(clueENet), e.most(clueENetChecksum):
		return Protocol{Game: tunnel.ENet, ENetChecksum: e.count[clueENetChecksum] > e.count[clueENet]}
	case e.count[clueKCP2K] > 0 && e.most(clueKCP2K, clueKCP2KDatagram):
		return opaque("kcp2k", "its kcp:// speaks only kcp-go's sessions")
	case !e.most(clueKCP, clueOOB) || e.count[clueKCP] == 0:
		return Protocol{Game: tunnel.UDP, Cipher: e.cipher()}
	case e.count[clueFragment] > 0:
		return opaque("KCP", "its kcp:// would split the messages that span several segments")
	case e.count[clueOOB] > 0:
		return opaque("KCP", "its kcp:// does not carry out-of-band messages")
	case e.count[clueOversized] > 0:
		return opaque("KCP", fmt.Sprintf("its kcp:// takes no datagram of over %d bytes", game.LargestMTU))
	}
	settings := KCP{Sealed: e.most(clueSealed), Segment: e.segment, Cuts: e.cuts > 0 && e.segment >= fullSegment, fec: e.most(clueFEC)}
	if settings.fec {
		settings.DataShards = max(e.dataShards, 1)
		settings.ParityShards = max(e.parityShards, 1)
	}
	return Protocol{Game: tunnel.KCP, KCP: settings}
}

func (e *Evidence) cipher() string {
	// A TLS record that spans segments has its header in one of them, and QUIC and SSH show only in their handshakes.
	switch examined := e.count[clueExamined]; {
	case e.count[clueTLS] > 0 && 50*e.count[clueTLS] >= examined:
		return "TLS"
	case e.most(clueDTLS):
		return "DTLS"
	case e.most(clueWireGuard):
		return "WireGuard"
	case e.count[clueQUIC] >= 2 && !e.most(clueQUIC):
		return "QUIC"
	case e.count[clueSSH] > 0:
		return "SSH"
	}
	return ""
}

// Witness gathers the Evidence of one connection.
type Witness struct {
	Evidence
	// runs follow each direction's FEC packets.
	runs [2]fecRun
	// pushes has each direction's last KCP segment with data.
	pushes [2]push
}

type push struct {
	at   time.Duration
	sn   uint32
	size int
}

// followPushes looks for the writes that an MTU has cut: their segments leave together.
func (w *Witness) followPushes(last *push, next push) {
	const together = 2 * time.Millisecond
	if next.sn == last.sn+1 && next.at-last.at < together {
		w.noteSegment(last.size, 1)
	}
	w.noteSegment(next.size, 0)
	*last = next
}

// fecRun is a series of FEC packets of one type with consecutive numbers.
type fecRun struct {
	kind   uint16
	next   uint32
	length int
}

// Examiner has the room to parse packets in. The zero value is ready.
type Examiner struct {
	datagram wire.Datagram
	segments []segment
}

// Examine shows a packet of direction 0 or 1 to a Witness. It reports whether
// the packet asks for a connection, which makes its sender the client.
func (x *Examiner) Examine(w *Witness, direction int, p *capture.Packet) (dials bool) {
	if p.Transport == capture.TCP {
		if len(p.Payload) > 0 {
			w.count[clueExamined]++
			w.note(clueTLS, isTLS(p.Payload))
			w.note(clueSSH, bytes.HasPrefix(p.Payload, []byte("SSH-2.0-")))
		}
		return p.Flags&(capture.SYN|capture.ACK) == capture.SYN
	}
	if p.Cut() {
		return false
	}
	b := p.Payload
	w.count[clueExamined]++
	w.note(clueDTLS, isDTLS(b))
	w.note(clueQUIC, isQUICHandshake(b))
	w.note(clueWireGuard, isWireGuard(b))
	// A connection that has long been neither is spared the parsing.
	const patience = 64
	if known := w.count[clueENet] + w.count[clueENetChecksum] + w.count[clueKCP] + w.count[clueKCP2K]; known == 0 &&
		w.count[clueExamined] > patience && w.count[clueExamined]%patience != 0 {
		w.note(clueENetCompressed, isCompressedENet(b))
		w.note(clueKCP2KDatagram, isKCP2KDatagram(b))
		return false
	}
	x.examineKCP(w, direction, p)
	return x.examineENet(w, b)
}

func (w *Witness) note(c clue, seen bool) bool {
	if seen {
		w.count[c]++
	}
	return seen
}

func (x *Examiner) examineENet(w *Witness, b []byte) (dials bool) {
	if w.note(clueENetCompressed, isCompressedENet(b)) {
		return false
	}
	for checksum, c := range []clue{clueENet, clueENetChecksum} {
		if w.note(c, x.datagram.Parse(b, checksum == 1) == nil && plausible(&x.datagram)) {
			return isConnect(&x.datagram)
		}
	}
	return false
}

// plausible holds a datagram to what libenet sends, since small ones of other protocols may parse by chance.
func plausible(d *wire.Datagram) bool {
	const connectionChannel = 255
	for i := range d.Commands {
		c := &d.Commands[i]
		reliable := c.Kind == wire.SendReliable || c.Kind == wire.SendFragment || c.Kind == wire.Ping
		if c.WantsAck && !d.Timed || reliable && !c.WantsAck ||
			c.Kind != wire.Acknowledge && carriesData(c) == (c.Channel == connectionChannel) {
			return false
		}
	}
	return true
}

func isCompressedENet(b []byte) bool { return len(b) > 4 && b[0]&0x40 != 0 }

// A kcp2k datagram starts with its lane and a cookie.
const (
	kcp2kPrefix     = 5
	kcp2kReliable   = 1
	kcp2kUnreliable = 2
)

func isKCP2KDatagram(b []byte) bool { return len(b) > kcp2kPrefix && b[0] == kcp2kUnreliable }

func (x *Examiner) examineKCP(w *Witness, direction int, p *capture.Packet) {
	b := p.Payload
	var ok bool
	w.note(clueKCP2KDatagram, isKCP2KDatagram(b))
	if len(b) > kcp2kPrefix && b[0] == kcp2kReliable {
		x.segments, ok = parseSegments(x.segments[:0], b[kcp2kPrefix:])
		if w.note(clueKCP2K, ok) {
			return
		}
	}
	b, sealed := unseal(b)
	w.note(clueSealed, sealed)
	kind := fecType(b)
	settings := KCP{fec: kind == fecData || kind == fecParity}
	w.note(clueOOB, kind == fecOOB)
	x.segments, ok = settings.parse(x.segments[:0], b)
	if !w.note(clueKCP, ok) {
		return
	}
	w.note(clueOversized, len(p.Payload) > game.LargestMTU)
	if w.note(clueFEC, settings.fec) {
		w.followShards(&w.runs[direction], kind, binary.LittleEndian.Uint32(b))
	}
	for _, s := range x.segments {
		w.note(clueFragment, s.following > 0)
		if len(s.data) > 0 {
			w.followPushes(&w.pushes[direction], push{at: p.Time, sn: s.sn, size: len(s.data)})
		}
	}
}

// followShards takes the longest runs of data and of parity for the shard counts.
func (w *Witness) followShards(run *fecRun, kind uint16, seq uint32) {
	if kind != run.kind || seq != run.next {
		run.length = 0
	}
	*run = fecRun{kind: kind, next: seq + 1, length: run.length + 1}
	if kind == fecData {
		w.dataShards = max(w.dataShards, run.length)
	} else {
		w.parityShards = max(w.parityShards, run.length)
	}
}

// Both kinds of TLS start a record with its type and version.
const firstRecordType, lastRecordType = 20, 23

func isTLS(b []byte) bool {
	const header, largest = 5, 1<<14 + 2048
	if len(b) < header || b[0] < firstRecordType || b[0] > lastRecordType || b[1] != 3 || b[2] < 1 || b[2] > 3 {
		return false
	}
	size := binary.BigEndian.Uint16(b[3:])
	return size > 0 && size <= largest
}

func isDTLS(b []byte) bool {
	return len(b) >= 13 && b[0] >= firstRecordType && b[0] <= lastRecordType && b[1] == 0xfe && (b[2] == 0xff || b[2] == 0xfd)
}

// isQUICHandshake knows the long header of version 1, in a datagram that is padded as the first ones must be.
func isQUICHandshake(b []byte) bool {
	const padded, longestID = 1200, 20
	return len(b) >= padded && b[0]&0xc0 == 0xc0 && binary.BigEndian.Uint32(b[1:]) == 1 && b[5] <= longestID
}

// isWireGuard knows a data message: its type, a receiver, a counter that is far from full, and a tag.
func isWireGuard(b []byte) bool {
	return len(b) >= 32 && len(b)%4 == 0 && binary.LittleEndian.Uint32(b) == 4 && binary.LittleEndian.Uint32(b[12:]) == 0 &&
		bytes.Count(b[16:32], []byte{0}) < 4 && bytes.Count(b[4:8], []byte{0}) < 2
}
