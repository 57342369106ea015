package simulation

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// witness is a codec that is as unforgiving as the contract allows. Its memo
// hashes the whole chain of payloads, so that any mix-up of baselines or
// encodings fails to decode, and it notices a memo that is misused or leaked.
type witness struct {
	memoSize int
	live     atomic.Int64
}

type witnessMemo struct {
	owner    *witness
	chain    uint32
	released bool
}

func (m *witnessMemo) Size() int { return m.owner.memoSize }

func (m *witnessMemo) Release() {
	if m.released {
		failf("a memo was released twice")
	}
	m.released = true
	m.owner.live.Add(-1)
}

func (*witness) Name() string { return "witness" }

func chainOf(base codec.Baseline) uint32 {
	memo, ok := base.Memo.(*witnessMemo)
	if !ok {
		return 0
	}
	if memo.released {
		failf("a memo was used after its release")
	}
	return memo.chain
}

func (w *witness) newMemo(base codec.Baseline, payload []byte) codec.Memo {
	w.live.Add(1)
	return &witnessMemo{owner: w, chain: crc32.Update(chainOf(base), crc32.IEEETable, payload)}
}

// Encode writes the chain, the length, and each byte that differs after its distance from the last.
func (w *witness) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	start, last := len(dst), 0
	dst = binary.AppendUvarint(binary.LittleEndian.AppendUint32(dst, chainOf(base)), uint64(len(target)))
	for i, b := range target {
		if i < len(base.State) && b != base.State[i] || i >= len(base.State) && b != 0 {
			dst, last = append(binary.AppendUvarint(dst, uint64(i-last)), b), i
		}
	}
	return dst, w.newMemo(base, dst[start:]), nil
}

func (w *witness) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	if len(payload) < 4 || binary.LittleEndian.Uint32(payload) != chainOf(base) {
		return dst, nil, fmt.Errorf("coded with another memo: %w", codec.ErrMalformed)
	}
	size, width := binary.Uvarint(payload[4:])
	if width <= 0 || size > uint64(limit) {
		return dst, nil, codec.ErrTooLarge
	}
	state := make([]byte, size)
	copy(state, base.State)
	for at, rest := uint64(0), payload[4+width:]; len(rest) > 0; {
		distance, width := binary.Uvarint(rest)
		if width <= 0 || width == len(rest) || distance >= size-at {
			return dst, nil, codec.ErrMalformed
		}
		at += distance
		state[at], rest = rest[width], rest[width+1:]
	}
	return append(dst, state...), w.newMemo(base, payload), nil
}
