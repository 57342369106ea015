// Package tunnel maps the messages of an unmodified game onto deltamw streams,
// and back. It has no socket, goroutine or clock, so the bridge and a
// prediction from a packet capture run the same code.
//
// Each direction of a player's connection has a [Packer] at one end and an
// [Unpacker] at the other. docs/spec/bridge-protocol.md describes what passes
// between them.
package tunnel

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// Game is the protocol that a game speaks, named as in its address.
type Game string

// The protocols of a game.
const (
	UDP  Game = "udp"
	TCP  Game = "tcp"
	KCP  Game = "kcp"
	ENet Game = "enet"
)

// Message is one message of a game. Only ENet has channels and a choice of
// delivery: the other games' messages are on channel 0, and Pack ignores their Delivery.
type Message = wire.Packet

// The streams of each direction. All of them fit deltamw's default limit of 64.
const (
	// ControlStream carries the bridge's own messages.
	ControlStream deltamw.StreamID = 0

	// The first stream of each range is the one that surplus kinds share.
	firstReliable deltamw.StreamID = 1
	firstDatagram deltamw.StreamID = 16
	firstRule     deltamw.StreamID = 40

	// A rule with a plugin uses more than one stream.
	streamsPerRule = 3
	// MaxRules is the most rules that a server may have.
	MaxRules = 8
)

// RuleStream returns the first stream of the rule with the given index.
func RuleStream(index int) deltamw.StreamID {
	return firstRule + deltamw.StreamID(index*streamsPerRule)
}

// RuleOf returns the index of the rule that a stream belongs to, if it belongs to one.
func RuleOf(stream deltamw.StreamID) (index int, ok bool) {
	if stream < firstRule || stream >= RuleStream(MaxRules) {
		return 0, false
	}
	return int(stream-firstRule) / streamsPerRule, true
}

// ServerOnly reports whether a stream carries a rule's snapshots. Of a rule's
// streams a client may use only the last, for its plugin's reports.
func ServerOnly(stream deltamw.StreamID) bool {
	index, ok := RuleOf(stream)
	return ok && stream != RuleStream(index+1)-1
}

// Shared reports whether a stream is one that surplus kinds share.
func Shared(stream deltamw.StreamID) bool { return stream == firstReliable || stream == firstDatagram }

// Terms is what the two ends of a tunnel must agree on.
type Terms struct {
	Game Game
	// Headers says that each message starts with its channel, delivery and place in the order.
	Headers bool
}

// TermsFor returns the terms of a server with the given rules. Headers are left
// out wherever the streams' own guarantees are enough.
func TermsFor(game Game, rules []Rule) Terms {
	return Terms{Game: game, Headers: game == ENet || game != UDP && len(rules) > 0}
}

// MayGoBare reports whether a game's messages may leave deltamw out while they gain nothing by it. Those of a rule may not.
func MayGoBare(game Game, rules []Rule) bool { return game == UDP && len(rules) == 0 }

// delivery returns the guarantee that a message went in with.
func (t Terms) delivery(m Message) wire.Delivery {
	switch t.Game {
	case ENet:
		return m.Delivery
	case UDP:
		return wire.Unsequenced
	default:
		return wire.Reliable
	}
}

// Outlet is the sending half of a [deltamw.Endpoint] or a [deltamw.Conn].
type Outlet interface {
	Publish(stream deltamw.StreamID, tick uint32, state []byte) error
	Post(stream deltamw.StreamID, tick uint32, datagram []byte) error
	Send(stream deltamw.StreamID, message []byte) error
}

// Submit hands a packed message to an outlet. After [deltamw.ErrQueueFull] the same
// message must be submitted again before the next is packed.
func Submit(out Outlet, m deltamw.Message) error {
	switch m.Delivery {
	case deltamw.Latest:
		return out.Publish(m.Stream, m.Tick, m.Bytes)
	case deltamw.Arrival:
		return out.Post(m.Stream, m.Tick, m.Bytes)
	case deltamw.Every:
		return out.Send(m.Stream, m.Bytes)
	}
	return fmt.Errorf("stream %d: %w", m.Stream, deltamw.ErrDelivery)
}
