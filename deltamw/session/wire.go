package session

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"

	"github.com/tickdelta/tickdelta/transport"
)

// docs/spec/session-format.md specifies these messages.
const (
	magic   = "\xf7\x9ctdses"
	version = 1

	checksumSize = 4
	greetingSize = len(magic) + 1 + len(tag{}) + len(token{}) + checksumSize
	answerSize   = len(tag{}) + 1 + len(token{}) + checksumSize
)

// tag is the random start of this package's messages on one channel. The game
// never sees it, so none of its packets can pass for one.
type tag [8]byte

// token proves who a client is. The zero token asks for a new session.
type token [16]byte

// kind is the byte after the tag.
type kind byte

const (
	kindWelcome kind = iota
	kindRefused
	kindFull
	kindVersion
	kindProbe
	kindAlive
)

func newToken() (token, error) {
	var t token
	_, err := rand.Read(t[:])
	return t, err
}

type greeting struct {
	version byte
	tag     tag
	token   token
}

func (g greeting) bytes() []byte {
	message := append([]byte(magic), g.version)
	message = append(message, g.tag[:]...)
	return seal(append(message, g.token[:]...))
}

// parseGreeting also takes the longer greeting that a later version may have.
func parseGreeting(message []byte) (greeting, bool) {
	if len(message) < greetingSize || !bytes.HasPrefix(message, []byte(magic)) || !isSealed(message) {
		return greeting{}, false
	}
	fields := message[len(magic):]
	return greeting{version: fields[0], tag: tag(fields[1:]), token: token(fields[1+len(tag{}):])}, true
}

type answer struct {
	tag   tag
	kind  kind
	token token
}

func (a answer) bytes() []byte { return seal(append(a.tag.message(a.kind), a.token[:]...)) }

func parseAnswer(message []byte) (answer, bool) {
	if len(message) != answerSize || !isSealed(message) {
		return answer{}, false
	}
	fields := message[len(tag{}):]
	return answer{tag: tag(message), kind: kind(fields[0]), token: token(fields[1:])}, true
}

func (t tag) message(k kind) []byte { return append(t[:], byte(k)) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal(message []byte) []byte {
	return binary.LittleEndian.AppendUint32(message, crc32.Checksum(message, castagnoli))
}

func isSealed(message []byte) bool {
	body := len(message) - checksumSize
	return crc32.Checksum(message[:body], castagnoli) == binary.LittleEndian.Uint32(message[body:])
}

// greetingLane is the lane of greetings and answers.
func greetingLane(channel transport.Channel) transport.Lane {
	if channel.Limits().Reliable > 0 {
		return transport.Reliable
	}
	return transport.Unreliable
}

// probeLane is the lane on which a probe waits for nothing else.
func probeLane(channel transport.Channel) transport.Lane {
	if channel.Limits().Unreliable > 0 {
		return transport.Unreliable
	}
	return transport.Reliable
}
