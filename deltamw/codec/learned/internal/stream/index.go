package stream

const (
	gramBits = 13
	headBits = 11
)

// index finds earlier bytes and messages by their content. What it returns may
// be stale or plain wrong, so every hit is compared before it is used.
type index struct {
	grams   [1 << gramBits]uint16 // positions in the sequence, by the bytes there
	heads   [1 << headBits]uint16 // numbers of messages, by several views of their start
	indexed uint32                // the position in the sequence up to which grams is filled
}

// gramSlot hashes the low four bytes of word.
func gramSlot(word uint64) uint64 { return word << 32 * golden64 >> (64 - gramBits) }

const golden64 = 0x9E3779B97F4A7C15

// indexUpTo enters the positions before pos.
func (e *Encoder) indexUpTo(pos int) {
	behind := int(int32(e.slid + uint32(pos) - e.indexed))
	if behind <= 0 {
		return
	}
	for p := pos - min(behind, e.reach(pos)); p < pos; p++ {
		e.grams[gramSlot(load64(&e.values, p))] = uint16(e.slid) + uint16(p)
	}
	e.indexed = e.slid + uint32(pos)
}

// lookUp returns the distance from pos to the last bytes like those there, or 0.
func (e *Encoder) lookUp(pos int) int {
	word := load64(&e.values, pos)
	distance := int(uint16(e.slid) + uint16(pos) - e.grams[gramSlot(word)])
	if distance > e.reach(pos) || load32(&e.values, pos-distance) != uint32(word) {
		return 0
	}
	return distance
}

// swapHead enters the current message under a view of it, and returns the message that was there.
func (e *Encoder) swapHead(view uint64) uint32 {
	slot := &e.heads[view*golden64>>(64-headBits)]
	number := e.count - uint32(uint16(e.count)-*slot)
	*slot = uint16(e.count)
	return number
}
