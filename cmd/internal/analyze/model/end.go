package model

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/mux"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/transport"
)

const never = time.Duration(math.MaxInt64)

// origin is any time, since an Endpoint only subtracts them.
var origin = time.Unix(1<<30, 0)

// end is one bridge.
type end struct {
	*deltamw.Endpoint
	pair      *Pair
	direction Direction
	mux       *mux.Mux
	mayGoBare bool

	packer   *tunnel.Packer
	gatherer tunnel.Gatherer
	// burst leaves at burstAt. If it is blocked, deltamw's queue has no room for its first message.
	burst   []gathered
	burstAt time.Duration
	blocked bool
	// held has the reliable packets that the Mux was too busy for.
	held [][]byte

	// payers share the cost of the next datagrams, by their sizes.
	payers []gathered
	// coded and dropped are the Endpoint's counts of the messages that have left, and that never will.
	coded, dropped uint64
	// carrying says that what the Mux sends now has messages of the game.
	carrying bool
}

type gathered struct {
	deltamw.Message
	kind int
}

func newEnd(p *Pair, direction Direction, plan Plan) (*end, error) {
	config := tunnel.ClientConfig()
	var rules []tunnel.Rule
	if direction == Down {
		rules = plan.Rules
		config = tunnel.ServerConfig(rules)
	}
	e := &end{
		pair: p, direction: direction, mayGoBare: tunnel.MayGoBare(plan.Game, rules),
		packer: tunnel.NewPacker(tunnel.TermsFor(plan.Game, plan.Rules), rules),
	}
	if plan.Codec != nil {
		config.Codecs = []codec.Codec{plan.Codec}
	}
	muxConfig := link.MuxConfig(link.KCP2K, lanes, e.mayGoBare)
	muxConfig.Send = e.transmit
	e.mux = mux.New(muxConfig)
	config.Watched = true
	config.Lanes = e.mux.Limits()
	config.Limits.Snapshot = plan.MaxMessage + tunnel.MaxHeader
	config.Rand = rand.NewChaCha8([32]byte{byte(direction)})
	var err error
	e.Endpoint, err = deltamw.NewEndpoint(config)
	if err == nil {
		e.Connect()
	}
	return e, err
}

// add takes a message from the game.
func (e *end) add(kind int, m tunnel.Message) error {
	until, wait := e.gatherer.Add(e.pair.now, len(m.Data))
	packed := e.packer.Pack(m)
	packed.Bytes = bytes.Clone(packed.Bytes)
	e.burst = append(e.burst, gathered{packed, kind})
	e.burstAt = until
	if wait {
		return nil
	}
	e.burstAt = e.pair.now
	return e.advance()
}

func (e *end) deadline() time.Duration {
	next := never
	if at, waiting := e.Deadline(); waiting {
		next = at.Sub(origin)
	}
	if at, waiting := e.mux.Deadline(); waiting {
		next = min(next, at)
	}
	if len(e.burst) > 0 && !e.blocked {
		next = min(next, e.burstAt)
	}
	return next
}

func (e *end) settled() bool { return len(e.burst) == 0 && e.Stats().QueuedBytes == 0 }

// advance does all that is due.
func (e *end) advance() error {
	e.mux.Cork()
	err := e.submit()
	e.pack()
	e.mux.Uncork()
	e.carrying = false
	e.chargeDrops()
	e.mux.Tick(e.pair.now)
	return err
}

func (e *end) submit() error {
	if len(e.burst) == 0 || e.burstAt > e.pair.now {
		return nil
	}
	e.payers = e.burst
	for ; len(e.burst) > 0; e.burst = e.burst[1:] {
		m := e.burst[0].Message
		if e.mayGoBare {
			e.carrying = true
			if taken := e.mux.Offer(e.pair.now, m.Bytes); taken {
				continue
			}
		}
		err := tunnel.Submit(e, m)
		e.blocked = errors.Is(err, deltamw.ErrQueueFull)
		if e.blocked {
			return nil
		}
		if err != nil {
			return fmt.Errorf("a message of %d bytes: %w", len(m.Bytes), err)
		}
	}
	return nil
}

// pack gives the Mux what the Endpoint has. Messages that had to wait are charged to the last burst.
func (e *end) pack() {
	now := e.pair.now
	for packet := range e.Outgoing(origin.Add(now)) {
		stats := e.Stats()
		e.carrying = e.carrying || stats.Deltas+stats.Fulls.Total() != e.coded
		e.coded = stats.Deltas + stats.Fulls.Total()
		if packet.Lane == transport.Reliable {
			e.held = append(e.held, bytes.Clone(packet.Bytes))
		} else {
			_ = e.mux.Send(now, packet.Lane, packet.Bytes) // the Endpoint keeps to the Mux's limits
		}
	}
	for ; len(e.held) > 0 && !e.mux.Busy(); e.held = e.held[1:] {
		_ = e.mux.Send(now, transport.Reliable, e.held[0]) // as above
	}
}

// transmit is the channel's Send.
func (e *end) transmit(lane transport.Lane, message []byte) error {
	p := e.pair
	p.flights = append(p.flights, flight{arrives: p.now + p.delay, direction: e.direction, lane: lane, bytes: bytes.Clone(message)})
	if lane == transport.Reliable {
		p.channel.sendReliable(p.now, e.direction, len(message))
		return nil
	}
	cost := p.channel.sendUnreliable(p.now, e.direction, len(message))
	if e.carrying {
		e.charge(cost)
	} else {
		p.channel.meter(p.now, e.direction, Upkeep, 1, cost)
	}
	return nil
}

// charge shares one datagram among the payers.
func (e *end) charge(cost int) {
	weight := 0
	for _, payer := range e.payers {
		weight += 1 + len(payer.Bytes)
	}
	datagrams := 1
	for _, payer := range e.payers {
		share := cost * (1 + len(payer.Bytes)) / weight
		e.pair.channel.meter(e.pair.now, e.direction, payer.kind, datagrams, share)
		cost -= share
		weight -= 1 + len(payer.Bytes)
		datagrams = 0
	}
}

// chargeDrops keeps a datagram that never leaves from passing for a saving. It
// counts uncompressed, at the size of the last message, which it nearly always is.
func (e *end) chargeDrops() {
	drops := e.Stats().Drops
	for ; e.dropped < drops.Of(deltamw.ReasonQueueFull)+drops.Of(deltamw.ReasonPendingAge); e.dropped++ {
		e.charge(e.pair.channel.sendUnreliable(e.pair.now, e.direction, len(e.payers[len(e.payers)-1].Bytes)))
	}
}

// receive rebuilds and verifies each message, as a live bridge does.
func (e *end) receive(f flight) error {
	deliveries, err := e.mux.Receive(e.pair.now, f.lane, f.bytes, nil)
	for _, each := range deliveries {
		if each.Kind == mux.Bare {
			e.gatherer.Interrupt()
			continue
		}
		err = errors.Join(err, e.Handle(each.Bytes, origin.Add(e.pair.now)))
		for range e.Incoming() {
			// Taking a message is what confirms it.
			e.gatherer.Interrupt()
		}
	}
	return err
}

func (e *end) close() {
	e.Close()
	e.pack()
	e.mux.Close(e.pair.now)
}
