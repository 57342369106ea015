package deltamw

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// StreamID names a series of messages that resemble each other, and so are
// coded against each other. The game picks the numbers. A stream opens with its
// first message, and each direction of a connection has streams of its own.
type StreamID uint16

// Delivery is what a stream promises. Its first message fixes it.
type Delivery uint8

const (
	// Latest streams carry complete state. Any snapshot may be skipped for a
	// newer one, none follows a newer one, and the last always arrives.
	Latest Delivery = wire.Latest
	// Arrival streams carry datagrams. Each arrives at most once, in any order.
	Arrival Delivery = wire.Arrival
	// Every streams lose nothing. Their messages arrive once, and in the order
	// of the calls across all such streams of the connection.
	Every Delivery = wire.Every
)

// String returns the constant's name.
func (d Delivery) String() string { return wire.DeliveryName(uint8(d)) }

// Message is a snapshot or message from the peer, whole and verified.
type Message struct {
	Stream   StreamID
	Delivery Delivery
	// Tick is what the sender passed. The protocol never compares ticks, so they
	// may repeat, jump or wrap. It is zero for a message given to Send.
	Tick uint32
	// Late marks a message of an Arrival stream that a later one overtook.
	Late  bool
	Bytes []byte
}

func messageOf(m report.Message) Message {
	return Message{Stream: StreamID(m.Stream), Delivery: Delivery(m.Delivery), Tick: m.Tick, Late: m.Late, Bytes: m.Bytes}
}

// Packet is what an Endpoint wants sent: one transport message, which the
// peer passes whole to its own Endpoint's Handle.
type Packet struct {
	// Lane is the guarantee that the packet should travel with. A game with a
	// single lane may ignore it.
	Lane  transport.Lane
	Bytes []byte
}
