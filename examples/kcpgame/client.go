package main

import (
	"encoding/binary"
	"fmt"
	"time"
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
	// tickdelta: the client says hello.
	end, err := newEndpoint()
	if err != nil {
		return err
	}
	defer end.Close()
	end.Connect()

	for {
		// tickdelta: send the hello, and later the acks. A message comes every
		// tick, so this loop needs no timer.
		if err := flush(end, s); err != nil {
			return err
		}
		id, body, err := s.receiveInTime()
		switch {
		case err != nil:
			return err
		case id == msgWorld && len(body) >= 4:
			if !draw(binary.LittleEndian.Uint32(body), body[4:]) {
				return nil
			}
		case id == msgTickdelta:
			// tickdelta: out come the very bytes that msgWorld would have carried.
			if err := end.Handle(body, time.Now()); err != nil {
				return err
			}
			for msg := range end.Incoming() {
				if !draw(msg.Tick, msg.Bytes) {
					return nil
				}
			}
		default:
			return fmt.Errorf("unexpected message %d", id)
		}
	}
}

func (s *session) receiveInTime() (id byte, body []byte, err error) {
	if err := s.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return 0, nil, err
	}
	return s.receive()
}
