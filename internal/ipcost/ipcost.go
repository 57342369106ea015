// Package ipcost estimates the datagrams and IPv4 bytes that a transport spends
// on a connection's packets: its headers, and the acks that come back. It assumes
// that nothing is lost, and leaves out the transport's handshake and pings.
package ipcost

import (
	"time"

	"github.com/tickdelta/tickdelta/transport"
)

// Link describes a transport by what it adds, in bytes.
type Link struct {
	// Datagram is what each datagram starts with, from the IP header on.
	Datagram int
	// Segment and Unreliable are the headers of a piece of a reliable or an unreliable packet.
	Segment, Unreliable int
	// Room is the largest such piece.
	Room int

	// Ack is the size of an ack, which rides on a datagram that leaves anyway if there is one.
	Ack int
	// AckDelay is the period on which the other acks leave alone. Zero means that there are no acks.
	AckDelay time.Duration
	// AckAfter, if set, is the number of segments at which an ack leaves at once.
	// The delay then counts from the first of them.
	AckAfter int
	// AckEach says that each segment has an ack of its own, where others share one.
	AckEach bool
}

const ipAndUDP = 28

// The transports, with the settings that are usual in games.
var (
	// KCP is kcp-go with an interval of 10 ms, and neither FEC nor encryption.
	KCP = Link{Datagram: ipAndUDP, Segment: 24, Unreliable: 12, Room: 1376, Ack: 24, AckDelay: 10 * time.Millisecond}
	// TCP has timestamps, no Nagle, and the delayed acks of Linux.
	TCP = Link{Datagram: 52, Room: 1448, AckDelay: 40 * time.Millisecond, AckAfter: 2}
	// UDP carries bare datagrams.
	UDP = Link{Datagram: ipAndUDP, Room: 1200}
	// Kcp2k is the dialect of KCP that Mirror speaks.
	Kcp2k = Link{Datagram: ipAndUDP + 5, Segment: 25, Unreliable: 1, Room: 1170, Ack: 24, AckDelay: 10 * time.Millisecond, AckEach: true}
	// ENet is serviced every 10 ms.
	ENet = Link{Datagram: ipAndUDP + 4, Segment: 6, Unreliable: 8, Room: 1364, Ack: 8, AckDelay: 10 * time.Millisecond, AckEach: true}
	// QUIC has a connection id of 4 bytes, a packet number of 2 and a tag of 16.
	QUIC = Link{Datagram: ipAndUDP + 23, Segment: 7, Unreliable: 3, Room: 1200, Ack: 7, AckDelay: 25 * time.Millisecond, AckAfter: 2}
)

// Cost is what one direction has carried.
type Cost struct{ Datagrams, Bytes uint64 }

// together is how close in time the messages are that [Counter.Join] takes for one packet.
const together = time.Millisecond

// Counter follows one connection. Its directions are 0 and 1.
type Counter struct {
	link  Link
	costs [2]Cost
	// owed is the ack that each direction has yet to carry.
	owed [2]owedAck
	// last is the latest packet of each direction and lane.
	last [2][2]packet
}

type owedAck struct {
	segments int
	due      time.Duration
}

type packet struct {
	at   time.Duration
	size int
}

// NewCounter returns a Counter that has seen nothing.
func NewCounter(link Link) Counter { return Counter{link: link} }

// Add counts a packet that was handed to the transport at a time.
func (c *Counter) Add(now time.Duration, direction int, lane transport.Lane, size int) {
	c.last[direction][lane] = packet{at: now}
	c.extend(now, direction, lane, size)
}

// Join is Add for a message that shares its packet with those of the same millisecond.
func (c *Counter) Join(now time.Duration, direction int, lane transport.Lane, size int) {
	last := &c.last[direction][lane]
	if last.size == 0 || now-last.at >= together {
		*last = packet{at: now}
	}
	c.extend(now, direction, lane, size)
}

// Settle counts the acks that are still owed, as when the connection ends.
func (c *Counter) Settle() {
	c.ackAlone(0)
	c.ackAlone(1)
}

// Costs returns both directions. They never fall.
func (c *Counter) Costs() [2]Cost { return c.costs }

func (c *Counter) extend(now time.Duration, direction int, lane transport.Lane, size int) {
	if size == 0 {
		return
	}
	for d, owed := range c.owed {
		if owed.due <= now {
			c.ackAlone(d)
		}
	}
	last := &c.last[direction][lane]
	pieces := c.pieces(last.size+size) - c.pieces(last.size)
	last.size += size
	header := c.link.Segment
	if lane == transport.Unreliable {
		header = c.link.Unreliable
	}
	c.costs[direction].Datagrams += uint64(pieces)
	c.costs[direction].Bytes += uint64(size + pieces*(c.link.Datagram+header))
	if lane == transport.Reliable && c.link.AckDelay > 0 {
		c.ackRiding(direction)
		c.owe(now, 1-direction, pieces)
	}
}

func (c *Counter) pieces(size int) int { return (size + c.link.Room - 1) / c.link.Room }

func (c *Counter) owe(now time.Duration, direction, segments int) {
	owed := &c.owed[direction]
	for range segments {
		if owed.segments == 0 {
			owed.due = now + c.link.AckDelay
			if c.link.AckAfter == 0 {
				owed.due = owed.due.Truncate(c.link.AckDelay)
			}
		}
		owed.segments++
		if owed.segments == c.link.AckAfter {
			c.ackAlone(direction)
		}
	}
}

func (c *Counter) ackAlone(direction int) {
	if c.owed[direction].segments > 0 {
		c.costs[direction].Datagrams++
		c.costs[direction].Bytes += uint64(c.link.Datagram)
		c.ackRiding(direction)
	}
}

func (c *Counter) ackRiding(direction int) {
	acks := c.owed[direction].segments
	if !c.link.AckEach {
		acks = min(acks, 1)
	}
	c.costs[direction].Bytes += uint64(acks * c.link.Ack)
	c.owed[direction] = owedAck{}
}
