package capture

import (
	"encoding/binary"
	"hash/crc32"
	"time"
)

const (
	// copyWindow is how long a packet may take from one interface of a host to the next.
	copyWindow = 10 * time.Millisecond
	// A packet is remembered until copyWays newer ones have fallen into its set.
	copySets = 2048
	copyWays = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type sighting struct {
	sum, place uint32
	micros     int64
}

// copyFilter notices a packet that a capture holds once for each interface that
// it crossed, as on a host with containers. A repeat on one interface is real traffic.
type copyFilter struct {
	sets [copySets][copyWays]sighting
	key  []byte
}

// placeless reports whether only its IP id can tell a copy from a repeat. Linux
// cooked v1 names no interface, so a bond and its member look alike in it.
func placeless(d *datagram, f *frame) bool { return f.link == linkCooked1 && d.id != 0 }

func (c *copyFilter) seen(d *datagram, f *frame) bool {
	c.key, _ = d.src.AppendBinary(c.key[:0]) // it never fails
	c.key, _ = d.dst.AppendBinary(c.key)
	c.key = binary.BigEndian.AppendUint32(c.key, d.id)
	c.key = binary.BigEndian.AppendUint16(c.key, uint16(d.offset))
	now := sighting{sum: crc32.Update(crc32.Checksum(c.key, castagnoli), castagnoli, d.body), place: f.place, micros: f.time.UnixMicro()}
	set := &c.sets[now.sum%copySets]
	for _, then := range set {
		if apart := now.micros - then.micros; then.sum == now.sum && (then.place != now.place || placeless(d, f)) && max(apart, -apart) <= copyWindow.Microseconds() {
			return true
		}
	}
	copy(set[1:], set[:])
	set[0] = now
	return false
}
