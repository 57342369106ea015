package blocks

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// unstreamed hides a codec's streaming form, so that its model is a chain.
type unstreamed struct{ codec.Codec }

func agreeOn(w *envtest.World, c codec.Codec) *terms.Terms {
	agreed := envtest.Agree(w.Catalog(2, c))
	return &agreed
}

// sample returns a block of messages that resemble earlier ones of their stream.
func sample(n int, streams ...uint16) *codec.Block {
	block := new(codec.Block)
	for i, stream := range streams {
		block.Add(stream, uint32(i%2*n), append(testkit.Noise(uint64(stream), 100), byte(n)))
	}
	return block
}

func TestEachKindOfModelRebuildsItsBlocksAndReturnsItsMemory(t *testing.T) {
	for name, c := range map[string]codec.Codec{"stream": learned.New(), "chain": unstreamed{learned.New()}, "raw": codec.Raw()} {
		t.Run(name, func(t *testing.T) {
			w := envtest.New(t)
			agreed := agreeOn(w, c)
			encoders, decoders := NewEncoders(w.Env, agreed), NewDecoders(w.Env, agreed)
			var payload []byte
			// Six streams are more than a chain remembers, so both ends must forget alike.
			for n, streams := range [][]uint16{{0}, {0, 0, 1}, {2, 3, 4, math.MaxUint16}, {0, 1, 4}, {0, 1, 4}} {
				block, got := sample(n, streams...), new(codec.Block)
				payload = testkit.Must(encoders.Of(agreed.Usual.Out).Encode(nil, block))
				testkit.NoError(t, decoders.Of(agreed.Usual.In).Decode(got, payload, len(block.Bytes)))
				if !slices.Equal(got.Entries, block.Entries) || !bytes.Equal(got.Bytes, block.Bytes) {
					t.Fatalf("block %d came back as %v", n, got.Entries)
				}
				testkit.WantEqual(t, "they fit", encoders.Settle() && decoders.Settle(), true)
			}
			testkit.WantEqual(t, "the last block is compressed", len(payload) < 60, name != "raw")
			testkit.WantEqual(t, "memory", w.Account.Used(), encoders.Size()+decoders.Size())
			testkit.WantEqual(t, "memory is held", w.Account.Used() > 0, name != "raw")
			encoders.Reset()
			decoders.Reset()
			testkit.WantEqual(t, "memory after a reset", w.Account.Used(), 0)
		})
	}
}

func TestAModelThatDoesNotFitIsNotCharged(t *testing.T) {
	w := envtest.New(t)
	w.Account = store.NewAccount(1000, nil)
	agreed := agreeOn(w, learned.New())
	encoders := NewEncoders(w.Env, agreed)
	testkit.Must(encoders.Of(agreed.Usual.Out).Encode(nil, sample(0, 1)))
	testkit.WantEqual(t, "it fits", encoders.Settle(), false)
	testkit.WantEqual(t, "memory", w.Account.Used(), 0)
}

func TestAChainRefusesWhatNoEncoderMakes(t *testing.T) {
	agreed := agreeOn(envtest.New(t), codec.Raw())
	decode := func(payload []byte, limit int) error {
		return newChain(terms.Raw, agreed).Decode(new(codec.Block), payload, limit)
	}
	block := new(codec.Block)
	block.Add(300, 70_000, []byte("first"))
	block.Add(301, 70_001, nil)
	good := testkit.Must(newChain(terms.Raw, agreed).Encode(nil, block))
	for n := range good {
		if err := decode(good[:n], 100); err == nil {
			t.Errorf("the first %d of %d bytes were taken", n, len(good))
		}
	}
	testkit.WantError(t, decode(good, 4), codec.ErrTooLarge)
	testkit.WantError(t, decode([]byte{entryFlags + 1}, 100), errEntry)
	testkit.WantError(t, decode([]byte{entryHasStream, 0x80, 0x80, 4}, 100), errEntry)
	endless := bytes.Repeat([]byte{entryHasSize, 0}, codec.MaxEntries)
	testkit.WantError(t, decode(append(endless, 0), 100), nil, fmt.Sprint(codec.MaxEntries))
}

func TestTheSharesOfABlockAddUpToItsSize(t *testing.T) {
	block := sample(0, 1, 2)
	block.Add(3, 0, nil)
	var total float64
	for _, entry := range block.Entries {
		total += Share(block, entry, 50)
	}
	testkit.WantBetween(t, "bytes", total, 49.999, 50.001)
}

func FuzzChain(f *testing.F) {
	const limit = 1000
	agreed := agreeOn(envtest.New(f), unstreamed{learned.New()})
	encoder := newChain(agreed.Usual.Out, agreed)
	first := testkit.Must(encoder.Encode(nil, sample(0, 1, 2)))
	f.Add(first)
	f.Add(testkit.Must(encoder.Encode(nil, sample(1, 2, 1, 9))))
	f.Fuzz(func(t *testing.T, payload []byte) {
		decoder := newChain(agreed.Usual.In, agreed)
		var block codec.Block
		testkit.NoError(t, decoder.Decode(&block, first, limit))
		if err := decoder.Decode(&block, payload, limit); err == nil {
			total := 0
			for _, entry := range block.Entries {
				total += entry.Size
			}
			testkit.WantEqual(t, "the sum of the sizes", total, len(block.Bytes))
			testkit.WantBetween(t, "bytes", total, 0, limit)
			testkit.WantBetween(t, "messages", len(block.Entries), 1, codec.MaxEntries)
		}
		testkit.WantBetween(t, "baselines", len(decoder.baselines), 1, agreed.Streams)
		decoder.release()
		testkit.WantEqual(t, "memory", decoder.Size(), 0)
	})
}
