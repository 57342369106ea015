package capture

import (
	"net/netip"
	"slices"
	"time"
)

const (
	// maxUnfinished datagrams of 64 KiB are 16 MiB at worst. The oldest makes room.
	maxUnfinished = 256
	maxDatagram   = 1 << 16
	// fragmentLife is far shorter than a lap of IPv4's 16-bit id at the rate of a game.
	fragmentLife = 2 * time.Second
	// Fragments start at multiples of fragmentUnit.
	fragmentUnit = 8
)

type fragmentKey struct {
	src, dst  netip.Addr
	id, place uint32
	protocol  uint8
}

type unfinished struct {
	key  fragmentKey
	born time.Time
	data []byte
	// have has a bit for each unit that has come, and units counts them.
	have  [maxDatagram / fragmentUnit / 64]uint64
	units int
	// length is known once the last fragment has come.
	length int
	// cutAt is the first byte that a snap length took.
	cutAt int
}

// defragmenter joins IP fragments, in whatever order they come.
type defragmenter struct {
	waiting   []*unfinished // oldest first
	abandoned int64
	// stumps are the abandoned UDP datagrams whose header came, which tells their ports and size.
	stumps []datagram
}

// add takes a fragment. If that was the last one missing, it makes d the whole datagram and reports true.
func (r *defragmenter) add(d *datagram, f *frame) bool {
	end := d.offset + d.length
	if end > maxDatagram {
		return false
	}
	at := r.find(fragmentKey{d.src, d.dst, d.id, f.place, d.protocol}, f.time)
	u := r.waiting[at]
	if end > len(u.data) {
		u.data = append(u.data, make([]byte, end-len(u.data))...)
	}
	if copy(u.data[d.offset:], d.body) < d.length {
		u.cutAt = min(u.cutAt, d.offset+len(d.body))
	}
	if !d.more {
		u.length = end
		end += fragmentUnit - 1
	}
	for unit := d.offset / fragmentUnit; unit < end/fragmentUnit; unit++ {
		if word, bit := &u.have[unit/64], uint64(1)<<(unit%64); *word&bit == 0 {
			*word |= bit
			u.units++
		}
	}
	if u.length == 0 || u.length != len(u.data) || u.units*fragmentUnit < u.length {
		return false
	}
	r.waiting = slices.Delete(r.waiting, at, at+1)
	d.body = u.data[:min(u.length, u.cutAt)]
	d.length = u.length
	return true
}

func (r *defragmenter) find(key fragmentKey, now time.Time) int {
	for len(r.waiting) > 0 && now.Sub(r.waiting[0].born).Abs() > fragmentLife {
		r.abandonOldest()
	}
	for at, u := range slices.Backward(r.waiting) {
		if u.key == key {
			return at
		}
	}
	if len(r.waiting) == maxUnfinished {
		r.abandonOldest()
	}
	r.waiting = append(r.waiting, &unfinished{key: key, born: now, cutAt: maxDatagram})
	return len(r.waiting) - 1
}

func (r *defragmenter) abandonOldest() {
	if u := r.waiting[0]; Transport(u.key.protocol) == UDP && u.have[0]&1 != 0 && u.cutAt >= udpHeader {
		header := slices.Clone(u.data[:udpHeader])
		r.stumps = append(r.stumps, datagram{src: u.key.src, dst: u.key.dst, protocol: u.key.protocol, body: header, length: be16(header[4:])})
	}
	r.waiting = slices.Delete(r.waiting, 0, 1)
	r.abandoned++
}

func (r *defragmenter) abandonAll() {
	for len(r.waiting) > 0 {
		r.abandonOldest()
	}
}

// nextStump makes p a datagram that lacks a fragment, as one that is cut, and reports whether there was any.
func (r *defragmenter) nextStump(p *Packet) bool {
	for len(r.stumps) > 0 {
		d := r.stumps[0]
		r.stumps = r.stumps[1:]
		if d.decodeTransport(p) == nil {
			return true
		}
	}
	return false
}
