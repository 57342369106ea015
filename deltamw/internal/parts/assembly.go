package parts

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// pieceCost is what the map spends on one piece.
const pieceCost = 48

// Assembly collects the pieces of one message. Its memory follows the bytes
// that arrived, never the count that the peer declared.
type Assembly struct {
	count, bytes     int
	leading, highest int
	pieces           map[int][]byte
}

// NewAssembly returns an empty assembly of count pieces.
func NewAssembly(count int) *Assembly { return &Assembly{count: count, pieces: map[int][]byte{}} }

// Count returns the number of pieces in the whole.
func (a *Assembly) Count() int { return a.count }

// Len returns the bytes of the message that have arrived.
func (a *Assembly) Len() int { return a.bytes }

// Size returns the memory held.
func (a *Assembly) Size() int { return a.bytes + pieceCost*len(a.pieces) }

// Has reports whether a piece has arrived.
func (a *Assembly) Has(index int) bool { return index < a.leading || a.pieces[index] != nil }

// Complete reports whether every piece has arrived.
func (a *Assembly) Complete() bool { return a.leading == a.count }

// Add copies in a piece that is not empty and has not arrived yet.
func (a *Assembly) Add(index int, data []byte) {
	a.pieces[index] = append([]byte(nil), data...)
	a.bytes += len(data)
	a.highest = max(a.highest, index)
	for a.pieces[a.leading] != nil {
		a.leading++
	}
}

// AppendWhole appends a complete message to dst.
func (a *Assembly) AppendWhole(dst []byte) []byte {
	for index := range a.count {
		dst = append(dst, a.pieces[index]...)
	}
	return dst
}

// Arrived describes the pieces as a part ack does, using bitmap's memory.
func (a *Assembly) Arrived(bitmap *[wire.AckSpan / 8]byte) (leading int, later []byte) {
	span := min(max(a.highest+1-a.leading, 0), wire.AckSpan)
	later = bitmap[:(span+7)/8]
	clear(later)
	for i := range span {
		if a.Has(a.leading + i) {
			later[i/8] |= 1 << (i % 8)
		}
	}
	return a.leading, later
}
