// Command end is one Endpoint, driven through its standard input and output. It uses
// only what the first release has, so that it builds against any release.
package main

import (
	"encoding/gob"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
)

type setup struct {
	Lanes transport.Limits
	Seed  byte
}

// frame is one round of a game's loop.
type frame struct {
	Now      time.Time
	Reattach bool
	Arrived  [][]byte
	Offered  []deltamw.Message
}

type outcome struct {
	Taken   []deltamw.Message
	Packets []deltamw.Packet
	Error   string
}

func main() {
	in := gob.NewDecoder(os.Stdin)
	out := gob.NewEncoder(os.Stdout)
	var s setup
	if err := in.Decode(&s); err != nil {
		log.Fatal(err)
	}
	end, err := deltamw.NewEndpoint(deltamw.Config{Lanes: s.Lanes, Rand: rand.NewChaCha8([32]byte{s.Seed})})
	if err != nil {
		log.Fatal(err)
	}
	if s.Seed%2 == 1 {
		end.Connect()
	}
	for {
		var f frame
		if err := in.Decode(&f); err != nil {
			return
		}
		if err := out.Encode(play(end, s.Lanes, f)); err != nil {
			log.Fatal(err)
		}
	}
}

func play(end *deltamw.Endpoint, lanes transport.Limits, f frame) (result outcome) {
	var errs []error
	if f.Reattach {
		errs = append(errs, end.Reattach(lanes, f.Now))
	}
	for _, packet := range f.Arrived {
		errs = append(errs, end.Handle(packet, f.Now))
	}
	for m := range end.Incoming() {
		m.Bytes = slices.Clone(m.Bytes)
		result.Taken = append(result.Taken, m)
	}
	for _, m := range f.Offered {
		errs = append(errs, offer(end, m))
	}
	for packet := range end.Outgoing(f.Now) {
		packet.Bytes = slices.Clone(packet.Bytes)
		result.Packets = append(result.Packets, packet)
	}
	if err := errors.Join(append(errs, end.Err())...); err != nil {
		result.Error = err.Error()
	}
	return result
}

func offer(end *deltamw.Endpoint, m deltamw.Message) error {
	switch m.Delivery {
	case deltamw.Latest:
		return end.Publish(m.Stream, m.Tick, m.Bytes)
	case deltamw.Arrival:
		return end.Post(m.Stream, m.Tick, m.Bytes)
	}
	return end.Send(m.Stream, m.Bytes)
}
