package blocks

import (
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

var blockPool = sync.Pool{New: func() any { return new(codec.Block) }}

// Borrow returns an empty block.
func Borrow() *codec.Block { return blockPool.Get().(*codec.Block) }

// Return gives a block back.
func Return(block *codec.Block) {
	block.Reset()
	blockPool.Put(block)
}

// Share returns one message's share of the size bytes that the wire carried for its
// block. A model does not say what each message cost, so the shares go by length.
func Share(block *codec.Block, entry codec.Entry, size int) float64 {
	return float64(size) * float64(entry.Size+1) / float64(len(block.Bytes)+len(block.Entries))
}
