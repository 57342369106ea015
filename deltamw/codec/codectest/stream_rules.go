package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

var streamRules = []struct {
	name  string
	check func(streamSuite) error
}{
	{"RoundTrip", streamSuite.roundTrips},
	{"OddBlocks", streamSuite.oddBlocks},
	{"Appends", streamSuite.appends},
	{"ArgumentsUnchangedAndNotKept", streamSuite.arguments},
	{"SequencesAreIndependent", streamSuite.independent},
	{"NoiseGrowsByOneByte", streamSuite.noiseGrowsByOneByte},
	{"Limit", streamSuite.limit},
	{"Damage", streamSuite.damage},
	{"BoundedSize", streamSuite.boundedSize},
	{"Allocations", streamSuite.allocations},
}

type streamSuite struct {
	streamer codec.Streamer
	Options
}

func (s streamSuite) roundTrips() error {
	for seed := range uint64(4) {
		if _, err := streamRoundTrip(s.streamer, s.blocks(seed, 200)); err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
	}
	return nil
}

func (s streamSuite) oddBlocks() error {
	_, err := streamRoundTrip(s.streamer, slices.Concat(oddBlocks(rand.New(rand.NewPCG(1, 0))), s.blocks(1, 10)))
	return err
}

func (s streamSuite) appends() error {
	ends := newStreamEnds(s.streamer)
	for i, block := range s.blocks(5, 40) {
		dst := slices.Grow([]byte(prefix), i*i)
		if out, err := ends.carry(dst, &block); err != nil || !bytes.HasPrefix(out, []byte(prefix)) {
			return errors.Join(fmt.Errorf("block %d was not appended to dst", i), err)
		}
	}
	return nil
}

// arguments lends each end copies, checks them afterwards, and then wipes them.
func (s streamSuite) arguments() error {
	ends := newStreamEnds(s.streamer)
	for i, block := range s.blocks(6, 40) {
		roomy := slices.Concat(block.Bytes, []byte(prefix))
		lent := codec.Block{Entries: slices.Clone(block.Entries), Bytes: roomy[:len(block.Bytes)]}
		payload, err := ends.encoder.Encode(nil, &lent)
		if err != nil {
			return fmt.Errorf("block %d: %w", i, err)
		}
		if compareBlocks(&lent, &block) != nil || !bytes.HasSuffix(roomy, []byte(prefix)) {
			return fmt.Errorf("encoding changed block %d, or the bytes after it", i)
		}
		lentPayload := slices.Clone(payload)
		if err := ends.decoder.Decode(&ends.decoded, lentPayload, len(block.Bytes)); err != nil {
			return fmt.Errorf("block %d, after earlier arguments were wiped: %w", i, err)
		}
		if !bytes.Equal(lentPayload, payload) {
			return fmt.Errorf("decoding changed payload %d", i)
		}
		clear(lentPayload)
		if err := compareBlocks(&ends.decoded, &block); err != nil {
			return fmt.Errorf("block %d, after arguments were wiped: %w", i, err)
		}
		clear(lent.Bytes)
		clear(lent.Entries)
		clear(ends.decoded.Bytes)
		clear(ends.decoded.Entries)
	}
	return nil
}

// independent runs one sequence alone, and then several times at once.
func (s streamSuite) independent() error {
	blocks := s.blocks(7, 60)
	alone, err := streamRoundTrip(s.streamer, blocks)
	if err != nil {
		return err
	}
	errs := make([]error, 4)
	var group waitgroup.Group
	for i := range errs {
		group.Go(func() {
			payloads, err := streamRoundTrip(s.streamer, blocks)
			if err == nil && !slices.EqualFunc(payloads, alone, bytes.Equal) {
				err = errors.New("another encoder made other payloads of the same blocks")
			}
			errs[i] = err
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (s streamSuite) noiseGrowsByOneByte() error {
	rng := rand.New(rand.NewPCG(8, 0))
	ends := newStreamEnds(s.streamer)
	// The noise meets a new model, and then models that expect something else.
	for _, before := range slices.Concat([]codec.Block{loneBlock(9, 0, nil)}, s.blocks(8, 12)) {
		if _, err := ends.carry(nil, &before); err != nil {
			return err
		}
		stream := before.Entries[len(before.Entries)-1].Stream
		for _, size := range []int{0, 1, 2, 5, 30, rng.IntN(300), 1200, rng.IntN(70000)} {
			block := loneBlock(stream, 0, noise(rng, size))
			payload, err := ends.carry(nil, &block)
			if err != nil {
				return fmt.Errorf("%d bytes of noise: %w", size, err)
			}
			if len(payload) > size+1 {
				return fmt.Errorf("%d bytes of noise took %d", size, len(payload))
			}
		}
	}
	return nil
}

func (s streamSuite) limit() error {
	blocks := append(s.blocks(9, 16), loneBlock(0, 0, make([]byte, 1<<20)))
	payloads, err := streamRoundTrip(s.streamer, blocks)
	if err != nil {
		return err
	}
	for i, block := range blocks {
		if len(block.Bytes) == 0 {
			continue
		}
		for _, limit := range []int{0, len(block.Bytes) - 1} {
			decoder, err := decoderAfter(s.streamer, payloads[:i])
			if err != nil {
				return err
			}
			if err := decoder.Decode(new(codec.Block), payloads[i], limit); !errors.Is(err, codec.ErrTooLarge) {
				return errors.Join(fmt.Errorf("block %d of %d bytes gave no ErrTooLarge at a limit of %d", i, len(block.Bytes), limit), err)
			}
		}
	}
	return nil
}

// damage cuts, lengthens, corrupts and replaces payloads. The next one follows,
// since damage that passes unnoticed leaves the decoder with a model of its own.
func (s streamSuite) damage() error {
	rng := rand.New(rand.NewPCG(10, 0))
	payloads, err := streamRoundTrip(s.streamer, s.blocks(10, 8))
	if err != nil {
		return err
	}
	for i, payload := range payloads[:len(payloads)-1] {
		var damaged [][]byte
		for n := 0; n < len(payload); n += 1 + n/8 {
			flipped := slices.Clone(payload)
			flipped[n] ^= 1 << rng.IntN(8)
			damaged = append(damaged, payload[:n], flipped, slices.Concat(payload, noise(rng, n)), noise(rng, n), bytes.Repeat([]byte{byte(-n)}, n))
		}
		for _, bad := range damaged {
			if err := decodeAnyBlocks(s.streamer, payloads[:i], rng.IntN(1<<14), bad, payloads[i+1]); err != nil {
				return fmt.Errorf("%x in place of payload %d: %w", bad, i, err)
			}
		}
	}
	return nil
}

// boundedSize checks that an end which has had a few megabytes holds little more after four times as many.
func (s streamSuite) boundedSize() error {
	rng := rand.New(rand.NewPCG(11, 0))
	ends := newStreamEnds(s.streamer)
	var held [4][2]int
	for round := range held {
		for _, block := range append(s.blocks(uint64(round), 100), loneBlock(0, 0, noise(rng, 1<<20))) {
			if _, err := ends.carry(nil, &block); err != nil {
				return err
			}
		}
		held[round] = [2]int{ends.encoder.Size(), ends.decoder.Size()}
	}
	for i, end := range []string{"encoder", "decoder"} {
		if first, last := held[0][i], held[len(held)-1][i]; first < 0 || last > 2*first {
			return fmt.Errorf("the %s's Size went from %d to %d", end, first, last)
		}
	}
	return nil
}

func (s streamSuite) allocations() error {
	if !s.ZeroAllocs || testenv.Race {
		return nil
	}
	blocks := s.blocks(12, 40)
	ends := newStreamEnds(s.streamer)
	dst := make([]byte, 0, 1<<20)
	var err error
	pass := func() {
		for i := 0; i < len(blocks) && err == nil; i++ {
			_, err = ends.carry(dst, &blocks[i])
		}
	}
	// A collection empties pools, so one quiet measurement is enough.
	var allocs float64
	for range 3 {
		allocs = testing.AllocsPerRun(5, pass)
		if allocs == 0 {
			return err
		}
	}
	return fmt.Errorf("%v allocations in %d round trips", allocs, len(blocks))
}
