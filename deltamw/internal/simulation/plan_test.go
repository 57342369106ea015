package simulation

import (
	"math/rand/v2"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// plan is what a seed decides before the match starts.
type plan struct {
	codec string
	// lanes is what each end believes it has at first. Re-attaching may swap in otherLanes.
	lanes      [2]transport.Limits
	otherLanes transport.Limits
	// versions has each end's Config.MaxVersion.
	versions         [2]int
	chained, watched [2]bool
	// tight says that some limit is unusually low, and pooled that the ends have a small MemoryPool each.
	tight, pooled bool
	// cramped gives side 0 several states that together nearly fill the least memory that is allowed.
	cramped bool
	// churn is the share of a state that changes in a tick, on top of a few bytes.
	churn float64
	// lossyLanes puts both lanes on the datagram link, as a game with one unreliable message id does.
	lossyLanes bool
	network    [2]netsim.Config
	limits     [2]deltamw.Limits
	tick       time.Duration
	length     time.Duration
	// polled ends call Outgoing once a tick, and the others whenever Deadline says.
	polled [2]bool
	// stateSize is the largest size that a stream's states start at.
	stateSize int
	faults    []fault
	// corrupts and restarts are the two excuses for a message that fails to decode.
	corrupts, restarts bool
}

type fault uint8

const (
	outage fault = iota
	restart
	reattach
	reset
	refusal
	slowGame
	pause
	weather
	closeStream
	clockStep
	faultKinds
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func millis(rng *rand.Rand, choices ...int) time.Duration {
	return time.Duration(pick(rng, choices...)) * time.Millisecond
}

func chance(rng *rand.Rand, p float64) bool { return rng.Float64() < p }

func upTo(rng *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(rng.Int64N(int64(most) + 1))
}

func newPlan(rng *rand.Rand) plan {
	p := plan{
		codec:     pick(rng, "witness", "witness", "learned", "learned", "fields", "mask", "protobuf", "vcdiff", "zstd", "raw"),
		tick:      millis(rng, 8, 16, 16, 33, 50),
		stateSize: pick(rng, 20, 300, 300, 300, 2000, 2000, 12000),
		corrupts:  chance(rng, 0.25),
	}
	p.length = 100*p.tick + upTo(rng, 400*p.tick)
	packet := pick(rng, 128, 500, 1200, 1200, 1400)
	lanes := pick(rng,
		transport.Limits{Unreliable: packet},
		transport.Limits{Reliable: pick(rng, packet, 64<<10)},
		transport.Limits{Reliable: pick(rng, packet, 64<<10), Unreliable: packet},
		transport.Limits{Reliable: packet, Unreliable: packet})
	p.lossyLanes = lanes.Reliable == lanes.Unreliable && packet >= 1200 && p.stateSize <= 2000 && chance(rng, 0.5)
	p.lanes = [2]transport.Limits{lanes, lanes}
	p.otherLanes = lanes
	if lanes.Reliable != 0 && !p.lossyLanes && chance(rng, 0.4) {
		p.otherLanes.Unreliable = packet - lanes.Unreliable
		p.lanes[rng.IntN(2)] = p.otherLanes
	}
	if p.stateSize > 2000 && chance(rng, 0.5) {
		p.churn = 0.6
	}
	p.pooled = chance(rng, 0.1)
	for kind := range faultKinds {
		if chance(rng, 0.4) {
			p.faults = append(p.faults, kind)
			p.restarts = p.restarts || kind == restart
		}
	}
	for side := range 2 {
		p.network[side] = p.newWeather(rng)
		p.limits[side] = p.newLimits(rng)
		p.polled[side] = chance(rng, 0.4)
		p.versions[side] = pick(rng, 1, 2, 2, 2, 2, 2)
		p.chained[side] = chance(rng, 0.5)
		p.watched[side] = chance(rng, 0.3)
	}
	if p.codec == "vcdiff" && packet >= 1200 && !p.lossyLanes {
		p.cramp()
	}
	return p
}

func (p *plan) cramp() {
	p.cramped = true
	p.pooled = false
	p.churn = 0
	for side := range p.limits {
		p.limits[side].Snapshot = largestState
		p.limits[side].Memory = 3 * largestState
		p.limits[side].QueueBytes = 0
	}
}

func (p *plan) version() int { return min(p.versions[0], p.versions[1]) }

// shortOfMemory reports whether an end may refuse something with ErrMemory.
func (p *plan) shortOfMemory(side int) bool { return p.pooled || p.limits[side].Memory != 0 }

func (p *plan) newWeather(rng *rand.Rand) netsim.Config {
	c := netsim.Config{
		Seed:         rng.Uint64(),
		Loss:         pick(rng, 0, 0.01, 0.05, 0.05, 0.2, 0.4),
		Burst:        pick(rng, 0.0, 0, 3, 10),
		Delay:        millis(rng, 1, 20, 50, 50, 100, 400),
		Jitter:       millis(rng, 0, 5, 40),
		Reorder:      pick(rng, 0, 0.05, 0.3),
		ReorderDelay: millis(rng, 20, 50, 400, 1500),
		Duplicate:    pick(rng, 0, 0.02, 0.3),
		Rate:         pick(rng, 0, 0, 0, 20_000, 200_000),
	}
	if p.corrupts {
		c.Corrupt = pick(rng, 0.002, 0.05)
	}
	return c
}

func (p *plan) newLimits(rng *rand.Rand) deltamw.Limits {
	// No fault of a match is meant to end the connection.
	l := deltamw.Limits{Silence: time.Hour}
	if p.lanes[0].Reliable != 0 {
		// The reliable lane's queue has no bound. Acks, or a new session's first message, can wait in it for minutes.
		l.Stall = time.Hour
	}
	if p.corrupts {
		l.Errors = 1 << 30
	}
	if chance(rng, 0.5) {
		return l
	}
	p.tight = true
	l.PendingRecords = pick(rng, 0, 1, 2, 8)
	l.PendingBytes = pick(rng, 0, 100, 10_000)
	l.PendingAge = millis(rng, 0, 200, 1000)
	l.PendingRetries = pick(rng, 0, 1, 3)
	l.WaitingDeltas = pick(rng, 0, 1)
	l.WaitingBytes = pick(rng, 0, 200)
	l.WaitingAge = millis(rng, 0, 10)
	l.QueueBytes = pick(rng, 0, 1000, 20_000)
	if chance(rng, 0.5) {
		l.Snapshot = largestState
		l.Memory = pick(rng, 6, 12, 20, 40) * largestState
	}
	return l
}
