// Package dissect recognises a game's protocol in captured packets, and turns
// them back into the messages that a bridge would read from the game.
package dissect

import (
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

// MaxMessage is the bridge's default for max-message.
const MaxMessage = 1 << 20

// Protocol is how a bridge has to be set up for a game.
type Protocol struct {
	Game tunnel.Game
	// Inside names what the datagrams of a UDP game are known to hold, and Opaque
	// says why the bridge cannot look into that.
	Inside, Opaque string
	// Cipher names the encryption that the traffic announces, such as TLS.
	Cipher string

	ENetChecksum bool
	KCP          KCP
	// Framing cuts the server's bytes, after the first Greeting of them. A player's pass as they come.
	Framing  tunnel.Framing
	Greeting int

	// joinWrites makes one message of the KCP segments that one write was cut into.
	joinWrites bool
}

// Name returns what people call the protocol.
func (p Protocol) Name() string {
	if p.Inside != "" {
		return p.Inside
	}
	return map[tunnel.Game]string{tunnel.UDP: "UDP", tunnel.TCP: "TCP", tunnel.KCP: "KCP", tunnel.ENet: "ENet"}[p.Game]
}

// Plain returns the same game with the bridge looking less deeply into it, if there is such a way.
func (p Protocol) Plain() (plain Protocol, ok bool) {
	switch {
	case p.Game == tunnel.ENet, p.Game == tunnel.KCP:
		return Protocol{Game: tunnel.UDP, Inside: p.Name(), Opaque: "that saves more"}, true
	case p.Framing.Width > 0:
		return p.Unframed(), true
	}
	return p, false
}

// Unframed returns the protocol without a length prefix.
func (p Protocol) Unframed() Protocol {
	p.Framing = tunnel.Framing{}
	p.Greeting = 0
	return p
}

// Sink takes what a Dissector finds. The wire bytes that it is not told of
// carried no message: they were acks, pings and repeats.
type Sink interface {
	// Message takes a message, which is valid during the call, with its share of the wire bytes.
	Message(m tunnel.Message, cost int)
	// Unread takes wire bytes whose messages cannot be rebuilt.
	Unread(cost int)
}

// Dissector follows one direction of one connection, in bounded memory.
type Dissector interface {
	// Starts reports whether a packet opens a new connection between the same
	// two addresses, which needs a Dissector of its own.
	Starts(p *capture.Packet) bool
	// Feed takes the next packet, and reports whether that says goodbye.
	Feed(p *capture.Packet) (goodbye bool)
	// End passes on what still waits.
	End()
}

// ByteStream is a Dissector of TCP or KCP.
type ByteStream interface {
	// FromStart reports whether the capture has the connection's first byte.
	FromStart() bool
	// Misfit reports whether the bridge would have given up on the length prefix.
	Misfit() bool
}

// New returns a Dissector for the protocol.
func (p Protocol) New(sink Sink) Dissector {
	switch p.Game {
	case tunnel.ENet:
		return newENet(p.ENetChecksum, sink)
	case tunnel.KCP:
		return newKCP(p, sink)
	case tunnel.TCP:
		return newTCP(p, sink)
	}
	return datagrams{sink}
}

func wireBytes(p *capture.Packet) int {
	_, bytes := p.Wire()
	return bytes
}

// budget shares out wire bytes in proportion to weights, and loses none to rounding.
type budget struct{ cost, weight int }

func (b *budget) take(weight int) int {
	share := int(int64(b.cost) * int64(weight) / int64(max(b.weight, 1)))
	b.cost -= share
	b.weight -= weight
	return share
}

// datagrams is plain UDP, where each datagram is a message.
type datagrams struct{ sink Sink }

func (datagrams) Starts(*capture.Packet) bool { return false }
func (datagrams) End()                        {}

func (d datagrams) Feed(p *capture.Packet) bool {
	if p.Cut() || p.Length > MaxMessage {
		d.sink.Unread(wireBytes(p))
	} else {
		d.sink.Message(tunnel.Message{Data: p.Payload}, wireBytes(p))
	}
	return false
}
