package wire

import (
	"encoding/binary"
	"slices"
)

// Packer fills a packet with messages. The last snapshot of a packet needs no
// length, so one is inserted only when something follows.
type Packer struct {
	packet []byte
	limit  int
	// open is where a snapshot without a length starts, or -1.
	open int
	// carrier is where the first message that can carry riders starts, or -1, and
	// carrierChecksum is where its checksum is.
	carrier, carrierChecksum int
	// finished says that the packet ends with a block that has no length.
	finished bool
	crowded  bool
}

// Reset starts a packet of at most limit bytes in buf.
func (p *Packer) Reset(buf []byte, limit int) {
	*p = Packer{packet: buf[:0], limit: limit, open: -1, carrier: -1}
}

// Packet returns what has been added.
func (p *Packer) Packet() []byte { return p.packet }

// Empty reports whether nothing has been added.
func (p *Packer) Empty() bool { return len(p.packet) == 0 }

// Limit returns the size of the largest packet.
func (p *Packer) Limit() int { return p.limit }

// Crowded reports whether a message has been turned away for lack of room.
func (p *Packer) Crowded() bool { return p.crowded }

// Room returns the size of the largest message that still fits.
func (p *Packer) Room() int {
	if p.finished {
		return 0
	}
	room := p.limit - len(p.packet)
	if p.open >= 0 {
		room -= uvarintSize(len(p.packet) - p.open - 1)
	}
	return room
}

// Claim asks for room for a message of size bytes. If there is none, the packet counts as crowded.
func (p *Packer) Claim(size int) (granted bool) {
	granted = size <= p.Room()
	p.crowded = p.crowded || !granted
	return granted
}

// Add adds a message that ends in its checksum, if it fits.
func (p *Packer) Add(message []byte) (added bool) {
	if !p.Claim(len(message)) {
		return false
	}
	start := p.begin()
	p.packet = append(p.packet, message...)
	if Kind(message[0]) != KindHello {
		p.noteCarrier(start, len(p.packet)-checksumSize)
	}
	return true
}

// AddSnapshot adds a snapshot if it fits.
func (p *Packer) AddSnapshot(head, payload []byte) (added bool) {
	if !p.Claim(len(head) + len(payload)) {
		return false
	}
	p.open = p.begin()
	p.packet = append(append(p.packet, head...), payload...)
	p.noteCarrier(p.open, p.open+len(head)-checksumSize)
	return true
}

// AddPart adds a part, whose data is m.Data followed by more. The caller has
// claimed the room for that and MaxPartOverhead.
func (p *Packer) AddPart(m Part, key *Key, more []byte) {
	start := p.begin()
	p.packet = m.Append(p.packet, key, more)
	p.noteCarrier(start, len(p.packet)-checksumSize)
}

// AddShard adds a shard, for which the caller has claimed the room of a part.
func (p *Packer) AddShard(m Shard, key *Key) {
	start := p.begin()
	p.packet = m.Append(p.packet, key)
	p.noteCarrier(start, len(p.packet)-checksumSize)
}

// AddPiece adds a piece, for which the caller has claimed the room.
func (p *Packer) AddPiece(m Piece, key *Key) {
	start := p.begin()
	p.packet = m.Append(p.packet, key)
	p.noteCarrier(start, len(p.packet)-checksumSize)
}

// AddBlock adds a block, for which the caller has claimed the room.
func (p *Packer) AddBlock(m Block) {
	start := p.begin()
	p.packet = m.Append(p.packet)
	if m.Named {
		p.noteCarrier(start, len(p.packet)-checksumSize)
		return
	}
	p.noteCarrier(start, start+1)
	p.finished = true
}

// InTurn calls add for each of count sources, beginning with first. It returns the one to
// begin with next time: that after the source which opened the packet. A part needs a
// packet to itself, so without turns one source could crowd out another for good.
func (p *Packer) InTurn(first, count int, add func(source int)) (next int) {
	next = first
	for i := range count {
		source := (first + i) % count
		wasEmpty := p.Empty()
		add(source)
		if wasEmpty && !p.Empty() {
			next = source + 1
		}
	}
	return next
}

// HasCarrier reports whether the packet has a message for riders to ride on.
func (p *Packer) HasCarrier() bool { return p.carrier >= 0 }

// RiderRoom returns how many bytes of riders the packet can take.
func (p *Packer) RiderRoom() int {
	if !p.HasCarrier() {
		return 0
	}
	return p.limit - len(p.packet)
}

// Mount puts riders that fit RiderRoom before the carrier. It is the last thing done to a packet.
func (p *Packer) Mount(riders Riders) {
	if len(riders) == 0 {
		return
	}
	checksum := p.packet[p.carrierChecksum:]
	binary.LittleEndian.PutUint32(checksum, binary.LittleEndian.Uint32(checksum)^riders.mask())
	p.packet = slices.Insert(p.packet, p.carrier, riders...)
}

func (p *Packer) noteCarrier(start, checksum int) {
	if p.carrier < 0 {
		p.carrier = start
		p.carrierChecksum = checksum
	}
}

// begin gives an open snapshot its length, and returns where the next message starts.
func (p *Packer) begin() int {
	if p.open < 0 {
		return len(p.packet)
	}
	before := len(p.packet)
	p.packet[p.open] |= flagLength
	p.packet = insertLength(p.packet, p.open)
	if p.open == p.carrier {
		p.carrierChecksum += len(p.packet) - before
	}
	p.open = -1
	return len(p.packet)
}
