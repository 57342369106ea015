package main

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/runner"
)

// drawFunc shows a state, and returns false when the player quits.
type drawFunc func(tick uint32, state []byte) bool

// playOld is the client as it shipped. A message that it does not know ends it.
func playOld(s *session, draw drawFunc) error {
	for {
		id, body, err := s.receiveInTime()
		switch {
		case err != nil:
			return err
		case id == msgWorld && len(body) >= 4:
			if !draw(binary.LittleEndian.Uint32(body), body[4:]) {
				return nil
			}
		default:
			return fmt.Errorf("unexpected message %d", id)
		}
	}
}

// playNew still takes msgWorld, which comes until the handshake is done.
func playNew(s *session, draw drawFunc) error {
	// tickdelta: the client says hello. Out come the very bytes that msgWorld would have carried.
	playing := true
	config := runnerConfig(s)
	config.Receive = func(m deltamw.Message) { playing = playing && draw(m.Tick, m.Bytes) }
	delta, err := runner.Client(config)
	if err != nil {
		return err
	}
	defer delta.Close()

	for playing {
		id, body, err := s.receiveInTime()
		switch {
		case err != nil:
			return err
		case id == msgWorld && len(body) >= 4:
			playing = draw(binary.LittleEndian.Uint32(body), body[4:])
		case id == msgTickdelta:
			// tickdelta: deltas.
			if err := delta.Handle(deltamw.Packet{Bytes: body}); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unexpected message %d", id)
		}
	}
	return nil
}

func (s *session) receiveInTime() (id byte, body []byte, err error) {
	if err := s.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return 0, nil, err
	}
	return s.receive()
}
