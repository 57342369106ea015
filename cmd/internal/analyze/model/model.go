// Package model runs a bridge pair on virtual time, and counts what its link carries.
//
// The sorting, the protocol and the codecs are the bridge's own. Only the link is
// a model: kcp2k, with a steady round trip and no loss.
package model

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/transport"
)

// Direction is the way that bytes go.
type Direction int

// The two directions.
const (
	Down Direction = iota // from the server to a player
	Up
)

// Reverse returns the other direction.
func (d Direction) Reverse() Direction { return 1 - d }

// Upkeep is the kind of the bytes that carry no message.
const Upkeep = -1

// Plan is how a bridge pair is set up.
type Plan struct {
	Game  tunnel.Game
	Rules []tunnel.Rule
	// Codec, if set, takes the place of the bridge's default.
	Codec      codec.Codec
	MaxMessage int
	RTT        time.Duration
}

// Meter counts IP packets and their bytes, headers included.
type Meter func(at time.Duration, direction Direction, kind, packets, bytes int)

// Pair is one player's two bridges.
type Pair struct {
	// ends are indexed by the direction that they send in.
	ends  [2]end
	link  link
	delay time.Duration
	now   time.Duration
	// flights are in the order of their arrival, since all take the same time.
	flights []flight
}

type end struct {
	*deltamw.Endpoint
	packer *tunnel.Packer
	// kind and size are those of the last message.
	kind, size int
	// coded and dropped are the Endpoint's counts of the messages that have left, and that never will.
	coded, dropped uint64
}

type flight struct {
	arrives   time.Duration
	direction Direction
	bytes     []byte
}

// origin is any time, since an Endpoint only subtracts them.
var origin = time.Unix(1<<30, 0)

// Open returns a pair that begins its handshake at the given time. As with a
// live bridge, the game does not wait for that.
func Open(plan Plan, at time.Duration, meter Meter) (*Pair, error) {
	p := &Pair{delay: plan.RTT / 2, now: at}
	terms := tunnel.TermsFor(plan.Game, plan.Rules)
	p.ends[Down].packer, p.ends[Up].packer = tunnel.NewPacker(terms, plan.Rules), tunnel.NewPacker(terms, nil)
	for direction, config := range [2]deltamw.Config{Down: tunnel.ServerConfig(plan.Rules), Up: tunnel.ClientConfig()} {
		if plan.Codec != nil {
			config.Codecs = []codec.Codec{plan.Codec}
		}
		config.Lanes = lanes
		config.Limits.Snapshot = plan.MaxMessage + tunnel.MaxHeader
		config.Rand = rand.NewChaCha8([32]byte{byte(direction)})
		var err error
		p.ends[direction].Endpoint, err = deltamw.NewEndpoint(config)
		if err != nil {
			return nil, err
		}
		p.ends[direction].Connect()
	}
	p.link.open(meter, at, plan.RTT)
	p.flush(Up)
	p.flush(Down)
	return p, nil
}

// Send carries a message of the game, and charges the bytes that it causes to a kind.
func (p *Pair) Send(at time.Duration, direction Direction, kind int, m tunnel.Message) error {
	if err := p.runUntil(at); err != nil {
		return err
	}
	e := &p.ends[direction]
	packed := e.packer.Pack(m)
	err := tunnel.Submit(e, packed)
	for errors.Is(err, deltamw.ErrQueueFull) {
		// The bridge makes the game wait.
		err = p.runUntil(p.now + max(p.delay, time.Millisecond))
		if err == nil {
			err = tunnel.Submit(e, packed)
		}
	}
	if err != nil {
		return fmt.Errorf("a message of %d bytes: %w", len(m.Data), err)
	}
	e.kind = kind
	e.size = len(m.Data)
	p.flush(direction)
	p.chargeDrops(direction)
	return nil
}

// chargeDrops keeps a datagram that never leaves from passing for a saving. It
// counts uncompressed, at the size of the last message, which it nearly always is.
func (p *Pair) chargeDrops(direction Direction) {
	e := &p.ends[direction]
	drops := e.Stats().Drops
	for ; e.dropped < drops.Of(deltamw.ReasonQueueFull)+drops.Of(deltamw.ReasonPendingAge); e.dropped++ {
		p.link.charge(p.now, direction, e.kind, 1, e.size)
	}
}

// Dropped returns how many datagrams the pair has not carried.
func (p *Pair) Dropped() int64 { return int64(p.ends[Down].dropped + p.ends[Up].dropped) }

// Close lets the last messages arrive, and ends the link.
func (p *Pair) Close(at time.Duration) error {
	const settlingTrips = 3
	err := p.runUntil(max(at, p.now) + settlingTrips*2*p.delay)
	for err == nil && p.ends[Down].Stats().QueuedBytes+p.ends[Up].Stats().QueuedBytes > 0 {
		err = p.runUntil(p.now + max(2*p.delay, time.Millisecond))
	}
	p.chargeDrops(Down)
	p.chargeDrops(Up)
	p.link.close(p.now)
	p.ends[Down].Close()
	p.ends[Up].Close()
	return err
}

// runUntil plays the arrivals and timers up to a time.
func (p *Pair) runUntil(limit time.Duration) error {
	for {
		next := limit + 1
		if len(p.flights) > 0 {
			next = p.flights[0].arrives
		}
		for _, e := range &p.ends {
			if deadline, ok := e.Deadline(); ok {
				next = min(next, max(deadline.Sub(origin), p.now+1))
			}
		}
		p.now = max(p.now, min(next, limit))
		p.link.keepAlive(p.now)
		if next > limit {
			return errors.Join(p.ends[Down].Err(), p.ends[Up].Err())
		}
		if err := p.land(); err != nil {
			return err
		}
		p.flush(Down)
		p.flush(Up)
	}
}

// land hands over the packets that are due. The receiver rebuilds and verifies each message.
func (p *Pair) land() error {
	for len(p.flights) > 0 && p.flights[0].arrives <= p.now {
		f := p.flights[0]
		p.flights[0], p.flights = flight{}, p.flights[1:]
		receiver := p.ends[f.direction.Reverse()]
		if err := receiver.Handle(f.bytes, origin.Add(p.now)); err != nil {
			return err
		}
		for range receiver.Incoming() {
			// Taking a message is what confirms it.
		}
	}
	return nil
}

// flush sends what an end has. Messages that had to wait are charged to the kind of the last.
func (p *Pair) flush(direction Direction) {
	e := &p.ends[direction]
	kind := Upkeep
	for packet := range e.Outgoing(origin.Add(p.now)) {
		if stats := e.Stats(); stats.Deltas+stats.Fulls.Total() != e.coded {
			kind = e.kind
			e.coded = stats.Deltas + stats.Fulls.Total()
		}
		p.link.send(p.now, direction, kind, packet.Lane == transport.Reliable, len(packet.Bytes))
		p.flights = append(p.flights, flight{arrives: p.now + p.delay, direction: direction, bytes: bytes.Clone(packet.Bytes)})
	}
}
