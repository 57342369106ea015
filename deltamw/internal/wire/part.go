package wire

const (
	// MaxParts is the most parts that one snapshot can have.
	MaxParts = 1 << 20
	// MaxPartOverhead is the most that a part adds to its share of a snapshot.
	MaxPartOverhead = 27
	// AckSpan is how many parts, from the first missing one, a PartAck can describe.
	AckSpan = 768
)

// Part is a piece of a snapshot message that is too large for one packet.
type Part struct {
	Stream       uint16
	Target       uint64
	Index, Count int
	// WantAck asks for PartAcks. A sender that will not repair does without.
	WantAck bool
	Data    []byte
}

// Append appends the message to dst. Its data is m.Data followed by more.
func (m Part) Append(dst []byte, key *Key, more []byte) []byte {
	start := len(dst)
	dst = appendNumbers(append(dst, byte(KindPart)),
		uint64(m.Stream), m.Target, uint64(m.Count)<<1|bit(m.WantAck), uint64(m.Index))
	return seal(append(append(dst, m.Data...), more...), start, key)
}

// Part parses a frame of KindPart.
func (f Frame) Part() (Part, error) {
	r := reader{rest: f.body}
	m := Part{Stream: r.stream(), Target: r.counter("target")}
	countAndFlag := r.count(MaxParts<<1|1, "count of parts")
	m.Count = countAndFlag >> 1
	m.WantAck = countAndFlag&1 != 0
	m.Index = r.count(MaxParts, "index of the part")
	m.Data = r.rest
	if m.Index >= m.Count || len(m.Data) == 0 {
		r.fail("part %d of %d has %d bytes", m.Index, m.Count, len(m.Data))
	}
	return m, r.err
}

// PartAck says which parts of a snapshot have arrived.
type PartAck struct {
	Stream uint16
	Target uint64
	// Leading counts the parts before the first missing one.
	Leading int
	// Bit i of Later, counted from the low bit of its first byte, stands for part Leading+i.
	Later []byte
}

// Append appends the message to dst.
func (m PartAck) Append(dst []byte, key *Key) []byte {
	start := len(dst)
	dst = appendNumbers(append(dst, byte(KindPartAck)), uint64(m.Stream), m.Target, uint64(m.Leading))
	return seal(append(dst, m.Later...), start, key)
}

// PartAck parses a frame of KindPartAck.
func (f Frame) PartAck() (PartAck, error) {
	r := reader{rest: f.body}
	m := PartAck{Stream: r.stream(), Target: r.counter("target"), Leading: r.count(MaxParts, "count of parts")}
	m.Later = r.rest
	if len(m.Later) > AckSpan/8 {
		r.fail("a part ack has a bitmap of %d bytes", len(m.Later))
	}
	return m, r.err
}
