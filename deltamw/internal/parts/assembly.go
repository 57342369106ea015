package parts

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// pieceCost is what the map and the store spend on one piece beside its bytes.
const pieceCost = 48

// Assembly collects the pieces of one message. Its memory follows the bytes
// that arrived, never the count that the peer declared.
type Assembly struct {
	count, bytes, size int
	leading, highest   int
	pieces             map[int]*store.Bytes
}

// NewAssembly returns an empty assembly of count pieces.
func NewAssembly(count int) *Assembly { return &Assembly{count: count, pieces: map[int]*store.Bytes{}} }

// Reset frees the pieces, and makes the assembly an empty one of count pieces.
func (a *Assembly) Reset(count int) {
	for _, piece := range a.pieces {
		piece.Release()
	}
	clear(a.pieces)
	*a = Assembly{count: count, pieces: a.pieces}
}

// Count returns the number of pieces in the whole.
func (a *Assembly) Count() int { return a.count }

// Len returns the bytes of the message that have arrived.
func (a *Assembly) Len() int { return a.bytes }

// Size returns the memory held.
func (a *Assembly) Size() int { return a.size }

// Has reports whether a piece has arrived.
func (a *Assembly) Has(index int) bool { return index < a.leading || a.pieces[index] != nil }

// Complete reports whether as many pieces have arrived as the whole has. Some may be parity.
func (a *Assembly) Complete() bool { return len(a.pieces) >= a.count }

// Add copies in a piece that has not arrived yet. An index from Count on is that of a parity shard.
func (a *Assembly) Add(index int, data []byte) {
	piece := store.Copy(data)
	a.pieces[index] = piece
	a.bytes += len(data)
	a.size += piece.Size() + pieceCost
	a.highest = max(a.highest, index)
	for a.leading < a.count && a.pieces[a.leading] != nil {
		a.leading++
	}
}

// AppendWhole appends a complete message to dst. If some pieces are parity, all must be of one size.
func (a *Assembly) AppendWhole(dst []byte) []byte {
	if a.leading < a.count {
		return a.appendRecovered(dst)
	}
	for index := range a.count {
		dst = append(dst, a.pieces[index].B...)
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
