package model

import (
	"crypto/rand"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

// kcp2k's framing, which docs/spec/framing.md describes.
const (
	prefixSize = 5
	kindSize   = 1
	// bareSegment is an ack or a window probe.
	bareSegment = prefixSize + kcpgo.IKCP_OVERHEAD
	// keepAliveGap is how long either direction may be silent before the server probes.
	keepAliveGap     = time.Second
	disconnectCopies = 5
)

var lanes = new(kcp.Channel).Limits()

// kcp2k counts the datagrams of a kcp2k channel that loses nothing.
type kcp2k struct {
	meter Meter
	// spoke is when each direction last had a datagram.
	spoke [2]time.Duration
}

// charge books datagrams that carry no message of the game.
func (k *kcp2k) charge(now time.Duration, direction Direction, datagrams, payload int) {
	k.spoke[direction] = now
	k.meter(now, direction, Upkeep, datagrams, payload+datagrams*capture.UDPOverhead)
}

// open charges the handshake and the bridges' greetings.
func (k *kcp2k) open(now time.Duration, game tunnel.Game) {
	hello := link.Hello{Bridge: link.Version, Game: game, Mux: true}
	welcome := link.Welcome{Bridge: link.Version, Session: link.NewName(), Secret: rand.Text(), Game: game, Mux: true}
	if game == tunnel.UDP {
		hello.Flow = link.NewName()
		welcome.QueryMS = 2000
	}
	challenge := link.Challenge(link.KCP2K)
	k.charge(now, Up, int(challenge.Received.Datagrams), int(challenge.Received.Bytes))
	k.charge(now, Down, int(challenge.Sent.Datagrams), int(challenge.Sent.Bytes))
	k.sendReliable(now, Down, 0)
	k.sendReliable(now, Up, len(link.Encode(hello)))
	k.sendReliable(now, Down, len(link.Encode(welcome)))
}

// sendUnreliable returns the IP bytes of a message, for the caller to book.
func (k *kcp2k) sendUnreliable(now time.Duration, direction Direction, size int) int {
	k.spoke[direction] = now
	return capture.UDPOverhead + prefixSize + kindSize + size
}

// sendReliable charges a message of one segment, and its ack.
func (k *kcp2k) sendReliable(now time.Duration, direction Direction, size int) {
	k.charge(now, direction, 1, bareSegment+kindSize+size)
	k.charge(now, direction.Reverse(), 1, bareSegment)
}

// keepAlive charges the probes and their answers up to now.
func (k *kcp2k) keepAlive(now time.Duration) {
	for {
		due := min(k.spoke[Down], k.spoke[Up]) + keepAliveGap
		if due > now {
			return
		}
		k.charge(due, Down, 1, bareSegment)
		k.charge(due, Up, 1, bareSegment)
	}
}

func (k *kcp2k) close(now time.Duration) {
	for _, direction := range [...]Direction{Down, Up} {
		k.charge(now, direction, disconnectCopies, disconnectCopies*(prefixSize+kindSize))
	}
}
