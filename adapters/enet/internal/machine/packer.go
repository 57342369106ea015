package machine

import (
	"net/netip"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// link is what it takes to address a datagram to a peer.
type link struct {
	addr      netip.AddrPort
	id        uint16 // the id that the peer knows us by
	session   uint8
	checksum  bool
	mtu       int
	connectID uint32
}

// room returns the bytes of commands that fit in a datagram.
func (l *link) room() int {
	return l.mtu - wire.Header{Timed: true, Checksummed: l.checksum}.Size()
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
	header := wire.Header{Peer: l.id, Session: l.session, Timed: k.timed, SentTime: k.time, Checksummed: l.checksum}
	datagram := k.buf[maxHeader-header.Size():]
	header.Append(datagram[:0])
	if l.checksum && l.id == wire.NoPeer {
		wire.Seal(datagram, 0)
	} else if l.checksum {
		wire.Seal(datagram, l.connectID)
	}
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
