package streamwire

import "github.com/tickdelta/tickdelta/deltamw/codec"

const (
	// A trial has two halves, each of at least this many blocks and bytes. The
	// challenger learns in the first, and is judged on the second.
	halfBlocks = 24
	halfBytes  = 2 << 10
	// trialSpacing is by how much the blocks sent have multiplied when the next
	// trial begins. So trials cost ever less, and a login does not decide for a match.
	trialSpacing = 6
	// A challenger must save this many bytes in a hundred, since it starts again from nothing.
	marginPercent = 8
)

// trial now and then codes the same blocks with another codec, to see whether it does better.
type trial struct {
	blocks, nextAt uint64

	// challenger is nil between trials.
	challenger codec.StreamEncoder
	number     int
	warm       bool
	half       score
	scratch    []byte
}

// score is what the present half of a trial has seen.
type score struct{ blocks, raw, incumbent, challenger int }

// judge takes a block and the size that the incumbent gave it, and returns the codec for the next.
func (t *trial) judge(block *codec.Block, size, incumbent int, peer Codecs) int {
	t.blocks++
	if t.challenger == nil && t.blocks >= t.nextAt {
		t.begin(incumbent, peer)
	}
	if t.challenger == nil {
		return incumbent
	}
	var err error
	t.scratch, err = t.challenger.Encode(t.scratch[:0], block)
	if err != nil {
		t.end()
		return incumbent
	}
	t.half.blocks++
	t.half.raw += len(block.Bytes)
	t.half.incumbent += size
	t.half.challenger += len(t.scratch)
	if t.half.blocks < halfBlocks || t.half.raw < halfBytes {
		return incumbent
	}
	if !t.warm {
		t.warm = true
		t.half = score{}
		return incumbent
	}
	t.end()
	if 100*t.half.challenger < (100-marginPercent)*t.half.incumbent {
		return t.number
	}
	return incumbent
}

// begin gives the turn to the peer's next codec, if it has a second one.
func (t *trial) begin(incumbent int, peer Codecs) {
	for range streamers {
		t.number = (t.number + 1) % len(streamers)
		if t.number != incumbent && peer.has(t.number) {
			t.challenger = streamers[t.number].NewEncoder()
			t.warm = false
			t.half = score{}
			return
		}
	}
}

func (t *trial) end() {
	t.challenger = nil
	t.scratch = nil
	t.nextAt = t.blocks * trialSpacing
}
