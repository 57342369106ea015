package send

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
)

// coded is the result of running a codec. Without a payload the state goes raw, and has no memo.
type coded struct {
	snapshot *store.Snapshot
	payload  *store.Bytes
	err      error
}

func uncoded(state *store.Bytes) coded { return coded{snapshot: store.NewSnapshot(state, nil)} }

func (c coded) retain() coded {
	if c.snapshot != nil {
		c.snapshot.Retain()
	}
	if c.payload != nil {
		c.payload.Retain()
	}
	return c
}

func (c coded) release() {
	c.snapshot.Release()
	c.payload.Release()
}

func runCodec(f *terms.Format, base *store.Snapshot, state *store.Bytes) coded {
	buf := store.Borrow()
	defer buf.Return()
	payload, memo, err := f.Codec.Encode(buf.B, base.Baseline(), state.B)
	if err == nil {
		buf.B = payload
		if len(payload) < len(state.B) {
			return coded{snapshot: store.NewSnapshot(state, memo), payload: store.Copy(payload)}
		}
		if memo != nil {
			memo.Release()
		}
	}
	c := uncoded(state)
	c.err = err
	return c
}

func narrow(f *terms.Format, state *store.Bytes) (*store.Bytes, error) {
	buf := store.Borrow()
	defer buf.Return()
	narrowed, err := f.Agreed.Narrow(buf.B, state.B)
	if err != nil {
		return nil, err
	}
	buf.B = narrowed
	return store.NewState(narrowed), nil
}

// cutToSchema returns, with a reference, a state as the peer's schema has it.
func cutToSchema(f *terms.Format, stream uint16, sub Submission) (*store.Bytes, error) {
	if f.Agreed == nil {
		return sub.State.Retain(), nil
	}
	state, err := sub.Share.narrow(f, sub.State)
	if err != nil {
		return nil, fmt.Errorf("stream %d: cutting the state to the peer's schema: %w", stream, err)
	}
	return state, nil
}

const (
	// A few failures in a row are a spawn wave, and not the nature of the stream.
	patience = 4
	maxSkips = 15
)

// coder runs one stream's codec. It spares the CPU on a stream that does not
// compress, such as an encrypted one, by trying less and less often.
type coder struct {
	format          *terms.Format
	failures, skips int
	// running says that the codec is at work, so that the game's calls must leave the baselines alone.
	running bool
}

// compress codes a state against a baseline, without the lock. The reason applies if the result is raw.
func (k *coder) compress(c *common, share *Share, base *store.Snapshot, state *store.Bytes) (coded, report.Reason) {
	if k.format == terms.Raw {
		return uncoded(state), report.NotSmaller
	}
	if k.skips > 0 {
		k.skips--
		return uncoded(state), report.NotSmaller
	}
	result, ran := k.runUnlocked(c, share, base, state)
	if ran {
		c.Counters.Encodes++
	}
	if base != nil {
		k.noteResult(result.payload != nil)
	}
	if result.err != nil {
		return result, report.CodecFailed
	}
	return result, report.NotSmaller
}

func (k *coder) runUnlocked(c *common, share *Share, base *store.Snapshot, state *store.Bytes) (result coded, ran bool) {
	k.running = true
	c.Lock.Unlock()
	defer func() {
		c.Lock.Lock()
		k.running = false
	}()
	return share.code(k.format, base, state)
}

func (k *coder) noteResult(smaller bool) {
	if smaller {
		k.failures = 0
		return
	}
	k.failures++
	k.skips = min(max(k.failures-patience, 0), maxSkips)
}
