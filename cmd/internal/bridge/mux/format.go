package mux

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrMalformed means that a message from the other end breaks the format.
var ErrMalformed = errors.New("malformed message of the link's multiplexer")

// A message is a series of items, and the first byte of each says what it is.
// Any value below these, but for a short bare datagram's, begins an unreliable packet of deltamw. All but acks and sized items fill the rest of the message.
const (
	markPacket   = 0xF8 // an unreliable packet that itself begins with a mark
	markBare     = 0xF9 // a datagram of the game
	markSegment  = 0xFA // a number, and the end of a reliable packet
	markFragment = 0xFB // a number, and a part of a reliable packet that goes on
	markAck      = 0xFC // the number of the first segment that is missing
	markGaps     = 0xFD // the same, a length, and a bit for each later segment
	markSized    = 0xFE // a length, and one of the items that would fill the rest
	markAnswers  = 0xFF // an unreliable packet with nothing but deltamw's acks, which has needed a datagram of its own
)

// Most games start a datagram with a small number. Such a one needs no mark: its first byte
// moves up by shortBare, to a range that no packet of deltamw starts in at present.
const shortBare, shortBareRange = 0x40, 0x20

func isShortBare(first byte) bool { return first-shortBare < shortBareRange }

const (
	numberSize = 2
	ackSize    = 1 + numberSize
	// overhead is what the largest item has before its bytes, with room for an ack.
	overhead = 1 + numberSize + ackSize
)

// item is one of a message, as parsed.
type item struct {
	mark   byte
	number uint16
	bytes  []byte
}

// parse appends the items of a message, which it changes and they point into.
func parse(items []item, message []byte) ([]item, error) {
	for len(message) > 0 {
		var next item
		var ok bool
		next, message, ok = cutItem(message)
		if !ok {
			return nil, ErrMalformed
		}
		items = append(items, next)
	}
	return items, nil
}

func cutItem(b []byte) (first item, rest []byte, ok bool) {
	switch mark := b[0]; {
	case mark == markSized:
		b, rest, ok = cutSized(b[1:])
		if !ok || len(b) == 0 {
			return item{}, nil, false
		}
	case mark == markAck && len(b) >= ackSize:
		return item{mark: markAck, number: binary.LittleEndian.Uint16(b[1:])}, b[ackSize:], true
	case mark == markGaps && len(b) >= ackSize:
		first = item{mark: markAck, number: binary.LittleEndian.Uint16(b[1:])}
		first.bytes, rest, ok = cutSized(b[ackSize:])
		return first, rest, ok && len(first.bytes) <= window/8
	}
	first, ok = parseFilling(b)
	return first, rest, ok
}

func cutSized(b []byte) (content, rest []byte, ok bool) {
	size, width := binary.Uvarint(b)
	if width <= 0 || size > uint64(len(b)-width) {
		return nil, nil, false
	}
	return b[width : width+int(size)], b[width+int(size):], true
}

func parseFilling(b []byte) (whole item, ok bool) {
	switch mark := b[0]; {
	case isShortBare(mark):
		b[0] -= shortBare
		return item{mark: markBare, bytes: b}, true
	case mark < markPacket:
		return item{mark: markPacket, bytes: b}, true
	case mark == markBare, (mark == markPacket || mark == markAnswers) && len(b) > 1:
		return item{mark: mark, bytes: b[1:]}, true
	case (mark == markSegment || mark == markFragment) && len(b) > 1+numberSize:
		return item{mark: mark, number: binary.LittleEndian.Uint16(b[1:]), bytes: b[1+numberSize:]}, true
	}
	return item{}, false
}

// appendFilling appends an item that fills the rest of a message.
func (i item) appendFilling(dst []byte) []byte {
	if i.mark == markBare && len(i.bytes) > 0 && i.bytes[0] < shortBareRange {
		return append(append(dst, i.bytes[0]+shortBare), i.bytes[1:]...)
	}
	if i.mark != markPacket || i.bytes[0] >= markPacket || isShortBare(i.bytes[0]) {
		dst = append(dst, i.mark)
	}
	if i.mark == markSegment || i.mark == markFragment {
		dst = binary.LittleEndian.AppendUint16(dst, i.number)
	}
	return append(dst, i.bytes...)
}

// bundle is a message in the making.
type bundle struct {
	bytes []byte
	// last is where the last item starts. It gets a length only if another follows.
	last int
}

func (b *bundle) empty() bool { return len(b.bytes) == 0 }

// sizeWith returns the most that the message would have with one more item.
func (b *bundle) sizeWith(next item) int {
	const lengthAndMark = 3
	return len(b.bytes) + lengthAndMark + 1 + numberSize + len(next.bytes)
}

func (b *bundle) add(next item) {
	if !b.empty() {
		var head [1 + binary.MaxVarintLen32]byte
		b.bytes = slices.Insert(b.bytes, b.last, binary.AppendUvarint(append(head[:0], markSized), uint64(len(b.bytes)-b.last))...)
	}
	b.last = len(b.bytes)
	b.bytes = next.appendFilling(b.bytes)
}

// take empties the bundle, and returns its items behind an ack. They are valid until the next add.
func (b *bundle) take(ack []byte) []byte {
	message := slices.Insert(b.bytes, 0, ack...)
	*b = bundle{bytes: message[:0]}
	return message
}
