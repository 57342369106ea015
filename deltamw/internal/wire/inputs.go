package wire

import (
	"encoding/binary"
	"math"
	"slices"
)

const (
	// MaxInput is the size of the largest input.
	MaxInput = 512
	// MaxInputs is the most inputs that one message holds.
	MaxInputs = 64
	// InputsOverhead is what a message usually adds to its entries.
	InputsOverhead = 10
	// MaxInputsOverhead is the most that it adds.
	MaxInputsOverhead = 20
)

// Input is one datagram of a redundant stream.
type Input struct {
	Tick  uint32
	Bytes []byte
}

// The low bits of the number that starts an entry. The rest is the input's size, if that has changed.
const (
	entryNextTick = 1
	entrySame     = 2
	entryResized  = 4
	entryFlagBits = 3
)

// AppendAfter appends the entry that rebuilds an input from the one before it. The
// first entry of a message follows the zero Input.
func (in Input) AppendAfter(dst []byte, before Input) []byte {
	nextTick := in.Tick == before.Tick+1
	same := slices.Equal(in.Bytes, before.Bytes)
	head := bit(nextTick)*entryNextTick | bit(same)*entrySame
	if len(in.Bytes) != len(before.Bytes) {
		head |= entryResized | uint64(len(in.Bytes))<<entryFlagBits
	}
	dst = appendNumbers(dst, head)
	if !nextTick {
		dst = appendNumbers(dst, uint64(in.Tick-before.Tick))
	}
	if same {
		return dst
	}
	// Each eight bytes have a mask of those that differ, followed by their new values.
	var mask int
	for i, b := range in.Bytes {
		if i%8 == 0 {
			mask = len(dst)
			dst = append(dst, 0)
		}
		if b != byteAt(before.Bytes, i) {
			dst[mask] |= 1 << (i % 8)
			dst = append(dst, b)
		}
	}
	return dst
}

func byteAt(b []byte, i int) byte {
	if i < len(b) {
		return b[i]
	}
	return 0
}

// Inputs holds consecutive inputs of one stream.
type Inputs struct {
	Stream uint16
	// First is the number of the first input.
	First   uint64
	Entries []byte
}

// Append appends the message to dst.
func (m Inputs) Append(dst []byte, key *Key) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(append(dst, byte(KindInputs)), uint64(m.Stream))
	dst = binary.AppendUvarint(dst, m.First)
	return seal(append(dst, m.Entries...), start, key)
}

// Inputs parses a frame of KindInputs, and checks the form of all its entries.
func (f Frame) Inputs() (Inputs, error) {
	r := reader{rest: f.body}
	m := Inputs{Stream: r.stream(), First: r.counter("first input")}
	m.Entries = r.rest
	var room [MaxInput]byte
	in := Input{Bytes: room[:0]}
	count := 0
	for ; len(r.rest) > 0; count++ {
		in = r.input(in)
	}
	if m.First == 0 || count == 0 || count > MaxInputs {
		r.fail("%d inputs from number %d", count, m.First)
	}
	return m, r.err
}

// NextInput rebuilds the input of the first entry in the place of the one before, whose
// bytes must have room for MaxInput. The entries are those of a parsed message.
func NextInput(entries []byte, before Input) (in Input, rest []byte) {
	r := reader{rest: entries}
	in = r.input(before)
	return in, r.rest
}

func (r *reader) input(in Input) Input {
	head := r.number(MaxInput<<entryFlagBits|(1<<entryFlagBits-1), "size of an input")
	if head&entryResized != 0 {
		old := len(in.Bytes)
		in.Bytes = in.Bytes[:head>>entryFlagBits]
		clear(in.Bytes[min(old, len(in.Bytes)):])
	}
	if head&entryNextTick != 0 {
		in.Tick++
	} else {
		in.Tick += uint32(r.number(math.MaxUint32, "tick"))
	}
	if head&entrySame != 0 {
		return in
	}
	var mask byte
	for i := range in.Bytes {
		if i%8 == 0 {
			mask = r.byte("mask")
		}
		if mask>>(i%8)&1 != 0 {
			in.Bytes[i] = r.byte("input")
		}
	}
	return in
}
