package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// StreamRoundTrip takes blocks through a new encoder and decoder of s. It fails
// the test at the first difference, and returns the size of each payload.
func StreamRoundTrip(tb testing.TB, s codec.Streamer, blocks []codec.Block) []int {
	tb.Helper()
	payloads, err := streamRoundTrip(s, blocks)
	if err != nil {
		tb.Fatal(err)
	}
	sizes := make([]int, len(payloads))
	for i, payload := range payloads {
		sizes[i] = len(payload)
	}
	return sizes
}

// FuzzStreamDecode is the body of a fuzz target that feeds a decoder of s two
// arbitrary payloads, after a few sound ones or none.
func FuzzStreamDecode(f *testing.F, s codec.Streamer, opts Options) {
	f.Helper()
	payloads, err := streamRoundTrip(s, opts.blocks(1, 8))
	if err != nil {
		f.Fatal(err)
	}
	for i := range len(payloads) - 1 {
		f.Add(uint8(i), uint16(0xffff), payloads[i], payloads[i+1])
	}
	f.Fuzz(func(t *testing.T, sound uint8, limit uint16, first, second []byte) {
		if err := decodeAnyBlocks(s, payloads[:int(sound)%len(payloads)], int(limit), first, second); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzStreamRoundTrip is the body of a fuzz target that cuts arbitrary bytes
// into messages and blocks in an arbitrary way, and codes them.
func FuzzStreamRoundTrip(f *testing.F, s codec.Streamer, opts Options) {
	f.Helper()
	for _, block := range opts.blocks(1, 4) {
		var cuts []byte
		for i, entry := range block.Entries {
			cuts = append(cuts, byte(entry.Size), byte(37*i))
		}
		f.Add(block.Bytes, cuts)
	}
	f.Fuzz(func(t *testing.T, content, cuts []byte) { StreamRoundTrip(t, s, cutBlocks(content, cuts)) })
}

// streamEnds is the two ends of one sequence.
type streamEnds struct {
	encoder codec.StreamEncoder
	decoder codec.StreamDecoder
	decoded codec.Block
}

func newStreamEnds(s codec.Streamer) *streamEnds {
	return &streamEnds{encoder: s.NewEncoder(), decoder: s.NewDecoder()}
}

// carry takes block from one end to the other, and appends its payload to dst.
func (e *streamEnds) carry(dst []byte, block *codec.Block) ([]byte, error) {
	out, err := e.encoder.Encode(dst, block)
	if err != nil {
		return nil, fmt.Errorf("the encoder refused the block: %w", err)
	}
	if !bytes.HasPrefix(out, dst) {
		return nil, errors.New("the bytes already in dst were changed")
	}
	if err := e.decoder.Decode(&e.decoded, out[len(dst):], len(block.Bytes)); err != nil {
		return nil, fmt.Errorf("decoding a payload of %d bytes, with the block's size as the limit: %w", len(out)-len(dst), err)
	}
	return out, compareBlocks(&e.decoded, block)
}

func compareBlocks(got, want *codec.Block) error {
	if !slices.Equal(got.Entries, want.Entries) {
		return fmt.Errorf("got %d entries that differ from the block's %d", len(got.Entries), len(want.Entries))
	}
	if !bytes.Equal(got.Bytes, want.Bytes) {
		return fmt.Errorf("got %d bytes that differ from the block's %d", len(got.Bytes), len(want.Bytes))
	}
	return nil
}

func streamRoundTrip(s codec.Streamer, blocks []codec.Block) ([][]byte, error) {
	ends := newStreamEnds(s)
	payloads := make([][]byte, len(blocks))
	for i := range blocks {
		payload, err := ends.carry(nil, &blocks[i])
		if err != nil {
			return nil, fmt.Errorf("block %d: %w", i, err)
		}
		payloads[i] = payload
	}
	return payloads, nil
}

// decoderAfter returns a decoder that has had some sound payloads.
func decoderAfter(s codec.Streamer, sound [][]byte) (codec.StreamDecoder, error) {
	decoder := s.NewDecoder()
	var block codec.Block
	for i, payload := range sound {
		if err := decoder.Decode(&block, payload, 1<<30); err != nil {
			return nil, fmt.Errorf("sound payload %d: %w", i, err)
		}
	}
	return decoder, nil
}

// decodeAnyBlocks checks what a decoder owes whatever payloads follow the sound ones.
func decodeAnyBlocks(s codec.Streamer, sound [][]byte, limit int, payloads ...[]byte) error {
	decoder, err := decoderAfter(s, sound)
	if err != nil {
		return err
	}
	var block codec.Block
	for _, payload := range payloads {
		err := decoder.Decode(&block, payload, limit)
		if errors.Is(err, codec.ErrMalformed) || errors.Is(err, codec.ErrTooLarge) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("neither ErrMalformed nor ErrTooLarge: %w", err)
		}
		if err := checkDecoded(&block, limit); err != nil {
			return err
		}
	}
	return nil
}

func checkDecoded(block *codec.Block, limit int) error {
	if n := len(block.Entries); n < 1 || n > codec.MaxEntries {
		return fmt.Errorf("decoded %d entries, and a block has 1 to %d", n, codec.MaxEntries)
	}
	if len(block.Bytes) > limit {
		return fmt.Errorf("decoded %d bytes, the limit is %d", len(block.Bytes), limit)
	}
	rest := len(block.Bytes)
	for _, entry := range block.Entries {
		if entry.Size < 0 || entry.Size > rest {
			return fmt.Errorf("an entry has size %d, with %d bytes left", entry.Size, rest)
		}
		rest -= entry.Size
	}
	if rest != 0 {
		return fmt.Errorf("%d decoded bytes belong to no entry", rest)
	}
	return nil
}
