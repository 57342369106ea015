package model

import (
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/transport"
)

// kcp2k's framing, which docs/framing.md describes.
const (
	mtu           = 1200
	prefixSize    = 5
	kindSize      = 1
	segmentHeader = 24
	segmentRoom   = mtu - prefixSize - segmentHeader
	// bareSegment is an ack or a window probe.
	bareSegment  = prefixSize + segmentHeader
	pingSize     = bareSegment + kindSize + 4
	pingInterval = time.Second

	disconnectCopies = 5
)

// The usual sizes of what the bridges say to each other.
const (
	helloSize    = 55
	welcomeSize  = 105
	noticeSize   = 80
	farewellSize = 25
)

var lanes = transport.Limits{Reliable: segmentRoom*127 - kindSize, Unreliable: mtu - prefixSize - kindSize}

// link turns an Endpoint's packets into kcp2k's datagrams.
type link struct {
	meter    Meter
	rtt      time.Duration
	nextPing time.Duration
	senders  [2]sender
}

type sender struct {
	reliable, unreliable batch
	// ackedAt is when the last reliable segment will have been acked.
	ackedAt time.Duration
}

// batch is what has gone into one packet. A live bridge packs the messages that
// reach it together. The model takes them one by one, to learn what each costs.
type batch struct {
	at   time.Duration
	size int
}

// join adds a packet to the batch, or starts the next with it. It returns the size before.
func (b *batch) join(now time.Duration, size, limit int) (before int) {
	if b.at != now || b.size+size > limit {
		*b = batch{at: now}
	}
	before = b.size
	b.size += size
	return before
}

func (l *link) charge(now time.Duration, direction Direction, kind, datagrams, payload int) {
	l.meter(now, direction, kind, datagrams, payload+datagrams*capture.UDPOverhead)
}

func (l *link) open(meter Meter, now, rtt time.Duration) {
	*l = link{meter: meter, rtt: rtt, nextPing: now + pingInterval}
	for direction, greeting := range [2]int{Down: welcomeSize, Up: helloSize} {
		l.sendSegments(now, Direction(direction), Upkeep, 1, kindSize)
		l.sendSegments(now, Direction(direction), Upkeep, 1, kindSize+greeting)
	}
}

func (l *link) send(now time.Duration, direction Direction, kind int, reliable bool, size int) {
	s := &l.senders[direction]
	if !reliable {
		if s.unreliable.join(now, size, lanes.Unreliable) > 0 {
			l.charge(now, direction, kind, 0, size)
		} else {
			l.charge(now, direction, kind, 1, prefixSize+kindSize+size)
		}
		return
	}
	segments := func(size int) int { return (kindSize + size + segmentRoom - 1) / segmentRoom }
	if before := s.reliable.join(now, size, lanes.Reliable); before > 0 {
		l.sendSegments(now, direction, kind, segments(before+size)-segments(before), size)
	} else {
		l.sendSegments(now, direction, kind, segments(size), kindSize+size)
	}
	s.ackedAt = now + l.rtt
}

// sendSegments charges reliable segments, each of which is a datagram and gets an ack of its own.
func (l *link) sendSegments(now time.Duration, direction Direction, kind, segments, size int) {
	l.charge(now, direction, kind, segments, segments*bareSegment+size)
	l.charge(now, direction.Reverse(), Upkeep, segments, segments*bareSegment)
}

// keepAlive charges the pings up to now. An end that waits for an ack probes the window instead.
func (l *link) keepAlive(now time.Duration) {
	for ; l.nextPing <= now; l.nextPing += pingInterval {
		for _, direction := range [...]Direction{Down, Up} {
			if l.senders[direction].ackedAt > l.nextPing {
				l.sendSegments(l.nextPing, direction, Upkeep, 1, 0)
				continue
			}
			// The ping, its ack together with the pong, and the pong's ack.
			l.charge(l.nextPing, direction, Upkeep, 2, pingSize+bareSegment)
			l.charge(l.nextPing, direction.Reverse(), Upkeep, 1, segmentHeader+pingSize)
		}
	}
}

func (l *link) close(now time.Duration) {
	l.sendSegments(now, Up, Upkeep, 1, kindSize+noticeSize)
	for _, direction := range [...]Direction{Down, Up} {
		l.sendSegments(now, direction, Upkeep, 1, kindSize+farewellSize)
		l.charge(now, direction, Upkeep, disconnectCopies, disconnectCopies*(prefixSize+kindSize))
	}
}
