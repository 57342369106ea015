package wire

// Packer fills a packet with messages. The last snapshot of a packet needs no
// length, so one is inserted only when something follows.
type Packer struct {
	packet []byte
	limit  int
	// open is where a snapshot without a length starts, or -1.
	open    int
	crowded bool
}

// Reset starts a packet of at most limit bytes in buf.
func (p *Packer) Reset(buf []byte, limit int) { *p = Packer{packet: buf[:0], limit: limit, open: -1} }

// Packet returns what has been added.
func (p *Packer) Packet() []byte { return p.packet }

// Crowded reports whether a message has been turned away for lack of room.
func (p *Packer) Crowded() bool { return p.crowded }

// Fits reports whether there is room for a message of size bytes.
func (p *Packer) Fits(size int) bool {
	room := p.limit - len(p.packet)
	if p.open >= 0 {
		room -= uvarintSize(len(p.packet) - p.open - 1)
	}
	p.crowded = p.crowded || size > room
	return size <= room
}

// Add adds a message if it fits, and reports whether it did.
func (p *Packer) Add(message []byte) bool {
	if !p.Fits(len(message)) {
		return false
	}
	p.closeSnapshot()
	p.packet = append(p.packet, message...)
	return true
}

// AddSnapshot adds a snapshot if it fits, and reports whether it did.
func (p *Packer) AddSnapshot(head, payload []byte) bool {
	if !p.Fits(len(head) + len(payload)) {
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
