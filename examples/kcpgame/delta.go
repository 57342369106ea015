package main

// tickdelta: all of this file.

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
)

const worldStream deltamw.StreamID = 1

// newEndpoint says that the game's messages are reliable, so that nothing is sent twice.
func newEndpoint() (*deltamw.Endpoint, error) {
	return deltamw.NewEndpoint(deltamw.Config{Lanes: transport.Limits{Reliable: maxBody}})
}

// flush carries the Endpoint's packets inside the game's messages.
func flush(end *deltamw.Endpoint, s *session) error {
	for packet := range end.Outgoing(time.Now()) {
		if err := s.send(msgTickdelta, packet.Bytes); err != nil {
			return err
		}
	}
	return nil
}
