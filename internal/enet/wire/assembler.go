package wire

import (
	"cmp"
	"fmt"
	"slices"
)

// Delivery is the guarantee of a packet: what libenet says with packet flags.
type Delivery uint8

const (
	// Reliable packets arrive once, in the order of their channel.
	Reliable Delivery = iota
	// Sequenced packets are libenet's plain unreliable ones. They may be lost,
	// never overtake a packet of their channel, and so wait for reliable ones.
	Sequenced
	// Unsequenced packets may be lost or reordered, and wait for nothing.
	Unsequenced
)

// String returns "reliable", "sequenced" or "unsequenced".
func (d Delivery) String() string {
	if d > Unsequenced {
		return fmt.Sprintf("delivery(%d)", uint8(d))
	}
	return [...]string{"reliable", "sequenced", "unsequenced"}[d]
}

// Packet is one message of a game. It may be empty.
type Packet struct {
	Channel  uint8
	Delivery Delivery
	Data     []byte
}

// MaxFragments is the most fragments that a packet may have. It keeps a packet
// well inside the 24,576 sequence numbers that libenet accepts ahead.
const MaxFragments = 16384

const (
	defaultMaxPacket = 8 << 20
	maxUnfinished    = 32
	halfSeqSpace     = 1 << 15
	seqWindow        = 1 << 12
)

// Assembler turns the commands of one direction of one connection into packets,
// in the order in which they become whole. It skips reliable commands that it
// has seen before. The zero value is ready to use, from one goroutine at a time.
//
// It holds at most 32 unfinished packets, of twice MaxPacket bytes together, and
// abandons the oldest to make room.
type Assembler struct {
	// MaxPacket is the largest fragmented packet in bytes. Zero means 8 MiB.
	MaxPacket int

	unfinished []*unfinished // oldest first
	abandoned  uint64
	seen       map[uint8]*seqSet
}

type packetID struct {
	kind         Kind
	channel      uint8
	seq, order   uint16
	count, total uint32
}

type unfinished struct {
	id     packetID
	data   []byte   // in order of arrival: memory follows what came, not what was announced
	pieces []piece  // likewise
	have   []uint64 // a bit for each fragment index
}

type piece struct{ index, offset, at, length uint32 }

// start returns the reliable number at which the packet was sent.
func (id packetID) start() uint16 {
	if id.kind == SendFragment {
		return id.order
	}
	return id.seq
}

// Abandoned returns how many unfinished packets were given up.
func (a *Assembler) Abandoned() uint64 { return a.abandoned }

// Reached abandons the unfinished packets of a channel that began about half a
// lap before the reliable number seq, so that no fragment of the next lap can
// complete them. Add does so itself: this is for a caller that keeps the reliable
// commands from it.
func (a *Assembler) Reached(channel uint8, seq uint16) {
	before := len(a.unfinished)
	a.unfinished = slices.DeleteFunc(a.unfinished, func(u *unfinished) bool {
		behind := seq - u.id.start()
		return u.id.channel == channel && behind >= halfSeqSpace-seqWindow && behind < halfSeqSpace+seqWindow
	})
	a.abandoned += uint64(before - len(a.unfinished))
}

// Add takes the next command and reports whether it completes a packet. The Data
// of a packet that was not fragmented is the command's own. Unreliable fragments
// give a [Sequenced] packet, because the wire does not keep the sender's flag.
func (a *Assembler) Add(c *Command) (p Packet, whole bool, err error) {
	p = Packet{Channel: c.Channel, Data: c.Data}
	switch c.Kind {
	case SendReliable, SendFragment:
		if a.repeated(c) {
			return Packet{}, false, nil
		}
		a.Reached(c.Channel, c.Seq)
	case SendUnreliable, SendUnreliableFragment:
		p.Delivery = Sequenced
	case SendUnsequenced:
		p.Delivery = Unsequenced
	default:
		return Packet{}, false, nil
	}
	if c.Kind == SendFragment || c.Kind == SendUnreliableFragment {
		if p.Data, err = a.addFragment(c); p.Data == nil {
			return Packet{}, false, err
		}
	}
	return p, true, nil
}

// addFragment returns the packet's bytes once it has them all.
func (a *Assembler) addFragment(c *Command) ([]byte, error) {
	f, limit := c.Fragment, uint64(cmp.Or(max(a.MaxPacket, 0), defaultMaxPacket))
	if !f.holds(len(c.Data)) {
		return nil, fmt.Errorf("%w: %d bytes do not fit %+v", ErrMalformed, len(c.Data), f)
	}
	if uint64(f.Total) > limit || f.Count > MaxFragments {
		return nil, fmt.Errorf("enet: a packet of %d bytes in %d fragments passes the limit of %d in %d", f.Total, f.Count, limit, MaxFragments)
	}
	id := packetID{c.Kind, c.Channel, c.Seq, c.Order, f.Count, f.Total}
	if c.Kind == SendFragment {
		id.seq = 0 // each reliable fragment has its own
	}
	at := slices.IndexFunc(a.unfinished, func(u *unfinished) bool { return u.id == id })
	if at < 0 {
		a.makeRoom(2*limit - uint64(f.Total))
		at = len(a.unfinished)
		a.unfinished = append(a.unfinished, &unfinished{id: id, have: make([]uint64, (f.Count+63)/64)})
	}
	u := a.unfinished[at]
	word, bit := &u.have[f.Index/64], uint64(1)<<(f.Index%64)
	if *word&bit != 0 {
		return nil, nil
	}
	*word |= bit
	u.pieces = append(u.pieces, piece{f.Index, f.Offset, uint32(len(u.data)), uint32(len(c.Data))})
	u.data = append(u.data, c.Data...)
	if len(u.pieces) < int(f.Count) && uint64(len(u.data)) < uint64(f.Total) {
		return nil, nil
	}
	a.unfinished = slices.Delete(a.unfinished, at, at+1)
	return u.join()
}

var errUntiled = fmt.Errorf("%w: fragments overlap or leave a gap", ErrMalformed)

func (u *unfinished) join() ([]byte, error) {
	if len(u.pieces) != int(u.id.count) || uint64(len(u.data)) != uint64(u.id.total) {
		return nil, errUntiled
	}
	slices.SortFunc(u.pieces, func(a, b piece) int { return cmp.Compare(a.index, b.index) })
	packet := make([]byte, 0, len(u.data))
	for _, p := range u.pieces {
		if p.offset != uint32(len(packet)) {
			return nil, errUntiled
		}
		packet = append(packet, u.data[p.at:][:p.length]...)
	}
	return packet, nil
}

// makeRoom leaves at most budget bytes unfinished, and a place for one more packet.
func (a *Assembler) makeRoom(budget uint64) {
	var held uint64
	for _, u := range a.unfinished {
		held += uint64(u.id.total)
	}
	for held > budget || len(a.unfinished) >= maxUnfinished {
		held -= uint64(a.unfinished[0].id.total)
		a.unfinished = slices.Delete(a.unfinished, 0, 1)
		a.abandoned++
	}
}

// seqSet remembers the half of the sequence space that ends at newest.
type seqSet struct {
	newest uint16
	bits   [1 << 16 / 64]uint64
}

func (a *Assembler) repeated(c *Command) bool {
	s := a.seen[c.Channel]
	if s == nil {
		if a.seen == nil {
			a.seen = map[uint8]*seqSet{}
		}
		s = &seqSet{newest: c.Seq}
		a.seen[c.Channel] = s
	}
	if c.Seq-s.newest < halfSeqSpace {
		// Words ahead of newest hold only marks from the lap before.
		for word := s.newest / 64; word != c.Seq/64; {
			word = (word + 1) % uint16(len(s.bits))
			s.bits[word] = 0
		}
		s.newest = c.Seq
	}
	word, bit := &s.bits[c.Seq/64], uint64(1)<<(c.Seq%64)
	seen := *word&bit != 0
	*word |= bit
	return seen
}
