package streamwire

import "github.com/tickdelta/tickdelta/deltamw/codec"

const (
	// maxHeader is the largest write that is taken for a message's header.
	maxHeader = 32
	// maxWrongGuesses bounds the streak that a new size must show, which doubles with each wrong one.
	maxWrongGuesses = 6
)

// joiner serves games that write a header and its body apart. A codec that gets
// the two as one message can derive the length, and knows the body's type.
type joiner struct {
	// size is that of a header, or zero while writes stay as they are.
	size              int
	candidate, streak int
	wrongGuesses      int
	entries           []codec.Entry
}

// join returns the messages that splitHeaders turns back into these writes, given the new size.
func (j *joiner) join(writes *codec.Block) codec.Block {
	if j.size > 0 && j.pair(writes.Entries, j.size) {
		return codec.Block{Entries: j.entries, Bytes: writes.Bytes}
	}
	if j.size > 0 {
		j.wrongGuesses = min(j.wrongGuesses+1, maxWrongGuesses)
		j.size = 0
	}
	first := writes.Entries[0].Size
	if first > maxHeader || len(writes.Entries) == 1 || writes.Entries[1].Size == first || !j.pair(writes.Entries, first) {
		j.streak = 0
		return *writes
	}
	if first != j.candidate {
		j.candidate = first
		j.streak = 0
	}
	j.streak++
	// The first guess is made at once, since the codec learns anew after each change.
	if j.streak < 1<<j.wrongGuesses {
		return *writes
	}
	j.size = first
	j.streak = 0
	return codec.Block{Entries: j.entries, Bytes: writes.Bytes}
}

// pair joins each write of this size to the next. It fails if a longer one is left alone.
func (j *joiner) pair(writes []codec.Entry, size int) bool {
	j.entries = j.entries[:0]
	for len(writes) > 0 {
		message := writes[0]
		writes = writes[1:]
		if message.Size > size {
			return false
		}
		if message.Size == size && len(writes) > 0 {
			message.Size += writes[0].Size
			writes = writes[1:]
		}
		j.entries = append(j.entries, message)
	}
	return true
}

// splitHeaders appends the writes that messages stand for.
func splitHeaders(writes, messages []codec.Entry, size int) []codec.Entry {
	for _, message := range messages {
		if size > 0 && message.Size > size {
			writes = append(writes, codec.Entry{Size: size})
			message.Size -= size
		}
		writes = append(writes, message)
	}
	return writes
}
