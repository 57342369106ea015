package game

import "sync/atomic"

// UDPHeader is the size of a UDP header.
const UDPHeader = 8

// Volume is IP packets, and their bytes from the UDP or TCP header on.
type Volume struct{ Packets, Bytes uint64 }

// Datagrams returns the Volume of UDP datagrams with so much payload in all.
func Datagrams(count, payload uint64) Volume {
	return Volume{Packets: count, Bytes: payload + count*UDPHeader}
}

// Wire is what has passed between the game and this bridge. The same would
// have crossed the network without a bridge.
type Wire struct{ FromGame, ToGame Volume }

// counter counts the reads or writes of one direction.
type counter struct{ calls, bytes atomic.Uint64 }

func (c *counter) add(size int) {
	c.calls.Add(1)
	c.bytes.Add(uint64(size))
}

// datagramMeter gives a connection over UDP its Wire method.
type datagramMeter struct{ from, to counter }

func (m *datagramMeter) Wire() Wire {
	return Wire{
		FromGame: Datagrams(m.from.calls.Load(), m.from.bytes.Load()),
		ToGame:   Datagrams(m.to.calls.Load(), m.to.bytes.Load()),
	}
}
