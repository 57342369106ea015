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
// it crossed, as on a host with containers. A repeat on one interface is real
// traffic, and has an IP id of its own unless it has none. The id alone has to tell
// where a capture does not name interfaces, as with Linux cooked v1.
type copyFilter struct {
	sets [copySets][copyWays]sighting
	key  []byte
}

func (c *copyFilter) seen(d *datagram, f *frame) bool {
	c.key, _ = d.src.AppendBinary(c.key[:0]) // it never fails
	c.key, _ = d.dst.AppendBinary(c.key)
	c.key = binary.BigEndian.AppendUint32(c.key, d.id)
	now := sighting{sum: crc32.Update(crc32.Checksum(c.key, castagnoli), castagnoli, d.body), place: f.place, micros: f.time.UnixMicro()}
	set := &c.sets[now.sum%copySets]
	for _, then := range set {
		if apart := now.micros - then.micros; then.sum == now.sum && (then.place != now.place || d.id != 0) && max(apart, -apart) <= copyWindow.Microseconds() {
			return true
		}
	}
	copy(set[1:], set[:])
	set[0] = now
	return false
}
