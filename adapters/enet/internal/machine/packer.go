package machine

import (
	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// link is what it takes to address a datagram to a peer.
type link struct {
	addr      udpsock.Route
	id        uint16 // the id that the peer knows us by
	session   uint8
	checksum  bool
	csharp    bool // the peer is ENet-CSharp
	mtu       int
	connectID uint32
}

// room returns the bytes of commands that fit in a datagram.
func (l *link) room() int {
	return l.mtu - wire.Header{Timed: true, Checksummed: l.checksum, CSharp: l.csharp}.Size()
}

// seal fills in a datagram's checksum, if the link has one.
func (l *link) seal(datagram []byte) {
	connectID := l.connectID
	if l.id == wire.NoPeer {
		connectID = 0
	}
	switch {
	case l.checksum && l.csharp:
		wire.SealCSharp(datagram, connectID)
	case l.checksum:
		wire.Seal(datagram, connectID)
	}
}

// packer fills datagrams with commands.
type packer struct {
	link    *link
	stats   *PeerStats
	emit    Emit
	time    uint16
	timed   bool
	buf     []byte // maxHeader spare bytes, then commands
	encoded []byte
}

func (k *packer) begin(l *link, stats *PeerStats, time uint16, emit Emit) {
	k.link, k.stats, k.time, k.emit = l, stats, time, emit
	k.buf = append(k.buf[:0], make([]byte, maxHeader)...)
}

func (k *packer) add(c *wire.Command) {
	k.encoded = c.Append(k.encoded[:0])
	k.addEncoded(k.encoded, c.WantsAck)
}

func (k *packer) addEncoded(command []byte, wantsAck bool) {
	if len(k.buf)-maxHeader+len(command) > k.link.room() {
		k.finish()
	}
	k.buf = append(k.buf, command...)
	k.timed = k.timed || wantsAck
}

// finish emits the datagram so far. Only now is the header's length known.
func (k *packer) finish() {
	if len(k.buf) == maxHeader {
		return
	}
	l := k.link
	header := wire.Header{Peer: l.id, Session: l.session, Timed: k.timed, SentTime: k.time, Checksummed: l.checksum, CSharp: l.csharp}
	datagram := k.buf[maxHeader-header.Size():]
	header.Append(datagram[:0])
	l.seal(datagram)
	k.stats.DatagramsSent++
	k.stats.BytesSent += uint64(len(datagram))
	k.emit(l.addr, datagram)
	k.buf, k.timed = k.buf[:maxHeader], false
}

// alone emits a datagram of one command that belongs to no peer.
func (k *packer) alone(l *link, c *wire.Command, time uint16, emit Emit) {
	k.begin(l, &PeerStats{}, time, emit)
	k.add(c)
	k.finish()
}
