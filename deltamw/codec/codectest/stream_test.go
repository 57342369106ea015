package codectest

import (
	"encoding/binary"
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testenv"
)

// flawedStreamer is a Streamer with the one flaw that it is told to have.
type flawedStreamer struct {
	flawed
	encoders atomic.Uint32
}

func (f *flawedStreamer) NewDecoder() codec.StreamDecoder { return &flawedEnd{flaw: f.flaw} }

func (f *flawedStreamer) NewEncoder() codec.StreamEncoder {
	end := &flawedEnd{flaw: f.flaw}
	if f.flaw == "hidden state" {
		end.tag = byte(f.encoders.Add(1) * 2)
	}
	return end
}

// flawedEnd is either end. Its payload is a tag, the entries unless the tag is odd, and the bytes.
type flawedEnd struct {
	flaw   string
	tag    byte
	stream uint16 // of the last message
	held   int
	kept   []byte
}

const flawedEntrySize = 10

func (e *flawedEnd) Size() int { return e.held }

func (e *flawedEnd) Encode(dst []byte, block *codec.Block) ([]byte, error) {
	switch e.flaw {
	case "drops dst":
		dst = nil
	case "writes past the block":
		_ = append(block.Bytes, 0)
	case "grows":
		e.held += len(block.Bytes)
	case "allocates":
		e.kept = make([]byte, 100)
	}
	previous := e.stream
	e.stream = block.Entries[len(block.Entries)-1].Stream
	if len(block.Entries) == 1 && e.stream == previous && block.Entries[0].Tick == 0 && e.flaw != "always lists" {
		return append(append(dst, e.tag+1), block.Bytes...), nil
	}
	dst = binary.BigEndian.AppendUint16(append(dst, e.tag), uint16(len(block.Entries)))
	for _, entry := range block.Entries {
		switch e.flaw {
		case "loses ticks":
			entry.Tick = 0
		case "short sizes":
			entry.Size %= 1 << 16
		}
		dst = binary.BigEndian.AppendUint16(dst, entry.Stream)
		dst = binary.BigEndian.AppendUint32(dst, entry.Tick)
		dst = binary.BigEndian.AppendUint32(dst, uint32(entry.Size))
	}
	return append(dst, block.Bytes...), nil
}

func (e *flawedEnd) Decode(block *codec.Block, payload []byte, limit int) error {
	block.Reset()
	if e.flaw == "ignores the limit" {
		limit = math.MaxInt
	}
	var rest []byte
	switch {
	case len(payload) > 0 && payload[0]%2 == 1:
		rest = payload[1:]
		block.Entries = append(block.Entries, codec.Entry{Stream: e.stream, Size: len(rest)})
	case len(payload) >= 3:
		rest = readEntries(block, payload[3:], int(binary.BigEndian.Uint16(payload[1:])))
	case e.flaw == "unnamed error":
		return errors.New("short")
	}
	if len(rest) > limit {
		return codec.ErrTooLarge
	}
	block.Bytes = append(block.Bytes, rest...)
	if e.flaw == "lends the payload" {
		block.Bytes = rest
	}
	if len(block.Entries) == 0 || checkDecoded(block, limit) != nil && e.flaw != "trusts sizes" {
		return codec.ErrMalformed
	}
	e.stream = block.Entries[len(block.Entries)-1].Stream
	return nil
}

func readEntries(block *codec.Block, list []byte, n int) (rest []byte) {
	for ; n > 0 && len(list) >= flawedEntrySize; n-- {
		block.Entries = append(block.Entries, codec.Entry{
			Stream: binary.BigEndian.Uint16(list),
			Tick:   binary.BigEndian.Uint32(list[2:]),
			Size:   int(binary.BigEndian.Uint32(list[6:])),
		})
		list = list[flawedEntrySize:]
	}
	return list
}

func TestSoundStreamerPasses(t *testing.T) {
	for _, rule := range streamRules {
		if err := rule.check(streamSuite{&flawedStreamer{}, Options{ZeroAllocs: true}}); err != nil {
			t.Errorf("%s: %v", rule.name, err)
		}
	}
}

func TestEachFlawOfAStreamerBreaksItsRule(t *testing.T) {
	rules := map[string]func(streamSuite) error{
		"loses ticks":           streamSuite.roundTrips,
		"short sizes":           streamSuite.oddBlocks,
		"drops dst":             streamSuite.appends,
		"writes past the block": streamSuite.arguments,
		"lends the payload":     streamSuite.arguments,
		"hidden state":          streamSuite.independent,
		"always lists":          streamSuite.noiseGrowsByOneByte,
		"ignores the limit":     streamSuite.limit,
		"unnamed error":         streamSuite.damage,
		"trusts sizes":          streamSuite.damage,
		"grows":                 streamSuite.boundedSize,
	}
	if !testenv.Race {
		rules["allocates"] = streamSuite.allocations
	}
	for flaw, rule := range rules {
		if rule(streamSuite{&flawedStreamer{flawed: flawed{flaw: flaw}}, Options{ZeroAllocs: true}}) == nil {
			t.Errorf("the suite missed: %s", flaw)
		}
	}
}
