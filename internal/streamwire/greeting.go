// Package streamwire is the wire format of package netconn, without goroutines
// or a clock, so that "tickdelta compare" counts the very bytes that it sends.
// docs/spec/netconn-format.md specifies it.
package streamwire

import (
	"bytes"
	"errors"
)

// Magic begins a hello. Its first byte begins no UTF-8 text, TLS record or
// protobuf message, and is an unlikely first byte of a length.
const Magic = "\xf7\x9ctdelt"

// HelloSize is the size of a hello: Magic, the client's codecs and its ID.
const HelloSize = len(Magic) + 1 + len(ID{})

// ErrCorrupt means that the peer's bytes break the format.
var ErrCorrupt = errors.New("corrupt stream")

// ID is the random number that a client chooses for a connection.
type ID [8]byte

// Mark returns the bytes at which the server's direction stops being plain. The
// game never sees them, so it cannot imitate them, and nor can an echo of the hello.
func (id ID) Mark() ID {
	for i := range id {
		id[i] = ^id[i]
	}
	return id
}

// AppendHello appends what a client sends first.
func AppendHello(dst []byte, id ID) []byte {
	dst = append(dst, Magic...)
	dst = append(dst, byte(Known))
	return append(dst, id[:]...)
}

// ParseHello takes HelloSize bytes that begin with Magic.
func ParseHello(hello []byte) (ID, Codecs) {
	return ID(hello[len(Magic)+1:]), Codecs(hello[len(Magic)])
}

// AppendAnswer appends what a server sends before its first frame.
func AppendAnswer(dst []byte, id ID) []byte {
	mark := id.Mark()
	dst = append(dst, mark[:]...)
	return append(dst, byte(Known))
}

// Scanner finds the mark among a server's plain bytes. It passes those on in the
// pieces in which they came, since a game may take each for a message.
type Scanner struct {
	mark ID
	// held is the pieces that may contain the beginning of the mark, and ends says where each ends.
	held []byte
	ends []int
}

// NewScanner returns a Scanner for the connection with this ID.
func NewScanner(id ID) *Scanner { return &Scanner{mark: id.Mark()} }

// Scan takes the next piece, and passes plain those that are certain to be the
// game's. Once it finds the mark it returns what follows, and has done its work.
func (s *Scanner) Scan(piece []byte, plain func([]byte)) (rest []byte, found bool) {
	s.held = append(s.held, piece...)
	s.ends = append(s.ends, len(s.held))
	if at := bytes.Index(s.held, s.mark[:]); at >= 0 {
		rest = s.held[at+len(s.mark):]
		for i := range s.ends {
			s.ends[i] = min(s.ends[i], at)
		}
		s.release(at, plain)
		return rest, true
	}
	doubtful := min(len(s.held), len(s.mark)-1)
	for !bytes.HasSuffix(s.held, s.mark[:doubtful]) {
		doubtful--
	}
	released := s.release(len(s.held)-doubtful, plain)
	s.held = append(s.held[:0], s.held[released:]...)
	return nil, false
}

// Flush passes on what is held, when the stream has ended without a mark.
func (s *Scanner) Flush(plain func([]byte)) { s.release(len(s.held), plain) }

// release passes on the pieces that end by limit, and returns their size.
func (s *Scanner) release(limit int, plain func([]byte)) (released int) {
	kept := s.ends[:0]
	for _, end := range s.ends {
		if end > limit {
			kept = append(kept, end-released)
		} else if end > released {
			plain(s.held[released:end])
			released = end
		}
	}
	s.ends = kept
	return released
}
