// Package model runs a bridge pair on virtual time, and counts what its link carries.
//
// The sorting, the gathering, the protocol, the codecs and the multiplexer are the
// bridge's own. Only the channel is a model: kcp2k, with a steady round trip and no loss.
package model

import (
	"errors"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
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
	ends    [2]*end
	channel kcp2k
	delay   time.Duration
	now     time.Duration
	// flights are in the order of their arrival, since all take the same time.
	flights []flight
}

type flight struct {
	arrives   time.Duration
	direction Direction
	lane      transport.Lane
	bytes     []byte
}

// Open returns a pair that begins its handshake at the given time. As with a
// live bridge, the game does not wait for that.
func Open(plan Plan, at time.Duration, meter Meter) (*Pair, error) {
	p := &Pair{delay: plan.RTT / 2, now: at, channel: kcp2k{meter: meter}}
	for direction := range p.ends {
		var err error
		p.ends[direction], err = newEnd(p, Direction(direction), plan)
		if err != nil {
			return nil, err
		}
	}
	p.channel.open(at, plan.Game)
	return p, errors.Join(p.ends[Up].advance(), p.ends[Down].advance())
}

// Send carries a message of the game, and charges the bytes that it causes to a kind.
func (p *Pair) Send(at time.Duration, direction Direction, kind int, m tunnel.Message) error {
	if err := p.runUntil(at); err != nil {
		return err
	}
	e := p.ends[direction]
	for e.blocked {
		// The bridge makes the game wait.
		if err := p.step(); err != nil {
			return err
		}
	}
	return e.add(kind, m)
}

// Dropped returns how many datagrams the pair has not carried.
func (p *Pair) Dropped() int64 { return int64(p.ends[Down].dropped + p.ends[Up].dropped) }

// Close lets the last messages arrive, and ends the link as a player who leaves does.
func (p *Pair) Close(at time.Duration) error {
	const settlingTrips = 3
	err := p.runUntil(max(at, p.now) + settlingTrips*2*p.delay + tunnel.GatherWindow)
	for err == nil && (!p.ends[Down].settled() || !p.ends[Up].settled()) {
		err = p.step()
	}
	for _, e := range p.ends {
		e.close()
	}
	p.channel.close(p.now)
	return err
}

func (p *Pair) step() error { return p.runUntil(p.now + max(p.delay, time.Millisecond)) }

// runUntil plays the arrivals and timers up to a time.
func (p *Pair) runUntil(limit time.Duration) error {
	for {
		next := max(min(p.ends[Down].deadline(), p.ends[Up].deadline()), p.now+1)
		if len(p.flights) > 0 {
			next = min(next, p.flights[0].arrives)
		}
		p.now = max(p.now, min(next, limit))
		p.channel.keepAlive(p.now)
		if next > limit {
			return errors.Join(p.ends[Down].Err(), p.ends[Up].Err())
		}
		if err := errors.Join(p.land(), p.ends[Down].advance(), p.ends[Up].advance()); err != nil {
			return err
		}
	}
}

func (p *Pair) land() error {
	for len(p.flights) > 0 && p.flights[0].arrives <= p.now {
		f := p.flights[0]
		p.flights[0] = flight{}
		p.flights = p.flights[1:]
		if err := p.ends[f.direction.Reverse()].receive(f); err != nil {
			return err
		}
	}
	return nil
}
