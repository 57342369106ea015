package stream

const (
	// maxMessages is how many of the latest messages can serve as a reference.
	maxMessages = 1024
	maxRecent   = 7
)

// The symbols that name a message's reference: the earlier one that it starts by copying.
const (
	refExpected  = 0  // five symbols: the expected message, or up to four after it
	refAhead     = 5  // five and a number of messages after it
	refSuccessor = 6  // the message after the last reference
	refRecent    = 7  // seven symbols: one of the list of recent messages
	refNone      = 14 // the message starts with an event
	refFar       = 15 // a number of messages back
)

// A label is the symbol that gives a message's stream and tick: one of these,
// plus streamForms times one of the next.
const (
	streamOfReference = iota
	streamOfPrevious
	streamNext // one more than that of the previous message
	streamGiven
	streamForms
)

const (
	tickZero    = iota
	tickSame    // as the last that was not zero
	tickStepped // that, plus its last step
	tickGiven
)

// The uses of numbers that do not belong to an event, whose use is its kind.
const (
	useAhead = 16 + iota
	useBack
	useStream
	useTick
)

// message is what is remembered of one.
type message struct {
	start  uint32 // its position in the sequence
	stream uint16
	coding byte // its reference symbol, and its label in the high four bits
	shape  byte // a hash of its start, with the lowest bit set if it ended its block
}

// sequence remembers the messages so far, by their numbers modulo 1<<32.
type sequence struct {
	count     uint32 // of messages, and so the number of the current one
	expected  uint32 // messages tend to come in rounds, and this one is next in the round before
	reference uint32
	// recent lists the latest messages, newest first, except those that have since served as a
	// reference. A message usually refers to the last one of its type, so the list tends to
	// hold one message of each type.
	recent   [maxRecent]uint32
	symbols  uint32 // the last reference symbols, newest lowest
	tick     uint32 // the last that was not zero
	tickStep uint32
}

func (c *coder) message(number uint32) *message { return &c.messages[number%maxMessages] }

// startSequence makes the history begin with an empty message.
func (c *coder) startSequence() {
	for i := range c.messages {
		c.messages[i].start = c.here()
	}
	c.count = 1
	c.distance = 1
	c.home = c.here()
	c.tickStep = 1
}

// distanceTo returns the distance back to the start of a message, or 0 if it
// cannot be a reference.
func (c *coder) distanceTo(number uint32) int {
	distance := c.here() - c.message(number).start
	if c.count-number-1 >= maxMessages-1 || distance > uint32(c.reach(c.pos)) {
		return 0
	}
	return int(distance)
}

// codeReference codes a reference symbol and its number, and returns the message that they name.
func (c *coder) codeReference(symbol, reference uint32) (uint32, uint32) {
	previous := c.message(c.count - 1)
	expected := c.message(c.expected)
	if c.expected == c.count {
		expected = previous
	}
	older := c.message(c.recent[1])
	symbol = c.symbol(topicReference,
		c.symbols&15|uint32(previous.shape&1)<<4,
		c.symbols&0xFFF,
		uint32(previous.shape)|uint32(older.shape)>>1<<8,
		uint32(expected.coding&15)|uint32(expected.shape)<<4,
		symbol)
	hint := uint32(previous.shape)
	switch {
	case symbol < refAhead:
		return symbol, c.expected + symbol
	case symbol == refAhead:
		least := c.expected + refAhead
		return symbol, least + c.number(topicOperand, useAhead, hint, 0, reference-least)
	case symbol == refSuccessor:
		return symbol, c.reference + 1
	case symbol < refNone:
		return symbol, c.recent[symbol-refRecent]
	case symbol == refNone:
		return symbol, c.count - 1
	}
	return symbol, c.count - 1 - c.number(topicOperand, useBack, hint, c.symbols&15, c.count-1-reference)
}

// codeLabel codes the stream and the tick of a message, and returns them with the label.
func (c *coder) codeLabel(symbol, reference uint32, stream uint16, tick uint32) (uint32, uint16, uint32) {
	previous := c.message(c.count - 1)
	source := c.message(reference)
	streams := [streamForms]uint16{source.stream, previous.stream, previous.stream + 1, stream}
	ticks := [4]uint32{0, c.tick, c.tick + c.tickStep, tick}
	var streamForm, tickForm uint32
	for streams[streamForm] != stream {
		streamForm++
	}
	for ticks[tickForm] != tick {
		tickForm++
	}
	opens := uint32(previous.shape & 1)
	label := c.symbol(topicLabel, 0, symbol, uint32(source.coding>>4)<<1|opens, uint32(previous.coding>>4)<<1|opens, streamForm+streamForms*tickForm)
	stream = streams[label%streamForms]
	if label%streamForms == streamGiven {
		stream = uint16(c.number(topicOperand, useStream, uint32(previous.stream), 0, uint32(stream)))
	}
	tick = ticks[label/streamForms]
	if label/streamForms == tickGiven {
		step := int32(tick - c.tick)
		folded := c.number(topicOperand, useTick, c.tickStep&0xFF, 0, uint32(step<<1^step>>31))
		tick = c.tick + (folded>>1 ^ -(folded & 1))
	}
	return label, stream, tick
}

// startMessage records a message that starts at c.pos, and starts its first copy.
func (c *coder) startMessage(symbol, reference, label uint32, stream uint16, tick uint32) {
	distance := c.distanceTo(reference)
	if symbol == refNone {
		distance = 1
	}
	c.copying = copying{distance: distance, former: c.distance, home: c.here() - uint32(distance), kind: kindNext}
	c.last = lastChange{}
	c.changesSeen = min(c.changesSeen, maxSeen)
	c.changeRate = changeRate(c.changesSeen)

	*c.message(c.count) = message{start: c.here(), stream: stream, coding: byte(symbol | label<<4)}
	if tick != 0 && tick != c.tick {
		c.tickStep = tick - c.tick
		c.tick = tick
	}
	c.symbols = c.symbols<<4 | symbol
	if symbol <= refSuccessor {
		c.expected = reference + 1
	}
	c.reference = reference

	displaced := c.count
	for i := range c.recent {
		displaced, c.recent[i] = c.recent[i], displaced
		if displaced == reference && symbol != refNone {
			break
		}
	}
}

// endHint returns a context that may foretell whether the current message ends its block.
func (c *coder) endHint() uint32 {
	return uint32(c.message(c.reference).shape)<<1 | uint32(c.message(c.count-1).shape&1)
}

// endMessage puts the separator after the current message.
func (c *coder) endMessage(endsBlock bool) {
	m := c.message(c.count)
	size := c.here() - m.start
	c.putSeparator()
	head := uint32(0)
	if size >= 2 && size < window {
		head = load32(&c.values, c.pos-1-int(size)) & 0xFFFF
	}
	m.shape = byte((head|size<<16)*golden>>25<<1 | bit(endsBlock))
	c.count++
}
