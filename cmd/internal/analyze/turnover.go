package analyze

import (
	"bytes"
	"encoding/binary"
	"maps"
)

const (
	// memory is how many messages back a run of bytes counts as having been there.
	memory = 8
	// A turnover looks at about so many runs of each message, in the first mostWatched messages.
	runsWatched = 512
	mostWatched = 2000
	// A stretch is longer than most entities, and so many of them are tried in each message.
	stretch, stretchesTried = 96, 16
)

// turnover looks for what tells complete state from a list of changes. State
// says everything every time, also what has not changed. In a list an entity is
// missing while it rests, and then comes back.
type turnover struct {
	// seen has, for each run of four bytes, the number of the last message that held it.
	seen     map[uint32]int
	messages int
	last     []byte
	// Of the runs in each message, so many were in the one before, and so many only in an earlier one.
	kept, returned int64
	// Of so many stretches, so many stood in the message before, unchanged.
	stretches, repeated int64
}

// comesAndGoes reports whether parts of the messages are missing for a while. In state, a few values return by chance.
func (t *turnover) comesAndGoes() bool { return 8*t.returned >= t.kept }

// repeatsItself reports whether the messages spend bytes on what has not changed.
func (t *turnover) repeatsItself() bool { return 20*t.repeated > t.stretches }

// add takes a player's next message. meanSize must be the same in each call.
func (t *turnover) add(data []byte, meanSize int) {
	if t.messages == mostWatched {
		return
	}
	t.messages++
	if t.messages%memory == 0 {
		maps.DeleteFunc(t.seen, func(_ uint32, last int) bool { return last < t.messages-memory })
	}
	for at := 0; at+stretch <= len(data); at += max(stretch, len(data)/stretchesTried) {
		t.stretches++
		if bytes.Contains(t.last, data[at:at+stretch]) {
			t.repeated++
		}
	}
	t.last = append(t.last[:0], data...)
	oneIn := uint32(1 + max(meanSize, len(data)/4)/runsWatched)
	for ; len(data) >= 4; data = data[1:] {
		// Choosing runs by their content picks the same ones in every message.
		if run := binary.LittleEndian.Uint32(data); run*0x9E3779B1>>16%oneIn == 0 {
			t.note(run)
		}
	}
}

func (t *turnover) note(run uint32) {
	if t.seen == nil {
		t.seen = map[uint32]int{}
	}
	last, known := t.seen[run]
	t.seen[run] = t.messages
	switch age := t.messages - last; {
	case known && age == 1:
		t.kept++
	case known && age > 1 && age <= memory:
		t.returned++
	}
}
