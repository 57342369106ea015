package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
)

const (
	// shownTypes is how many types are listed, and countedTypes how many are told apart.
	shownTypes   = 12
	countedTypes = 1 << 12
	otherTypes   = "other"
)

// Type is the messages that have the same bytes in the place of the type.
type Type struct {
	Name     string `json:"name"`
	Messages int    `json:"messages"`
	Bytes    int    `json:"bytes"`
	// CodedBytes is their size when the default codec takes the trace message by message.
	CodedBytes int `json:"coded_bytes"`
}

func (t *Type) add(more Type) {
	t.Messages += more.Messages
	t.Bytes += more.Bytes
	t.CodedBytes += more.CodedBytes
}

// countTypes returns the types that cost the most after coding, and the rest as one.
func countTypes(ctx context.Context, s *script) ([]Type, error) {
	encoder := learned.New().(codec.Streamer).NewEncoder()
	byName := map[string]Type{}
	other := Type{Name: otherTypes}
	var block codec.Block
	var payload []byte
	for _, message := range s.messages {
		block.Reset()
		block.Add(0, 0, message)
		var err error
		payload, err = encoder.Encode(payload[:0], &block)
		if err := errors.Join(ctx.Err(), err); err != nil {
			return nil, err
		}
		one := Type{Messages: 1, Bytes: len(message), CodedBytes: len(payload)}
		one.Name = typeName(message[min(s.TypeOffset, len(message)):], s.TypeSize)
		known, isKnown := byName[one.Name]
		if !isKnown && len(byName) == countedTypes {
			other.add(one)
			continue
		}
		one.add(known)
		byName[one.Name] = one
	}
	types := slices.SortedFunc(maps.Values(byName), func(a, b Type) int {
		return cmp.Or(cmp.Compare(b.CodedBytes, a.CodedBytes), cmp.Compare(a.Name, b.Name))
	})
	shown := min(len(types), shownTypes)
	for _, rare := range types[shown:] {
		other.add(rare)
	}
	types = types[:shown]
	if other.Messages > 0 {
		types = append(types, other)
	}
	return types, nil
}

// typeName quotes bytes that are plainly a word, and gives others in hexadecimal.
func typeName(rest []byte, size int) string {
	id := string(rest[:min(size, len(rest))])
	switch {
	case id == "":
		return "too short"
	case len(id) > 2 && !strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }):
		return strconv.Quote(id)
	}
	return fmt.Sprintf("% x", id)
}
