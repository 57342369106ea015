package framed

import (
	"encoding/binary"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
)

// MessageConn is a connection with framing of its own.
type MessageConn interface {
	// ReadMessage returns a message that is not empty, and is valid until the
	// next call. It returns io.EOF for the peer's goodbye.
	ReadMessage() ([]byte, error)
	WriteMessage(msg []byte) error
	SayGoodbye() error
	// Close must wake the other methods.
	Close() error
}

// StartMessages is Start for a connection that needs only a Lane's queue. Its
// lengths stay in that queue, so do not call UseShortFrames.
func StartMessages(conn MessageConn, box *mailbox.Box) *Lane {
	return start(unframer{conn}, conn.ReadMessage, box)
}

type unframer struct{ MessageConn }

// Write takes whole frames of the long form.
func (u unframer) Write(frames []byte) (int, error) {
	for rest := frames; len(rest) > 0; {
		end := longHeader + int(binary.BigEndian.Uint32(rest))
		if end == longHeader {
			return len(frames), u.SayGoodbye()
		}
		if err := u.WriteMessage(rest[longHeader:end]); err != nil {
			return len(frames) - len(rest), err
		}
		rest = rest[end:]
	}
	return len(frames), nil
}
