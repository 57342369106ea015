package main

// tickdelta: all of this file.

import (
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/runner"
	"github.com/tickdelta/tickdelta/transport"
)

const worldStream deltamw.StreamID = 1

// runnerConfig carries tickdelta's packets inside the game's messages.
func runnerConfig(s *session) runner.Config {
	return runner.Config{
		// The game's messages are reliable, so nothing is sent twice.
		Endpoint: deltamw.Config{Lanes: transport.Limits{Reliable: maxBody}},
		Send:     func(packet deltamw.Packet) error { return s.send(msgTickdelta, packet.Bytes) },
	}
}
