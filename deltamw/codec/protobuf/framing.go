package protobuf

// framing is the encoder's guess at what surrounds the protobuf in a message or a state. If it
// has no length, there is one frame, which consists of some inner header bytes and then
// protobuf. If it has a length, there are any number of frames, and each consists of lead
// header bytes, the length, inner header bytes and protobuf. The zero framing is plain
// protobuf.
type framing struct {
	lead, inner uint8
	counted     bool // whether there is a length
	style       style
	bias        int8
	// volatile has a bit for each header byte that turned out to be a counter or
	// an id. The other bytes name the type of the message.
	volatile uint16
}

const (
	maxLead     = 4
	maxInner    = 8
	framingBits = 32
)

func (f framing) pack() uint32 {
	return uint32(f.lead) | uint32(f.inner)<<3 | bit(f.counted)<<7 | uint32(f.style)<<8 | uint32(uint8(f.bias+16))<<12 | uint32(f.volatile)<<17
}

// unpackFraming makes a usable framing of any bits, since a peer chose them.
func unpackFraming(v uint32) framing {
	f := framing{inner: min(uint8(v>>3&15), maxInner), counted: v>>7&1 != 0, volatile: uint16(v >> 17)}
	if f.counted {
		f.lead = min(uint8(v&7), maxLead)
		f.style = style(v >> 8 & 15)
		f.bias = int8(v>>12&31) - 16
	}
	if f.style < styleLength8 || f.style >= styleCount {
		f.style = styleMessage
	}
	return f
}

// cutsLike reports whether two framings differ at most in which bytes are volatile.
func (f framing) cutsLike(other framing) bool {
	f.volatile = other.volatile
	return f == other
}

// frame holds positions: the lead bytes are at start, and the inner ones at content.
type frame struct{ start, content, body, end int }

// cut returns the frame at b[at:], if there is a whole one.
func (f framing) cut(b []byte, at int) (frame, bool) {
	content := at + int(f.lead)
	size := uint64(len(b) - at)
	if f.counted {
		size, content = readLength(b, content, f.style)
		size -= uint64(f.bias)
		if content == 0 {
			return frame{}, false
		}
	}
	if size > uint64(len(b)-content) || size < uint64(f.inner) {
		return frame{}, false
	}
	return frame{start: at, content: content, body: content + int(f.inner), end: content + int(size)}, true
}

// readLength is like varint, for a length of any style.
func readLength(b []byte, at int, s style) (size uint64, end int) {
	width := s.width()
	if width == 0 {
		return varint(b, at)
	}
	if at+width > len(b) {
		return 0, 0
	}
	for i, v := range b[at : at+width] {
		if s.bigEndian() {
			size = size<<8 | uint64(v)
		} else {
			size |= uint64(v) << (8 * i)
		}
	}
	return size, at + width
}

// header returns byte i of a frame's lead and inner bytes.
func (f framing) header(b []byte, fr frame, i int) byte {
	if i < int(f.lead) {
		return b[fr.start+i]
	}
	return b[fr.content+i-int(f.lead)]
}

func (f framing) headerSize() int { return int(f.lead + f.inner) }

// mostFrames is how many frames are looked at for evidence.
const mostFrames = 8

// tiles reports whether b starts with whole frames.
func (f framing) tiles(b []byte) bool {
	for at, n := 0, 0; at < len(b) && n < mostFrames; n++ {
		fr, whole := f.cut(b, at)
		if !whole {
			return false
		}
		at = fr.end
	}
	return true
}

// weigh returns the evidence that b has this framing, or -1 if it has not.
func (f framing) weigh(b []byte) int {
	var w witness
	var score, doubt, bodies, frames, at int
	for ; at < len(b) && frames < mostFrames; frames++ {
		fr, whole := f.cut(b, at)
		if !whole {
			return -1
		}
		found := w.weigh(b[fr.body:fr.end])
		if found < 0 {
			return -1
		}
		// A header byte can pass for the start of a long key, whose value swallows the true first field.
		if fr.body < fr.end && b[fr.body] >= 0x80 {
			doubt = maxInner
		}
		score += found
		bodies += fr.end - fr.body
		at = fr.end
	}
	// With enough bytes set aside as headers, anything would pass.
	if 2*bodies < at || score < someEvidence {
		return -1
	}
	// Beyond some amount, more evidence only reflects which fields were looked at.
	score = min(score, 2*strongEvidence)
	if f.counted {
		score += 6 + 2*f.style.width()
	}
	return max(score-doubt-f.headerSize(), 0)
}

// detect returns the framing for which b has the most evidence, and that evidence.
func detect(b []byte) (best framing, most int) {
	try := func(f framing) {
		if score := f.weigh(b); score > most {
			best, most = f, score
		}
	}
	for inner := range uint8(maxInner + 1) {
		try(framing{inner: inner})
	}
	// Any length-delimited field looks like a frame, so good evidence for plain protobuf ends
	// the search.
	if best.inner == 0 && most >= goodEvidence {
		return best, most
	}
	for lead := range uint8(maxLead + 1) {
		for s := range styleCount {
			size, content := readLength(b, int(lead), s)
			if s != styleMessage && s < styleLength8 || size < 2 || size > uint64(len(b)) {
				continue
			}
			// A length counts what follows it, or itself too, or the whole frame, or the protobuf alone.
			for bias := -maxInner; bias <= content; bias++ {
				f := framing{lead: lead, counted: true, style: s, bias: int8(bias)}
				if bias > 0 && bias != s.width() && bias != content || !f.tiles(b) {
					continue
				}
				for f.inner = uint8(max(-bias, 0)); f.inner <= maxInner; f.inner++ {
					try(f)
					if bias < 0 {
						break
					}
				}
			}
		}
	}
	return best, most
}

// worthLooking reports whether to search for a framing, after misses inputs in which none was
// found. It allows ever fewer searches, which would otherwise slow down a game that sends no
// protobuf.
func worthLooking(misses uint32) bool {
	// The period is a prime, so that if a game sends several types of message in turn, the
	// search meets each of them in time.
	const period = 509
	return misses < 3 || misses == 8 || misses == 33 || misses == 130 || misses%period == 0
}
