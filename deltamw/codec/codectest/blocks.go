package codectest

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// blocks imitates n ticks of a game. Some of its entities send a small message
// in each, and now and then there is a whole state, noise or an empty message.
func (o Options) blocks(seed uint64, n int) []codec.Block {
	rng := rand.New(rand.NewPCG(seed, 1))
	states := o.states(seed, n)
	records := make([][]byte, 1+rng.IntN(16))
	for i := range records {
		records[i] = newRecord(rng)
	}
	blocks := make([]codec.Block, n)
	for tick := range blocks {
		block := &blocks[tick]
		for i, record := range records {
			if rng.IntN(4) != 0 {
				record[4+i%3] += byte(i + rng.IntN(2))
				block.Add(uint16(i%3), uint32(tick*(i%2)), binary.AppendUvarint(slices.Clip(record), uint64(tick*i)))
			}
		}
		switch event := rng.IntN(8); {
		case event < 3 || len(block.Entries) == 0:
			block.Add(7, uint32(tick), states[tick])
		case event == 3:
			block.Add(uint16(rng.Uint32()), rng.Uint32(), nil)
		case event == 4:
			block.Reset()
			block.Add(0, 0, noise(rng, rng.IntN(300)))
		}
	}
	return blocks
}

func loneBlock(stream uint16, tick uint32, message []byte) codec.Block {
	var block codec.Block
	block.Add(stream, tick, message)
	return block
}

// oddBlocks are the edges: odd states alone and together, the extremes of
// streams and ticks, full blocks, and messages larger than a likely window.
func oddBlocks(rng *rand.Rand) []codec.Block {
	var blocks []codec.Block
	var together, empties, labels, noises codec.Block
	for _, state := range oddStates(rng) {
		blocks = append(blocks, loneBlock(0, 0, state), loneBlock(math.MaxUint16, math.MaxUint32, state))
		together.Add(1, 1<<31, state)
	}
	for range codec.MaxEntries {
		empties.Add(0, 0, nil)
		labels.Add(uint16(rng.Uint32()), rng.Uint32()>>rng.IntN(33), []byte("label"))
		noises.Add(2, 0, noise(rng, rng.IntN(128)))
	}
	blocks = append(blocks, together, empties, labels, noises, together, empties)
	for _, state := range largeStates(rng) {
		blocks = append(blocks, loneBlock(3, 0, state), together)
	}
	return append(blocks, loneBlock(3, 0, noise(rng, 100<<10)), together)
}

// cutBlocks cuts content into messages. Each pair of bytes in cuts gives one its
// size and its form. Content starts over when it runs out, so it recurs at
// shifted places, and one form repeats a message up to several kilobytes.
func cutBlocks(content, cuts []byte) []codec.Block {
	const mostMessages = 64
	var blocks []codec.Block
	var block codec.Block
	rest := content
	for i := 0; i+1 < len(cuts) && i < 2*mostMessages; i += 2 {
		if len(rest) == 0 {
			rest = content
		}
		message := rest[:min(int(cuts[i]), len(rest))]
		rest = rest[len(message):]
		form := cuts[i+1]
		if form>>6 == 3 {
			message = bytes.Repeat(message, int(form&63))
		}
		block.Add(uint16(form>>1&3)*0x5555, uint32(form>>3&7)<<(i%32), message)
		if form&1 != 0 {
			blocks = append(blocks, block)
			block = codec.Block{}
		}
	}
	block.Add(0, 0, content)
	return append(blocks, block)
}
