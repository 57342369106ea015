package wire

// Packer fills a packet with messages. The last snapshot of a packet needs no
// length, so one is inserted only when something follows.
type Packer struct {
	packet []byte
	limit  int
	// open is where a snapshot without a length starts, or -1.
	open int
}

// Reset starts a packet of at most limit bytes in buf.
func (p *Packer) Reset(buf []byte, limit int) { *p = Packer{packet: buf[:0], limit: limit, open: -1} }

// Packet returns what has been added.
func (p *Packer) Packet() []byte { return p.packet }

// Room returns the size of the largest message that still fits.
func (p *Packer) Room() int {
	room := p.limit - len(p.packet)
	if p.open >= 0 {
		room -= uvarintSize(len(p.packet) - p.open - 1)
	}
	return room
}

// Add adds a message if it fits, and reports whether it did.
func (p *Packer) Add(message []byte) bool {
	if len(message) > p.Room() {
		return false
	}
	p.closeSnapshot()
	p.packet = append(p.packet, message...)
	return true
}

// AddSnapshot adds a snapshot if it fits, and reports whether it did.
func (p *Packer) AddSnapshot(head, payload []byte) bool {
	if len(head)+len(payload) > p.Room() {
		return false
	}
	p.closeSnapshot()
	p.open = len(p.packet)
	p.packet = append(append(p.packet, head...), payload...)
	return true
}

// AddPart adds a part, whose data is m.Data followed by more. The caller has
// made sure of the room for that and MaxPartOverhead.
func (p *Packer) AddPart(m Part, key *Key, more []byte) {
	p.closeSnapshot()
	p.packet = m.Append(p.packet, key, more)
}

func (p *Packer) closeSnapshot() {
	if p.open >= 0 {
		p.packet[p.open] |= flagLength
		p.packet = insertLength(p.packet, p.open)
		p.open = -1
	}
}
