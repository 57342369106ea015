package stream

import "math/bits"

// The kinds of event.
const (
	kindEnd        = iota // the message ends, and so does the block
	kindNext              // the message ends, and another follows
	kindSurprise          // a cold byte changes; at a wall: the event lies within the gap
	kindLiterals          // bytes without a source, and then another event
	kindInsert            // one literal byte, and then the source resumes
	kindStay              // this and the rest are jumps: at the same distance
	kindResume            // where the last copy stopped
	kindDrop              // one byte after that
	kindHome              // where the last long jump left off
	kindFormer            // at the distance before this one
	kindFar               // at a distance given by its bits
	kindSkip              // a number of bytes after where the last copy stopped
	kindRepeat            // a number of bytes before that
	kindPastHome          // a number of bytes after home
	kindBeforeHome        // a number of bytes before home
	kindRecent            // at a distance given as a number
)

// The symbols that place an event in its gap.
const (
	placeStop  = 0  // at the end of the gap
	placeStart = 1  // at its first byte
	placeLast  = 2  // at its last byte
	placeWarm  = 3  // six symbols: at a warm byte, by rank
	placeCold  = 9  // six symbols: by offset
	placeAny   = 15 // by offset, in full

	// These are never coded, but serve as contexts.
	placeSeparator = 16
	placeFullGap   = 17
	placeLiterals  = 18 // after a run of them
	placeOpening   = 19 // at the start of a message without a reference
)

// placeRanges holds the least rank or offset of a symbol, and the raw bits that add to it.
var placeRanges = [16]struct{ least, bits int }{
	placeWarm: {0, 0}, {1, 0}, {2, 0}, {3, 0}, {4, 1}, {6, 2},
	placeCold: {1, 0}, {2, 1}, {4, 1}, {6, 2}, {10, 3}, {18, 4},
}

// longJump is how far a jump must move the source to set copying.home, the place to which a
// later jump can cheaply return.
const longJump = 24

// copying remembers the copies of the current message, for events to refer to.
// It counts back from the next byte, so the window may slide under it.
type copying struct {
	distance int    // from the current copy back to its source
	former   int    // the distance before it last changed
	inserted int    // literal bytes since the last copy stopped
	home     uint32 // the position in the sequence at which the last long jump left
	away     bool   // the last jump was kindRecent or kindFar
	kind     uint32 // of the last event
	scar     byte   // the mark that the last event leaves on the byte after it
}

// pass moves over n bytes of a gap.
func (c *coder) pass(n int) {
	c.marks[c.pos] = max(c.marks[c.pos], c.scar)
	c.scar = markPlain
	c.pos += n
}

// passWall goes on with a copy whose gap was as long as a gap can be. A short
// distance doubles, so that a run of one byte or a few takes long gaps too.
func (c *coder) passWall() {
	c.last.adjacent = false
	if c.distance < maxGap {
		c.distance *= 2
	}
}

// place codes where in g an event is.
func (c *coder) place(g gap, symbol uint32) uint32 {
	source := c.pos - c.distance
	size := uint32(g.size)
	if size > 8 {
		size = 6 + size/8*2
	}
	var edges uint32
	for i := range min(g.size, 4) {
		edges |= bit(c.marks[source+i] != markPlain) << i
	}
	edges |= bit(c.marks[source+g.size-1] != markPlain) << 4
	after := bit(c.last.adjacent) * (1 + uint32(c.last.classes)&3)
	return c.symbol(topicPlace, uint32(min(g.warm, 12))<<1|bit(g.wall), size<<8|uint32(c.values[source]), edges, c.kind|after<<4, symbol)
}

// upcoming returns the value and the mark of the byte that the copy would take after n more.
func (c *coder) upcoming(n int) (value, mark uint32) {
	source := c.pos + n - c.distance - c.inserted
	if source >= c.pos || source < c.pos-window {
		return 0, 0
	}
	return uint32(c.values[source]), uint32(c.marks[source])
}

// wallKind codes the kind of the event at the wall that ends g.
func (c *coder) wallKind(g gap, kind uint32) uint32 {
	place := uint32(placeSeparator)
	if g.size == min(c.distance, maxGap) {
		place = placeFullGap
	}
	size := uint32(bits.Len(uint(g.size))) | uint32(min(g.warm, 7))<<3
	value, _ := c.upcoming(0)
	return c.symbol(topicKind, place<<6|size, place<<5|c.kind|bit(c.last.adjacent)<<4, 1<<16|place<<8|value, 1<<16|c.endHint(), kind)
}

// eventKind codes the kind of the event at c.pos.
func (c *coder) eventKind(place, kind uint32) uint32 {
	value, mark := c.upcoming(0)
	if mark >= markHot {
		mark &= markHot | 15
	}
	return c.symbol(topicKind, min(place, 16)>>4<<8|mark|1<<12, place<<5|c.kind, value|bit(c.inserted > 0)<<8, uint32(c.values[c.pos-1])|bit(c.inserted > 0)<<8, kind)
}

// noteEvent records an event of any kind but the wall's escape.
func (c *coder) noteEvent(kind uint32) {
	c.kind = kind
	c.last.adjacent = false
	c.last.spreads = false
}

// operand codes the number that follows the kind of an event.
func (c *coder) operand(topic uint32, v int) uint32 {
	value, _ := c.upcoming(0)
	return c.number(topic, c.kind, value, uint32(c.values[c.pos-1]), uint32(v))
}

// farDistance codes the distance of a jump of kindFar.
func (c *coder) farDistance(distance int) int {
	size := c.symbol(topicOperand, 1, kindFar, kindFar|bit(c.away)<<5, kindFar|bit(c.inserted > 0)<<5, uint32(bits.Len(uint(distance))-1))
	return 1<<size | int(c.raw(uint32(distance), int(size)))
}

// stopDistance and homeDistance return the distances that would take the next
// byte from where the last copy stopped, and from home.
func (c *coder) stopDistance() int { return c.distance + c.inserted }
func (c *coder) homeDistance() int { return int(min(c.here()-c.home, 1<<30)) }

// startCopy starts a copy at c.pos, after a jump of kind c.kind.
func (c *coder) startCopy(distance int) {
	away := c.kind == kindFar || c.kind == kindRecent
	if abs(distance-c.stopDistance()) > longJump && (!away || !c.away) {
		c.home = c.here() - uint32(c.stopDistance())
	}
	if distance != c.distance {
		c.former = c.distance
	}
	c.distance = distance
	c.inserted = 0
	c.away = away
	c.scar = markEvent + byte(c.kind)
}

// nextStop returns the gap that the current copy takes next.
func (c *coder) nextStop() gap {
	if c.last.spreads {
		return gap{wall: c.marks[c.pos-c.distance] == markSeparator}
	}
	return c.nextGap(c.distance)
}

// isFull reports whether g is as long as a gap can be.
func (c *coder) isFull(g gap) bool { return g.size == min(c.distance, maxGap) }
