package compare

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	stream deltamw.StreamID = 1
	// reliablePacket is the largest that an Endpoint makes.
	reliablePacket = 16 << 10
	// patience is how long the last messages may take to arrive.
	patience = time.Minute
)

var origin = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// pair is two Endpoints on a link that delays packets and loses none.
type pair struct {
	script   *script
	books    *ledger
	messages [][]byte
	ends     [2]*deltamw.Endpoint

	now time.Duration
	// flying has the packets of both directions, in the order of their arrival.
	flying []flight
	// arrived counts the messages received, and next is the one after the latest of them.
	arrived, next int
}

type flight struct {
	from    int
	arrival time.Duration
	lane    transport.Lane
	packet  []byte
}

// lanes returns what a Conn would find on the script's network.
func (s *script) lanes() transport.Limits {
	var lanes transport.Limits
	if s.hasAdapter() || s.Lane == transport.Reliable {
		lanes.Reliable = reliablePacket
	}
	if s.hasAdapter() || s.Lane == transport.Unreliable {
		lanes.Unreliable = s.costs.Room
	}
	return lanes
}

// playEndpoints gives an Endpoint the script's messages, or what stands for them.
func playEndpoints(ctx context.Context, s *script, books *ledger, config deltamw.Config, delivery deltamw.Delivery, messages [][]byte) (any, error) {
	config.Rand = rand.NewChaCha8([32]byte{})
	config.Lanes = s.lanes()
	config.Watched = s.hasAdapter()
	p := &pair{script: s, books: books, messages: messages, now: -lead - 2*s.RoundTrip}
	for i := range p.ends {
		var err error
		p.ends[i], err = deltamw.NewEndpoint(config)
		if err != nil {
			return nil, err
		}
	}
	p.ends[receiver].Connect()
	if err := p.send(receiver); err != nil {
		return nil, err
	}
	for _, t := range s.ticks {
		if err := p.runUntil(ctx, t.at, func() bool { return false }); err != nil {
			return nil, err
		}
		if err := p.submit(ctx, t, delivery); err != nil {
			return nil, err
		}
	}
	allCame := func() bool { return p.next == len(messages) && len(p.flying) == 0 }
	if err := p.runUntil(ctx, p.now+patience, allCame); err != nil {
		return nil, err
	}
	if p.next < len(messages) {
		return nil, errors.New("the last message never arrived")
	}
	books.skipped = len(messages) - p.arrived
	return p.ends, nil
}

func (p *pair) submit(ctx context.Context, t tick, delivery deltamw.Delivery) error {
	for next := t.first; ; {
		err := p.books.work(sender, func() error {
			for ; next < t.end; next++ {
				if err := p.give(delivery, next); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, deltamw.ErrQueueFull) {
			return fmt.Errorf("message %d: %w", next, err)
		}
		if err := p.send(sender); err != nil || next == t.end {
			return err
		}
		if err := p.runUntil(ctx, p.now+10*time.Millisecond, func() bool { return false }); err != nil {
			return err
		}
	}
}

func (p *pair) give(delivery deltamw.Delivery, index int) error {
	switch delivery {
	case deltamw.Latest:
		return p.ends[sender].Publish(stream, uint32(index), p.messages[index])
	case deltamw.Arrival:
		return p.ends[sender].Post(stream, uint32(index), p.messages[index])
	}
	return p.ends[sender].Send(stream, p.messages[index])
}

// runUntil handles the packets and timers that come before a time, unless done says to stop.
func (p *pair) runUntil(ctx context.Context, limit time.Duration, done func() bool) error {
	for !done() {
		at, step := p.nextEvent()
		if step == nil || at >= limit {
			p.now = max(p.now, limit)
			return nil
		}
		p.now = max(p.now, at)
		if err := errors.Join(ctx.Err(), step()); err != nil {
			return err
		}
	}
	return nil
}

func (p *pair) nextEvent() (at time.Duration, step func() error) {
	if len(p.flying) > 0 {
		at = p.flying[0].arrival
		step = p.land
	}
	for i, end := range p.ends {
		deadline, ok := end.Deadline()
		// A timer never fires at the very instant of setting it, so time always moves on.
		due := max(deadline.Sub(origin), p.now+time.Microsecond)
		if ok && (step == nil || due < at) {
			at = due
			step = func() error { return p.send(i) }
		}
	}
	return at, step
}

func (p *pair) send(from int) error {
	before := len(p.flying)
	err := p.books.work(from, func() error {
		for packet := range p.ends[from].Outgoing(origin.Add(p.now)) {
			p.flying = append(p.flying, flight{from: from, arrival: p.now + p.script.RoundTrip/2, lane: packet.Lane, packet: bytes.Clone(packet.Bytes)})
		}
		return p.ends[from].Err()
	})
	if from == receiver {
		for _, f := range p.flying[before:] {
			p.count(f)
		}
	}
	return err
}

// count is called when a packet is at the receiver, whose answers the transport's acks ride on.
func (p *pair) count(f flight) {
	size := len(f.packet)
	if p.script.byteStream && f.lane == transport.Reliable {
		size += len(binary.AppendUvarint(nil, uint64(size)))
	}
	p.books.packetOn(f.lane, p.now-p.script.RoundTrip/2, f.from, size)
}

func (p *pair) land() error {
	f := p.flying[0]
	p.flying = p.flying[1:]
	if f.from == sender {
		p.count(f)
	}
	to := 1 - f.from
	return p.books.work(to, func() error {
		if err := p.ends[to].Handle(f.packet, origin.Add(p.now)); err != nil {
			return err
		}
		for message := range p.ends[to].Incoming() {
			index := p.next
			if message.Delivery != deltamw.Every {
				index = int(message.Tick)
			}
			if index >= len(p.messages) || !bytes.Equal(message.Bytes, p.messages[index]) {
				return errMismatch
			}
			p.arrived++
			p.next = max(p.next, index+1)
		}
		return nil
	})
}
