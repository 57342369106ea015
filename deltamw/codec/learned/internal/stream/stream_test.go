package stream

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// forge returns a first payload that script writes through the encoder's parts.
func forge(script func(e *Encoder)) []byte {
	e := NewEncoder()
	e.out = &output{backup: new(model)}
	e.out.begin(nil, &e.model, 0)
	odds := codedOdds
	e.out.Bit(&odds, 0)
	script(e)
	return e.out.Finish()
}

// forgeStart opens a message without a reference.
func (e *Encoder) forgeStart() {
	symbol, reference := e.codeReference(refNone, 0)
	label, _, _ := e.codeLabel(symbol, reference, 0, 0)
	e.startMessage(symbol, reference, label, 0, 0)
	e.opening = true
}

// forgeCopy opens a message with 40 literal zeros, and starts to copy them.
func (e *Encoder) forgeCopy() {
	e.forgeStart()
	e.insert(e.pos, e.pos+40)
	e.jump(e.pos, 20)
}

func TestEachFaultOfAPayloadIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		payload []byte
		want    error
	}{
		"too many messages": {forge(func(e *Encoder) {
			for range codec.MaxEntries {
				e.encodeMessage(codec.Entry{}, nil, false)
			}
		}), errTooMany},
		"a reference to itself": {forge(func(e *Encoder) { e.codeReference(refExpected+1, 0) }), errReference},
		"a source before the history": {forge(func(e *Encoder) {
			e.forgeStart()
			e.jump(e.pos, 2)
		}), errSource},
		"a long run": {forge(func(e *Encoder) {
			e.forgeStart()
			e.event(e.pos, kindLiterals)
			e.operand(topicRun, maxRun)
		}), errRun},
		"a change of a separator": {forge(func(e *Encoder) {
			e.forgeStart()
			e.event(e.pos, kindSurprise)
		}), errPlace},
		"a place beyond the gap": {forge(func(e *Encoder) {
			e.forgeCopy()
			g := e.nextStop()
			e.wallKind(g, kindSurprise)
			e.place(g, placeAny)
			e.raw(31, 5)
		}), errPlace},
		"two jumps at one position": {forge(func(e *Encoder) {
			e.forgeCopy()
			e.jump(e.pos, 10)
		}), errStuck},
		"an escape for a change": {forge(func(e *Encoder) {
			e.forgeCopy()
			e.event(e.pos+1, kindSurprise)
			e.change(gap{}, true)
		}), errStuck},
		"no stored messages":      {[]byte{storedList, 0}, errStoredList},
		"a cut list":              {[]byte{storedList, 2, 0, 0, 0, 0}, errStoredList},
		"a stream beyond 16 bits": {[]byte{storedList, 1, 0x80, 0x80, 4, 0, 0}, errStoredList},
		"stored bytes left over":  {[]byte{storedList, 1, 0, 0, 1, 7, 7}, errStoredList},
	} {
		d := NewDecoder()
		var block codec.Block
		err := d.Decode(&block, c.payload, 1<<20)
		if !errors.Is(err, c.want) || !errors.Is(err, codec.ErrMalformed) || len(block.Entries)+len(block.Bytes) > 0 {
			t.Errorf("%s: got %v and %d messages, want %v and none", name, err, len(block.Entries), c.want)
		}
		if err := d.Decode(&block, []byte{storedLone}, 0); !errors.Is(err, c.want) {
			t.Errorf("%s: the next payload gave %v", name, err)
		}
	}
}

func TestABlockThatDoesNotAddUpIsRefused(t *testing.T) {
	for name, block := range map[string]codec.Block{
		"no messages":     {},
		"too many":        {Entries: make([]codec.Entry, codec.MaxEntries+1)},
		"bytes missing":   {Entries: []codec.Entry{{Size: 2}}, Bytes: []byte{1}},
		"bytes left over": {Entries: []codec.Entry{{Size: 0}}, Bytes: []byte{1}},
		"a negative size": {Entries: []codec.Entry{{Size: -1}, {Size: 2}}, Bytes: []byte{1}},
	} {
		if out, err := NewEncoder().Encode([]byte("kept"), &block); err == nil || string(out) != "kept" {
			t.Errorf("%s: got %q, %v", name, out, err)
		}
	}
}

// age makes a new coder look as if its sequence had started at other numbers.
func (c *coder) age(position, number uint32) {
	c.slid += position
	c.home += position
	for i := range c.messages {
		c.messages[i].start += position
	}
	c.count += number
	c.expected += number
	c.reference += number
	for i := range c.recent {
		c.recent[i] += number
	}
}

func TestPositionsAndNumbersMayWrap(t *testing.T) {
	e, d := NewEncoder(), NewDecoder()
	e.age(math.MaxUint32-60000, math.MaxUint32-1500)
	e.indexed = e.here()
	d.age(math.MaxUint32-60000, math.MaxUint32-1500)
	rng := rand.New(rand.NewPCG(1, 2))
	messages := make([][]byte, 10)
	for i := range messages {
		for range 40 {
			messages[i] = append(messages[i], byte(rng.Uint32()))
		}
	}
	var got codec.Block
	for i := range 3000 {
		message := messages[i%len(messages)]
		message[20]++
		var block codec.Block
		block.Add(0, 0, slices.Concat(message[:30], message[30+i%2:]))
		payload, err := e.Encode(nil, &block)
		if err == nil {
			err = d.Decode(&got, payload, len(block.Bytes))
		}
		if err != nil || !bytes.Equal(got.Bytes, block.Bytes) || i > 100 && len(payload) > 4 {
			t.Fatalf("message %d took %d bytes, and gave %x, %v", i, len(payload), got.Bytes, err)
		}
	}
	if e.here() > 1<<20 || e.count > 1<<20 {
		t.Errorf("position %d and number %d have not both wrapped", e.here(), e.count)
	}
}

func TestFastComparisonEqualsPortable(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	edges := []byte{0, 1, 0x7F, 0x80, 0xFE, 0xFF}
	for range 2000 {
		var values, sources, marks [span]byte
		for i := range span {
			values[i] = edges[rng.IntN(len(edges))]
			sources[i] = edges[rng.IntN(len(edges))]
			marks[i] = edges[rng.IntN(len(edges))]
		}
		var fast, portable comparison
		fast.wrong, fast.hot, fast.separators = compareSpans(&values, &sources, &marks)
		portable.wrong, portable.hot, portable.separators = comparePortable(&values, &sources, &marks)
		if fast != portable {
			t.Fatalf("%x against %x with marks %x: %x, and portably %x", values, sources, marks, fast, portable)
		}
	}
}
